"""Times, stored or in text. Without a zone they are UTC, and day and month are never guessed."""

from __future__ import annotations

import re

import polars as pl

from modelgate.errors import BadData, DataError
from modelgate.readers.numbers import nan_where_lost, trimmed

# A year of two digits could as well be a day.
ISO_START = r"^\d{4}(-\d\d-\d\d|\d{4}(T|$)|-\d\d$)"
ISO_FORMATS = [
    "%Y-%m-%d",
    "%Y-%m",
    "%Y%m%d",
    "%Y%m%dT%H%M%S%.f",
    "%Y%m%dT%H%M%S%.f%#z",
    *(
        f"%Y-%m-%d{gap}{time}{zone}"
        for zone in ("", "%#z")
        # Polars parses whole seconds seven times as fast if it is told that they are whole.
        for time in ("%H:%M:%S", "%H:%M:%S%.f", "%H:%M")
        for gap in " T"
    ),
]
_QUARTERS = {"Q1": "-01", "Q2": "-04", "Q3": "-07", "Q4": "-10"}


def as_seconds(column: pl.Series, time_format: str | None) -> pl.Series:
    """Since 1970. Times without a zone are UTC."""
    if column.dtype == pl.Date:
        return column.to_physical().cast(pl.Float64) * 86400
    if column.dtype == pl.Datetime:
        return column.dt.epoch("us") / 1e6
    text = trimmed(_as_text(column))
    seconds = _parse(text, time_format) if time_format else text.clear(len(text)).cast(pl.Float64)
    # A stored 20260131 could as well be a count of seconds.
    todo = (seconds.is_null() & text.str.contains(ISO_START) & (not column.dtype.is_numeric())).arg_true()
    while len(todo):
        rest = text.gather(todo).str.to_uppercase().str.replace(r" ?(UTC|Z)$| ([+-][\d:]+)$", "${2}")
        fits = (iso for iso in ISO_FORMATS if not _parse(rest.head(1), iso).has_nulls())
        if not (iso := next(fits, None)):
            break
        parsed = _parse(rest, iso)
        seconds, todo = seconds.scatter(todo, parsed), todo.filter(parsed.is_null())
    for iso in ISO_FORMATS if len(todo) else ():
        seconds = seconds.scatter(todo, seconds.gather(todo).fill_null(_parse(rest, iso)))
    if seconds.null_count() > text.null_count():
        seconds = seconds.fill_null(_quarter_or_week(text))
    return nan_where_lost(seconds, text)


def _as_text(column: pl.Series) -> pl.Series:
    text = column.dt.to_string() if column.dtype.is_temporal() else column.cast(pl.String)
    return text.str.replace(r"\.0+$", "") if column.dtype.is_numeric() else text


def _quarter_or_week(text: pl.Series) -> pl.Series:
    """The start of 2020Q4, 2020-Q4 or 2026-W01."""
    months = text.str.extract(r"^(\d{4}-?Q[1-4])$").str.replace("-", "").str.replace_many(_QUARTERS)
    weeks = text.str.extract(r"^(\d{4}-W\d\d)$") + "-1"
    return _parse(months, "%Y-%m").fill_null(_parse(weeks, "%G-W%V-%u"))


def as_datetime(column: pl.Series) -> pl.Series | None:
    """In UTC, if it holds only times, stored or in ISO text."""
    if column.dtype == pl.String:
        if not re.match(r"\d{4}-\d\d-\d\d", str(column.drop_nulls().first())):
            return None
    elif column.dtype not in (pl.Date, pl.Datetime):
        return None
    seconds = as_seconds(column, None)
    return None if seconds.is_nan().any() else (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def _parse(text: pl.Series, time_format: str) -> pl.Series:
    try:
        return (
            text.str.to_datetime(time_format, time_unit="us", strict=False, cache=False).dt.epoch("us") / 1e6
        )
    except pl.exceptions.PolarsError as error:
        problem = f'the time format "{time_format}" cannot be used: {str(error).splitlines()[0]}'
        raise BadData(DataError(problem, hint="Correct read.time_format.")) from None
