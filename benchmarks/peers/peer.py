"""Runs one peer engine in this process, and times the queries that the harness sends.

The protocol is a JSON object a line. The first request names the engine, its threads and the tables, and is
answered with the engine's version. Each later one holds SQL and the path to write the result to, as an Arrow
stream. The clock covers planning, execution and fetching the whole result, and nothing else.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow

Tables = dict[str, Path]
# From SQL to a result that is wholly in memory, in the engine's own form, and that `pyarrow.table` can read.
Engine = Callable[[str], Any]

# Where planforge's DataFusion backend departs from the defaults.
OUR_SETTINGS = {
    "datafusion.execution.batch_size": "16384",
    "datafusion.execution.perfect_hash_join_small_build_threshold": "400000",
    "datafusion.execution.perfect_hash_join_min_key_density": "0.02",
    "datafusion.optimizer.enable_aggregate_dynamic_filter_pushdown": "false",
}


def open_duckdb(tables: Tables, threads: int) -> Engine:
    import duckdb

    connection = duckdb.connect(config={"threads": threads})
    connection.execute("set parquet_metadata_cache = true")
    connection.execute("set enable_progress_bar = false")
    connection.execute("set default_null_order = 'nulls_first_on_asc_last_on_desc'")
    for name, path in tables.items():
        if path.suffix == ".csv":
            connection.read_csv(str(path)).create_view(name)
            continue
        files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
        connection.read_parquet([str(file) for file in files], hive_partitioning=path.is_dir()).create_view(name)
    # Spark takes as a subquery's alias some words that are reserved here.
    words = connection.sql("select keyword_name from duckdb_keywords() where keyword_category <> 'unreserved'")
    reserved = "|".join(word for (word,) in words.fetchall() if word not in ("asc", "desc", "end"))
    alias = re.compile(rf"\) ({reserved}),", re.IGNORECASE)
    return lambda sql: connection.sql(alias.sub(r') "\1",', sql)).to_arrow_table()


def partition_columns(path: Path) -> list[tuple[str, Any]]:
    """DataFusion must be told the keys of a partitioned folder. One whose value is all digits is an integer."""
    if not path.is_dir():
        return []
    folders = min(path.rglob("*.parquet")).relative_to(path).parent.parts
    pairs = (folder.split("=", 1) for folder in folders)
    return [(key, pyarrow.int32() if value.isdigit() else pyarrow.string()) for key, value in pairs]


def open_datafusion(tables: Tables, threads: int, tuned: bool = False) -> Engine:
    os.environ["TOKIO_WORKER_THREADS"] = str(threads)
    import datafusion

    config = datafusion.SessionConfig().with_target_partitions(threads)
    config = config.set("datafusion.execution.collect_statistics", "true")
    config = config.set("datafusion.sql_parser.default_null_ordering", "nulls_min")
    for key, value in OUR_SETTINGS.items() if tuned else ():
        config = config.set(key, value)
    context = datafusion.SessionContext(config)
    context.sql("set datafusion.runtime.metadata_cache_limit = '1G'")
    for name, path in tables.items():
        context.register_parquet(name, path, table_partition_cols=partition_columns(path))
    return lambda sql: context.sql(sql).to_arrow_table()


def open_polars(tables: Tables, threads: int) -> Engine:
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import polars

    # A frame keeps its files' metadata from one query to the next.
    frames = {name: polars.scan_parquet(path, glob=False) for name, path in tables.items()}
    context = polars.SQLContext(frames)
    return lambda sql: context.execute(sql).collect(engine="streaming")


def open_pyspark(tables: Tables, remote: str) -> Engine:
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.remote(remote).create()
    for name, path in tables.items():
        reader = (
            spark.read.format("csv").options(header=True, inferSchema=True) if path.suffix == ".csv" else spark.read
        )
        reader.load(str(path.resolve())).createTempView(name)
    return lambda sql: spark.sql(sql).toArrow()


ENGINES: dict[str, Callable[[Tables, int], Engine]] = {
    "duckdb": open_duckdb,
    "datafusion": open_datafusion,
    "polars": open_polars,
}


def measure(engine: Engine, sql: str, answer: str) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = engine(sql)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    table = pyarrow.table(result)
    with pyarrow.ipc.new_stream(answer, table.schema) as writer:
        writer.write_table(table)
    return {"seconds": wall, "cpu_seconds": cpu}


def main() -> None:
    setup = json.loads(input())
    tables, quote = {name: Path(path) for name, path in setup["tables"]}, '"'
    if "remote" in setup:
        engine, quote = open_pyspark(tables, setup["remote"]), "`"
    elif setup["tuned"]:
        engine = open_datafusion(tables, setup["threads"], True)
    else:
        engine = ENGINES[setup["engine"]](tables, setup["threads"])
    print(json.dumps({"Ok": version(setup["engine"])}), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        reply: dict[str, object]
        try:
            reply = {"Ok": measure(engine, request["sql"].replace("`", quote), request["answer"])}
        except Exception as error:  # noqa: BLE001 - Each engine has its own classes, and the harness reports them all.
            reply = {"Err": str(error).partition("\n")[0][:200]}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
