"""Numbers that spell a date, such as 20260131, leap at the end of a month or year, where no row is absent."""

from __future__ import annotations

import numpy as np

from modelgate.engine.kernels.sorting import Runs
from modelgate.engine.terms import Array

DAY = 86400
FIRST_YEAR, LAST_YEAR = 1900, 2199
# What the year is multiplied by, and how many periods it has: 20264, 202612 and 202652.
PERIODS = ((10, 4), (100, 12), (100, 52))


def evenly(series: Runs, time: Array) -> Array:
    """Each series' times on an even scale: seconds for dates, and a count for quarters, months or weeks."""
    first = time[series.starts]

    def may_spell(unit: int) -> bool:
        return bool(_has_year(first, unit).any())

    readings = [_dates(time)] if may_spell(10_000) else []
    readings += [_periods(time, unit, in_year) for unit, in_year in PERIODS if may_spell(unit)]
    # Times since 1970 are also counted in milliseconds and in microseconds.
    even: Array = time / np.select([first > 1e14, first > 1e11], [1e6, 1e3], 1)[series.group]
    for fits, reading in reversed(readings):
        even = np.where((series.sum(~fits) == 0)[series.group], reading, even)
    return even


def _has_year(time: Array, unit: int) -> Array:
    return np.asarray((time >= FIRST_YEAR * unit) & (time < (LAST_YEAR + 1) * unit) & (time % 1 == 0))


def _dates(time: Array) -> tuple[Array, Array]:
    """Which are dates, and their seconds since 1970."""
    fits = _has_year(time, 10_000)
    digits = np.where(fits, time, 0).astype(np.int64)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    start = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = start.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    fits &= (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == start)
    return fits, date.astype(float) * DAY


def _periods(time: Array, unit: int, in_year: int) -> tuple[Array, Array]:
    """Which are such periods, and a count of them. Some years have a week 0 or 53."""
    year, period = np.divmod(time, unit)
    spare = in_year == 52
    fits = _has_year(time, unit) & (period >= 1 - spare) & (period <= in_year + spare)
    waits = np.diff(np.where(fits, year * in_year + period, 0), prepend=0)
    return fits, np.cumsum(np.maximum(waits, 1))
