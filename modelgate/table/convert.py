"""Columns of any type, as the few types that metrics use. Nothing is coerced with loss.

A missing cell becomes null. One that cannot be read becomes NaN, or 2 in a flag, which the contract refuses.
"""

from __future__ import annotations

import math

import polars as pl

from modelgate.engine.kernels.hashing import by_value
from modelgate.errors import BadData, DataError
from modelgate.readers.numbers import nan_where_lost
from modelgate.readers.times import as_datetime, as_seconds
from modelgate.table.inputs import Input
from modelgate.table.spelling import TRUTH_VALUES, as_id, binary_class, words

_TEXT = (pl.String, pl.Categorical, pl.Enum)


def _require_plain(column: pl.Series, read: Input) -> None:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        problem = f"holds {column.dtype} values, and must hold one number or text in each row"
        raise BadData(DataError(problem, read.name, hint="Export it as a plain column."))
    if column.dtype.is_temporal() and read.kind in ("number", "amount", "flag"):
        hint = "Export it as a number, in the unit that the rules use."
        raise BadData(DataError(f"holds {column.dtype} values, and must hold numbers", read.name, hint=hint))


def convert(column: pl.Series, read: Input, time_format: str | None = None) -> pl.Series:
    _require_plain(column, read)
    if column.dtype in _TEXT and read.kind not in ("key", "any"):
        return by_value(lambda values: _convert(values, read, time_format), column)
    return _convert(column, read, time_format)


def _convert(column: pl.Series, read: Input, time_format: str | None) -> pl.Series:
    match read.kind:
        case "number" | "amount":
            return as_number(column, truth_values=read.kind == "amount")
        case "flag" | "condition":
            return as_flag(column)
        case "time":
            return as_seconds(column, time_format)
        case "day":
            return (as_seconds(column, time_format) / 86400).floor()
        case "order":
            return _as_order(column, time_format)
        case "id":
            return _as_identity(column)
        case "any" if column.dtype.is_numeric():
            return as_number(column)
        case "class" | "cluster" if column.dtype in _TEXT:
            return _without(column, _class_gaps(column) if read.kind == "class" else _blanks(column))
        case _:
            return column.fill_nan(None) if column.dtype.is_float() else column


def _as_identity(column: pl.Series) -> pl.Series:
    """A time is the same id however a file spells it."""
    if column.dtype.is_temporal() and column.dtype != pl.Duration:
        return column
    times = as_datetime(column) if column.dtype == pl.String else None
    return as_id(column if times is None else times)


def as_join_key(column: pl.Series, name: str) -> pl.Series:
    key = convert(column, Input(name, "id"))
    return as_id(key) if key.dtype.is_temporal() else key


def _lies_within(integers: pl.Series, low: int, high: int) -> bool:
    return all(low <= end <= high for end in (integers.min(), integers.max()) if isinstance(end, int))


def _blanks(column: pl.Series) -> pl.Series:
    text = column if column.dtype == pl.String else column.unique().cast(pl.String)
    # Text that starts with visible ASCII is not blank, and comparing is far quicker than trimming.
    if "!" <= str(text.min()) <= str(text.max()) < "\x7f":
        return text.clear()
    return text.filter(text.str.strip_chars() == "").unique()


def _class_gaps(column: pl.Series) -> pl.Series:
    """Among classes that are numbers, NA is a missing one. Among names, it is Namibia."""
    names = column.unique().drop_nulls().cast(pl.String)
    numbers = as_number(names, truth_values=True)
    return _blanks(names) if numbers.is_nan().any() else names.filter(numbers.is_null())


def _without(column: pl.Series, gaps: pl.Series) -> pl.Series:
    if gaps.is_empty():
        return column
    return pl.select(pl.when(~column.cast(pl.String).is_in(gaps.implode())).then(column)).to_series()


def as_number(column: pl.Series, *, truth_values: bool = False) -> pl.Series:
    """Floats keep their precision, in which a threshold is compared."""
    if column.dtype.is_float():
        return column.fill_nan(None) if math.isnan(column.sum()) else column
    if column.dtype.is_integer() or column.dtype in (pl.Boolean, pl.Null):
        number = column.cast(pl.Float64)
        if column.dtype.is_integer() and not _lies_within(column, -(2**53), 2**53):
            return number.set((column.cast(pl.Int128).abs() > 2**53).fill_null(False), math.nan)
        return number
    text = words(column)
    text = text.str.to_lowercase().replace(TRUTH_VALUES) if truth_values else text
    return nan_where_lost(text.cast(pl.Float64, strict=False), text)


def as_flag(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Boolean or (column.dtype.is_integer() and _lies_within(column, 0, 1)):
        return column.cast(pl.UInt8, wrap_numerical=True)
    number = as_number(column, truth_values=True)
    one, zero = number == 1, number == 0
    valid = one | zero
    return one.cast(pl.UInt8) if valid.all() else one.cast(pl.UInt8) + (~valid).cast(pl.UInt8) * 2


def _as_order(column: pl.Series, time_format: str | None) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype.is_temporal() or time_format:
        return as_seconds(column, time_format)
    number = as_number(column).cast(pl.Float64)
    return as_seconds(column, None) if number.is_nan().any() and not column.dtype.is_numeric() else number


def agree(own: pl.Series, other: pl.Series, read: Input) -> pl.Series:
    """Whether two converted copies of a column say the same, allowing for how each was saved."""
    if read.kind in ("number", "amount"):
        tolerance = 1e-7 if pl.Float32 in (own.dtype, other.dtype) else 1e-14
        return own.cast(pl.Float64).is_close(other.cast(pl.Float64), rel_tol=tolerance)
    same = own == other if own.dtype == other.dtype else own.cast(pl.String) == other.cast(pl.String)
    unlike = (~same).arg_true()
    return same.scatter(unlike, binary_class(own[unlike]) == binary_class(other[unlike]))
