"""Finds the best of all observed scores, without measuring each: ranges that cannot win are left out."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from modelgate.choice.comparison import ends_of
from modelgate.choice.constraint import Constraint
from modelgate.choice.sweep import at_threshold, sweep_of
from modelgate.choice.threshold import Threshold
from modelgate.engine.reducer import Engine, both, together
from modelgate.engine.terms import Array
from modelgate.gate.measure import measure, notes_on
from modelgate.gate.outcomes import Setting, conclude
from modelgate.policy.model import Check
from modelgate.report import wording
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.table.table import Table

# Each round cuts the ranges that are left into this many times more parts.
_FINER = 32
# Values that agree in this many bits are equal, so that rounding errors break no tie.
_BITS = 42


class _Merit(NamedTuple):
    """Of two thresholds, the one whose merit is the larger tuple wins."""

    value: float
    right: float
    threshold: float


def choose(table: Table, goal: Check, facts: Report) -> Threshold:
    """`table` has the rows of the goal and of the checks to meet. `facts` is a blank report."""
    search = _Search(table, goal, Setting(facts.time.date()))
    threshold, outcomes = search.proven()
    facts = replace(facts, **table.counts._asdict(), notes=(*facts.notes, *table.notes))
    if threshold is None:
        return Threshold(goal.rule.call, replace(facts, notes=(*facts.notes, *search.why_none())))
    rows = at_threshold(table.checks[goal], threshold)
    measured = Engine().run(measure(rows, table.policy.max_missing))
    (result,) = conclude(goal, measured, search.setting).results()
    if result.status == "undefined":
        return Threshold(goal.rule.call, replace(facts, notes=(*facts.notes, str(result.reason))))
    notes = (*facts.notes, *notes_on(goal, measured), *search.remarks(threshold))
    return Threshold(
        goal.rule.call,
        replace(facts, notes=notes, outcomes=tuple(outcomes)),
        threshold,
        result.value,
        ends_of(result.low, result.high),
        search.optimism(),
    )


class _Search:
    def __init__(self, table: Table, goal: Check, setting: Setting) -> None:
        self.setting, self._table, self._call = setting, table, goal.rule.call
        self._sign = 1 if self._call.metric.direction == "higher" else -1
        self._rows = [rows for check, rows in table.checks.items() if check != goal]
        every = [table.checks[goal], *self._rows]
        (self._goal, *sweeps), probes = Engine().run(
            both(together(map(sweep_of, every)), together(map(measure, self._rows)))
        )
        checks = [rows.reading.check for rows in self._rows]
        proofs = sum(bool(check.confidence) for check in checks)
        self._constraints = [
            Constraint(*own, setting, proofs) for own in zip(checks, sweeps, probes, strict=True)
        ]

    def proven(self) -> tuple[float | None, Sequence[Outcome]]:
        """The best threshold that the gate passes.

        An interval takes a pass over the rows, so the gate is asked only about the most promising threshold.
        If it says no, it is asked on both sides too, which sharpens the prediction for the next round.
        """
        tried: dict[float, list[Outcome]] = {}
        while True:
            passed = {at: all(outcome.holds for outcome in outcomes) for at, outcomes in tried.items()}
            best = self._best(self._constraints, None, passed)
            if best is None:
                return None, ()
            tried[best] = tried.get(best) or self._judge(best)
            if all(outcome.holds for outcome in tried[best]):
                return best, tried[best]
            for ends in pairwise([-math.inf, *sorted(tried), math.inf]):
                if best in ends:
                    tried |= {middle: self._judge(middle) for middle in self._middle(*ends)}

    def _judge(self, threshold: float) -> list[Outcome]:
        plans = (
            measure(at_threshold(rows, threshold), self._table.policy.max_missing) for rows in self._rows
        )
        measured = Engine().run(together(plans))
        return [each.judge(threshold, own) for each, own in zip(self._constraints, measured, strict=True)]

    def _middle(self, low: float, high: float) -> list[float]:
        inside = max((tail.between(low, high) for tail in self._goal.tails(None)), key=len)
        return [float(inside[len(inside) // 2])] if len(inside) else []

    def _best(
        self, constraints: Sequence[Constraint], half: int | None, passed: Mapping[float, bool] | None = None
    ) -> float | None:
        """`passed` holds the gate's verdicts on the thresholds tried. If it is None, values alone decide."""
        proven, passed = passed is not None, passed or {}
        edges = np.array([-np.inf, *sorted(passed), np.inf])
        low, high, tails = edges[:-1], edges[1:], self._goal.tails(half)
        merits = list(self._top(np.array([at for at, passes in passed.items() if passes]), half))
        rounds = math.ceil(math.log(max(len(tail.scores) for tail in tails) + 2, _FINER))
        for step in _FINER ** np.arange(rounds)[::-1]:
            inside = np.unique(np.concatenate([tail.every(step, low, high) for tail in tails])).astype(float)
            if not len(inside):
                continue
            low, high = np.sort(np.append(low, inside)), np.sort(np.append(high, inside))
            for each in constraints:
                inside = inside[each.holds(inside, half, proven=proven)] if len(inside) else inside
            merits += self._top(inside, half)
            if step == 1:
                break
            hopeful = self._may_beat(max(merits, default=None), low, high, half)
            for each in constraints:
                hopeful &= each.may_hold(low, high, half, proven=proven)
            low, high = low[hopeful], high[hopeful]
        # Adding 0 turns −0.0 into 0.0.
        return max(merits).threshold + 0.0 if merits else None

    def _top(self, thresholds: Array, half: int | None) -> Iterator[_Merit]:
        """The best of these, if the metric is defined at any."""
        if len(thresholds):
            values = _rounded(self._sign * self._goal.values(thresholds, half)[:, 0])
            best = thresholds[values == np.fmax.reduce(values)]
            if len(best):
                right = _rounded(self._goal.right(best, best, half))
                yield _Merit(np.fmax.reduce(values), right.max(), float(best[right == right.max()].max()))

    def _may_beat(self, best: _Merit | None, low: Array, high: Array, half: int | None) -> Array:
        least, most, undefined = (part[:, 0] for part in self._goal.bounds(low, high, half))
        if best is None:
            return np.asarray(~undefined)
        value, right = (
            _rounded(most if self._sign > 0 else -least),
            _rounded(self._goal.right(low, high, half)),
        )
        wins_tie = (right > best.right) | ((right == best.right) & (high > best.threshold))
        return np.asarray(~undefined & ~(value < best.value) & ((value != best.value) | wins_tie))

    def optimism(self) -> float | None:
        """How much better a threshold looks on the half of the rows that chose it than on the other half."""
        chosen = [self._best(self._constraints, half) for half in (0, 1)]
        if None in chosen:
            return None
        # Each half takes both turns, so it does not matter that one is easier.
        values = np.array([self._goal.values(np.array(chosen), half)[:, 0] for half in (0, 1)])
        gain = self._sign * (values.trace() - values[::-1].trace()) / 2
        return max(float(gain), 0.0) + 0.0 if np.isfinite(gain) else None

    def remarks(self, threshold: float) -> Iterator[str]:
        if not any(len(tail.between(-math.inf, threshold)) for tail in self._goal.tails(None)):
            yield "this is the lowest score, so every decision is positive"
        own, none = self._sign * self._goal.values(np.array([threshold, np.inf]), None)[:, 0]
        if none > own and not self._constraints:
            yield f"{self._call} is better still if no decision is positive"
        if any(each.check.confidence for each in self._constraints):
            yield "the rules' intervals allow for every threshold that was tried"

    def why_none(self) -> Iterator[str]:
        if self._best([], None) is None:
            yield f"{self._call} is undefined at every threshold"
        elif (threshold := self._best(self._constraints, None)) is None:
            unmet = [each.check.rule.text for each in self._constraints if self._best([each], None) is None]
            yield from (f"no threshold meets {rule}" for rule in unmet)
            if not unmet:
                yield "each rule can be met, but not all at one threshold"
        else:
            for outcome in self._judge(threshold):
                if not outcome.holds:
                    (result,) = outcome.worst(1)
                    state = f"{wording.title(outcome, signs=False)} is {result.status}"
                    yield f"the values suffice at {threshold!r}, but {state}: {result.reason}"


def _rounded(values: Array) -> Array:
    digits, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.round(np.ldexp(digits, _BITS)), exponent - _BITS))
