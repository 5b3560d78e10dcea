"""Runs the examples in PySpark's own docstrings against `planforge serve`. `cargo xtask doctests` has this started.

A docstring counts if all its examples pass on Apache Spark, whose verdicts are kept from one run to the next. It exits
with 1 if an example gives another answer for no known reason, or too few docstrings pass.
"""

import argparse
import doctest
import importlib
import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

FUNCTIONS = "functions.builtin"
MODULES = ["dataframe", "column", "group", "window", FUNCTIONS]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.IGNORE_EXCEPTION_DETAIL
LEAST_SHARE = 0.8
REFUSED, WRONG = "is refused by name", "WRONG"

# What an example or one before it holds if its output may rightly differ from Spark's, and why.
LATITUDE = [
    (r"\.explain\(", "shows our plan"),
    (r"\b(rand|randn|shuffle|uuid|sample|sampleBy|randomSplit)\(", "has other random values"),
    (r"approx_count_distinct\(", "has another estimate"),
]


class Runner(doctest.DocTestRunner):
    """Says of each example that fails what kind of failure it is, and shows it."""

    def __init__(self) -> None:
        super().__init__(optionflags=FLAGS)
        self.faults: list[tuple[str, str]] = []

    def report_failure(
        self, out: Callable[[str], object], test: doctest.DocTest, example: doctest.Example, got: str
    ) -> None:
        def pieces(text: str) -> list[str]:
            return sorted(re.split(r"\n|Row", re.sub(r"[ \[\]]|, (?=Row)", "", text.strip())))

        def rounded(text: str) -> list[str]:
            text = re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.9g}", text.replace("...", ""))
            return re.sub(r"[-+]{2,}|\|", " ", text).split()

        so_far = "".join(own.source for own in test.examples[: test.examples.index(example) + 1])
        verdict = next((reason for pattern, reason in LATITUDE if re.search(pattern, so_far)), WRONG)
        if rounded(got) == rounded(example.want):
            verdict = "differs in the last digits of a float"
        if self.faults and self.faults[0][0] == REFUSED:
            verdict = REFUSED
        if pieces(got) == pieces(example.want) and not re.search(r"sort|orderBy", example.source):
            verdict = "has its rows in another order"
        if got.startswith("Traceback"):
            verdict = self.refusal(got)
        self.faults.append((verdict, f"{example.source}expected:\n{example.want}got:\n{got[-1500:]}"))

    def report_unexpected_exception(
        self, out: Callable[[str], object], test: doctest.DocTest, example: doctest.Example, exc_info: Any
    ) -> None:
        self.faults.append((self.refusal(str(exc_info[1])), f"{example.source}{str(exc_info[1])[:400]}"))

    @staticmethod
    def refusal(message: str) -> str:
        return REFUSED if "[NOT_IMPLEMENTED]" in message else "fails with an error"


@contextmanager
def server(command: list[str], says_on_stderr: bool) -> Iterator[str]:
    """The address of a server that names it on its first line."""
    pipe, errors = subprocess.PIPE, subprocess.STDOUT if says_on_stderr else None
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True, env=environment) as process:
        try:
            assert process.stdout is not None
            address = process.stdout.readline().split()[-1]
            # A full pipe would stop the server.
            threading.Thread(target=os.fdopen(os.dup(process.stdout.fileno()), "rb").read, daemon=True).start()
            yield address
        finally:
            process.terminate()


def run(address: str, tests: dict[str, doctest.DocTest]) -> dict[str, list[tuple[str, str]]]:
    """The faults of each docstring, which has a session of its own."""
    faults = {}
    for name, test in tests.items():
        spark, runner = SparkSession.builder.remote(address).create(), Runner()
        SparkSession.builder.remote(address).getOrCreate()
        names = test.globs | {"spark": spark}
        runner.run(doctest.DocTest(test.examples, names, name, None, None, None), out=lambda _: None)
        spark.stop()
        faults[name] = runner.faults
    return faults


def find_tests(pattern: str) -> dict[str, doctest.DocTest]:
    modules = [importlib.import_module(f"pyspark.sql.{name}") for name in MODULES]
    tests = {
        test.name.removeprefix("pyspark.sql."): test for own in modules for test in doctest.DocTestFinder().find(own)
    }
    is_run = {name: any(not own.options.get(doctest.SKIP) for own in test.examples) for name, test in tests.items()}
    return {name: test for name, test in tests.items() if is_run[name] and re.search(pattern, name)}


def passes_on_spark(tests: dict[str, doctest.DocTest], kept: Path) -> dict[str, bool]:
    verdicts: dict[str, bool] = json.loads(kept.read_text()) if kept.exists() else {}
    if unknown := {name: test for name, test in tests.items() if name not in verdicts}:
        print(f"Asking Spark about {len(unknown)} docstrings", file=sys.stderr)
        script = str(Path(__file__).with_name("spark_server.py"))
        with server([sys.executable, script, "--threads=4", "--conf=spark.sql.shuffle.partitions=4"], False) as address:
            verdicts |= {name: not faults for name, faults in run(address, unknown).items()}
        kept.write_text(json.dumps(verdicts))
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(prog="cargo xtask doctests", description=__doc__)
    parser.add_argument("--bin", required=True, type=Path, help="the planforge binary")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the docstrings with such a name")
    parser.add_argument("--verbose", action="store_true", help="show every example that fails")
    options = parser.parse_args()
    binary, tests = str(options.bin.resolve()), find_tests(options.only)
    warnings.simplefilter("ignore")
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with server([binary, "serve", "--port", "0"], True) as address:
            faults = run(address, tests)
        # Of the functions, Spark need only judge those that seem wrong here.
        is_wrong = {name: any(kind == WRONG for kind, _ in own) for name, own in faults.items()}
        asked = {name: test for name, test in tests.items() if is_wrong[name] or not name.startswith(FUNCTIONS)}
        counts = passes_on_spark(asked, Path(sys.prefix) / "doctests.json")
    tallies: dict[str, Counter[str]] = {"outside functions": Counter(), "functions": Counter()}
    for name, own in faults.items():
        if counts.get(name, True):
            verdict = WRONG if is_wrong[name] else own[0][0] if own else "passes"
            tallies["functions" if name.startswith(FUNCTIONS) else "outside functions"][verdict] += 1
            if own:
                print(f"{name} {verdict}", *(text for kind, text in own if options.verbose or kind == WRONG), sep="\n")
    for group, tally in tallies.items():
        print(
            f"{group}: {tally.total()} docstrings;", "; ".join(f"{count} {kind}" for kind, count in tally.most_common())
        )
    outside = tallies["outside functions"]
    return int(outside["passes"] < LEAST_SHARE * outside.total() or any(tally[WRONG] for tally in tallies.values()))


if __name__ == "__main__":
    sys.exit(main())
