"""Python functions at their edges: the types that they are given, and what becomes of those that they give."""

import datetime as dt
from collections.abc import Iterator
from decimal import Decimal

import pandas as pd
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Row, SparkSession, Window
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.sql.session.timeZone", "Asia/Shanghai")


def attempt(label, action):
    try:
        print(label, action())
    except PySparkException as error:
        print(label, "fails with", type(error).__name__)


typed = spark.sql("""
    SELECT * FROM VALUES
      (1, 1.5D, 2.50BD, '茶', X'00FF', DATE '1960-02-29', TIMESTAMP '2024-01-01 08:00:00.5', TIMESTAMP_NTZ '2024-01-01 08:00:00',
       array(1, NULL), map('k', 1), named_struct('a', 1, 'b', 'x'), true, INTERVAL '1 00:00:00' DAY TO SECOND),
      (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    AS t(i, d, m, s, b, day, at, clock, items, pairs, record, flag, span)""")
typed = spark.createDataFrame(typed.orderBy(F.desc("i")).collect(), typed.schema).coalesce(1)
for arrow in (True, False):
    describe = F.udf(lambda value: repr(bytes(value) if isinstance(value, bytearray) else value), useArrow=arrow)
    print(typed.select([describe(name) for name in typed.columns]).collect()[0][:])
    same = typed.select([F.udf(lambda value: value, field.dataType, useArrow=arrow)(field.name).alias(field.name) for field in typed.schema])
    print("unchanged:", same.collect() == typed.collect())
same = typed.select([F.pandas_udf(lambda own: own, field.dataType)(field.name).alias(field.name) for field in typed.drop("record").schema])
print("unchanged:", same.collect() == typed.drop("record").collect())
kinds = F.pandas_udf(lambda own: pd.Series([f"{own.dtype} {own.iloc[0]}"] * len(own)), "string")
for part in (typed.where("i = 1"), typed):
    print(part.select([kinds(name) for name in ("i", "d", "m", "day", "at", "clock", "flag")]).collect()[0][:])
instants = typed.where("i = 1").select("at", F.array("at").alias("all"), F.create_map(F.lit(1), F.struct("at")).alias("deep"))
print(instants.mapInArrow(lambda batches: (pa.record_batch({"text": [str(value.as_py()) for value in (own[0][0], own[1][0][0], own[2][0].values[0][1][0])]}) for own in batches), "text string").collect())

one = spark.range(1)
for value, declared in [
    (1, "double"), (1.5, "int"), (True, "int"), (2**31, "int"), (2**70, "long"), ("7", "int"), (7, "string"), (True, "string"),
    (1e10, "string"), ([1, "a"], "string"), (Decimal("1.005"), "decimal(5,2)"), (1.5, "decimal(5,2)"), ((1, "x"), "a int, b string"),
    ({"b": "x", "a": 1}, "a int, b string"), (Row(a=1, b="x"), "a int, b string"), ((1, 2), "array<long>"), (dt.date(2024, 1, 2), "date"),
]:
    for arrow in (True, False):
        attempt(f"{value!r} as {declared}, arrow {arrow}:", lambda: one.select(F.udf(lambda: value, declared, useArrow=arrow)()).first()[0])

rows = spark.createDataFrame([("a", 1, 1.0), ("a", 2, None), ("b", 3, 3.0), (None, 4, 4.0), ("b", 5, 8.0)], "k string, n long, x double")


def scale(value, by=1, plus=0):
    return value * by + plus


@F.pandas_udf("n long, half double")
def halves(record: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"half": record["x"] / 2, "n": record["n"]})


@F.pandas_udf("double")
def reads_ahead(batches: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.Series]:
    for n, x in list(batches):
        yield (n * x)[:1]
        yield (n * x)[1:]


@F.pandas_udf("double")
def weighted(x: pd.Series, n: pd.Series) -> float:
    return (x * n).sum() / n.sum()


scaled = F.udf(scale, "long")
rows.select("n", scaled("n", plus=F.lit(1), by="n").alias("named"), scaled(scaled("n")), halves(F.struct("n", "x")).alias("h"), reads_ahead("n", "x")).orderBy("n").show()
rows.groupBy(scaled(F.col("n") % 2)).count().orderBy("count").show()
rows.groupBy("k").agg(weighted("x", "n"), (weighted("n", "n") + 1).alias("more")).orderBy("k").show()
print(rows.where("n > 9").agg(weighted("x", "n")).collect())
rows.select("n", weighted("x", "n").over(Window.partitionBy("k").orderBy("n")).alias("so_far")).orderBy("n").show()
print(rows.alias("l").join(rows.alias("r"), scaled("l.n", F.lit(2)) == F.col("r.n")).count())

spark.udf.register("Weighted", weighted)
spark.udf.register("scale", scale, "long")
rows.createOrReplaceTempView("rows")
spark.sql("SELECT k, weighted(x, scale(n, 2)) FROM rows GROUP BY k HAVING weighted(n, n) > 2 ORDER BY k").show()
spark.sql("SELECT n FROM rows WHERE scale(n, 3) IN (SELECT n FROM rows)").show()


def with_key(key, frame):
    return pd.DataFrame([(str(key[1]), len(frame), ",".join(frame.columns))] * (len(frame) - 1), columns=[0, 1, 2])


rows.groupBy("k", F.col("n") > 0).applyInPandas(with_key, "key string, size int, names string").show()
rows.groupBy().applyInPandas(lambda frame: frame.nlargest(1, "n")[["x", "k"]], "k string, x double").show()
rows.limit(0).groupBy().applyInPandas(lambda frame: pd.DataFrame({"n": [0]}), "n long").show()
rows.groupBy("k").applyInArrow(lambda key, table: pa.table({"k": pa.array([key[0].as_py()], pa.string()), "size": [len(table)]}), "k string, size long").orderBy("k").show()


def count_all(batches):
    yield pa.RecordBatch.from_pydict({"n": [sum(len(batch) for batch in batches)]})


spark.range(100_000).coalesce(1).mapInArrow(count_all, "n long").createOrReplaceTempView("counted")
print([spark.table("counted").first().n for _ in range(2)])
doubled = spark.range(50_000).mapInPandas(lambda frames: (frame.assign(id=frame.id * 2) for frame in frames), "id long")
print(doubled.mapInArrow(lambda batches: batches, "id long").agg(F.sum("id")).first()[0], doubled.count(), len(doubled.take(3)))
rows.foreach(lambda row: None)
rows.foreachPartition(lambda each: list(each))

attempt("too few:", rows.coalesce(1).select(F.pandas_udf(lambda own: own[:1], "long")("n")).collect)
attempt("cut short:", rows.select(F.pandas_udf(lambda own: own + 0.5, "long")("n")).collect)
attempt("misnamed:", rows.groupBy("k").applyInPandas(lambda frame: frame, "k string, m long, x double").collect)
attempt("stopped:", rows.select(F.udf(lambda own: next(iter([])), "long")("n")).collect)
print(rows.select(scaled("n", by="n")).columns)
spark.stop()
