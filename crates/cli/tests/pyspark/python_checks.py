"""What the server promises of Python functions beyond right answers. `python_checks.py NAME` runs one check."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from checks import failure, session, until
from pyspark.errors import PythonException
from pyspark.sql import functions as F


def noting(name):
    """A function that notes each of its calls in a file, and a way to count those by argument."""
    path = Path(name).resolve()

    def note(value):
        with path.open("a") as file:
            file.write(f"{value}\n")
        return value

    def take():
        calls = Counter(map(int, path.read_text().split())) if path.exists() else Counter()
        path.unlink(missing_ok=True)
        return calls

    return F.udf(note, "long"), take


def calls_are_few():
    spark, (f, calls) = session(), noting("calls")
    rows, once = spark.range(20), lambda values: Counter(list(values))
    spark.udf.register("f", f)
    for frame, count, expected in [
        (rows.withColumn("y", f("id")).where("y > 4"), 15, range(20)),
        (rows.withColumn("y", f("id")).where("y > 4").where("id < 7"), 2, range(7)),
        (rows.where(f("id") > 4).where("id < 7"), 2, range(7)),
        (rows.where("f(id) BETWEEN 5 AND 9 AND id % 2 = 1"), 3, range(1, 20, 2)),
        (rows.where(f("id") > 9).select(f("id") + 1, f("id") * 2), 10, range(20)),
        (rows.select(f("id").alias("y")).select(F.col("y") + 1, F.col("y") * 2), 20, range(20)),
        (rows.select(F.when(f("id") > 3, f("id"))), 20, range(20)),
        (rows.select(F.when(F.col("id") < 3, f("id"))), 20, range(3)),
        (rows.withColumn("y", f("id")).select("id"), 20, []),
        (rows.agg(F.sum(f("id")), F.max(f("id"))), 1, range(20)),
        (rows.groupBy(f("id")).count(), 20, range(20)),
        (rows.where(f("id") < 2).join(rows.toDF("other"), F.col("id") == F.col("other")), 2, range(20)),
    ]:
        plan = frame._explain_string()
        assert not calls(), plan
        assert (len(frame.collect()), calls()) == (count, once(expected)), plan
    volatile = noting("calls")[0].asNondeterministic()
    assert len(rows.select(volatile("id").alias("a"), volatile("id")).where("a < 5").collect()) == 5
    assert calls() == once([*range(20)] * 2)


def a_model_loads_once_in_each_worker():
    spark, loads = session(), Path("loads").resolve()

    @F.pandas_udf("long")
    def predict(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        with loads.open("a") as file:
            file.write(f"{os.getpid()}\n")
        for batch in batches:
            yield batch * 0 + os.getpid()

    everyone = set()
    for _ in range(3):
        loads.write_text("")
        workers = {row[0] for row in spark.range(500_000).select(predict("id")).distinct().collect()}
        assert sorted(map(int, loads.read_text().split())) == sorted(workers)
        everyone |= workers
    assert len(everyone) <= 2, everyone
    spark.stop()
    until(lambda: not any(Path(f"/proc/{worker}").exists() for worker in everyone))


def a_failure_is_its_querys_alone():
    spark = session()

    def divide(n):
        print("this goes to no result")
        raise ValueError("太长 " * 5000)

    error = failure(spark.range(1).select(F.udf(divide)("id")).collect)
    assert isinstance(error, PythonException) and "in divide" in str(error) and "ValueError: 太长" in str(error), error
    slow = spark.range(4).select(F.udf(lambda n: time.sleep(0.5) or n, "long")("id"))
    results = []
    other = threading.Thread(target=lambda: results.extend(row[0] for row in slow.collect()))
    other.start()
    error = failure(spark.range(1).select(F.udf(lambda n: os._exit(3))("id")).collect)
    assert "exited unexpectedly" in str(error) and "3" in str(error), error
    error = failure(spark.range(1).mapInPandas(lambda frames: os.kill(os.getpid(), 9), "id long").collect)
    assert "SIGKILL" in str(error), error
    other.join()
    assert sorted(results) == [0, 1, 2, 3] == sorted(row[0] for row in slow.collect())


def an_interrupt_ends_the_worker():
    spark, errors, started = session(), [], Path("started").resolve()
    stuck = F.udf(lambda n: started.write_text(f"{os.getpid()}\n") and time.sleep(3600))
    query = threading.Thread(target=lambda: errors.append(failure(spark.range(1).select(stuck("id")).collect)))
    query.start()
    until(lambda: started.exists() and started.read_text())
    spark.interruptAll()
    query.join()
    assert errors[0].getCondition() == "OPERATION_CANCELED"
    until(lambda: not Path(f"/proc/{int(started.read_text())}").exists())


def another_python_is_named():
    frame = session().range(1).select(F.udf(lambda n: n)("id"))
    frame._plan._columns[0]._expr._function._python_ver = "2.7"
    error = str(failure(frame.collect))
    assert "PYTHON_VERSION_MISMATCH" in error and "2.7" in error and f"3.{sys.version_info.minor}" in error, error


def only_functions_need_python():
    rows = session().range(3)
    error = str(failure(rows.select(F.udf(lambda n: n)("id")).collect))
    assert "PYSPARK_PYTHON" in error and rows.count() == 3, error


def spark_gets_no_function():
    error = failure(session().range(1).select(F.udf(abs)("id")).collect)
    assert error.getCondition() == "NOT_IMPLEMENTED" and "`abs`" in str(error), error


if __name__ == "__main__":
    globals()[sys.argv[1]]()
