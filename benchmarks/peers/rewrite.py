"""Writes the Parquet files of a folder into another, with the defaults of `pyarrow` or of `duckdb`."""

import sys
from pathlib import Path

import duckdb
import pyarrow.parquet

# What `pyarrow.parquet.write_table` puts in a row group, without holding the whole table.
ROW_GROUP_ROWS = 1024 * 1024


def with_pyarrow(source: Path, target: Path) -> None:
    file = pyarrow.parquet.ParquetFile(source)
    with pyarrow.parquet.ParquetWriter(target, file.schema_arrow) as writer:
        for batch in file.iter_batches(ROW_GROUP_ROWS):
            writer.write_batch(batch)


def with_duckdb(source: Path, target: Path) -> None:
    duckdb.read_parquet(str(source), hive_partitioning=False).write_parquet(str(target))


def main() -> None:
    write = {"pyarrow": with_pyarrow, "duckdb": with_duckdb}[sys.argv[1]]
    sources, targets = Path(sys.argv[2]), Path(sys.argv[3])
    for source in sources.rglob("*.parquet"):
        target = targets / source.relative_to(sources)
        target.parent.mkdir(parents=True, exist_ok=True)
        write(source, target)


if __name__ == "__main__":
    main()
