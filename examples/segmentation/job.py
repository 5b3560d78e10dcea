"""From partitioned Parquet to a MySQL table of segmented buyers: `JDBC_URL=jdbc:mysql://… job.py INPUT`.

Buyers are clustered by how often and how dearly they have bought since spring, and the clusters ranked by their spend.
"""

import os
import sys
from pathlib import Path

from pyspark.ml import Pipeline
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import MinMaxScaler, VectorAssembler
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

TIERS = ["gold", "silver", "bronze"]
TABLE = "buyer_segments"
COLUMN_TYPES = "city VARCHAR(32), favourite VARCHAR(32), tier VARCHAR(8)"


def profile(orders: DataFrame) -> DataFrame:
    """A row for each buyer, with the category on which they have spent most."""
    paid = orders.where((F.col("month") >= 3) & (F.col("state") == "paid"))
    by_category = paid.groupBy("buyer", "category").agg(
        F.count("*").alias("orders"), F.sum("amount").alias("spend"), F.max("placed").alias("last_order")
    )
    ranked = Window.partitionBy("buyer").orderBy(F.desc("spend"), "category")
    return (
        by_category.withColumn("favourite", F.first("category").over(ranked))
        .groupBy("buyer", "favourite")
        .agg(F.sum("orders").alias("orders"), F.sum("spend").alias("spend"), F.max("last_order").alias("last_order"))
    )


def segment(buyers: DataFrame) -> DataFrame:
    measured = buyers.withColumns({"often": F.log("orders"), "dear": F.log(F.col("spend") / F.col("orders"))}).cache()
    stages = [
        VectorAssembler(inputCols=["often", "dear"], outputCol="raw"),
        MinMaxScaler(inputCol="raw", outputCol="features"),
        KMeans(k=len(TIERS), seed=7),
    ]
    clustered = Pipeline(stages=stages).fit(measured).transform(measured)
    ranking = clustered.groupBy("prediction").agg(F.avg("spend").alias("spend")).orderBy(F.desc("spend")).collect()
    tiers = F.create_map(*(F.lit(part) for row, tier in zip(ranking, TIERS) for part in (row.prediction, tier)))
    return clustered.select(*buyers.columns, tiers[F.col("prediction")].alias("tier"))


def main(source: Path, url: str) -> None:
    spark = SparkSession.builder.getOrCreate()
    buyers = spark.read.parquet(str(source / "buyers.parquet"))
    segments = segment(profile(spark.read.parquet(str(source / "orders"))).join(buyers, "buyer"))
    options = {"createTableColumnTypes": COLUMN_TYPES, "createTableOptions": "DEFAULT CHARSET=utf8mb4"}
    segments.write.jdbc(url, TABLE, "overwrite", options | {"batchsize": "5000"})

    stored = spark.read.jdbc(url, TABLE)
    totals = F.count("*").alias("buyers"), F.sum("orders").alias("orders"), F.sum("spend").alias("spend")
    stored.groupBy("city").agg(*totals, F.countDistinct("tier").alias("tiers")).orderBy("city").show()
    spark.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), os.environ["JDBC_URL"])
