"""Runs Apache Spark's own Connect server on loopback, until standard input closes. It prints its address once it listens.

With `--workers N` the work goes to a standalone cluster of a master and N workers, each a process with one core.
"""

import argparse
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pyspark

HOME = Path(pyspark.__file__).parent
HOST = "127.0.0.1"
PATIENCE_SECONDS = 300


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def start(stack: ExitStack, folder: Path, port: int, program: str, *arguments: object) -> None:
    """Starts one of Spark's programs, and waits until it listens on this port."""
    environment = os.environ | {"SPARK_HOME": str(HOME), "SPARK_LOCAL_IP": HOST, "PYSPARK_PYTHON": sys.executable}
    environment |= {"SPARK_LOCAL_DIRS": str(folder), "SPARK_SCALA_VERSION": "2.13"}
    environment.pop("SPARK_REMOTE", None)
    log = folder / f"{port}.log"
    command = [str(HOME / "bin" / program), *map(str, arguments)]
    with log.open("wb") as sink:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, process_group=0
        )
    stack.callback(kill_group, process)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.2)
    sys.exit(f"Spark did not start. It needs Java 17.\n{log.read_text(errors='replace')[-3000:]}")


def start_cluster(stack: ExitStack, folder: Path, workers: int) -> str:
    port = free_port()
    master, deploy = f"spark://{HOST}:{port}", "org.apache.spark.deploy"
    no_rest = folder / "master.conf"
    no_rest.write_text("spark.master.rest.enabled false\n")
    shared = ("--host", HOST, "--webui-port", 0, "--properties-file", no_rest)
    start(stack, folder, port, "spark-class", f"{deploy}.master.Master", "--port", port, *shared)
    for number in range(workers):
        port = free_port()
        own = ("--port", port, "--cores", 1, "--memory", "3g", "--work-dir", folder / f"worker{number}")
        start(stack, folder, port, "spark-class", f"{deploy}.worker.Worker", *own, *shared, master)
    return master


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--conf", action="append", default=[])
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))), free_port()
        master = start_cluster(stack, folder, options.workers) if options.workers else f"local[{options.threads}]"
        settings = [
            f"spark.connect.grpc.binding.address={HOST}",
            f"spark.connect.grpc.binding.port={port}",
            f"spark.driver.bindAddress={HOST}",
            f"spark.driver.host={HOST}",
            "spark.driver.memory=4g",
            "spark.executor.memory=3g",
            "spark.sql.session.timeZone=UTC",
            "spark.ui.enabled=false",
            *options.conf,
        ]
        server = ("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "--master", master)
        start(stack, folder, port, "spark-submit", *server, *(f"--conf={own}" for own in settings), "spark-internal")
        print(f"sc://{HOST}:{port}", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
