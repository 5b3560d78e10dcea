"""Makes up a year of orders as Parquet in a folder a month, and their buyers: `generate.py FOLDER ROWS`."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

CITIES = ["北京", "上海", "成都", "Oslo", "Santiago", "Nairobi"]
CATEGORIES = ["家居", "books", "garden", "groceries", "sports", "toys"]
STATES = {"paid": 0.9, "refunded": 0.04, "cancelled": 0.06}
ORDERS_PER_BUYER = 100


def main(folder: Path, rows: int) -> None:
    random, buyers = np.random.default_rng(2), max(rows // ORDERS_PER_BUYER, 1)
    cities = pa.array(CITIES).take(random.integers(len(CITIES), size=buyers))
    parquet.write_table(pa.table({"buyer": np.arange(buyers), "city": cities}), folder / "buyers.parquet")
    for month, numbers in enumerate(np.array_split(np.arange(rows), 12), 1):
        count, start = len(numbers), np.datetime64(f"2025-{month:02}-01T00:00:00", "us")
        buyer = (buyers * random.random(count) ** 2).astype(int)
        cents = pa.array((random.exponential(2000, count) * (1 + buyer % 4)).astype("int64") + 100)
        orders = {
            "number": numbers,
            "buyer": buyer,
            "placed": pa.array(start + random.integers(28 * 86_400 * 10**6, size=count), pa.timestamp("us", "UTC")),
            "category": pa.array(CATEGORIES).take(random.integers(len(CATEGORIES), size=count)),
            "state": pa.array(list(STATES)).take(random.choice(len(STATES), count, p=list(STATES.values()))),
            "amount": cents.cast(pa.decimal128(19, 0)).view(pa.decimal128(19, 2)).cast(pa.decimal128(12, 2)),
        }
        place = folder / "orders" / f"month={month}"
        place.mkdir(parents=True)
        parquet.write_table(pa.table(orders), place / "part-0.parquet", row_group_size=1 << 17)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
