"""How a function of each shape gets a batch of rows, and how its results become one Arrow column."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import planforge_rows
import pyarrow as pa
from planforge_columns import Library, layout_of

Kernel = Callable[[Any], Any]


@dataclass
class Call:
    """A function at one place in a query."""

    function: Callable[..., Any]
    inputs: Any
    returns: Any
    library: Library
    is_pickled: bool
    is_safe: bool

    def arguments(self, columns: list[Any], fields: Any) -> list[Any]:
        return list(map(self.library.column, columns, fields))

    def joined(self, parts: list[Any]) -> Any:
        return pa.concat_arrays(parts) if parts else pa.array([], layout_of(self.returns))


def with_keywords(function: Callable[..., Any], names: list[str]) -> Callable[..., Any]:
    if not names:
        return function
    return lambda *values: function(*values[: -len(names)], **dict(zip(names, values[-len(names) :])))


def check_length(given: int, rows: int) -> None:
    if given != rows:
        raise ValueError(f"[RESULT_ROWS_MISMATCH] The function gave {given} values for {rows} rows.")


def of_rows(call: Call) -> Kernel:
    readers = [planforge_rows.reader(field.dataType) for field in call.inputs]
    if call.is_pickled:
        write = planforge_rows.pickle_writer(call.returns)
    else:
        write = planforge_rows.arrow_writer(call.returns, call.is_safe)

    def run(batch: Any) -> Any:
        columns = [read(column) for read, column in zip(readers, batch.columns)]
        results = list(map(call.function, *columns)) if columns else [call.function() for _ in range(len(batch))]
        if len(results) < len(batch):
            raise RuntimeError("[STOP_ITERATION_OCCURRED] The function raised StopIteration.")
        return write(results)

    return run


def of_columns(call: Call) -> Kernel:
    def run(batch: Any) -> Any:
        result = call.library.of_column(call.function(*call.arguments(batch.columns, call.inputs)), call.returns)
        check_length(len(result), len(batch))
        return result

    return run


class OfColumnIterator:
    """Keeps one iteration going from batch to batch, so that what the function does before its loop is done once.

    The next batch is not known until this one is answered. So a function that reads ahead is told that the batches
    have ended, and is started anew for the next.
    """

    def __init__(self, call: Call) -> None:
        self.call = call
        self.waiting: list[Any] = []
        self.results: Iterator[Any] | None = None
        self.has_ended = False

    def batches(self) -> Iterator[Any]:
        while self.waiting:
            yield self.waiting.pop()
        self.has_ended = True

    def __call__(self, batch: Any) -> Any:
        arguments = self.call.arguments(batch.columns, self.call.inputs)
        self.waiting, self.has_ended = [arguments[0] if len(arguments) == 1 else tuple(arguments)], False
        self.results = self.results or iter(self.call.function(self.batches()))
        parts, rows = [], 0
        for result in self.results:
            parts.append(self.call.library.of_column(result, self.call.returns))
            rows += len(parts[-1])
            if rows and self.waiting:
                raise ValueError("[OUTPUT_EXCEEDS_INPUT_ROWS] The function gave more values than it was given rows.")
            if rows > len(batch) or (rows == len(batch) and not self.has_ended):
                break
        else:
            self.results = None
        check_length(rows, len(batch))
        return self.call.joined(parts)


def groups_of(lists: Any) -> Iterator[Any]:
    for start, end in itertools.pairwise(lists.offsets.to_pylist()):
        yield lists.values.slice(start, end - start)


def of_aggregate(call: Call) -> Kernel:
    fields = call.inputs[0].dataType.elementType

    def value(rows: Any) -> Any:
        return call.library.of_value(call.function(*call.arguments(rows.flatten(), fields)), call.returns)

    return lambda batch: call.joined([value(rows) for rows in groups_of(batch.column(0))])


def of_groups(call: Call) -> Kernel:
    schema, key_fields = call.inputs[0].dataType.elementType, call.inputs.fields[1:]
    takes_key = len(inspect.getfullargspec(call.function).args) != 1

    def result(rows: Any, keys: Any) -> Any:
        if len(rows) == 0:
            return call.joined([])
        key = [tuple(map(call.library.key, keys.columns[1:], key_fields))] if takes_key else []
        return call.library.of_frame(
            call.function(*key, call.library.frame(rows.flatten(), schema, True)), call.returns, False
        )

    def run(batch: Any) -> Any:
        parts = [result(rows, batch.slice(place, 1)) for place, rows in enumerate(groups_of(batch.column(0)))]
        offsets = pa.array(itertools.accumulate(map(len, parts), initial=0), pa.int32())
        layout = layout_of(call.returns)
        return pa.ListArray.from_arrays(offsets, call.joined([part.cast(layout) for part in parts]))

    return run


def mapped(call: Call, batches: Iterator[Any]) -> Iterator[Any]:
    frames = (call.library.frame(batch.columns, call.inputs, False) for batch in batches)
    return (call.library.of_frame(result, call.returns, True) for result in call.function(frames))


KERNELS: dict[str, Callable[[Call], Kernel]] = {
    "Row": of_rows,
    "Columns": of_columns,
    "ColumnIterator": OfColumnIterator,
    "Aggregate": of_aggregate,
    "Group": of_groups,
}
