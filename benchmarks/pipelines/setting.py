"""What a whole PySpark program needs around it: its data, a Spark Connect server and a database, all on loopback."""

import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
JDBC_DRIVER = "/usr/share/java/mariadb-java-client.jar"


def data(example: str, rows: int, home: Path) -> Path:
    """The folder of an example's input. It appears only once it is complete."""
    folder = home / "data" / f"{example}-{rows}"
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        subprocess.run([sys.executable, ROOT / "examples" / example / "generate.py", unfinished, str(rows)], check=True)
        unfinished.rename(folder)
    return folder


@contextmanager
def served(script: str, *arguments: str) -> Iterator[str]:
    """The address that one of xtask's servers prints. It ends when its standard input closes."""
    command = [sys.executable, str(ROOT / "xtask" / script), *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        address = process.stdout.readline().strip() if process.stdout else ""
        yield address or sys.exit(f"{script} did not start")


@contextmanager
def planforge(binary: Path, *arguments: str) -> Iterator[str]:
    command, environment = [str(binary), "serve", "--port=0", *arguments], {"PYSPARK_PYTHON": sys.executable}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        assert process.stderr is not None
        first = process.stderr.readline().strip()
        # A full pipe would stop the server.
        threading.Thread(
            target=sys.stderr.writelines, args=[os.fdopen(os.dup(process.stderr.fileno()))], daemon=True
        ).start()
        try:
            yield first.split()[-1] if first.startswith("Listening") else sys.exit(first)
        finally:
            process.terminate()


def run(program: Path, remote: str, database: str, *arguments: object) -> tuple[float, str]:
    """The seconds that a program's whole process takes, and what it prints."""
    environment = os.environ | {"SPARK_REMOTE": remote, "JDBC_URL": database, "PYTHONWARNINGS": "ignore"}
    command, start = [sys.executable, "-B", *map(str, [program, *arguments])], time.perf_counter()
    printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    return time.perf_counter() - start, printed
