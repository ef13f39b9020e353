"""Computes a policy's SQL on a batch."""

from __future__ import annotations

import re
from contextlib import suppress

import polars as pl

from modelgate.data.convert import as_datetime, tidy
from modelgate.errors import BadData, DataError
from modelgate.policy.sql import columns_read, parse_sql

_TIME_LITERAL = re.compile(r"(?:\b(?:date|timestamp)\s+)?'(\d{4}-\d\d-\d\d[^']*)'", re.IGNORECASE)
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def operand(column: pl.Series) -> pl.Series:
    """Polars has NaN above every number, and lets small integers wrap. Text is spelled as slices are."""
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_integer():
        return column.cast(pl.Int128 if column.dtype in (pl.UInt64, pl.Int128) else pl.Int64)
    return tidy(column.cast(pl.String)) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column


def evaluate(frame: pl.DataFrame, sql: str) -> pl.Series:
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


def _compute(frame: pl.DataFrame, sql: str) -> pl.Series:
    return frame.with_columns(parse_sql(sql).alias("\x1fresult"))["\x1fresult"]


def _with_times(frame: pl.DataFrame, sql: str) -> tuple[pl.DataFrame, str]:
    """Times compare as moments in UTC, however the column and the literal spell them."""

    def moment(literal: re.Match[str]) -> str:
        time = as_datetime(pl.Series([literal[1]]))
        return literal[0] if time is None else f"cast('{time[0]:%Y-%m-%dT%H:%M:%S.%f}' as timestamp)"

    times = {name: time for name in columns_read(sql) if (time := as_datetime(frame[name])) is not None}
    return frame.with_columns(time.alias(name) for name, time in times.items()), _TIME_LITERAL.sub(
        moment, sql
    )
