"""Columns of any type, as the few types that metrics use. Nothing is coerced with loss.

A missing cell becomes null. One that cannot be read becomes NaN, or 2 in a flag, which the contract refuses.
"""

from __future__ import annotations

import math

import polars as pl

from modelgate.data.inputs import Input
from modelgate.errors import BadData, DataError

MISSING_WORDS = ["", "na", "nan", "null", "#n/a"]
TRUTH_VALUES = {"true": "1", "false": "0"}
# A year of two digits could as well be a day.
ISO_START = r"^\d{4}(-\d\d-\d\d|\d{4}T|-\d\d$)"
ISO_FORMATS = [
    "%Y-%m-%d",
    "%Y-%m",
    "%Y%m%dT%H%M%S%.f",
    "%Y%m%dT%H%M%S%.f%#z",
    *(
        f"%Y-%m-%d{gap}{time}{zone}"
        for zone in ("", "%#z")
        for time in ("%H:%M:%S%.f", "%H:%M")
        for gap in " T"
    ),
]


def _require_plain(column: pl.Series, read: Input) -> None:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        problem = f"holds {column.dtype} values, and must hold one number or text in each row"
        raise BadData(DataError(problem, read.name, hint="Export it as a plain column."))
    if column.dtype.is_temporal() and read.kind in ("number", "amount", "flag"):
        hint = "Export it as a number, in the unit that the rules use."
        raise BadData(DataError(f"holds {column.dtype} values, and must hold numbers", read.name, hint=hint))


def convert(column: pl.Series, read: Input, time_format: str | None = None) -> pl.Series:
    _require_plain(column, read)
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
            # A time is the same id however a file spells it.
            times = as_datetime(column) if column.dtype == pl.String else None
            return as_id(column if times is None else times)
        case "any" if column.dtype.is_numeric():
            return as_number(column)
        case "class" | "group" if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            return _without(column, _class_gaps(column) if read.kind == "class" else _blanks(column))
        case _:
            return column.fill_nan(None) if column.dtype.is_float() else column


def _nan_where_lost(converted: pl.Series, original: pl.Series) -> pl.Series:
    if converted.null_count() == original.null_count():
        return converted
    return converted.fill_null(math.nan).set(original.is_null(), None)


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


def _words(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String).str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(MISSING_WORDS).fill_null(True), None)


def as_number(column: pl.Series, *, truth_values: bool = False) -> pl.Series:
    """Floats keep their precision, in which a threshold is compared."""
    if column.dtype.is_float():
        return column.fill_nan(None) if math.isnan(column.sum()) else column
    if column.dtype.is_integer() or column.dtype in (pl.Boolean, pl.Null):
        number = column.cast(pl.Float64)
        if column.dtype.is_integer() and not _lies_within(column, -(2**53), 2**53):
            return number.set((column.cast(pl.Int128).abs() > 2**53).fill_null(False), math.nan)
        return number
    text = _words(column)
    text = text.str.to_lowercase().replace(TRUTH_VALUES) if truth_values else text
    return _nan_where_lost(text.cast(pl.Float64, strict=False), text)


def as_flag(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Boolean or (column.dtype.is_integer() and _lies_within(column, 0, 1)):
        return column.cast(pl.UInt8, wrap_numerical=True)
    number = as_number(column, truth_values=True)
    one, zero = number == 1, number == 0
    valid = one | zero
    return one.cast(pl.UInt8) if valid.all() else one.cast(pl.UInt8) + (~valid).cast(pl.UInt8) * 2


def as_seconds(column: pl.Series, time_format: str | None) -> pl.Series:
    """Since 1970. Times without a zone are UTC."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("us") / 1e6
    text = _words(as_id(column))
    seconds = _parse(text, time_format) if time_format else text.clear(len(text)).cast(pl.Float64)
    todo = (seconds.is_null() & text.str.contains(ISO_START)).arg_true()
    while len(todo):
        rest = text.gather(todo).str.replace(r" ?(UTC|Z)$| ([+-][\d:]+)$", "${2}")
        fits = (iso for iso in ISO_FORMATS if not _parse(rest.head(1), iso).has_nulls())
        if not (iso := next(fits, None)):
            break
        parsed = _parse(rest, iso)
        seconds, todo = seconds.scatter(todo, parsed), todo.filter(parsed.is_null())
    for iso in ISO_FORMATS if len(todo) else ():
        seconds = seconds.scatter(todo, seconds.gather(todo).fill_null(_parse(rest, iso)))
    return _nan_where_lost(seconds, text)


def as_datetime(column: pl.Series) -> pl.Series | None:
    """In UTC, if it holds only times, stored or in ISO text."""
    if column.dtype == pl.String:
        if not column.drop_nulls().head(1).str.contains(r"^\d{4}-\d\d-\d\d").any():
            return None
    elif column.dtype not in (pl.Date, pl.Datetime):
        return None
    seconds = as_seconds(column, None)
    return None if seconds.is_nan().any() else (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def _parse(text: pl.Series, time_format: str) -> pl.Series:
    try:
        return text.str.to_datetime(time_format, time_unit="us", strict=False).dt.epoch("us") / 1e6
    except pl.exceptions.PolarsError as error:
        problem = f'the time format "{time_format}" cannot be used: {str(error).splitlines()[0]}'
        raise BadData(DataError(problem, hint="Correct read.time_format.")) from None


def _as_order(column: pl.Series, time_format: str | None) -> pl.Series:
    if column.dtype.is_temporal() or time_format:
        return as_seconds(column, time_format)
    number = as_number(column).cast(pl.Float64)
    return as_seconds(column, None) if number.is_nan().any() and not column.dtype.is_numeric() else number


def as_id(column: pl.Series) -> pl.Series:
    """Text, or integers, which stand for their digits. Other tools save 7 as 7.0."""
    if column.dtype.is_integer():
        return column
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0+$", "")
    if column.dtype == pl.Datetime:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us")
        return column.cast(pl.String).str.strip_suffix(".000000").str.strip_suffix(" 00:00:00")
    text = (column.dt.to_string() if column.dtype.is_temporal() else column.cast(pl.String)).str.strip_chars()
    return text.replace("", None) if (text == "").any() else text


def agree(own: pl.Series, other: pl.Series, read: Input) -> pl.Series:
    """Whether two converted copies of a column say the same, allowing for how each was saved."""
    if read.kind == "number":
        tolerance = 1e-7 if pl.Float32 in (own.dtype, other.dtype) else 1e-14
        return own.cast(pl.Float64).is_close(other.cast(pl.Float64), rel_tol=tolerance)
    same = own == other if own.dtype == other.dtype else own.cast(pl.String) == other.cast(pl.String)
    unlike = (~same).arg_true()
    return same.scatter(unlike, binary_class(own[unlike]) == binary_class(other[unlike]))


def binary_class(column: pl.Series) -> pl.Series:
    """With two classes, true is 1 and false is 0."""
    return as_class(column).replace(TRUTH_VALUES)


def as_name(column: pl.Series) -> pl.Series:
    """One spelling for a slice's value, whatever its spaces and its Unicode composition."""
    text = as_id(column).cast(pl.String)
    return text if column.dtype.is_numeric() else tidy(text)


def tidy(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars()
    is_plain = not text.str.contains("[^ -~]").any()
    return text if is_plain else text.str.normalize("NFC").str.replace_all(r"[^\S\r\n]", " ")


def as_class(column: pl.Series) -> pl.Series:
    """As `as_name`; and 1.0 is the class 1, and TRUE the class true."""
    text = as_name(column).str.replace(r"^(-?\d+)\.0+$", "${1}")
    lower = text.str.to_lowercase()
    return lower.zip_with(lower.is_in(list(TRUTH_VALUES)).fill_null(False), text)
