"""Arrow columns to Python's values and back, for a function of single rows."""

import decimal
import math
from collections.abc import Callable
from typing import Any

import pyarrow as pa
from planforge_columns import layout_of
from pyspark.sql import types
from pyspark.sql.conversion import ArrowTableToRowsConversion, LocalDataToArrowConversion

Convert = Callable[[Any], Any]

BITS = {types.ByteType: 8, types.ShortType: 16, types.IntegerType: 32, types.LongType: 64}
TIMES = (types.DateType, types.TimestampType, types.TimestampNTZType, types.DayTimeIntervalType)


def reader(data_type: Any) -> Callable[[Any], list[Any]]:
    """What gives a column's values. NumPy makes plain ones many times faster than Arrow does."""
    if ArrowTableToRowsConversion._need_converter(data_type):
        convert = ArrowTableToRowsConversion._create_converter(data_type)
        return lambda column: list(map(convert, column.to_pylist()))
    is_text = isinstance(data_type, types.StringType)
    is_plain = isinstance(data_type, (*BITS, types.DoubleType, types.FloatType, types.BooleanType))

    def read(column: Any) -> Any:
        if is_text or (is_plain and column.null_count == 0):
            return column.to_numpy(zero_copy_only=False).tolist()
        return column.to_pylist()

    return read


def arrow_writer(data_type: Any, is_safe: bool) -> Callable[[list[Any]], Any]:
    """What makes a column of results under `useArrow`, which casts those of another type."""
    layout, is_text = layout_of(data_type), isinstance(data_type, types.StringType)
    convert = LocalDataToArrowConversion._create_converter(data_type)
    is_needed = LocalDataToArrowConversion._need_converter(data_type)

    def write(values: list[Any]) -> Any:
        if is_needed and not (is_text and set(map(type, values)) <= {str, type(None)}):
            values = list(map(convert, values))
        try:
            return pa.array(values, layout)
        except pa.ArrowInvalid:
            return pa.array(values).cast(layout, safe=is_safe)

    return write


def pickle_writer(data_type: Any) -> Callable[[list[Any]], Any]:
    """What makes a column of results without `useArrow`, where one of another type is NULL."""
    layout, convert = layout_of(data_type), as_spark_takes(data_type)
    usual = {types.LongType: int, types.DoubleType: float, types.StringType: str, types.BooleanType: bool}
    plain = {usual.get(type(data_type)), type(None)}

    def write(values: list[Any]) -> Any:
        if set(map(type, values)) <= plain:
            try:
                return pa.array(values, layout)
            except OverflowError:
                pass
        if data_type.needConversion():
            values = list(map(data_type.toInternal, values))
        return pa.array(list(map(convert, values)), layout)

    return write


def as_spark_takes(data_type: Any) -> Convert:
    """What Spark's JVM makes of a pickled value that is meant to have this type."""

    def only(accepted: Any, convert: Convert = lambda value: value) -> Convert:
        return lambda value: convert(value) if isinstance(value, accepted) else None

    match data_type:
        case types.UserDefinedType():
            return as_spark_takes(data_type.sqlType())
        case types.BooleanType():
            return only(bool)
        case types.DoubleType() | types.FloatType():
            return only(float)
        case types.DecimalType():
            unit, wide = decimal.Decimal(1).scaleb(-data_type.scale), decimal.Context(prec=100)
            return only(decimal.Decimal, lambda value: value.quantize(unit, decimal.ROUND_HALF_UP, wide))
        case types.StringType():
            return lambda value: value if value is None else as_java_prints(value)
        case types.BinaryType():
            return only((bytes, bytearray, str))
        case types.ArrayType():
            element = as_spark_takes(data_type.elementType)
            return only((list, tuple), lambda value: list(map(element, value)))
        case types.MapType():
            key, item = as_spark_takes(data_type.keyType), as_spark_takes(data_type.valueType)
            return only(dict, lambda value: [(key(k), item(v)) for k, v in value.items()])
        case types.StructType():
            fields = [as_spark_takes(field.dataType) for field in data_type]
            return only(tuple, lambda value: tuple(field(own) for field, own in zip(fields, value, strict=True)))
        case _ if type(data_type) in BITS or isinstance(data_type, TIMES):
            half = 1 << (BITS.get(type(data_type), 64) - 1)
            return lambda value: (value + half) % (2 * half) - half if is_long(value) else None
    return lambda _: None


def is_long(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and -(1 << 63) <= value < 1 << 63


def as_java_prints(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case int() | decimal.Decimal():
            return str(value)
        case float() if not math.isfinite(value):
            return str(decimal.Decimal(value))
        case float() if value == 0 or 1e-3 <= abs(value) < 1e7:
            return repr(float(value))
        case float():
            digits, exponent = f"{decimal.Decimal(repr(float(value))).normalize():E}".split("E")
            return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
        case list():
            return f"[{', '.join(map(as_java_prints, value))}]"
    raise TypeError(f"A function that is declared to give a string gave a {type(value).__name__}: call str on it.")
