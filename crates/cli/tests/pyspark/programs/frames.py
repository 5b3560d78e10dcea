"""Prints what the steps of the DataFrame API give. Its expected output was recorded from Apache Spark."""

import datetime
import sys
from decimal import Decimal

import pandas as pd
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

scratch = sys.argv[1]
spark = SparkSession.builder.config("my.own.setting", "7").getOrCreate()
print(spark.conf.get("my.own.setting"), spark.conf.get("my.other.setting", "unset"))


def fails(action):
    try:
        action()
        print("no error")
    except PySparkException as error:
        print(type(error).__name__, error.getCondition().split(".")[0])


staff = spark.createDataFrame(
    [(1, "Ann", None, 30.5), (2, "Bo\tb", 1, None), (3, "陈", 1, float("nan")), (4, None, 3, 12.0)],
    "id int not null, name string, boss int, pay double",
)

print("-- types and show")
kinds = spark.createDataFrame(
    [(b"\x01\xff", [1, None], {"k": None}, (1e10, "a long text that is cut"), Decimal("0.00000001"), datetime.date(2024, 2, 29))],
    "bytes binary, list array<int>, dict map<string,date>, pair struct<x:double,y:string>, tiny decimal(9,8), day date",
).withColumn("at", F.col("day").cast("timestamp")).withColumn("span", F.lit(datetime.timedelta(hours=30)))
kinds.printSchema()
kinds.printSchema(1)
kinds.show()
kinds.show(truncate=3)
kinds.show(vertical=True, truncate=False)
staff.orderBy("id").show(1)
staff.where("id < 0").show(vertical=True)
print(staff.select().count(), staff.isEmpty(), staff.where("id < 0").isEmpty(), staff.where("id < 0").collect())

print("-- names and nullability")
staff.select(
    staff.id + 1, staff.id / 2, staff.id.cast("string"), staff.name.cast("int"), F.lit(1), F.coalesce("name", F.lit("")),
    F.when(staff.id > 1, 1), F.when(staff.id > 1, 1).otherwise(0), staff.id != 2, staff.id.isin(1, 2), F.array("id", "id"),
    F.struct("id", "name"), F.create_map("id", "name"), F.split("name", ","), F.upper("name"), F.round("id"), -staff.id,
    F.row_number().over(Window.orderBy("id")).alias("row"), F.lag("id").over(Window.orderBy("id")).alias("before"),
).printSchema()
staff.groupBy("id").agg(F.count("*"), F.sum("id"), F.collect_set("name"), F.countDistinct("boss")).printSchema()
staff.alias("a").join(staff.alias("b"), "id", "left").select("a.id", "b.id").printSchema()
staff.select(F.posexplode(F.array("id"))).union(spark.range(1).select("id", F.lit(None))).printSchema()

print("-- columns of frames")
bosses = staff.where(staff.id < 4).select(F.col("id").alias("key"), "name")
staff.join(bosses, staff.boss == bosses.key).select(staff.id, bosses.key).orderBy("id").show()
other = spark.createDataFrame([("x", 1), ("y", 9)], ["name", "id"])
staff.join(other, staff.id == other.id).drop(other.id).drop(staff.name).show()
staff.join(other, "id", "full").select(other["*"], staff.id).orderBy(staff.id).show()
staff.select("name").where(staff.pay < 31).orderBy(F.desc("id")).show()
staff.withColumn("id", F.col("id") * 10).withColumnRenamed("pay", "wage").drop("boss").where(F.col("boss") == 3).show()
kept = staff.alias("s").where("id > 2").cache()
kept.select("s.id", staff.name).orderBy("id").show()
fails(lambda: staff.select(other.id).collect())
fails(lambda: staff.join(staff.where("id > 1"), "name").select(staff.id).collect())
fails(lambda: staff.join(other, "id").drop(F.col("name")).collect())
print(staff.withMetadata("id", {"unit": "m"}).where("id > 1").select(F.col("id").alias("key")).schema["key"].metadata)
staff.select("name", "id", "boss").where("name != 'Ann'").transpose().show()
print(staff.select(F.monotonically_increasing_id()).distinct().count(), staff.agg(F.mode("boss")).columns)
kinds.select(F.col("pair").withField("z", F.lit(1)).dropFields("y").alias("pair")).show()
staff.where(F.col("pay") < staff.select(F.max("id") * 5).scalar()).select(staff.colRegex("`.*a.*`")).show()

print("-- missing values and statistics")
staff.na.fill(0).na.fill("?").orderBy("id").show()
staff.na.drop(thresh=2, subset=["name", "pay"]).show()
staff.na.replace({1: 100, 12.0: 0}).replace("Ann", None).orderBy("id").show()
staff.describe("id", "name").show()
staff.select("id").summary("count", "50%", "max").show()
print(staff.approxQuantile(["id", "pay"], [0.0, 1.0], 0), round(staff.cov("id", "boss"), 6), round(staff.corr("id", "boss"), 6))
staff.crosstab("boss", "id").orderBy("boss_id").show()
print(staff.orderBy("id").select("id").tail(2), staff.orderBy("id").select("id").offset(3).collect())

print("-- samples")
numbers = spark.range(2000).select((F.col("id") % 500).alias("n"))
small, large = numbers.randomSplit([1.0, 3.0], seed=5)
print(400 < small.count() < 600, numbers.exceptAll(small.union(large)).count(), small.count() + large.count())
print(3700 < numbers.sample(True, 2.0, 1).count() < 4300, numbers.sampleBy("n", {7: 1.0}, 1).count())

print("-- large local data")
wide = spark.createDataFrame(pd.DataFrame({"n": range(150_000), "text": [f"row {n}" for n in range(150_000)]}))
print(wide.agg(F.sum("n")).first()[0], wide.toPandas()["n"].is_monotonic_increasing, wide.toArrow().num_rows)
print(sum(row.n for row in wide.where("n < 1000").toLocalIterator()))

print("-- SQL and the catalog")
staff.createOrReplaceTempView("staff")
spark.sql("SELECT :text AS text, id FROM staff WHERE id = :id", args={"id": 2, "text": "'; DROP VIEW staff; --"}).show(truncate=False)
print(spark.sql("SELECT ? + size(?) AS n", args=[1, F.array(F.lit(1), F.lit(2))]).collect())
print(spark.sql("SELECT count(*) AS n FROM {frame}", frame=other).collect())
other.write.option("path", f"{scratch}/others").partitionBy("id").saveAsTable("others")
other.write.insertInto("others")
print([(table.name, table.tableType, table.isTemporary) for table in spark.catalog.listTables()])
print([(column.name, column.dataType, column.isPartition) for column in spark.catalog.listColumns("others")])
print(spark.table("others").count(), spark.catalog.dropTempView("staff"), spark.catalog.tableExists("staff"))
spark.sql("DROP TABLE others")

print("-- errors")
fails(lambda: staff.select("nmae").collect())
fails(lambda: spark.sql("SELEC 1"))
fails(lambda: spark.table("absent").count())
fails(lambda: staff.select(staff.id / 0).collect())
fails(lambda: staff.select(staff.name.cast(T.IntegerType())).collect())
fails(lambda: staff.select(F.array("id")[5]).collect())
fails(lambda: staff.select(F.to_date("name", "yyyy")).collect())
fails(lambda: staff.select(F.raise_error("name")).collect())
fails(lambda: spark.read.parquet(f"{scratch}/absent").count())
fails(lambda: spark.conf.get("spark.sql.absent"))
spark.stop()
