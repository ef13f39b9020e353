"""Metrics that are a formula of the confusion matrix. Their gradients come from the formula itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.reducer import Plan, both
from modelgate.engine.terms import Array, Term, Total, apply, lookup
from modelgate.engine.view import View
from modelgate.inference.estimate import Estimate, Influence, Reason
from modelgate.inference.units import heavy_weight, typical_weight
from modelgate.metrics.classes import absence_note, average, fill_note, hidden_variance, is_binary, worst_rate
from modelgate.metrics.confusion_matrix import Cells, ClassCells, binary_cells, class_cells
from modelgate.metrics.definition import Call
from modelgate.metrics.proxy import corrected_rate
from modelgate.metrics.slice_classes import SliceClasses

# A numerator and a denominator, kept apart so that a zero denominator can be explained.
Quotient = tuple[Any, Any]


def _gradients(function: Callable[..., Any], inputs: Sequence[Any] | Array) -> Array:
    """The derivative by each input. A tiny imaginary step gives it without the error of a difference."""
    tiny = 1e-30 * sum(abs(x) for x in inputs)
    nudged = ([x + 1j * tiny if i == j else x for j, x in enumerate(inputs)] for i in range(len(inputs)))
    return np.array([np.imag(function(*arguments)) / tiny for arguments in nudged])


class Pooled(NamedTuple):
    """A metric over all classes: terms for each class, and a fraction of their sums."""

    terms: Callable[[Cells], Sequence[Any]]
    fraction: Callable[..., Quotient]


class _PooledGradients(NamedTuple):
    """How each row moves a pooled metric. Arrays are by entry, never classes × classes."""

    pooled: Pooled
    found: ClassCells
    fraction: Quotient
    # The value's gradient by each of the sums, and by each class's cells.
    by_sum: Array
    by_cell: Array
    # A right decision has the gradient `right`. A wrong one has `missed` of its true class plus `chosen`
    # of the class that was decided.
    right: Array
    missed: Array
    chosen: Array

    @classmethod
    def of(cls, pooled: Pooled, found: ClassCells) -> _PooledGradients:
        entries = found.entries
        sums = [entries.sum(term) for term in pooled.terms(Cells(*found.weight))]
        by_sum = entries.spread(_gradients(lambda *totals: np.divide(*pooled.fraction(*totals)), sums))
        inner = _gradients(lambda *cells: np.array(pooled.terms(Cells(*cells))), found.weight)
        tn, fp, fn, tp = by_cell = (by_sum * inner).sum(axis=1)
        # A row is a true negative for every class but its own and the one that was chosen.
        base = entries.spread(entries.sum(tn))
        return cls(
            pooled, found, pooled.fraction(*sums), by_sum, by_cell, base + tp - tn, base + fn - tn, fp - tn
        )

    def gradient(self, label: Term, decision: Term) -> Term:
        of_row = self.found.entries.lookup
        parts = of_row(self.right, label), of_row(self.missed, label), of_row(self.chosen, decision)
        return apply(_cell_gradient, label, decision, *parts)

    def variance(self) -> Array:
        number, label, decision = self.found.tally.index
        entries = self.found.entries
        true, decided = entries.find(number, label), entries.find(number, decision)
        parts = self.right[true], self.missed[true], self.chosen[decided]
        squares = _cell_gradient(label, decision, *parts) ** 2 * self.found.tally.squares
        return np.bincount(number, squares, entries.slices)

    def reach(self) -> Any:
        """For each true class, the most that a row of weight 1 can lower the value, and raise it."""
        sides = [
            np.maximum(s * self.right, s * self.missed + _highest_other(self.found.entries, s * self.chosen))
            for s in (-1, 1)
        ]
        return np.array(sides).clip(0)

    def bias(self) -> tuple[Array, Array]:
        """The jackknife's estimate. Averaging many small classes shrinks their noise, but not their bias."""
        weight = self.found.weight
        terms = np.array(self.pooled.terms(Cells(*weight)))
        total = np.zeros(self.found.entries.slices)
        # Cell 0 is skipped: there are so many true negatives that one fewer changes next to nothing.
        for cell in (1, 2, 3):
            rows, fewer = self.found.rows[cell], weight.copy()
            one_row = weight[cell] / np.maximum(rows, 1)
            fewer[cell] -= one_row
            change = (self.by_sum * (np.array(self.pooled.terms(Cells(*fewer))) - terms)).sum(axis=0)
            total += self.found.entries.sum(rows * (change + one_row * self.by_cell[cell]))
        return total.clip(0), (-total).clip(0)


def _cell_gradient(label: Array, decision: Array, right: Any, missed: Any, chosen: Any) -> Any:
    return np.where(label == decision, right, missed + chosen)


def _highest_other(entries: SliceClasses, values: Array) -> Array:
    """For each class, the highest value among the slice's other classes."""
    first = entries.spread(entries.reduce(np.maximum, values))
    is_first = values == first
    leads = is_first & entries.spread(entries.sum(is_first) == 1) & (entries.classes > 1)
    second = entries.reduce(np.maximum, np.where(leads, -np.inf, values))
    return np.where(leads, entries.spread(second), first)


@dataclass(frozen=True)
class ConfusionMeasure:
    fraction: Callable[..., Quotient]
    # The reason to give when the denominator is 0.
    why: str
    shown: float = math.nan
    # Whether the denominator counts rows, so that clusters are sized by those rows alone.
    is_rate: bool = True
    pooled: Pooled | None = None

    def __call__(self, view: View, call: Call) -> Plan[Estimate]:
        if "proxy" in view.inputs:
            return corrected_rate(view, call, *self._fraction(np.eye(4), call))
        if is_binary(view) or (view.multilabel and call["average"] in (None, "micro")):
            return self._binary(view, call)
        return average(self, view, call) if view.multilabel else self._multiclass(view, call)

    def _fraction(self, cells: Iterable[Any], call: Call) -> Quotient:
        extra = [call[argument.name] for argument in call.metric.arguments if argument.name != "threshold"]
        return self.fraction(Cells(*cells), *extra)

    def _estimate(self, top: Array, bottom: Array, influence: Influence) -> Estimate:
        return Estimate(top / bottom, (Reason(bottom == 0, self.why),), influence, shown=self.shown)

    def _binary(self, view: View, call: Call) -> Plan[Estimate]:
        """One binary problem, or the cells of many labels added up."""
        rows, weight, squares = yield from binary_cells(view)
        by_cell = _gradients(lambda *cells: np.divide(*self._fraction(cells, call)), weight)
        # By slice, label and decision.
        table = np.ascontiguousarray(by_cell.T).reshape(-1, 2, 2)
        views = [view] if is_binary(view) else [replace(view, focus=name) for name in view.classes]

        def gradient() -> Term:
            return Total([lookup(table, own["label"], own["decision"]) for own in views])

        reach = np.array([np.maximum(s * by_cell[::2], s * by_cell[1::2]).T for s in (-1, 1)]).clip(0)
        heavy = heavy_weight(*(cells[::2] + cells[1::2] for cells in (rows, weight, squares))).T
        counted = self._in_denominator(views[0], call) if self.is_rate and len(views) == 1 else None
        entries = SliceClasses(len(heavy), 2)
        down, up = yield from _steps(
            views[0], entries, reach.reshape(2, -1) * len(views), heavy.ravel(), counted
        )
        variance = (lambda: (by_cell**2 * squares).sum(axis=0)) if len(views) == 1 else None
        influence = Influence(view.selection, gradient, down, up, call.metric.limits, "count", variance)
        return self._estimate(*self._fraction(weight, call), influence)

    def _in_denominator(self, view: View, call: Call) -> Term | None:
        if view.selection.cluster is None:
            return None
        cells = np.array(self._fraction(np.eye(4), call)[1] > 0).reshape(1, 2, 2)
        return lookup(cells.repeat(view.selection.slice_count, axis=0), view["label"], view["decision"])

    def _multiclass(self, view: View, call: Call) -> Plan[Estimate]:
        found, rival = yield from both(class_cells(view), class_cells(view.rival or view))
        # A class that only a baseline decides is left out, or one stray output would lower the bar.
        entries, averaged = found.entries, found.occurs
        if view.rival:
            averaged = averaged & rival.occurs[rival.entries.find(*entries.places())]
        pooled = _PooledGradients.of(self._pooled(call, averaged), found)
        reach = pooled.reach()
        heavy = heavy_weight(*(cells[2] + cells[3] for cells in (found.rows, found.weight, found.squares)))
        down, up = yield from _steps(view, entries, reach, heavy, None)
        influence = Influence(
            view.selection,
            lambda: pooled.gradient(view["label"], view["decision"]),
            down,
            up,
            call.metric.limits,
            "count",
            pooled.variance,
        )
        if call["average"] != "micro":
            hidden = entries.sum(hidden_variance(np.nan_to_num(reach.sum(axis=0) * heavy)))
            influence = replace(influence, hidden=hidden, bias=pooled.bias())
        estimate = self._estimate(*pooled.fraction, influence)
        if call["average"] != "macro":
            return estimate
        names, undefined = list(view.classes), self._fraction(found.weight, call)[1] == 0
        notes = fill_note(call, names, entries.any_slice(undefined & averaged))
        return replace(
            estimate, notes=notes + absence_note(call, names, entries.any_slice(found.occurs & ~averaged))
        )

    def _pooled(self, call: Call, averaged: Array) -> Pooled:
        if call["average"] is None and self.pooled:
            return self.pooled
        if call["average"] in (None, "micro"):
            return Pooled(lambda cells: cells, lambda *sums: self._fraction(sums, call))

        def terms(cells: Cells) -> Sequence[Any]:
            top, bottom = self._fraction(cells, call)
            value = np.where(bottom.real == 0, worst_rate(call), top / bottom)
            present = averaged & ((cells.tp + cells.fn + cells.fp).real > 0)
            size = cells.tp + cells.fn if call["average"] == "weighted" else present * 1.0
            return value * size, size

        return Pooled(terms, lambda total, size: (total, size))


def _steps(
    view: View, entries: SliceClasses, reach: Array, heavy: Array, counted: Term | None
) -> Plan[Array]:
    """How far one more row or cluster could move the value, down and up.

    `reach` is that distance for a weight of 1, by direction and the entry of the true class.
    """
    heavy = np.where(np.isnan(heavy), entries.spread(entries.reduce(np.fmax, heavy)), heavy)
    one_row: Array = entries.reduce(np.maximum, reach * heavy)
    if view.selection.cluster is None:
        return one_row
    if counted is not None:
        whole = yield from typical_weight(view.selection, counted)
        one_cluster = entries.reduce(np.maximum, reach) * whole[:, 0]
    else:
        ranks, rank = entries.ranks(view["label"])
        whole, by_rank = yield from both(
            typical_weight(view.selection), typical_weight(view.selection, None, rank, int(ranks.max()) + 1)
        )
        by_class = entries.sum(reach * by_rank[entries.places()[0], ranks])
        one_cluster = np.minimum(entries.reduce(np.maximum, reach) * whole[:, 0], by_class)
    return np.where(one_cluster > one_row, one_cluster, one_row)
