"""Finds the row one season before each row of a series, by its time, since rows may be absent."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelgate.engine.kernels.sorting import Runs
from modelgate.engine.terms import Array

DAY = 86400
WEEK = 7 * DAY
FIRST_YEAR, LAST_YEAR = 1900, 2199
# Quarters (20264), months (202612) and weeks (202652): the year's multiplier, and the periods in a year.
PERIODS = ((10, 4), (100, 12), (100, 52))
# Waits that differ by less than this factor are the same step. Months vary in length, for one.
UNEVEN = 1.5
# These seasons mean whole weeks, even in a series with no weekends.
WEEKS_IN_DAYS = (7, 14, 28, 364)
# A wait shorter than a step counts as this odd fraction of one, so that no rows are paired across it.
OFF_STEP = 2.0**-16


def is_gapless(series: Runs, time: Array) -> bool:
    """Whether all these series take even steps of one length, so that counting rows is enough."""
    waits = np.diff(time)
    waits[series.starts[1:] - 1] = np.nan
    return bool(np.fmax.reduce(waits, initial=0) < UNEVEN * np.fmin.reduce(waits, initial=np.inf))


def season_before(series: Runs, time: Array, season: int) -> Array:
    """For each row, the row one season earlier, or -1. `time` ascends within each series."""
    time, is_first = _on_even_scale(series, time), series.place == 0
    waits = np.where(is_first, np.inf, np.diff(time, prepend=0))
    step = _step(series, waits)
    # A series with times too close to tell apart has no step. Its rows share a position, and find none.
    steps = np.where(is_first, 1, np.nan_to_num(np.rint(waits / step)))
    steps[waits * UNEVEN < step] = OFF_STEP
    if season not in WEEKS_IN_DAYS:
        steps -= _weekend_days(series, time, step)
    position = np.cumsum(steps)
    wanted = position - _lag(series, position, step, season)
    found = position.searchsorted(wanted)
    return np.where((position[found] == wanted) & (series.group[found] == series.group), found, -1)


def _step(series: Runs, waits: Array) -> Array:
    """For each row, the usual time between two rows of its series when no row is absent."""
    is_single = waits < UNEVEN * np.minimum.reduceat(waits, series.starts)[series.group]
    is_rare = 4 * series.sum(is_single) < series.lengths - 1
    if is_rare.any():
        # One stray row, or a first week that starts late, must not set the step for all the rest.
        median = waits[series.by_descending(waits)][series.starts + series.lengths // 2][series.group]
        is_usual = (waits < UNEVEN * median) & (median < UNEVEN * waits)
        prevails = 4 * series.sum(is_usual) > 3 * (series.lengths - 1)
        is_single = np.where((prevails & is_rare)[series.group], is_usual, is_single)
    step: Array = series.sum(np.where(is_single, waits, 0)) / series.sum(is_single)
    return step.take(series.group)


def _weekend_days(series: Runs, time: Array, step: Array) -> Array:
    """The weekend days just before each row, in daily series that skip weekends. They are not gaps."""
    is_daily = abs(step - DAY) < DAY / 24
    # Rounding to the nearest midnight in UTC gives a local midnight the right date.
    days = np.where(is_daily, np.rint(time / DAY), 0).astype(np.int64)
    # 1970 began on a Thursday.
    week, weekday = np.divmod(days + 3, 7)
    skips_weekends = (series.sum(weekday >= 5) == 0)[series.group]
    return np.where(skips_weekends & (series.place > 0), 2 * np.diff(week, prepend=0), 0)


def _lag(series: Runs, position: Array, step: Array, season: int) -> Array:
    """How many steps back the last season is.

    That is `season`, unless the series never has so many steps in a row. For a shop that shuts on
    Sundays, a season of six rows is a week, which is seven steps.
    """
    span = np.where(series.place >= season, position - np.roll(position, season), np.nan)

    def ever_spans(steps: Array | int) -> Array:
        return np.take(series.sum(span == steps) > 0, series.group)

    candidates: list[Any] = [season, np.rint(DAY / step), np.rint(WEEK / step)]
    if season == 5:
        # Five rows may be a working week, even if the times are day numbers and not dates.
        candidates.append(7)
    lag: Array = np.select([ever_spans(steps) for steps in candidates], candidates, season)
    return lag


def _on_even_scale(series: Runs, time: Array) -> Array:
    """Reads numbers that spell a date as seconds, and quarters, months or weeks as a count.

    As numbers, 20260131 and 20260201 are 70 apart, which would look like absent rows.
    """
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
    """Which numbers spell a date, and those dates as seconds since 1970."""
    fits = _has_year(time, 10_000)
    digits = np.where(fits, time, 0).astype(np.int64)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    start = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = start.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    fits &= (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == start)
    return fits, date.astype(float) * DAY


def _periods(time: Array, unit: int, in_year: int) -> tuple[Array, Array]:
    """Which numbers spell such a period, and a running count of periods. Weeks may be 0 or 53."""
    year, period = np.divmod(time, unit)
    spare = in_year == 52
    fits = _has_year(time, unit) & (period >= 1 - spare) & (period <= in_year + spare)
    waits = np.diff(np.where(fits, year * in_year + period, 0), prepend=0)
    return fits, np.cumsum(np.maximum(waits, 1))
