"""Judges a watched check: it fails while the evidence that its bar is missed stands."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.terms import Array
from modelgate.gate.judge import Bar, judge
from modelgate.gate.measure import Measured
from modelgate.gate.periods import Periods
from modelgate.gate.results import Results
from modelgate.inference import detector
from modelgate.inference.interval import Interval
from modelgate.policy.model import Check, Rule
from modelgate.policy.rules import limits

PERIODS_A_YEAR = {"hour": 8760, "day": 365, "week": 53, "month": 12}


class AlarmBudget(NamedTuple):
    """The chance of a false alarm in a year that each watched bar of each slice may have."""

    chance: float

    @classmethod
    def of(cls, false_alarms: float, measured: Mapping[Check, Measured]) -> AlarmBudget:
        bars = (
            len(own.sizes.rows) * (1 + (c.rule.operator == "between"))
            for c, own in measured.items()
            if c.watch
        )
        return cls(false_alarms / max(sum(bars), 1))


def judge_watch(check: Check, measured: Measured, budget: AlarmBudget) -> Results:
    assert check.watch
    results = judge(check, measured)
    if not measured.periods:
        return results
    rule, value = check.rule, measured.model.value
    fixed = _cautious(rule, measured.reference, budget) if rule.reference == "reference" else None
    bar = Bar.of(rule, fixed or measured.reference)
    results.record(bar=bar.level, margin=bar.margin(value, value))
    if fixed:
        results.mark(
            results.are("pass", "fail") & bar.holds_all(*limits(rule)),
            "undefined",
            "the reference is too small to give a bar",
        )
    live, misses = results.are("pass", "fail"), ~bar.holds_all(value, value)
    results.mark(live, "pass")
    results.mark(live & misses, "pass", f"the last {check.watch} misses the bar, but chance may explain that")

    start = 0
    for periods in measured.periods:
        own = np.arange(start, start := start + periods.counted.shape[1])
        cells_bar = Bar.of(
            rule, fixed.take(np.tile(own, periods.calendar.count)) if fixed else periods.cells.reference
        )
        chosen = np.isin(np.arange(len(value)), own) & live
        counted = periods.counted & (periods.is_full | ~_is_doubted(periods))
        too_few = ~_spread(counted.sum(axis=0) > 0, own, len(value))
        results.mark(chosen & misses & too_few, "inconclusive", "it misses the bar, on too few rows to tell")
        for evidence in _evidence(rule, cells_bar, periods, counted):
            alarms = detector.detect(evidence, counted, PERIODS_A_YEAR[check.watch] / budget.chance)
            failing = chosen & _spread(alarms.raised[-1], own, len(value))
            since = _spread(periods.first[alarms.onset, np.arange(len(own))], own, len(value))
            for number in np.unique(since[failing]):
                results.mark(
                    failing & (since == number),
                    "fail",
                    f"has missed the bar since {periods.calendar.name(number)}",
                )
    return results


def _spread(values: Array, places: Array, size: int) -> Array:
    spread = np.zeros(size, values.dtype)
    spread[places] = values
    return spread


def _cautious(rule: Rule, reference: Interval | None, budget: AlarmBudget) -> Interval:
    """The reference at its own bound. A lucky reference would otherwise raise an alarm in the end."""
    assert reference
    low, high = reference.at(budget.chance / 2)
    return Interval(replace(reference.estimate, value=low if rule.operator in (">", ">=") else high))


def _is_doubted(periods: Periods) -> Array:
    doubts = [doubt.slices for doubt in periods.cells.decisive.estimate.doubts]
    return np.reshape(np.any([np.zeros(periods.counted.size), *doubts], axis=0), periods.counted.shape)


def _evidence(rule: Rule, bar: Bar, periods: Periods, counted: Array) -> Iterator[Array]:
    """For each side of the bar."""
    cells, shape = periods.cells, counted.shape
    lowest, highest = (0.0, 1.0) if periods.is_rate else limits(rule)
    for sign, level, best in ((1, bar.low, highest), (-1, bar.high, lowest)):
        if level is None:
            continue
        # How far each value is on the wrong side; and how far the bar is from the best that a value can be.
        shortfall = (sign * (level - cells.model.value) - bar.slack).reshape(shape)
        room = np.broadcast_to(sign * (best - level), counted.size).reshape(shape)
        if periods.is_rate:
            evidence = detector.rate_evidence((shortfall + room) * periods.units, periods.units, room)
        else:
            evidence = detector.normal_evidence(_deviates(periods, counted, shortfall, sign))
        if not cells.reference:
            # If the bar allows nothing, each period speaks for itself.
            evidence = np.where(
                (room <= 0)[..., None], np.where(shortfall > 0, np.inf, -np.inf)[..., None], evidence
            )
        yield evidence


def _deviates(periods: Periods, counted: Array, shortfall: Array, sign: int) -> Array:
    decisive, shape, side = periods.cells.decisive, counted.shape, int(sign > 0)

    def shortfall_at(tail: float) -> Any:
        return shortfall - abs(decisive.at(tail)[side] - decisive.value).reshape(shape)

    by_interval = detector.deviate_from_interval(shortfall_at)
    influence = decisive.estimate.influence
    if decisive.variance is None or influence is None:
        return by_interval
    full = counted & periods.is_full
    unbiased = shortfall - np.broadcast_to(influence.bias[side], counted.size).reshape(shape)
    by_variance = detector.deviate_from_variance(
        unbiased, decisive.variance.reshape(shape), periods.units, full
    )
    return np.where(full & (full.cumsum(axis=0) > detector.WARM_UP), by_variance, by_interval)
