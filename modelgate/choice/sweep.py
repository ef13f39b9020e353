"""A metric of decisions at any thresholds, from one sort of the scores.

As the threshold falls, two sums grow: the true and the false positives or, for a mean of each row's own
value, what the rows add to it and take from it. The metric follows from those two. It moves one way with
each, so between two thresholds it lies between its values at the four corners of their sums.
"""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from modelgate.engine.local import LocalBatches
from modelgate.engine.reducer import Engine, Plan, Reducer, ask, together
from modelgate.engine.rows import Batch
from modelgate.engine.sums import Sum
from modelgate.engine.terms import Apply, Array, Column, Term, apply, lookup
from modelgate.engine.threads import in_parallel
from modelgate.engine.view import Selection, View
from modelgate.errors import BadData, DataError, PolicyError
from modelgate.gate.measure import measure
from modelgate.gate.measured import Measured, Sizes
from modelgate.inference.interval import Interval
from modelgate.table.binding import Binding
from modelgate.table.table import CheckRows

# The seed is fixed, so that a run repeats. It is unusual, so that the data was not made with it too.
_SEED = 0x5EED_C407
# The most thresholds times slices that are measured at once.
_AT_ONCE = 1 << 16


def at_threshold(rows: CheckRows, threshold: float) -> CheckRows:
    """The rows as a policy with this threshold would decide them."""
    reading = rows.reading
    binding = Binding(replace(reading.model.model, threshold=threshold), reading.check)
    view = replace(rows.model, inputs={**rows.model.inputs, **binding.terms})
    return replace(rows, reading=replace(reading, model=binding), model=view)


class Tail(NamedTuple):
    """Rows by rising score, which tell how much weight lies at or above any threshold."""

    scores: Array
    # The sum of the amounts from each row on; or the one amount that all rows have, which sorts far quicker.
    sums: Array | float

    @classmethod
    def of(cls, parts: list[list[Array]]) -> Tail:
        scores, *amounts = map(np.concatenate, zip(*parts, strict=True))
        parts.clear()
        amount = amounts[0] if amounts and len(scores) else np.ones(1)
        if amount.min() == amount.max():
            scores.sort()
            return cls(scores, float(amount[0]))
        order, sums = scores.argsort(), np.zeros(len(scores) + 1)
        np.cumsum(amount.take(order[::-1]), out=sums[-2::-1])
        return cls(scores.take(order), sums)

    def place(self, thresholds: Array, side: Any = "left") -> Array:
        # With thresholds of another type, NumPy would convert all the scores.
        return self.scores.searchsorted(thresholds.astype(self.scores.dtype), side)

    def between(self, low: float, high: float) -> Array:
        return self.scores[self.place(np.array(low), "right") : self.place(np.array(high))]

    def every(self, step: int, low: Array, high: Array) -> Array:
        """Every so many scores, of those that lie strictly between one of these pairs."""
        first, end = -(-self.place(low, "right") // step), -(-self.place(high) // step)
        counts = end - first
        places: Array = np.arange(counts.sum()) + np.repeat(end - counts.cumsum(), counts)
        return self.scores.take(places * step)

    def sum_at_or_above(self, thresholds: Array) -> Array:
        place = self.place(thresholds)
        return (len(self.scores) - place) * self.sums if isinstance(self.sums, float) else self.sums[place]


@dataclass(frozen=True)
class _Split(Reducer):
    """Gathers the scores by half, by side and by slice. A cluster's rows go to one half together."""

    selection: Selection
    score: Term
    side: Term
    amount: Term | None
    # If given: a term whose weighted sum is wanted for each half and slice, with the sum of the weights.
    base: Term | None = None

    def partial(self, batch: Batch) -> tuple[list[list[list[Array]]], Any]:
        rows, slices, weight = batch.rows(self.selection), self.selection.slice_count, self.selection.weight
        if self.selection.cluster is None:
            half = np.random.default_rng([_SEED, batch.start or 0]).integers(2, size=rows.count, dtype=bool)
        else:
            # The top bit of a product with a large odd number.
            numbers = rows.array(self.selection.cluster).astype(np.uint64) + np.uint64(_SEED)
            half = (numbers * numbers * np.uint64(0x9E3779B97F4A7C15)).view(np.int64) < 0
        kind = np.min_scalar_type(4 * slices).type
        group = (half * kind(2) + rows[self.side]) * kind(slices) + np.asarray(rows.slice).astype(kind)
        order = group.argsort(kind="stable")
        cuts = group.searchsorted(np.arange(1, 4 * slices, dtype=kind), sorter=order)
        terms = filter(None, [self.score, self.amount])
        columns = [np.split(rows.array(term).take(order), cuts) for term in terms]
        totals: Any = 0.0
        if self.base:
            cell, weights = half * slices + rows.slice, rows.array(weight or apply(float, 1))
            totals = np.array(
                [np.bincount(cell, w, 2 * slices) for w in (weights * rows[self.base], weights)]
            )
        return [[list(own)] for own in zip(*columns, strict=True)], totals

    def merge(self, parts: list[Any]) -> Any:
        groups, totals = zip(*parts, strict=True)
        return [[part for own in same for part in own] for same in zip(*groups, strict=True)], sum(totals)

    def finish(self, state: Any) -> tuple[list[Tail], Any]:
        return list(in_parallel(Tail.of, state[0])), state[1]


class Sweep:
    """One check's metric. `half` is 0 or 1 for a random half of the rows, and None for all of them."""

    def __init__(self, rows: CheckRows, tails: list[Tail], totals: Any) -> None:
        self._rows, self._slices, self._tails = rows, rows.model.selection.slice_count, tails
        self._totals = None if _reads_only_counts(rows) else totals.reshape(2, 2, -1)

    def tails(self, half: int | None) -> list[Tail]:
        size = 2 * self._slices
        return self._tails if half is None else self._tails[half * size :][:size]

    def sums(self, thresholds: Array, half: int | None) -> Array:
        """By side, threshold and slice. A half counts double, so that counts stay as large."""
        sums = np.array([tail.sum_at_or_above(thresholds) for tail in self.tails(half)], dtype=float)
        halves = sums.reshape(-1, 2, self._slices, len(thresholds))
        return np.asarray(halves.sum(axis=0) * (2 / len(halves))).transpose(0, 2, 1)

    def values(self, thresholds: Array, half: int | None) -> Array:
        """By threshold and result. NaN stands for undefined."""
        return self._from_sums(self.sums(thresholds, half), half)

    def bounds(self, low: Array, high: Array, half: int | None) -> tuple[Array, Array, Array]:
        """Between pairs of thresholds: the least and the most, or NaN; and whether it is undefined."""
        ends = self.sums(low, half), self.sums(high, half)
        sums = np.concatenate([[one[0], other[1]] for one in ends for other in ends], axis=1)
        corners = self._from_sums(sums, half).reshape(4, len(low), -1)
        return corners.min(axis=0), corners.max(axis=0), np.asarray(np.isnan(corners).all(axis=0))

    def right(self, low: Array, high: Array, half: int | None) -> Array:
        """Up to a constant, the most right decisions of any threshold from `low` to `high`."""
        if self._totals is not None:
            return np.zeros(len(low))
        return np.asarray((self.sums(low, half)[1] - self.sums(high, half)[0]).sum(axis=1))

    def _from_sums(self, sums: Array, half: int | None) -> Array:
        if self._totals is not None:
            base, weight = self._totals.sum(axis=1) if half is None else 2 * self._totals[:, half]
            return np.asarray((base + sums[1] - sums[0]) / weight)
        cells = np.stack([self.sums(np.array([-np.inf]), half) - sums, sums], axis=1).clip(0)
        parts = np.array_split(cells, 1 + cells[0, 0].size // _AT_ONCE, axis=2)
        return np.concatenate([self._from_cells(part) for part in parts if part.size])

    def _from_cells(self, cells: Array) -> Array:
        """The metric's own code measures a table that has one weighted row for each cell of each matrix."""
        label, decision, place = np.indices((2, 2, count := cells[0, 0].size), dtype=np.int32).reshape(3, -1)
        flags = {"label": label.astype(np.uint8), "decision": decision.astype(np.uint8)}
        table = LocalBatches.of([pl.DataFrame({**flags, "slice": place, "weight": cells.ravel()})])
        view = View(Selection(table, None, "slice", count, Column("weight")), {n: Column(n) for n in flags})
        rows, binding = self._rows, copy(self._rows.reading.model)
        binding.other_class = {name: apply(np.logical_not, Column(name)) for name in binding.other_class}
        reading = replace(rows.reading, model=binding)
        rows = replace(rows, reading=reading, model=view, baseline=None, slices=None, missing=None)
        estimate = Engine().run(measure(rows, how=_without_interval)).model.estimate
        # With class=each, one class's results follow another's.
        values = np.where(estimate.defined, estimate.value, np.nan).reshape(-1, *cells.shape[2:])
        return np.concatenate(values, axis=1)


def _reads_only_counts(rows: CheckRows) -> bool:
    """Whether the confusion matrix is all that the metric depends on."""
    call = rows.reading.check.rule.call
    return set(call.reads) <= {"label", "decision"} and not call.metric.compares


def sweep_of(rows: CheckRows) -> Plan[Sweep]:
    view, selection = rows.model, rows.model.selection
    if not selection.cluster and (ids := rows.numbered.get("id")):
        # Repeated cross-validation has several copies of a row, which must be in one half.
        selection = replace(selection, cluster=ids.term)
    if "proxy" in view.inputs:
        raise PolicyError("Choosing a threshold needs a true label on every row. Leave out the role proxy.")
    decision = view["decision"]
    assert isinstance(decision, Apply)
    score = decision.arguments[0]
    if _reads_only_counts(rows):
        split = _Split(selection, score, view.inputs.get("label", apply(bool)), selection.weight)
        return Sweep(rows, *(yield from ask(split)))
    negative, positive = yield from together(_row_values(at_threshold(rows, t)) for t in (np.inf, -np.inf))
    change = apply(np.multiply, apply(np.subtract, positive, negative), selection.weight or 1.0)
    split = _Split(selection, score, apply(np.greater, change, 0), apply(np.abs, change), negative)
    return Sweep(rows, *(yield from ask(split)))


def _row_values(rows: CheckRows) -> Plan[Term]:
    """What each row adds to a mean. Its influence is that, less the mean, over the sum of the weights."""
    estimate = (yield from measure(replace(rows, missing=None), how=_without_interval)).model.estimate
    (weight,) = yield [Sum(rows.model.selection)]
    if estimate.influence is None or not estimate.defined[weight > 0].all():
        call = rows.reading.check.rule.call
        raise BadData(DataError(f"{call} must give each row one value for either decision, and does not"))
    scaled = apply(np.multiply, estimate.influence.gradient(), lookup(weight))
    return apply(np.add, scaled, lookup(estimate.value))


def _without_interval(rows: CheckRows, view: View, baseline: View | None) -> Plan[Measured]:
    call = rows.reading.check.rule.call
    estimate = yield from call.metric.measure(replace(view, baseline=baseline), call)
    return Measured(None, Sizes.of(np.zeros(len(estimate.value))), Interval(estimate))
