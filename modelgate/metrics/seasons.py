"""Finds the row one season before each row of a series, by its time, since rows may be absent."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelgate.engine.kernels.sorting import Runs
from modelgate.engine.terms import Array
from modelgate.metrics.calendar_numbers import DAY, evenly

WEEK = 7 * DAY
# Months, and days on which the clocks change, are never this many times as long as the shortest.
UNEVEN = 1.5
# These seasons mean whole weeks, even in a series with no weekends.
WEEKS_IN_DAYS = (7, 14, 28, 364)
# The steps that a wait of less than one counts for, so that no pair of rows spans it.
OFF_STEP = 2.0**-16


def is_gapless(series: Runs, time: Array) -> bool:
    """Whether all these series take even steps of one length, so that counting rows is enough."""
    waits = np.diff(time)
    waits[series.starts[1:] - 1] = np.nan
    return bool(np.fmax.reduce(waits, initial=0) < UNEVEN * np.fmin.reduce(waits, initial=np.inf))


def season_before(series: Runs, time: Array, season: int) -> Array:
    """For each row, the row one season earlier, or -1. `time` ascends within each series."""
    time, is_first = evenly(series, time), series.place == 0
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
    """For each row, its series' usual time from one row to the next, where none is absent."""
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
    """How many lie just before each row of a daily series that has none. They are not absent rows."""
    is_daily = abs(step - DAY) < DAY / 24
    # To the nearest midnight, which gives a local midnight its own date.
    days = np.where(is_daily, np.rint(time / DAY), 0).astype(np.int64)
    # 1970 began on a Thursday.
    week, weekday = np.divmod(days + 3, 7)
    skips_weekends = (series.sum(weekday >= 5) == 0)[series.group]
    return np.where(skips_weekends & (series.place > 0), 2 * np.diff(week, prepend=0), 0)


def _lag(series: Runs, position: Array, step: Array, season: int) -> Array:
    """A season in steps. A shop that shuts on Sundays never has six days in a row: its six are a week."""
    span = np.where(series.place >= season, position - np.roll(position, season), np.nan)

    def ever_spans(steps: Array | int) -> Array:
        return np.take(series.sum(span == steps) > 0, series.group)

    candidates: list[Any] = [season, np.rint(DAY / step), np.rint(WEEK / step)]
    if season == 5:
        # A working week, where the days are only numbered.
        candidates.append(7)
    lag: Array = np.select([ever_spans(steps) for steps in candidates], candidates, season)
    return lag
