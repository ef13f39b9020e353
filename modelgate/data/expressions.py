"""Computes a policy's SQL on a batch."""

from __future__ import annotations

import io
import re
from contextlib import suppress

import polars as pl

from modelgate.data.convert import as_number
from modelgate.data.spelling import as_id, tidy
from modelgate.data.survey import EXAMPLES
from modelgate.data.times import as_datetime
from modelgate.errors import BadData, DataError, Example
from modelgate.policy.sql import columns_read, parse_sql

_TIME_LITERAL = re.compile(r"(?:\b(?:date|timestamp)\s+)?'(\d{4}-\d\d-\d\d[^']*)'", re.IGNORECASE)
_HIDES_GAPS = re.compile(
    r"[/%]|\b(greatest|least|sqrt|ln|log\w*|pow\w*|mod|div|acos|asin)\s*\(", re.IGNORECASE
)
_EQUALS = r"=|<>|!=|(?:not\s+)?in\s*\("
_COUNTS = r"<(?!>)=?|(?<!<)>=?|[-+*/%]|\bbetween\b"
_RESULT = "\x1fresult"
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def operand(column: pl.Series) -> pl.Series:
    """Polars has NaN above every number, and lets small integers wrap. Text is spelled as slices are."""
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_integer():
        return column.cast(pl.Int128 if column.dtype in (pl.UInt64, pl.Int128) else pl.Int64)
    return tidy(column.cast(pl.String)) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column


def evaluate(frame: pl.DataFrame, sql: str) -> pl.Series:
    frame, sql = _as_meant(frame, sql)
    if _TIME_LITERAL.search(sql):
        # SQL that treats its times as text, as left(day, 10) does, fails here and is taken as written.
        with suppress(*_FAILURES):
            return _compute(*_with_times(frame, sql))
    try:
        return _compute(frame, sql)
    except _FAILURES as error:
        types = ", ".join(f"{name} is {frame.schema[name]}" for name in columns_read(sql))
        hint = f"Here {types}. Quote text as 'text'; `read.types` sets a column's type in a text file."
        problem = f"`{sql}` cannot be computed: {str(error).splitlines()[0]}"
        raise BadData(DataError(problem, hint=hint)) from None


def condition(frame: pl.DataFrame, sql: str) -> pl.Series:
    result = evaluate(frame, sql)
    if result.dtype not in (pl.Boolean, pl.Null):
        problem = f"`{sql}` gives {result.dtype}, not true or false"
        raise BadData(DataError(problem, hint="Compare it with a value."))
    return result.cast(pl.Boolean)


def _as_meant(frame: pl.DataFrame, sql: str) -> tuple[pl.DataFrame, str]:
    """A text file's types are only inferred, so how the SQL uses a column overrules them."""
    for name in columns_read(sql):
        column = frame[name]
        word = rf"""(?<![\w'"])"?{re.escape(name)}"?(?![\w'"])"""
        quoted = re.search(rf"{word}\s*({_EQUALS}|[<>]=?|(not\s+)?(between|i?like))\s*'", sql, re.IGNORECASE)
        counted = re.search(
            rf"{word}\s*({_COUNTS}|({_EQUALS})\s*-?\d)|({_COUNTS})\s*{word}", sql, re.IGNORECASE
        )
        if quoted and column.dtype == pl.Boolean:
            sql = re.sub(r"'(true|false)'", r"\1", sql, flags=re.IGNORECASE)
        elif quoted and not counted and column.dtype.is_numeric() and (column % 1 == 0).all():
            frame = frame.with_columns(as_id(column).cast(pl.String))
        elif counted and not quoted and column.dtype == pl.String:
            frame = frame.with_columns(_numbers(column))
        elif column.dtype.is_integer() and re.search(rf"{word}\s*\*|\*\s*{word}", sql):
            # Products of integers wrap in silence.
            frame = frame.with_columns(column.cast(pl.Float64))
    return frame, sql


def _numbers(text: pl.Series) -> pl.Series:
    """As text, 1000 is less than 900. A column with no number in it is left as it is."""
    numbers = as_number(text).alias(text.name)
    strays = text.filter(numbers.is_nan())
    if strays.is_empty():
        return numbers
    if len(strays) == numbers.count():
        return text
    examples = tuple(Example(None, stray) for stray in strays.unique(maintain_order=True).head(EXAMPLES))
    hint = "Mend those cells, or turn them into NULL with try_cast(... as double)."
    raise BadData(DataError("has text among the numbers that SQL compares", text.name, None, examples, hint))


def _compute(frame: pl.DataFrame, sql: str) -> pl.Series:
    expression = parse_sql(sql)
    if _HIDES_GAPS.search(sql):
        frame, expression = _stepwise(frame, expression)
    return frame.with_columns(expression.alias(_RESULT))[_RESULT]


def _stepwise(frame: pl.DataFrame, expression: pl.Expr) -> tuple[pl.DataFrame, pl.Expr]:
    """Computes each part as a column of its own, so that no gap is lost on the way up.

    In Polars 0/0 is NaN, which is above every bar; and greatest and least skip NULL, so that clipping
    would score a missing prediction as 0.
    """
    parts = expression.meta.pop()[::-1]
    if not parts or not expression.meta.root_names():
        return frame, expression
    text, done = expression.meta.serialize(format="json"), []
    for part in parts:
        frame, computed = _stepwise(frame, part)
        done.append((part.meta.serialize(format="json"), computed))
    for old, new in sorted(done, key=lambda pair: -len(pair[0])):
        text = text.replace(old, new.meta.serialize(format="json"))
    rebuilt = pl.Expr.deserialize(io.StringIO(text), format="json")
    if any(expression.meta.eq(extreme(parts)) for extreme in (pl.max_horizontal, pl.min_horizontal)):
        rebuilt = pl.when(*(part.is_not_null() for _, part in done)).then(rebuilt)
    if not frame.lazy().select(rebuilt).collect_schema().dtypes()[0].is_float():
        return frame, rebuilt
    name = f"{_RESULT}{frame.width}"
    return frame.with_columns(rebuilt.fill_nan(None).alias(name)), pl.col(name)


def _with_times(frame: pl.DataFrame, sql: str) -> tuple[pl.DataFrame, str]:
    """Times compare as moments in UTC, however the column and the literal spell them."""

    def moment(literal: re.Match[str]) -> str:
        time = as_datetime(pl.Series([literal[1]]))
        return literal[0] if time is None else f"cast('{time[0]:%Y-%m-%dT%H:%M:%S.%f}' as timestamp)"

    times = {name: time for name in columns_read(sql) if (time := as_datetime(frame[name])) is not None}
    return frame.with_columns(time.alias(name) for name, time in times.items()), _TIME_LITERAL.sub(
        moment, sql
    )
