"""Columns of any type, as the few types that metrics use. Nothing is coerced with loss.

A missing cell becomes null. One that cannot be read becomes NaN, or 2 in a flag, which the contract refuses.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from modelgate.engine.kernels.hashing import by_value
from modelgate.errors import BadData, DataError
from modelgate.readers.numbers import nan_where_lost, trimmed
from modelgate.readers.options import ReadOptions
from modelgate.readers.table import Kind
from modelgate.readers.times import as_seconds
from modelgate.table.columns import Column, Stored
from modelgate.table.inputs import Input, ValueType
from modelgate.table.spelling import TRUTH_VALUES, as_id, as_name, binary_class, is_plain, nan_as_null

_TEXT = (pl.String, pl.Categorical, pl.Enum)
_READ_AS: dict[ValueType, Kind] = {
    "number": "number",
    "amount": "flag",
    "flag": "flag",
    "time": "time",
    "day": "time",
    "any": "auto",
    "value": "auto",
    "exact id": "auto",
    "absence": "auto",
}
# As spreadsheets and pandas write an id that they took for a large float.
_ROUNDED = r"^-?\d\.\d+[eE]\+\d+$"


def keeps_digits(read: Input, column: Column, options: ReadOptions) -> bool:
    """Whether these are numbers in a text file whose spelling matters: 1.10 is not the id 1.1."""
    return read.type in ("value", "exact id") and _has_untyped_numbers(column, options)


def _has_untyped_numbers(column: Column, options: ReadOptions) -> bool:
    if not isinstance(column, Stored) or column.name in options.types or column.source.dtype(column.name):
        return False
    return column.source.guess(column.name) in ("number", "integer")


def field_kind(read: Input, column: Column, options: ReadOptions) -> Kind:
    """What the reader should take the cells of a text file for."""
    if keeps_digits(read, column, options):
        return "text"
    if read.type == "absence" and _has_untyped_numbers(column, options):
        # Unlike "auto", this does not mind a word among the numbers.
        return "number"
    if read.type == "order" and isinstance(column, Stored) and column.source.guess(column.name) == "date":
        return "time"
    return _READ_AS.get(read.type, "text")


class Converter(NamedTuple):
    options: ReadOptions
    # Words such as NA that are the names of classes, and not missing values.
    class_names: Collection[str] = ()
    truth_is_text: bool = False

    def convert(self, column: pl.Series, read: Input) -> pl.Series:
        if read.type == "absence":
            return nan_as_null(column).is_null().cast(pl.UInt8)
        _require_plain(column, read)
        if read.type in ("value", "exact id"):
            return _as_value(column, read)
        if read.type == "text":
            return _as_text(column)
        if column.dtype in _TEXT and read.type not in ("slice", "any"):
            return by_value(lambda values: self._convert(values, read), column)
        return self._convert(column, read)

    def _convert(self, column: pl.Series, read: Input) -> pl.Series:
        is_text = self.truth_is_text or self.options.types.get(read.name) == "text"
        match read.type:
            case "number" | "amount":
                return as_number(column, truth_values=read.type == "amount")
            case "flag" | "condition":
                return as_flag(column)
            case "time":
                return as_seconds(column, self.options.time_format)
            case "day":
                return (as_seconds(column, self.options.time_format) / 86400).floor()
            case "order":
                return _as_order(column, self.options.time_format)
            case "id" if column.dtype not in (pl.Date, pl.Datetime):
                return as_id(column)
            case "any" if column.dtype.is_numeric():
                return as_number(column)
            case "class" | "binary" if column.dtype in _TEXT and not is_text:
                words = column.unique().drop_nulls().cast(pl.String)
                is_name = words.str.strip_chars().is_in(list(self.class_names))
                return _without(column, words.filter(trimmed(words).is_null() & ~is_name))
            case "class" | "binary" | "cluster" if column.dtype in _TEXT:
                return _without(column, _blanks(column))
            case _:
                return nan_as_null(column)


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_temporal():
        return column.dt.to_string()
    return nan_as_null(column).cast(pl.String)


def _as_value(column: pl.Series, read: Input) -> pl.Series:
    """Integers, or text with one spelling for each value. Empty text that a table stores is a value."""
    if column.dtype.is_integer() or is_plain(column):
        return column
    if read.type == "exact id" and _has_lost_digits(column):
        hint = "Such ids would match no others. Export them as integers or as text, from their source."
        raise BadData(
            DataError("holds ids that were rounded to floating-point numbers", read.name, hint=hint)
        )
    return by_value(_spelled, column)


def _spelled(column: pl.Series) -> pl.Series:
    names = as_name(column)
    if names.str.contains(":", literal=True).any():
        # A time of day is exported with any number of trailing zeros.
        names = names.str.replace(r"^(\d\d:\d\d:\d\d)(?:(\.\d*[1-9])|\.)0*$", "${1}${2}")
    return names.fill_null("").set(column.is_null(), None) if column.dtype in _TEXT else names


def _has_lost_digits(ids: pl.Series) -> bool:
    if ids.dtype.is_float():
        return (nan_as_null(ids).abs() >= 2 ** (24 if ids.dtype == pl.Float32 else 53)).any()
    return ids.dtype in _TEXT and ids.cast(pl.String).str.contains(_ROUNDED).any()


def _require_plain(column: pl.Series, read: Input) -> None:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        problem = f"holds {column.dtype} values, and must hold one number or text in each row"
        hint = f"Name one field, as in {read.name}.FIELD." if column.dtype == pl.Struct else None
        if isinstance(column.dtype, pl.Array | pl.List) and column.dtype.inner.is_float():
            hint = "If this is predict_proba(X) for two classes, give the positive one's: [:, 1]."
            hint += " For more classes, give a column each, as `scores`."
        raise BadData(DataError(problem, read.name, hint=hint or "Export it as a plain column."))
    if column.dtype.is_temporal() and read.type in ("number", "amount", "flag"):
        hint = "Export it as a number, in the unit that the rules use."
        raise BadData(DataError(f"holds {column.dtype} values, and must hold numbers", read.name, hint=hint))


def as_join_key(column: pl.Series, read: Input | None) -> pl.Series:
    """Integers or text, which match across types. With no `read`, the column has been converted already."""
    key = Converter(ReadOptions()).convert(column, read) if read else column
    return as_id(key) if key.dtype.is_temporal() else key


def filled(own: pl.Series, other: pl.Series, where: pl.Series) -> pl.Series:
    """A converted column whose gaps on some rows take the values of another table's copy."""
    if own.dtype != other.dtype and not (own.dtype.is_float() and other.dtype.is_float()):
        own, other = by_value(as_name, own), by_value(as_name, other)
    return other.cast(own.dtype).zip_with(where & own.is_null(), own).alias(own.name)


def _lies_within(integers: pl.Series, low: int, high: int) -> bool:
    return all(low <= end <= high for end in (integers.min(), integers.max()) if isinstance(end, int))


def _blanks(column: pl.Series) -> pl.Series:
    text = column if column.dtype == pl.String else column.unique().cast(pl.String)
    # Text that starts with visible ASCII is not blank, and comparing is far quicker than trimming.
    if "!" <= str(text.min()) <= str(text.max()) < "\x7f":
        return text.clear()
    return text.filter(text.str.strip_chars() == "").unique()


def _without(column: pl.Series, gaps: pl.Series) -> pl.Series:
    return column if gaps.is_empty() else only_where(column, ~column.cast(pl.String).is_in(gaps.implode()))


def only_where(values: pl.Series, rows: pl.Series) -> pl.Series:
    """The values on these rows, and null on all others."""
    if rows.all(ignore_nulls=False):
        return values
    return pl.select(pl.when(rows).then(values)).to_series()


def as_number(column: pl.Series, *, truth_values: bool = False) -> pl.Series:
    """Floats keep their precision, in which a threshold is compared."""
    if column.dtype.is_float():
        return nan_as_null(column)
    if column.dtype.is_integer() or column.dtype in (pl.Boolean, pl.Null):
        number = column.cast(pl.Float64)
        if column.dtype.is_integer() and not _lies_within(column, -(2**53), 2**53):
            return number.set((column.cast(pl.Int128).abs() > 2**53).fill_null(False), math.nan)
        return number
    text = trimmed(column.cast(pl.String))
    text = text.str.to_lowercase().replace(TRUTH_VALUES) if truth_values else text
    return nan_where_lost(text.cast(pl.Float64, strict=False), text)


def as_flag(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Boolean or (column.dtype.is_integer() and _lies_within(column, 0, 1)):
        return column.cast(pl.UInt8, wrap_numerical=True)
    number = column if column.dtype.is_integer() else as_number(column, truth_values=True)
    one, zero = number == 1, number == 0
    valid = one | zero
    return one.cast(pl.UInt8) if valid.all() else one.cast(pl.UInt8) + (~valid).cast(pl.UInt8) * 2


def _as_order(column: pl.Series, time_format: str | None) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype.is_temporal() or time_format:
        return as_seconds(column, time_format)
    number = as_number(column).cast(pl.Float64)
    return as_seconds(column, None) if number.is_nan().any() else number


def agree(own: pl.Series, other: pl.Series, read: Input) -> pl.Series:
    """Whether two converted copies of a column say the same, allowing for how each was saved."""
    if read.type in ("number", "amount"):
        tolerance = 1e-7 if pl.Float32 in (own.dtype, other.dtype) else 1e-14
        return own.cast(pl.Float64).is_close(other.cast(pl.Float64), rel_tol=tolerance)
    same = own == other if own.dtype == other.dtype else own.cast(pl.String) == other.cast(pl.String)
    if read.type == "text" or not len(unlike := (~same).arg_true()):
        return same
    return same.scatter(unlike, binary_class(own[unlike]) == binary_class(other[unlike]))
