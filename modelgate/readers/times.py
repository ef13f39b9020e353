"""Times, stored or in text. A time without a zone is in UTC."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from modelgate.errors import BadData, DataError
from modelgate.readers.dates import Orders, respelled
from modelgate.readers.numbers import nan_where_lost, trimmed

TIME = pl.Datetime("us")
# The year must have four digits, since two could as well be a day.
_ISO_START = r"^\d{4}(-\d\d-\d\d|\d{4}(T|$)|-\d\d$)"
_ISO_FORMATS = [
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
# In seconds, from September 2001 to the end of 2099.
_EPOCH_RANGE = (1_000_000_000, 4_102_444_799)
_QUARTERS = {"Q1": "-01", "Q2": "-04", "Q3": "-07", "Q4": "-10"}


def as_times(text: pl.Series, time_format: str | None, orders: Callable[[], Orders] = dict) -> pl.Series:
    """Text as times in UTC, with null where a cell is no time.

    Each cell is read alone, so that batches agree. 31/01/2026 needs `time_format` or the column's `orders`.
    """
    cells = trimmed(text.cast(pl.String))
    times = _parse(cells, time_format) if time_format else cells.clear(len(cells)).cast(TIME)
    for read in (_iso, _quarter_or_week, lambda rest: _iso(respelled(rest, orders))):
        if times.null_count() == cells.null_count():
            break
        todo = (times.is_null() & cells.is_not_null()).arg_true()
        times = times.scatter(todo, read(cells.gather(todo)))
    return times.alias(text.name)


def as_seconds(column: pl.Series, time_format: str | None) -> pl.Series:
    """Seconds since 1970, with NaN where a cell is no time."""
    if column.dtype == pl.Date:
        return column.to_physical().cast(pl.Float64) * 86400
    if column.dtype == pl.Datetime:
        return column.dt.epoch("us") / 1e6
    text = trimmed(column.dt.to_string() if column.dtype.is_temporal() else column.cast(pl.String))
    if not column.dtype.is_numeric():
        times = as_times(text, time_format)
    elif time_format:
        times = _parse(text.str.replace(r"\.0+$", ""), time_format)
    else:
        return nan_where_lost(_epoch_seconds(column), text)
    return nan_where_lost(times.dt.epoch("us") / 1e6, text)


def _epoch_seconds(counts: pl.Series) -> pl.Series:
    """Milli-, micro- or nanoseconds since 1970, as pandas writes to JSON. Their size shows the unit.

    Smaller numbers stay null: 2026013109 could be seconds, or a date and an hour.
    """
    candidates = (pl.lit(counts).cast(pl.Float64) / per_second for per_second in (1e3, 1e6, 1e9))
    seconds = pl.coalesce(pl.when(one.is_between(*_EPOCH_RANGE)).then(one) for one in candidates)
    return pl.select(seconds).to_series()


def _iso(text: pl.Series) -> pl.Series:
    """Most columns spell all their times alike, so the first unread cell picks the next format to try."""
    times = text.clear(len(text)).cast(TIME)
    todo = text.str.contains(_ISO_START).arg_true()
    rest = text.gather(todo).str.to_uppercase().str.replace(r" ?(UTC|GMT|Z)$| ([+-][\d:]+)$", "${2}")
    untried = list(_ISO_FORMATS)
    while untried and len(todo):
        iso = next((iso for iso in untried if not _parse(rest.head(1), iso).has_nulls()), untried[0])
        untried.remove(iso)
        parsed = _parse(rest, iso)
        times = times.scatter(todo, parsed)
        todo, rest = todo.filter(parsed.is_null()), rest.filter(parsed.is_null())
    return times


def _quarter_or_week(text: pl.Series) -> pl.Series:
    """The start of 2020Q4, 2020-Q4 or 2026-W01."""
    months = text.str.extract(r"^(\d{4}-?Q[1-4])$").str.replace("-", "").str.replace_many(_QUARTERS)
    weeks = text.str.extract(r"^(\d{4}-W\d\d)$") + "-1"
    return _parse(months, "%Y-%m").fill_null(_parse(weeks, "%G-W%V-%u"))


def _parse(text: pl.Series, time_format: str) -> pl.Series:
    try:
        times = text.str.to_datetime(time_format, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        problem = f'the time format "{time_format}" cannot be used: {str(error).splitlines()[0]}'
        raise BadData(DataError(problem, hint="Correct read.time_format.")) from None
    return times.dt.epoch("us").cast(TIME)
