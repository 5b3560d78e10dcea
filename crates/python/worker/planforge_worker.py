"""Answers the server's calls, one at a time. After an exception the server ends the worker."""

import json
import pickle
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from planforge_channel import BATCH, END, MORE, Channel
from planforge_columns import Arrow, Library, Pandas, in_zone
from planforge_shapes import KERNELS, Call, mapped, with_keywords
from pyspark.sql.types import StructField, StructType, _parse_datatype_json_value

# The server passes on only the end of a traceback, which a long message must not push the exception's name out of.
MESSAGE_BYTES = 700


def serve(channel: Channel) -> None:
    calls: dict[int, Callable[[], None]] = {}
    try:
        while True:
            header = json.loads(channel.receive()[1])
            for number in header["ended"]:
                del calls[number]
            if header["description"]:
                calls[header["number"]] = define(channel, header["description"], channel.receive()[1])
                channel.send(END)
            calls[header["number"]]()
    except BaseException as error:  # noqa: BLE001
        channel.fail(describe(error))


def define(channel: Channel, description: dict[str, Any], command: bytes) -> Callable[[], None]:
    function, returns = pickle.loads(command)
    inputs = StructType([StructField(name, _parse_datatype_json_value(of)) for name, of in description["inputs"]])
    kind, is_safe = description["library"], description["is_safe"]
    library: Library = Pandas(description["zone"], is_safe) if kind == "pandas" else Arrow()
    call = Call(with_keywords(function, description["keywords"]), inputs, returns, library, kind == "pickle", is_safe)
    zone = "UTC" if description["shape"] == "Row" else description["zone"]
    if description["shape"] == "Mapping":
        return lambda: map_all(channel, call, zone)
    kernel = KERNELS[description["shape"]](call)
    return lambda: send(channel, kernel(decode(channel.receive()[1], zone)))


def map_all(channel: Channel, call: Call, zone: str) -> None:
    def batches() -> Iterator[Any]:
        while True:
            channel.send(MORE)
            tag, payload = channel.receive()
            if tag == END:
                return
            yield decode(payload, zone)

    for rows in mapped(call, batches()):
        if len(rows):
            send(channel, rows)
    channel.send(END)


def decode(stream: bytes, zone: str) -> Any:
    batch = pa.ipc.open_stream(stream).read_next_batch()
    wanted = pa.schema([field.with_type(in_zone(field.type, zone)) for field in batch.schema])
    return batch if wanted == batch.schema else batch.cast(wanted)


def send(channel: Channel, column: Any) -> None:
    batch, sink = pa.RecordBatch.from_arrays([column], ["result"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    channel.send(BATCH, memoryview(sink.getvalue()))


def describe(error: BaseException) -> str:
    """The traceback without our own frames."""
    parts = [part for part in traceback.format_exception(error) if not part.startswith('  File "<planforge_')]
    return "".join(map(shortened, parts))


def shortened(text: str) -> str:
    data = text.encode(errors="replace")
    return text if len(data) <= MESSAGE_BYTES else data[:MESSAGE_BYTES].decode(errors="ignore") + "...\n"
