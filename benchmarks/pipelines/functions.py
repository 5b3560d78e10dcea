"""Calls one Python function on every order of the segmentation example: `functions.py INPUT row|pandas`."""

import sys

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def label(category: str, buyer: int) -> int:
    return len(category.upper()) + buyer % 7


def labels(category: pd.Series, buyer: pd.Series) -> pd.Series:
    return category.str.upper().str.len() + buyer % 7


def main(source: str, kind: str) -> None:
    spark = SparkSession.builder.getOrCreate()
    function = F.udf(label, "long") if kind == "row" else F.pandas_udf(labels, "long")
    print(spark.read.parquet(f"{source}/orders").agg(F.sum(function("category", "buyer"))).first()[0])
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
