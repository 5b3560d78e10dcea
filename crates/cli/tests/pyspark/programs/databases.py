"""Reads and writes the database at JDBC_URL. It prints the same for MariaDB and for PostgreSQL."""

import os

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
URL = os.environ["JDBC_URL"]
IS_MYSQL = "mysql" in URL
OPTIONS = {"createTableOptions": "DEFAULT CHARSET=utf8mb4"} if IS_MYSQL else {}


def ids(frame):
    return sorted(row.id for row in frame.select("id").collect())


def write(frame, table, mode, **options):
    try:
        frame.write.jdbc(URL, table, mode, OPTIONS | options)
    except PySparkException:
        print(mode, "fails")
    return spark.read.jdbc(URL, table)


rows = spark.sql(r"""
    SELECT * FROM VALUES
      (1, 7S, 9223372036854775807L, 1.25F, 1E-300D, 12345678901234567890.123456789012345678BD, 'Tea', X'00FF5C', true, DATE '1900-03-01', TIMESTAMP '2024-03-10 02:30:00'),
      (2, -7S, -1L, -3.5F, 0.1D, -0.000000000000000001BD, '绿茶 🍵', X'', false, DATE '9999-12-31', TIMESTAMP '1999-12-31 23:59:59'),
      (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
      (4, 0S, 0L, 0F, 0D, 0BD, 'tea ', X'27', true, DATE '2024-02-29', TIMESTAMP '2030-01-01 00:00:00'),
      (5, 1S, 1L, 1F, 1D, 1BD, 'it\'s\t\\N\n"); DROP TABLE kinds; --', NULL, NULL, NULL, NULL),
      (6, 1S, 1L, 1F, 1D, 1BD, '', NULL, NULL, NULL, NULL)
    AS t(id, small, big, single, `double value`, exact, `名称`, bytes, flag, day, at)""")
stored = write(rows, "kinds", "overwrite", batchsize="2")
stored.printSchema()
print("equal:", stored.orderBy("id").collect() == rows.orderBy("id").collect())
for condition in [
    "big > 0", "small IN (7, 0) OR day < DATE '2000-01-01'", "exact < 0", "small > 0.5", "flag", "NOT flag", "day IS NULL",
    "at >= TIMESTAMP '2024-03-10 02:30:00'", "`名称` = '绿茶 🍵'", "id NOT IN (1, 2)", "single = 1.25", "small < 70000",
]:
    print(condition, ids(stored.where(condition)))
print(stored.count(), ids(spark.read.format("jdbc").options(url=URL, query="SELECT id * 2 AS id FROM kinds WHERE id < 3").load()))
print(ids(spark.read.jdbc(URL, "(SELECT id FROM kinds WHERE big IS NULL) t")), ids(spark.read.jdbc(URL, "kinds", predicates=["id < 2", "id > 4"])))
for column, lower, upper in [("small", -1, 1), ("id", 3, 100), ("day", "2000-01-01", "2030-01-01"), ("at", "2020-01-01 00:00:00", "2025-01-01 00:00:00")]:
    print(column, ids(spark.read.jdbc(URL, "kinds", properties={"partitionColumn": column, "lowerBound": str(lower), "upperBound": str(upper), "numPartitions": "4"})))
print(spark.read.option("customSchema", "id string, exact double").jdbc(URL, "kinds").where("id = '1'").select("id", "exact").collect())

first, second = spark.range(2).withColumn("name", F.when(F.col("id") == 0, "一")), spark.range(5, 7).select(F.lit("二").alias("name"), "id")
write(first, "modes", "overwrite", createTableColumnTypes="name VARCHAR(2)")
for mode in ("error", "ignore", "append"):
    print(mode, ids(write(second, "modes", mode)))
print(ids(write(second.withColumn("other", F.lit(1)), "modes", "append")), ids(write(second.withColumn("name", F.lit("too long")), "modes", "append")))
print(write(second.select("id"), "modes", "overwrite", truncate="true").orderBy("id").collect())
print(write(second.select("id"), "modes", "overwrite").orderBy("id").collect(), write(first.limit(0), "modes", "overwrite").dtypes)

spark.sql(f"CREATE TEMPORARY VIEW shop USING jdbc OPTIONS (url '{URL}', dbtable 'modes')")
spark.sql("INSERT INTO shop VALUES (1, '甲'), (2, NULL)")
spark.sql("SELECT * FROM shop ORDER BY id").show()
spark.sql("INSERT OVERWRITE shop SELECT id, 'new' FROM range(1)")
spark.table("shop").show()
spark.stop()
