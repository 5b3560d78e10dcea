"""From a dirty till export to named clusters of customers: `job.py INPUT OUTPUT`.

It writes each customer's recency, frequency, spend and segment, the model, and a plot of the silhouette by k.
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from pyspark.ml import Pipeline
from pyspark.ml.clustering import KMeans
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import StandardScaler, VectorAssembler
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

COLUMNS = "receipt BIGINT, item STRING, pieces INT, sold_at STRING, price DOUBLE, customer STRING"
TIME_PATTERNS = ["yyyy-MM-dd HH:mm:ss", "dd/MM/yyyy HH:mm", "yyyy.MM.dd HH:mm"]
MEASURES = ["recency", "frequency", "spend"]
# By whether a cluster's customers came lately, and whether they come more often than most.
NAMES = {(True, True): "loyal", (True, False): "new", (False, True): "lapsed", (False, False): "lost"}


def clean(till: DataFrame) -> DataFrame:
    """Leaves out returns, lines without a customer or a time, and prices that cannot be right."""
    sold_at = F.coalesce(*(F.try_to_timestamp("sold_at", F.lit(pattern)) for pattern in TIME_PATTERNS))
    sales = till.withColumn("day", F.to_date(sold_at)).dropna(subset=["customer", "day"])
    return sales.where((F.col("pieces") > 0) & F.col("price").between(0.01, 1000))


def measure(sales: DataFrame) -> DataFrame:
    customers = sales.groupBy("customer").agg(
        F.max("day").alias("last_day"),
        F.count("receipt").alias("frequency"),
        F.round(F.sum(F.col("pieces") * F.col("price")), 2).alias("spend"),
    )
    today = customers.cache().agg(F.max("last_day")).first()[0]
    return customers.withColumn("recency", F.datediff(F.lit(today), "last_day")).drop("last_day")


def plot(scores: dict[int, float], path: Path) -> None:
    figure = Figure(figsize=(5, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(scores), list(scores.values()), marker="o")
    axes.set(xlabel="clusters (k)", ylabel="silhouette", xticks=list(scores))
    figure.savefig(path)


def main(source: Path, target: Path) -> None:
    spark = SparkSession.builder.getOrCreate()
    rfm = measure(clean(spark.read.csv(str(source / "till.csv"), COLUMNS, header=True, escape='"')))
    logs = rfm.withColumns({f"log_{name}": F.log1p(name) for name in MEASURES})
    assembler = VectorAssembler(inputCols=[f"log_{name}" for name in MEASURES], outputCol="raw")
    scaler = StandardScaler(inputCol="raw", outputCol="features", withMean=True)
    scaled = Pipeline(stages=[assembler, scaler]).fit(logs).transform(logs).cache()

    models = {k: KMeans(k=k, seed=7).fit(scaled) for k in range(2, 7)}
    scores = {k: ClusteringEvaluator().evaluate(model.transform(scaled)) for k, model in models.items()}
    plot(scores, target / "silhouette.png")
    best = models[max(scores, key=scores.__getitem__)]
    best.write().overwrite().save(str(target / "model"))

    names = F.array(*(F.lit(NAMES[center[0] < 0, center[1] > 0]) for center in best.clusterCenters()))
    named = best.transform(scaled).select("customer", *MEASURES, names[F.col("prediction")].alias("segment"))
    named.write.mode("overwrite").parquet(str(target / "customers"))
    print("clusters:", best.getK())
    averages = (F.round(F.avg(name)).cast("long").alias(name) for name in MEASURES)
    named.groupBy("segment").agg(F.count("*").alias("customers"), *averages).orderBy("segment").show()
    spark.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
