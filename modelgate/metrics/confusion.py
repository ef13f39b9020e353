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
    """How each row moves a pooled metric. Arrays are by slice and class, never classes × classes."""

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
        sums = [term.sum(axis=1) for term in pooled.terms(Cells(*found.weight))]
        by_sum = _gradients(lambda *totals: np.divide(*pooled.fraction(*totals)), sums)[:, :, None]
        inner = _gradients(lambda *cells: np.array(pooled.terms(Cells(*cells))), found.weight)
        tn, fp, fn, tp = by_cell = (by_sum * inner).sum(axis=1)
        # A row is a true negative for every class but its own and the one that was chosen.
        base = tn.sum(axis=1, keepdims=True)
        return cls(
            pooled, found, pooled.fraction(*sums), by_sum, by_cell, base + tp - tn, base + fn - tn, fp - tn
        )

    def gradient(self, label: Term, decision: Term) -> Term:
        parts = lookup(self.right, label), lookup(self.missed, label), lookup(self.chosen, decision)
        return apply(_cell_gradient, label, decision, *parts)

    def variance(self) -> Array:
        number, label, decision = self.found.tally.index
        parts = self.right[number, label], self.missed[number, label], self.chosen[number, decision]
        squares = _cell_gradient(label, decision, *parts) ** 2 * self.found.tally.squares
        return np.bincount(number, squares, len(self.right))

    def reach(self) -> Any:
        """For each true class, the most that a row of weight 1 can lower the value, and raise it."""
        sides = [
            np.maximum(s * self.right, s * self.missed + _highest_other(s * self.chosen)) for s in (-1, 1)
        ]
        return np.array(sides).clip(0)

    def bias(self) -> tuple[Array, Array]:
        """The jackknife's estimate. Averaging many small classes shrinks their noise, but not their bias."""
        weight = self.found.weight
        terms = np.array(self.pooled.terms(Cells(*weight)))
        total = np.zeros(len(self.right))
        # Cell 0 is skipped: there are so many true negatives that one fewer changes next to nothing.
        for cell in (1, 2, 3):
            rows, fewer = self.found.rows[cell], weight.copy()
            one_row = weight[cell] / np.maximum(rows, 1)
            fewer[cell] -= one_row
            change = (self.by_sum * (np.array(self.pooled.terms(Cells(*fewer))) - terms)).sum(axis=0)
            total += (rows * (change + one_row * self.by_cell[cell])).sum(axis=1)
        return total.clip(0), (-total).clip(0)


def _cell_gradient(label: Array, decision: Array, right: Any, missed: Any, chosen: Any) -> Any:
    return np.where(label == decision, right, missed + chosen)


def _highest_other(values: Array) -> Array:
    """For each class, the highest value among the other classes."""
    top = np.sort(values, axis=1)[:, -2:]
    second, first = top[:, :1], top[:, -1:]
    return np.where(values == first, second, first)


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
        down, up = yield from _steps(views[0], reach * len(views), heavy, counted)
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
        averaged = found.occurs & rival.occurs
        pooled = _PooledGradients.of(self._pooled(call, averaged), found)
        reach = pooled.reach()
        heavy = heavy_weight(*(cells[2] + cells[3] for cells in (found.rows, found.weight, found.squares)))
        down, up = yield from _steps(view, reach, heavy, None)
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
            hidden = hidden_variance(np.nan_to_num(reach.sum(axis=0) * heavy), axis=1)
            influence = replace(influence, hidden=hidden, bias=pooled.bias())
        estimate = self._estimate(*pooled.fraction, influence)
        if call["average"] != "macro":
            return estimate
        names, undefined = list(view.classes), self._fraction(found.weight, call)[1] == 0
        notes = fill_note(call, names, (undefined & averaged).T)
        return replace(estimate, notes=notes + absence_note(call, names, (found.occurs & ~averaged).T))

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


def _steps(view: View, reach: Array, heavy: Array, counted: Term | None) -> Plan[Array]:
    """How far one more row or cluster could move the value, down and up.

    `reach` is that distance for a weight of 1, by direction, slice and true class.
    """
    heavy = np.where(np.isnan(heavy), np.fmax.reduce(heavy, axis=1, keepdims=True), heavy)
    one_row: Array = (reach * heavy).max(axis=2)
    if view.selection.cluster is None:
        return one_row
    whole, by_class = yield from both(
        typical_weight(view.selection, counted),
        typical_weight(view.selection, counted, view["label"], reach.shape[2]),
    )
    one_cluster = reach.max(axis=2) * whole[:, 0]
    if counted is None:
        one_cluster = np.minimum(one_cluster, (reach * by_class).sum(axis=2))
    return np.where(one_cluster > one_row, one_cluster, one_row)
