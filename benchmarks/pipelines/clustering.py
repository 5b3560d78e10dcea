"""Times k-means here and in scikit-learn, in turns and on the same points: `clustering.py POINTS RUNS`.

It prints JSON: for each data set and library, the seconds and the cost of every run.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession
from sklearn import cluster, metrics

FEATURES, K = 10, 8
# How far the clusters' centers lie apart, where a point strays by 1 in each feature.
SPREADS = {"distinct clusters": 10.0, "overlapping clusters": 1.0}


def cost(points: Any, centers: Any) -> float:
    return float((metrics.pairwise_distances_argmin_min(points, np.array(centers))[1] ** 2).sum())


def compare(spark: SparkSession, points: Any, runs: int) -> dict[str, list[tuple[float, float]]]:
    names = [f"x{place}" for place in range(FEATURES)]
    with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
        parquet.write_table(pa.table(dict(zip(names, points.T))), file.name, row_group_size=1 << 17)
        rows = VectorAssembler(inputCols=names, outputCol="features").transform(spark.read.parquet(file.name))
        rows = rows.select("features").localCheckpoint()
    fits: dict[str, Callable[[int], Any]] = {
        "planforge": lambda seed: KMeans(k=K, seed=seed).fit(rows).clusterCenters(),
        "scikit-learn": lambda seed: cluster.KMeans(K, random_state=seed).fit(points).cluster_centers_,
    }
    measured: dict[str, list[tuple[float, float]]] = {name: [] for name in fits}
    for seed in range(runs + 1):
        for name, fit in fits.items():
            start = time.perf_counter()
            centers = fit(seed)
            measured[name].append((time.perf_counter() - start, cost(points, centers)))
    return {name: own[1:] for name, own in measured.items()}


def main(count: int, runs: int) -> None:
    spark, random = SparkSession.builder.getOrCreate(), np.random.default_rng(3)
    results = {}
    for name, spread in SPREADS.items():
        centers = random.normal(0, spread, (K, FEATURES))
        results[name] = compare(
            spark, centers[random.integers(K, size=count)] + random.normal(size=(count, FEATURES)), runs
        )
    print(json.dumps(results))
    spark.stop()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
