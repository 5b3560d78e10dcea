"""What the server promises beyond right answers. `checks.py NAME` runs one check against the server at SPARK_REMOTE."""

import multiprocessing
import os
import random
import socket
import sys
import threading
import time
from pathlib import Path

from pyspark.errors import PySparkException, UnsupportedOperationException
from pyspark.ml.clustering import BisectingKMeans
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

REMOTE = os.environ["SPARK_REMOTE"]
PORT = int(REMOTE.rsplit(":", 1)[1])
ENDLESS = "SELECT max(hash(a.id, b.id)) FROM range(1000000) a CROSS JOIN range(1000000) b"


def session(url=REMOTE):
    return SparkSession.builder.remote(url).create()


def failure(action):
    try:
        action()
    except PySparkException as error:
        return error
    raise AssertionError("it did not fail")


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.1)


def server_status(field):
    lines = Path(f"/proc/{os.environ['SERVER_PID']}/status").read_text().splitlines()
    return int(next(line for line in lines if line.startswith(field)).split()[1])


def is_working():
    names = []
    for thread in Path(f"/proc/{os.environ['SERVER_PID']}/task").iterdir():
        try:
            names.append((thread / "comm").read_text())
        except OSError:
            continue
    return any(name.startswith("planforge-work") for name in names)


def sessions_share_only_tables():
    one, other = session(), session()
    one.range(3).createTempView("own")
    one.conf.set("spark.sql.ansi.enabled", "false")
    one.range(4).write.saveAsTable("shared")
    one.range(5).createGlobalTempView("everyones")
    assert failure(lambda: other.table("own").count()).getCondition() == "TABLE_OR_VIEW_NOT_FOUND"
    assert other.conf.get("spark.sql.ansi.enabled") == "true"
    assert (other.table("shared").count(), other.table("global_temp.everyones").count()) == (4, 5)
    other.range(6).write.mode("overwrite").saveAsTable("shared")
    assert one.table("shared").count() == 6
    other.sql("DROP TABLE shared")
    assert not one.catalog.tableExists("shared")


def an_idle_session_expires():
    spark = session()
    spark.range(1).createTempView("own")
    time.sleep(3)
    assert failure(lambda: spark.table("own").count()).getCondition() == "INVALID_HANDLE.SESSION_CHANGED"


def what_is_missing_is_refused_by_name():
    spark = session()
    frame = spark.range(1)
    for name, action in {
        "`cogroup`": lambda: (
            frame.groupBy().cogroup(frame.groupBy()).applyInPandas(lambda a, b: a, "id long").collect()
        ),
        "BisectingKMeans": lambda: BisectingKMeans().fit(frame),
        "Structured Streaming": lambda: spark.readStream.format("rate").load().schema,
        "`bucketBy`": lambda: frame.write.bucketBy(2, "id").saveAsTable("buckets"),
        "spark.sql.caseSensitive": lambda: spark.conf.set("spark.sql.caseSensitive", "true"),
        "orc": lambda: frame.write.orc("out"),
    }.items():
        error = failure(action)
        assert isinstance(error, UnsupportedOperationException) and name in str(error), error


def a_name_stands_for_its_own_column_alone():
    frame = session().sql("SELECT 1 AS k, CAST(NULL AS INT) AS x, named_struct('x', CAST(NULL AS INT), 'k', 5) AS s")
    both = frame.alias("a").join(frame.alias("b"), F.col("a.k") == F.col("b.k")).select("a.k", "a.x", "b.k", "b.x")
    assert tuple(both.fillna(7, ["b.x"]).first()) == (1, None, 1, 7)
    assert tuple(both.fillna({"a.x": 7, "b.x": 8}).first()) == (1, 7, 1, 8)
    assert tuple(both.replace(1, 2, ["a.k"]).first()) == (2, None, 1, None)
    assert frame.fillna(7, ["s.x"]).first().x is None
    for nested in [frame.fillna({"s.x": 7, "k": 8}), frame.replace(1, 2, ["s.k"])]:
        assert failure(nested.collect).getCondition() == "UNSUPPORTED_FEATURE.REPLACE_NESTED_COLUMN"
    assert failure(frame.transpose("s.k").collect).getCondition() == "TRANSPOSE_INVALID_INDEX_COLUMN"


def many_fields_change_one_after_another():
    spark = session()
    fields = [(F.col("id") + place).alias(f"f{place}") for place in range(10)]
    value = F.when(F.col("id") > 0, F.struct(*fields, F.struct(*fields).alias("inner")))
    frame, changed = spark.range(2).select("id", value.alias("s")), F.col("s")
    for place in range(1, 10):
        changed = changed.withField(f"f{place}", F.lit(-place)).dropFields(f"inner.f{place}")
    absent, present = [row.s for row in frame.orderBy("id").select(changed.alias("s")).collect()]
    assert absent is None
    assert tuple(present) == (1, *range(-1, -10, -1), (1,))


def a_long_value_is_shown():
    shown = session().sql("SELECT repeat('x', 70000) AS a")._show_string(1, truncate=False, vertical=True)
    assert shown.splitlines() == ["-RECORD 0".ljust(70008, "-"), f" a   | {'x' * 70000} "]


def explain_shows_both_plans():
    text = session().range(9).where("id > 3 AND true")._explain_string()
    assert text.index("== Analyzed Logical Plan ==") < text.index("== Physical Plan ==") < text.index("Rules applied")
    assert text.count("Filter") == 2, text


def an_interrupt_stops_the_work():
    spark, errors = session(), []
    endless = spark.sql(ENDLESS)
    query = threading.Thread(target=lambda: errors.append(failure(endless.collect)))
    query.start()
    time.sleep(1)
    until(spark.interruptAll)
    query.join()
    assert errors[0].getCondition() == "OPERATION_CANCELED"
    until(lambda: not is_working())
    assert spark.range(5).count() == 5


def a_slow_reader_holds_the_query_back():
    rows = session().range(10**12).toLocalIterator()
    next(rows)
    time.sleep(5)
    assert server_status("VmRSS") < 500_000
    assert sum(1 for _ in zip(range(600_000), rows)) == 600_000


def a_dropped_connection_reattaches():
    listener, cuts = socket.create_server(("127.0.0.1", 0)), []

    def relay(source, sink, most):
        try:
            while most > 0 and (data := source.recv(65536)):
                sink.sendall(data)
                most -= len(data)
            cuts.append(most <= 0)
            source.shutdown(socket.SHUT_RDWR)
            sink.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass

    def accept():
        while True:
            client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", PORT))
            for ends in (client, server, float("inf")), (server, client, 9_000_000):
                threading.Thread(target=relay, args=ends, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    ids = session(f"sc://127.0.0.1:{listener.getsockname()[1]}").range(3_000_000).toArrow()["id"].to_numpy()
    assert (len(ids), int(ids.sum())) == (3_000_000, 3_000_000 * 2_999_999 // 2)
    assert cuts.count(True) >= 2


def a_plan_that_is_too_deep_is_refused():
    import grpc

    def request(steps):
        def field(number, content):
            length, size = b"", len(content)
            while size > 127:
                length, size = length + bytes([size & 127 | 128]), size >> 7
            return bytes([number << 3 | 2]) + length + bytes([size]) + content

        frame = field(15, b"\x10\x01\x18\x01")
        for _ in range(steps):
            frame = field(8, field(1, frame) + b"\x10\x01")
        return field(1, b"deep") + field(4, field(1, field(1, frame)))

    call = grpc.insecure_channel(f"127.0.0.1:{PORT}").unary_unary("/spark.connect.SparkConnectService/AnalyzePlan")
    assert b"id" in call(request(4_900))
    try:
        call(request(5_100))
        raise AssertionError("it did not fail")
    except grpc.RpcError as error:
        assert "PLAN_TOO_DEEP" in error.details()
    assert session().range(2).count() == 2


def only_the_token_admits():
    url = f"sc://localhost:{PORT}"
    assert "needs a token" in str(failure(session(url).range(1).count))
    assert "token is wrong" in str(failure(session(f"{url}/;token=sesame!").range(1).count))
    assert session(f"{url}/;token=sesame").range(7).count() == 7


def tls_is_spoken():
    assert session(f"sc://localhost:{PORT}/;use_ssl=true;token=sesame").range(7).count() == 7


def keep_asking(deadline, answers):
    spark, count = session(), 0
    while count == 0 or time.monotonic() < deadline:
        count = random.randint(1, 30) * 10_000
        ids = spark.range(count)
        groups = (
            ids.join(ids.withColumn("twice", F.col("id") * 2), "id").groupBy(F.col("id") % 1000).agg(F.sum("twice"))
        )
        assert sum(row[1] for row in groups.collect()) == count * (count - 1)
        assert failure(ids.select(F.col("id") / 0).collect).getCondition() == "DIVIDE_BY_ZERO"
        with answers.get_lock():
            answers.value += 1
    spark.stop()


def ask_without_end(ready):
    spark = session()
    ids, texts = spark.range(10**15), spark.range(1_000_000).select(F.col("id").alias("key"), F.hex("id").alias("text"))
    endless = ids.join(texts, ids.id % 1_000_000 == texts.key).agg(F.max(F.hash("id", "text")))
    assert endless.columns
    ready.release()
    endless.collect()


def many_clients_get_right_answers():
    """Sixteen at once, of which four are killed in mid-query, again and again."""
    context, level = multiprocessing.get_context("fork"), server_status("RssAnon")
    deadline, answers, kills = time.monotonic() + float(os.environ.get("SECONDS_OF_LOAD", "10")), context.Value("i"), 0
    clients = [context.Process(target=keep_asking, args=(deadline, answers)) for _ in range(12)]
    for client in clients:
        client.start()
    while time.monotonic() < deadline:
        ready = context.Semaphore(0)
        doomed = [context.Process(target=ask_without_end, args=(ready,)) for _ in range(4)]
        for client in doomed:
            client.start()
        assert all(ready.acquire(timeout=120) for _ in doomed)
        time.sleep(3)
        for client in doomed:
            client.kill()
            kills += 1
    for client in clients:
        client.join()
    assert [client.exitcode for client in clients] == [0] * 12 and answers.value >= 12
    until(lambda: not is_working())
    until(lambda: server_status("RssAnon") < level + 40_000)
    sizes = f"{level} kB before, {server_status('VmHWM')} at the peak, {server_status('RssAnon')} after"
    print(f"{answers.value} rounds, {kills} kills; {sizes}")


def a_write_without_end():
    failure(lambda: session().range(10**15).write.parquet("endless"))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
