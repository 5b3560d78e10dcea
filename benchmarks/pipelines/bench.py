"""Times whole PySpark programs on planforge and on local Spark, and k-means against scikit-learn."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import median

from setting import JDBC_DRIVER, ROOT, data, planforge, run, served

HERE = Path(__file__).parent
ROWS, POINTS = 10_000_000, 1_000_000
KMEANS_RUNS = 5
METHOD = (
    "A program's time is that of its whole Python process, against a Spark Connect server that is already running on all "
    "cores. The servers take turns, and each time is the median of {runs} run(s) after one to warm up on a hundredth of "
    "the rows. k-means is timed from the call of `fit` until the centers are known, with each library's defaults, the "
    f"points in memory, and the median of {KMEANS_RUNS} seeds. Its cost is computed anew from the centers."
)


def programs(rows: int, home: Path, scratch: str) -> dict[str, list[object]]:
    orders = data("segmentation", rows, home)
    return {
        "RFM example": [ROOT / "examples/rfm/job.py", data("rfm", rows, home), scratch],
        "Segmentation example": [ROOT / "examples/segmentation/job.py", orders],
        "Row `udf`": [HERE / "functions.py", orders, "row"],
        "`pandas_udf`": [HERE / "functions.py", orders, "pandas"],
    }


def time_programs(remotes: list[str], rows: int, runs: int, home: Path) -> dict[str, list[list[float]]]:
    """Each program's seconds on each server. All must print the same."""
    times: dict[str, list[list[float]]] = {}
    with served("database_server.py", "mariadb") as url, tempfile.TemporaryDirectory() as scratch:
        for program, *arguments in programs(rows // 100, home, scratch).values():
            for remote in remotes:
                run(Path(str(program)), remote, url, *arguments)
        for name, (program, *arguments) in programs(rows, home, scratch).items():
            print("Running", name, file=sys.stderr)
            turns = [[run(Path(str(program)), remote, url, *arguments) for remote in remotes] for _ in range(runs)]
            printed = {text for turn in turns for _, text in turn}
            if len(printed) > 1:
                sys.exit(f"{name} does not always print the same:\n" + "\n".join(printed))
            times[name] = [[seconds for seconds, _ in own] for own in zip(*turns)]
    return times


def conditions(runs: int) -> dict[str, str]:
    commit = subprocess.run(
        ["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True, text=True, check=False
    )
    models = [
        line.split(":")[1].strip() for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    ]
    packages = ", ".join(f"{name} {version(name)}" for name in ("pyspark", "pandas", "pyarrow", "scikit-learn"))
    return {
        "Command": " ".join(["cargo xtask bench", *sys.argv[5:]]),
        "Machine": f"{os.cpu_count()} cores of {(models or [platform.machine()])[0]}, on {datetime.now(UTC).date()}.",
        "Versions": f"planforge {commit.stdout.strip()}, Python {platform.python_version()}, {packages}.",
        "Method": METHOD.format(runs=runs),
        "Checks": "Every run of a program prints the same on both servers.",
    }


def main() -> None:
    parser = argparse.ArgumentParser("cargo xtask bench", description=__doc__)
    parser.add_argument("--workload", choices=["pipelines"])
    parser.add_argument("--scale", type=float, default=1, help="at 1, ten million rows and a million points")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("--home", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    rows, points = int(ROWS * options.scale), int(POINTS * options.scale)
    spark_options = [f"--threads={os.cpu_count()}", f"--conf=spark.driver.extraClassPath={JDBC_DRIVER}"]
    with planforge(options.bin) as ours:
        fits = json.loads(run(HERE / "clustering.py", ours, "", points, KMEANS_RUNS)[1])
        with served("spark_server.py", *spark_options) as spark:
            times = time_programs([ours, spark], rows, options.runs, options.home)

    lines = [
        f"# PySpark programs over {rows:,} rows",
        "",
        "| Seconds | planforge | Spark | Times as fast |",
        "| --- | ---: | ---: | ---: |",
    ]
    for name, both in times.items():
        own, other = map(median, both)
        lines.append(f"| {name} | {own:.2f} | {other:.2f} | {other / own:.1f} |")
    lines += [
        "",
        f"| k-means of {points:,} points | planforge, s | scikit-learn, s | Cost against scikit-learn's |",
        "| --- | ---: | ---: | ---: |",
    ]
    for name, libraries in fits.items():
        (own, own_cost), (other, other_cost) = (map(median, zip(*runs)) for runs in libraries.values())
        lines.append(f"| {name} | {own:.2f} | {other:.2f} | {own_cost / other_cost - 1:+.2%} |")
    described = conditions(options.runs)
    report = "\n".join([*lines, "", *(f"- **{name}:** {text}" for name, text in described.items()), ""])
    stem = options.home / "results" / f"pipelines-sf{options.scale:g}"
    stem.parent.mkdir(exist_ok=True)
    Path(f"{stem}.md").write_text(report)
    Path(f"{stem}.json").write_text(
        json.dumps({"conditions": described, "programs": times, "kmeans": fits}, indent=2) + "\n"
    )
    print(report)


if __name__ == "__main__":
    main()
