"""Starts a worker. Its modules come as the first line of its standard input, so that none need be installed."""

import json
import sys
import types
from typing import Any

modules: list[tuple[str, str]] = json.loads(sys.stdin.buffer.readline())


def load(name: str, source: str) -> Any:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, f"<{name}>", "exec"), module.__dict__)  # noqa: S102
    return module


channel = load(*modules[0]).Channel()
# The version goes first, since under the wrong one the imports may fail too.
channel.send(b"V", f"{sys.version_info.major}.{sys.version_info.minor}".encode())
try:
    worker = [load(*module) for module in modules[1:]][-1]
except ImportError as error:
    channel.fail(f"{sys.executable} cannot run functions: {error}. It needs pyspark, pandas and pyarrow.")
worker.serve(channel)
