"""Arrow columns to the columns and frames of a library, and back."""

import inspect
from typing import Any, Protocol

import pyarrow as pa
from pyspark.sql import conversion
from pyspark.sql.pandas.types import _create_converter_from_pandas, _create_converter_to_pandas, to_arrow_type
from pyspark.sql.types import StructType

# PySpark 4.0 takes UTC for granted.
IN_UTC = {"timezone": "UTC"} if "timezone" in inspect.signature(to_arrow_type).parameters else {}


def layout_of(data_type: Any) -> Any:
    return to_arrow_type(data_type, **IN_UTC)


def in_zone(layout: Any, zone: str) -> Any:
    """Spark labels instants with the session's zone, from which pandas and pyarrow take their local times."""
    if pa.types.is_timestamp(layout) and layout.tz:
        return pa.timestamp(layout.unit, zone)
    fields = [field.with_type(in_zone(field.type, zone)) for field in map(layout.field, range(layout.num_fields))]
    if pa.types.is_map(layout):
        return pa.map_(*fields[0].type)
    if pa.types.is_list(layout):
        return pa.list_(fields[0])
    return pa.struct(fields) if pa.types.is_struct(layout) else layout


class Library(Protocol):
    def column(self, column: Any, field: Any) -> Any:
        """An argument of a function."""

    def frame(self, columns: list[Any], schema: Any, is_whole: bool) -> Any:
        """A batch of rows, or all those of a group."""

    def key(self, column: Any, field: Any) -> Any:
        """The value of a group's key, from a column of one row."""

    def of_column(self, result: Any, data_type: Any) -> Any:
        """The Arrow column of a result."""

    def of_frame(self, result: Any, schema: Any, allows_more: bool) -> Any:
        """A result's rows as Arrow structs. `allows_more` says whether it may have further columns after the schema's."""

    def of_value(self, result: Any, data_type: Any) -> Any:
        """An aggregate's value as an Arrow column."""


def require(result: Any, *accepted: Any) -> None:
    if not isinstance(result, accepted):
        raise TypeError(
            f"[UDF_RETURN_TYPE] The function must give a {accepted[0].__name__}, not {type(result).__name__}."
        )


def places_of(given: list[Any], schema: Any, allows_more: bool) -> list[int]:
    """Where a result has each of the schema's columns: by name if it has names, and otherwise by position."""
    names = schema.names
    given = given[: len(names)] if allows_more else given
    if not any(isinstance(name, str) for name in given):
        if len(given) != len(names):
            raise ValueError(f"[RESULT_COLUMN_SCHEMA_MISMATCH] {len(names)} columns are declared, not {len(given)}.")
        return list(range(len(names)))
    missing, extra = [own for own in names if own not in given], [own for own in given if own not in names]
    if missing or extra:
        raise ValueError(
            f"[RESULT_COLUMN_NAMES_MISMATCH] The result's columns differ. Missing: {missing}. Extra: {extra}."
        )
    return list(range(len(names))) if given == names else [given.index(name) for name in names]


def structs(columns: list[Any], schema: Any, rows: int) -> Any:
    return pa.StructArray.from_arrays(columns, schema.names) if columns else pa.array([{}] * rows, pa.struct([]))


def whole(column: Any) -> Any:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


class Arrow:
    def column(self, column: Any, field: Any) -> Any:
        return column

    def frame(self, columns: list[Any], schema: Any, is_whole: bool) -> Any:
        return (pa.Table if is_whole else pa.RecordBatch).from_arrays(columns, schema.names)

    def key(self, column: Any, field: Any) -> Any:
        return column[0]

    def of_column(self, result: Any, data_type: Any) -> Any:
        require(result, pa.Array, pa.ChunkedArray)
        return whole(result).cast(layout_of(data_type))

    def of_frame(self, result: Any, schema: Any, allows_more: bool) -> Any:
        require(result, pa.RecordBatch, pa.Table)
        if result.num_rows == 0:
            return pa.array([], layout_of(schema))
        # Only a group's result goes by names.
        places = places_of(list(range(result.num_columns)) if allows_more else result.schema.names, schema, False)
        columns = [self.of_column(result.column(place), field.dataType) for place, field in zip(places, schema)]
        return structs(columns, schema, result.num_rows)

    def of_value(self, result: Any, data_type: Any) -> Any:
        return self.of_column(pa.array([result]), data_type)


class Pandas:
    def __init__(self, zone: str, is_safe: bool) -> None:
        import pandas

        self.pandas, self.zone, self.is_safe = pandas, zone, is_safe

    def series(self, column: Any, field: Any) -> Any:
        # PySpark 4.0 lacks this, by which later ones give times in nanoseconds under any pandas.
        if own := getattr(conversion, "ArrowArrayToPandasConversion", None):
            series = own.convert(column, field.dataType, timezone=self.zone, struct_in_pandas="dict")
        else:
            convert = _create_converter_to_pandas(field.dataType, timezone=self.zone, struct_in_pandas="dict")
            series = convert(column.to_pandas(date_as_object=True, coerce_temporal_nanoseconds=True))
        series.name = field.name
        return series

    def column(self, column: Any, field: Any) -> Any:
        if isinstance(field.dataType, StructType):
            return self.frame(column.flatten(), field.dataType, True)
        return self.series(column, field)

    def frame(self, columns: list[Any], schema: Any, is_whole: bool) -> Any:
        return self.pandas.concat(map(self.series, columns, schema), axis=1)

    def key(self, column: Any, field: Any) -> Any:
        return self.series(column, field).iloc[0]

    def of_series(self, series: Any, data_type: Any) -> Any:
        if isinstance(series.dtype, self.pandas.CategoricalDtype):
            series = series.astype(series.dtype.categories.dtype)
        series = _create_converter_from_pandas(data_type, timezone=self.zone)(series)
        layout, missing = layout_of(data_type), None if hasattr(series.array, "__arrow_array__") else series.isna()
        try:
            column = pa.Array.from_pandas(series, missing, layout, self.is_safe)
        except pa.ArrowInvalid:
            column = pa.Array.from_pandas(series, missing)
        return whole(column).cast(layout, safe=self.is_safe)

    def of_column(self, result: Any, data_type: Any) -> Any:
        if isinstance(data_type, StructType):
            require(result, self.pandas.DataFrame)
            named = any(isinstance(name, str) for name in result.columns)
            return self.of_frame(result[data_type.names] if named else result, data_type, True)
        require(result, self.pandas.Series)
        return self.of_series(result, data_type)

    def of_frame(self, result: Any, schema: Any, allows_more: bool) -> Any:
        require(result, self.pandas.DataFrame)
        if len(result.columns) == 0 and len(result) == 0:
            return pa.array([], layout_of(schema))
        places = places_of(list(result.columns), schema, allows_more)
        columns = [self.of_series(result.iloc[:, place], field.dataType) for place, field in zip(places, schema)]
        return structs(columns, schema, len(result))

    def of_value(self, result: Any, data_type: Any) -> Any:
        return self.of_series(self.pandas.Series([result]), data_type)
