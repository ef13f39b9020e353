"""SQL's functions as Polars expressions, and the ways from one type to another."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from modelgate.readers.numbers import trimmed
from modelgate.readers.times import TIME, as_times
from modelgate.table.spelling import as_id
from modelgate.table.sql import numbers
from modelgate.table.sql.numbers import Operation, apply

Expr = pl.Expr
_TRUTH_VALUES = {"true": True, "false": False}

DTYPES: dict[str, Any] = {
    "number": pl.Float64,
    "text": pl.String,
    "boolean": pl.Boolean,
    "time": TIME,
    "duration": pl.Duration("us"),
    "time of day": pl.Time,
    "list": pl.List(pl.Null),
    "null": pl.Null,
}


def type_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric() or dtype == numbers.PAIR:
        return "number"
    similar = {pl.Categorical: pl.String, pl.Enum: pl.String, pl.Date: pl.Datetime, pl.Array: pl.List}
    base = similar.get(dtype.base_type(), dtype.base_type())
    return next((name for name, usual in DTYPES.items() if usual.base_type() == base), base.__name__.lower())


def standard(column: pl.Series) -> pl.Series:
    """The column in the dtype that SQL uses for its type. Times are in UTC."""
    match name := type_of(column.dtype):
        case "number" if column.dtype != numbers.PAIR:
            return numbers.from_stored(column)
        case "time":
            return column.dt.epoch("us").cast(TIME)
        case "list":
            return column.arr.to_list() if column.dtype == pl.Array else column
    return column.cast(DTYPES[name]) if name in ("text", "duration") else column


def _time_of_day(text: pl.Series) -> pl.Series:
    clock = text.str.to_time("%T%.f", strict=False).fill_null(text.str.to_time("%R", strict=False))
    return clock.fill_null(as_times(text, None).dt.time())


# The conversions that SQL makes unasked. Each gives null for a value that does not fit.
CONVERSIONS: dict[tuple[str, str], Operation] = {
    ("text", "number"): lambda text: numbers.from_text(trimmed(text)),
    ("text", "boolean"): lambda text: text.str.to_lowercase().replace_strict(
        _TRUTH_VALUES, default=None, return_dtype=pl.Boolean
    ),
    ("text", "time of day"): _time_of_day,
    ("boolean", "number"): lambda flags: flags.cast(pl.Float64),
    ("number", "text"): numbers.as_text,
    **{(name, "text"): as_id for name in ("boolean", "time", "time of day", "duration")},
}
# The conversions that only `cast` makes. Numbers count microseconds, or days for a date.
CASTS: dict[tuple[str, str], Operation] = {
    ("number", "boolean"): lambda number: numbers.floats(number) != 0,
    ("number", "time"): lambda number: numbers.floats(number).cast(pl.Int64).cast(TIME),
    ("number", "date"): lambda number: numbers.floats(number).cast(pl.Int32).cast(pl.Date),
    ("number", "duration"): lambda number: numbers.floats(number).cast(pl.Int64).cast(DTYPES["duration"]),
    ("duration", "number"): lambda duration: duration.dt.total_microseconds(),
    ("time", "time of day"): lambda time: time.dt.time(),
}

_PARTS: dict[str, Callable[[Any], Expr]] = {
    **{name: operator.methodcaller(name) for name in ("millennium", "century", "year", "quarter", "month")},
    **{name: operator.methodcaller(name) for name in ("week", "day", "hour", "minute", "second", "time")},
    "decade": lambda time: time.year() // 10,
    "isoyear": lambda time: time.iso_year(),
    "dow": lambda time: time.weekday() % 7,
    "isodow": lambda time: time.weekday(),
    "doy": lambda time: time.ordinal_day(),
    "epoch": lambda time: time.epoch("s") + time.microsecond() / 1e6,
    "millisecond": lambda time: time.second().cast(pl.Int64) * 1000 + time.microsecond() / 1000,
    "microsecond": lambda time: time.second().cast(pl.Int64) * 10**6 + time.microsecond(),
    "nanosecond": lambda time: time.second().cast(pl.Int64) * 10**9 + time.nanosecond(),
}


def _length(text: Expr) -> Expr:
    return text.str.len_chars().cast(pl.Int64)


def _substr(text: Expr, start: Expr, length: Expr | None = None) -> Expr:
    """Counts from 1. Places before the first use up the length, as in Postgres."""
    rest = text.str.slice((start - 1).clip(0))
    return rest if length is None else rest.str.head((length + (start - 1).clip(None, 0)).clip(0))


def _item(items: Expr, place: Expr) -> Expr:
    """Counts from 1, or back from -1."""
    return items.list.get(pl.when(place > 0).then(place - 1).when(place < 0).then(place), null_on_oob=True)


def _split_part(text: Expr, separator: Expr, place: Expr) -> Expr:
    parts = text.str.split(separator)
    return pl.when(parts.is_not_null(), place.is_not_null()).then(_item(parts, place).fill_null(""))


def _strpos(text: Expr, part: Expr) -> Expr:
    before = _length(text.str.split(part).list.first())
    found = text.str.contains(part, literal=True)
    return pl.when(found).then(pl.when(part == "").then(1).otherwise(before + 1)).when(~found).then(0)


def _like(flags: str, text: Expr, pattern: Expr) -> Expr:
    pattern = pattern.str.escape_regex().str.replace_many(["%", "_"], [".*", "."])
    return text.str.contains(f"(?{flags})^" + pattern + "$")


def _regexp_like(text: Expr, pattern: Expr, flags: str = "") -> Expr:
    return text.str.contains(f"(?{flags})" + pattern if flags else pattern)


_SAME_NAME = "sign sqrt cbrt exp log10 log1p sin cos tan degrees radians".split()  # noqa: SIM905

# The policy's parser says what each function takes. `numbers.EXACT` holds the arithmetic.
FUNCTIONS: dict[str, Callable[..., Expr]] = {
    **{name: getattr(Expr, name) for name in _SAME_NAME},
    **{f"a{name}": getattr(Expr, f"arc{name}") for name in ("sin", "cos", "tan")},
    "atan2": pl.arctan2,
    "pi": lambda: pl.lit(math.pi),
    "ln": Expr.log,
    "log": Expr.log,
    "log2": lambda x: x.log(2),
    "lower": lambda text: text.str.to_lowercase(),
    "upper": lambda text: text.str.to_uppercase(),
    "reverse": lambda text: text.str.reverse(),
    "length": _length,
    "trim": lambda text, characters=None: text.str.strip_chars(characters),
    "ltrim": lambda text, characters=None: text.str.strip_chars_start(characters),
    "rtrim": lambda text, characters=None: text.str.strip_chars_end(characters),
    "lpad": lambda text, length, fill=" ": text.str.pad_start(length, fill).str.head(length),
    "rpad": lambda text, length, fill=" ": text.str.pad_end(length, fill).str.head(length),
    "left": lambda text, length: text.str.head(length),
    "right": lambda text, length: text.str.tail(length),
    "substr": _substr,
    "split_part": _split_part,
    "replace": lambda text, old, new: (
        pl.when(old == "").then(text).otherwise(text.str.split(old).list.join(new))
    ),
    "||": operator.add,
    "concat": lambda *texts: pl.concat_str(texts, ignore_nulls=True),
    "concat_ws": lambda separator, *texts: pl.concat_str(texts, separator=separator, ignore_nulls=True),
    "strpos": _strpos,
    "starts_with": lambda text, part: text.str.starts_with(part),
    "ends_with": lambda text, part: text.str.ends_with(part),
    "like": partial(_like, "s"),
    "ilike": partial(_like, "si"),
    "regexp_like": _regexp_like,
    "~*": partial(_regexp_like, flags="i"),
    "date_part": lambda part, time: _PARTS[part](time.dt),
    "strftime": lambda time, spelling: time.dt.replace_time_zone("UTC").dt.to_string(spelling),
    "strptime": lambda text, spelling: text.str.to_datetime(spelling, time_unit="us", strict=False),
    "string_to_array": lambda text, separator: text.str.split(separator),
    "array_get": _item,
    "array_length": lambda items: items.list.len(),
    "array": lambda *items: pl.concat_list(items),
    "field": lambda record, name: record.struct.field(name),
}


def call(name: str, *arguments: Any) -> pl.Series:
    return apply(FUNCTIONS[name], *(numbers.floats(a) if isinstance(a, pl.Series) else a for a in arguments))


def choose(*values: pl.Series) -> pl.Series:
    """Takes each condition followed by its value, and then the value for all other rows."""
    tests, results = values[:-1:2], [*values[1::2], values[-1]]
    if type_of(values[-1].dtype) == "number":
        results = numbers.alike(results)
    chosen = results.pop()
    for test, result in reversed(list(zip(tests, results, strict=True))):
        chosen = apply(lambda test, a, b: pl.when(test).then(a).otherwise(b), test, result, chosen)
    return chosen


def contains(items: pl.Series, item: pl.Series) -> pl.Series:
    inner = items.dtype.inner  # type: ignore[attr-defined]
    if type_of(item.dtype) == "number":
        item = numbers.wholes(item) if inner.is_integer() else numbers.floats(item)
    dtype = inner if inner.is_float() else item.dtype
    return apply(lambda items, item: items.list.contains(item), items.cast(pl.List(dtype)), item.cast(dtype))
