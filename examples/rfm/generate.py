"""Makes up a shop's till export, with the dirt that real ones have: `generate.py FOLDER ROWS`."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

GOODS = ["Lamp, brass", 'Frame 8" oak', "青瓷茶杯", "Wool throw", "Kettle, 1.7 l", "竹制砧板"]
FORMATS = ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%Y.%m.%d %H:%M"]
LAST_DAY = np.datetime64("2025-06-30T20:00:00")
# Four habits: the share of all lines, the days since the last visit, and the pieces on a line.
SHARES, IDLE_DAYS, PIECES = np.array([[0.44, 0.44, 0.06, 0.06], [3, 200, 3, 200], [12, 2, 1, 40]])
LINES_PER_CUSTOMER = 100
CHUNK_ROWS = 1_000_000


def lines(random: Any, first: int, count: int, customers: int) -> Any:
    def spoiled(share: float) -> Any:
        return random.random(count) < share

    habit = random.choice(len(SHARES), count, p=SHARES)
    customer = random.integers(max(customers // len(SHARES), 1), size=count) * len(SHARES) + habit
    ago = (IDLE_DAYS[habit] + random.exponential(10, count)) * 86_400
    moments = pa.array(LAST_DAY - ago.astype("timedelta64[s]"))
    sold_at = compute.choose(random.integers(3, size=count), *(compute.strftime(moments, own) for own in FORMATS))
    pieces = (PIECES[habit] * random.uniform(1, 1.5, count)).astype(int)
    price = np.where(spoiled(0.01), random.choice([0, 4999], count), random.integers(800, 1200, count) / 100)
    return pa.table(
        {
            "receipt": np.arange(first, first + count),
            "item": pa.array(GOODS).take(random.integers(len(GOODS), size=count)),
            "pieces": np.where(spoiled(0.02), -pieces, pieces),
            "sold_at": compute.if_else(spoiled(0.01), "not recorded", sold_at),
            "price": price,
            "customer": compute.utf8_lpad(pa.array(customer, mask=spoiled(0.02)).cast("string"), 7, "0"),
        }
    )


def main(folder: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    with (folder / "till.csv").open("wb") as file:
        file.write("".encode("utf-8-sig"))
        for first in range(0, rows, CHUNK_ROWS):
            chunk = lines(random, first, min(CHUNK_ROWS, rows - first), rows // LINES_PER_CUSTOMER)
            csv.write_csv(chunk, file, csv.WriteOptions(include_header=first == 0))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
