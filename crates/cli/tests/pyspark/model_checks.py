"""What the server promises of models beyond right answers. `model_checks.py NAME` runs one check."""

import os
import sys
from pathlib import Path

from checks import failure
from pyspark.ml import Pipeline, PipelineModel, Transformer
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import MinMaxScaler, StandardScaler, StringIndexer, VectorAssembler
from pyspark.ml.util import DefaultParamsWritable
from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def customers(spark, count):
    columns = "id", "cast(id % 5 * 10 + hash(id) / 2e9 AS double) AS x", "id % 3 AS y", "char(97 + id % 4 % 3) AS city"
    return spark.range(count).selectExpr(*columns)


def pipeline(k):
    return Pipeline(
        stages=[
            StringIndexer(inputCol="city", outputCol="place"),
            VectorAssembler(inputCols=["x", "y", "place"], outputCol="raw"),
            StandardScaler(inputCol="raw", outputCol="scaled", withMean=True),
            MinMaxScaler(inputCol="scaled", outputCol="features", max=5),
            KMeans(k=k, seed=1),
        ]
    )


def predictions(model, spark):
    return repr(model.transform(customers(spark, 200)).orderBy("id").select("features", "prediction").collect())


def save_a_pipeline():
    """This and the next run on Spark too."""
    spark, folder = SparkSession.builder.getOrCreate(), Path(os.environ["MODEL_FOLDER"])
    model = pipeline(4).fit(customers(spark, 300))
    model.write().overwrite().save(str(folder / "model"))
    (folder / "predictions").write_text(predictions(model, spark))


def load_the_pipeline():
    spark, folder = SparkSession.builder.getOrCreate(), Path(os.environ["MODEL_FOLDER"])
    model = PipelineModel.load(str(folder / "model"))
    assert predictions(model, spark) == (folder / "predictions").read_text()
    assert model.stages[-1].getK() == 4 and model.stages[2].getWithMean()


class Unsavable(Transformer, DefaultParamsWritable):
    def _transform(self, frame):
        return frame

    def write(self):
        raise OSError("the disk is full")


def a_failed_save_leaves_the_old_pipeline():
    spark = SparkSession.builder.getOrCreate()
    old, new = (pipeline(k).fit(customers(spark, 100)) for k in (2, 3))
    old.save("model")
    for writer, path in [(lambda own: own.overwrite(), "model"), (lambda own: own, "other")]:
        try:
            writer(PipelineModel([*new.stages, Unsavable()]).write()).save(path)
            raise AssertionError("it was saved")
        except OSError:
            assert os.listdir() == ["model"] and PipelineModel.load("model").stages[-1].getK() == 2
    assert failure(lambda: new.save("model")).getCondition() == "PATH_ALREADY_EXISTS"
    new.write().overwrite().save("model")
    assert PipelineModel.load("model").stages[-1].getK() == 3 and len(os.listdir("model/stages")) == 5


def a_seed_gives_one_model_beyond_the_memory_limit():
    spark = SparkSession.builder.getOrCreate()
    rows = VectorAssembler(inputCols=["x", "y"], outputCol="features").transform(customers(spark, 300_000))
    shuffled = rows.select("features", F.hash("id").alias("lot")).orderBy("lot")
    first, second = (KMeans(k=5, seed=2, maxIter=3).fit(own) for own in (rows, shuffled))
    assert [list(own) for own in first.clusterCenters()] == [list(own) for own in second.clusterCenters()]
    assert first.summary.clusterSizes == [60_000] * 5


if __name__ == "__main__":
    try:
        globals()[sys.argv[1]]()
    finally:
        SparkSession.active().stop()
