"""pyspark.ml at its edges: sparse vectors, invalid values, weights and too few points."""

import sys

from pyspark.errors import PySparkException
from pyspark.ml import Pipeline
from pyspark.ml.clustering import KMeans
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import MinMaxScaler, StandardScaler, StringIndexer, StringIndexerModel, VectorAssembler
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
NAN = float("nan")


def attempt(label, action):
    try:
        print(label, action())
    except PySparkException:
        print(label, "fails")


def rounded(vectors):
    return [(type(own).__name__, [round(float(x), 9) + 0.0 for x in (own.toArray() if hasattr(own, "toArray") else own)]) for own in vectors]


def values(frame, name):
    return [row[0] for row in frame.orderBy("id").select(name).collect()]


def points(*rows):
    return spark.createDataFrame([(n, Vectors.dense(row)) for n, row in enumerate(rows)], ["id", "features"])


rows = spark.createDataFrame(
    [(1, 0, 0.0, False, Vectors.sparse(4, {1: 2.0}), "b"), (2, 3, 1e10, True, Vectors.dense(1, 2, 3, 4), "a"),
     (3, None, 1.0, True, Vectors.dense(0, 2, 0, 0), "b"), (4, 1, NAN, False, Vectors.sparse(4, {1: 2.0, 3: -1.0}), None),
     (5, 1, 2.0, False, Vectors.dense(0, 2, 1, 1), "茶")], ["id", "n", "x", "flag", "v", "word"])
rows.select("id", "v", F.col("v").cast("string").alias("text"), vector_to_array("v"), array_to_vector(F.array("id", F.lit(0))).alias("made")).orderBy("id").show(truncate=False)
print(rows.dtypes)
rows.write.parquet(f"{sys.argv[1]}/vectors")
print(values(spark.read.parquet(f"{sys.argv[1]}/vectors"), "v") == values(rows, "v"))
print(values(rows.withColumn("w", F.udf(lambda v: Vectors.dense(v.norm(1)), VectorUDT())("v")), "w"))

for invalid in ("error", "skip", "keep"):
    columns = ["n", "x", "flag"] + ["v"] * (invalid != "keep")
    attempt(f"assemble, {invalid}:", lambda: [str(own) for own in values(VectorAssembler(inputCols=columns, outputCol="all", handleInvalid=invalid).transform(rows), "all")])
attempt("a string:", lambda: VectorAssembler(inputCols=["word"], outputCol="all").transform(rows).collect())
attempt("a taken name:", lambda: VectorAssembler(inputCols=["id"], outputCol="x").transform(rows).collect())

for mean, std in ((False, True), (True, True), (True, False)):
    model = StandardScaler(inputCol="v", outputCol="s", withMean=mean, withStd=std).fit(rows)
    print(rounded(values(model.transform(rows), "s")[:2]))
print(rounded([model.mean, model.std]), rounded([StandardScaler(inputCol="v").fit(rows.where("id = 2")).std]))
model = MinMaxScaler(inputCol="v", outputCol="s", min=-1, max=3).fit(rows)
print(rounded([model.originalMin, model.originalMax]), rounded(values(model.transform(rows), "s")[:2]))
gaps = points([1, NAN], [3, 4], [2, 8])
print(rounded(values(MinMaxScaler(inputCol="features", outputCol="s").fit(gaps).transform(gaps), "s")))

for order in ("frequencyDesc", "frequencyAsc", "alphabetDesc", "alphabetAsc"):
    print(order, StringIndexer(inputCols=["word", "n"], outputCols=["a", "b"], stringOrderType=order).fit(rows).labelsArray)
for invalid in ("error", "skip", "keep"):
    model = StringIndexer(inputCol="word", outputCol="index", handleInvalid=invalid).fit(rows.where("id < 5"))
    attempt(f"index, {invalid}:", lambda: values(model.transform(rows), "index"))
print(model.labels, model.transform(rows).schema["index"].nullable, model.transform(rows.drop("word")).columns)
print(values(StringIndexerModel.from_labels(["茶", "b"], "word", "index", "keep").transform(rows), "index"))

pairs = points([0, 1], [1, 3], [90, 8], [80, 9], [85, 7], [1, 1]).withColumn("weight", F.col("id") + 0.5)
for options in ({}, {"weightCol": "weight"}, {"initMode": "random"}, {"distanceMeasure": "cosine"}):
    model = KMeans(seed=3, **options).fit(pairs)
    judge = ClusteringEvaluator(**{key: own for key, own in options.items() if key != "initMode"})
    print(options, sorted(rounded(model.clusterCenters())), sorted(model.summary.clusterSizes), round(model.summary.trainingCost, 3), round(judge.evaluate(model.transform(pairs)), 9))
print(model.predict(Vectors.sparse(2, {0: 9.0})) == values(model.transform(pairs), "prediction")[2], model.summary.k, model.summary.predictionCol)
print(model.summary.predictions.columns, model.summary.cluster.distinct().count(), model.transform(pairs).schema["prediction"])
print(round(ClusteringEvaluator().evaluate(pairs.withColumn("prediction", F.when(F.col("id") > 0, F.col("id") % 2).otherwise(7))), 9))
print(len(KMeans().fit(spark.range(4).select(F.array(F.col("id") * 1.0, F.lit(1.0)).alias("features"))).clusterCenters()))
model = KMeans(k=5, seed=1).fit(points([1], [1], [2], [2], [2]))
print("too few points:", sorted(rounded(model.clusterCenters())), sorted(model.summary.clusterSizes))
attempt("no rows:", lambda: KMeans().fit(pairs.where("id < 0")).clusterCenters())
attempt("no rows to scale:", lambda: StandardScaler(inputCol="features").fit(pairs.where("id < 0")).mean)
attempt("NaN:", lambda: KMeans().fit(gaps).clusterCenters())
attempt("NULL:", lambda: KMeans().fit(pairs.withColumn("features", F.when(F.col("id") > 0, F.col("features")))).clusterCenters())
attempt("two sizes:", lambda: KMeans().fit(points([1], [1, 2], [3])).clusterCenters())
attempt("k of 1:", lambda: KMeans(k=1).fit(pairs))
attempt("one cluster:", lambda: ClusteringEvaluator().evaluate(pairs.withColumn("prediction", F.lit(0))))

path = f"{sys.argv[1]}/unfitted"
Pipeline(stages=[VectorAssembler(inputCols=["id", "n"], outputCol="features"), Pipeline(stages=[KMeans(k=3, tol=0.5)])]).save(path)
assembler, inner = Pipeline.load(path).getStages()
print(assembler.getInputCols(), inner.getStages()[0].getK(), inner.getStages()[0].getTol())
attempt("saved twice:", lambda: Pipeline(stages=[]).save(path))
ClusteringEvaluator(distanceMeasure="cosine").write().overwrite().save(path)
print(ClusteringEvaluator.load(path).getDistanceMeasure())
attempt("another class:", lambda: KMeans.load(path))
spark.stop()
