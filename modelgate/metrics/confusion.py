"""Any formula of the confusion matrix, with its gradient taken from the formula itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from modelgate.inference.estimate import Estimate, Influence, Reason
from modelgate.metrics.classes import average, fill_note, is_binary, worst_rate
from modelgate.metrics.definition import Call
from modelgate.summary.counts import Counts, Sparse, Tally
from modelgate.summary.reducer import Plan, both, together
from modelgate.summary.sums import heft
from modelgate.summary.terms import Array, Term, Total, apply, lookup
from modelgate.summary.view import View

Fraction = tuple[Any, Any]


class Cells(NamedTuple):
    """The weight in each cell, in the order of 2 × label + decision."""

    tn: Any
    fp: Any
    fn: Any
    tp: Any


@dataclass(frozen=True)
class Pooled:
    """A metric over all classes: terms for each class, and a fraction of their sums."""

    terms: Callable[[Cells], Sequence[Any]]
    fraction: Callable[..., Fraction]


@dataclass(frozen=True)
class Confusion:
    """Each class against the rest. The arrays are by cell, slice and class."""

    weight: Array
    squares: Array
    tally: Tally


class ConfusionCounts(Counts):
    def finish(self, state: Sparse) -> Confusion:  # type: ignore[override]
        tally = super().finish(state)
        rows = _one_against_rest(tally, tally.rows)
        if self.selection.weight is None:
            return Confusion(rows, rows, tally)
        # True negatives come from a subtraction, which must not leave dust in an empty cell.
        weight, squares = (
            _one_against_rest(tally, v).clip(0) * (rows > 0) for v in (tally.weight, tally.squares)
        )
        return Confusion(weight, squares, tally)


def _one_against_rest(tally: Tally, values: Array) -> Array:
    number, label, decision = tally.index
    slices, classes, _ = tally.shape
    if classes == 2:
        cells = tally.dense(values).reshape(slices, 4).T
        return np.stack([cells[::-1], cells], axis=2)

    def by(key: Array, counted: Array) -> Array:
        return np.bincount(number * classes + key, values * counted, slices * classes).reshape(
            slices, classes
        )

    tp, fn, fp = by(label, label == decision), by(label, label != decision), by(decision, label != decision)
    return np.array([(tp + fn).sum(axis=1, keepdims=True) - tp - fn - fp, fp, fn, tp], dtype=float)


def confusion(view: View) -> Plan[Confusion]:
    inputs, classes = (view.inputs, len(view.classes)) if view.task == "multiclass" else (view, 2)
    (found,) = yield [
        ConfusionCounts(view.selection, (inputs["label"], inputs["decision"]), (classes, classes))
    ]
    return found  # type: ignore[no-any-return]


def binary_cells(view: View) -> Plan[tuple[Array, Array]]:
    """Weights and squared weights, by cell and slice, of the class in focus, or else of all classes added."""
    if view.task == "multilabel" and view.focus is None:
        each = yield from together(binary_cells(replace(view, focus=name)) for name in view.classes)
        return tuple(np.sum(each, axis=0))
    found = yield from confusion(view)
    if not is_binary(view):
        return found.weight.sum(axis=2), found.squares.sum(axis=2)
    own = list(view.classes).index(view.focus) if view.task == "multiclass" and view.focus else 1
    return found.weight[:, :, own], found.squares[:, :, own]


def slopes(function: Callable[..., Any], inputs: Sequence[Any]) -> Array:
    """The derivative by each input, exact to rounding, by the complex step."""
    tiny = 1e-60
    nudged = ([x + 1j * tiny if i == j else x for j, x in enumerate(inputs)] for i in range(len(inputs)))
    return np.array([np.imag(function(*arguments)) / tiny for arguments in nudged])


@dataclass(frozen=True)
class ConfusionMeasure:
    fraction: Callable[..., Fraction]
    # Why a zero denominator is zero.
    why: str
    shown: float = math.nan
    # Whether the denominator counts rows, so that clusters are sized by those rows alone.
    is_rate: bool = True
    pooled: Pooled | None = None

    def __call__(self, view: View, call: Call) -> Plan[Estimate]:
        if is_binary(view) or (view.task == "multilabel" and call["average"] in (None, "micro")):
            return self._binary(view, call)
        return average(self, view, call) if view.task == "multilabel" else self._multiclass(view, call)

    def _fraction(self, cells: Sequence[Any], call: Call) -> Fraction:
        extra = [call[argument.name] for argument in call.metric.arguments if argument.name != "threshold"]
        return self.fraction(Cells(*cells), *extra)

    def _binary(self, view: View, call: Call) -> Plan[Estimate]:
        weight, squares = yield from binary_cells(view)
        top, bottom = self._fraction(weight, call)
        by_cell = slopes(lambda *cells: np.divide(*self._fraction(cells, call)), weight).reshape(2, 2, -1)
        table = np.ascontiguousarray(by_cell.transpose(2, 0, 1))
        views = [view] if is_binary(view) else [replace(view, focus=name) for name in view.classes]

        def gradient() -> Term:
            return Total([lookup(table, own["label"], own["decision"]) for own in views])

        def variance() -> Array:
            return (by_cell.reshape(4, -1) ** 2 * squares).sum(axis=0)  # type: ignore[no-any-return]

        class_heft = (squares.reshape(2, 2, -1).sum(axis=1) / weight.reshape(2, 2, -1).sum(axis=1)).T
        reach = np.array([-by_cell.min(axis=1).T, by_cell.max(axis=1).T]).clip(0)
        counted = None
        if self.is_rate and len(views) == 1:
            in_bottom = np.array(self._fraction(np.eye(4), call)[1] > 0).reshape(1, 2, 2)
            counted = lookup(in_bottom.repeat(len(table), axis=0), view["label"], view["decision"])
        down, up = yield from _steps(views[0], reach * len(views), class_heft, counted)
        known = variance if len(views) == 1 else None
        influence = Influence(view.selection, gradient, down, up, call.metric.limits, "count", known)
        return Estimate(top / bottom, (Reason(bottom == 0, self.why),), influence, shown=self.shown)

    def _multiclass(self, view: View, call: Call) -> Plan[Estimate]:
        found = yield from confusion(view)
        pooled = self._pooled(call)
        terms = pooled.terms(Cells(*found.weight))
        sums = [term.sum(axis=1) for term in terms]
        top, bottom = pooled.fraction(*sums)
        outer = slopes(lambda *totals: np.divide(*pooled.fraction(*totals)), sums)[:, :, None]
        inner = slopes(lambda *cells: np.array(pooled.terms(Cells(*cells))), found.weight)
        tn, fp, fn, tp = (outer * inner).sum(axis=1)
        # A row is a true negative for every class but its own and the one that was chosen.
        base = tn.sum(axis=1, keepdims=True)
        right, missed, chosen = base + tp - tn, base + fn - tn, fp - tn
        label, decision = view["label"], view["decision"]

        def gradient() -> Term:
            parts = lookup(right, label), lookup(missed, label), lookup(chosen, decision)
            return apply(_cell_slope, label, decision, *parts)

        def variance() -> Array:
            number, true, said = found.tally.index
            by_cell = _cell_slope(true, said, right[number, true], missed[number, true], chosen[number, said])
            return np.bincount(number, by_cell**2 * found.tally.squares, len(top))

        reach = np.array(
            [np.maximum(s * right, s * missed + _highest_other(s * chosen)) for s in (-1, 1)]
        ).clip(0)
        class_heft = found.squares[2:].sum(axis=0) / found.weight[2:].sum(axis=0)
        down, up = yield from _steps(view, reach, class_heft, None)
        influence = Influence(view.selection, gradient, down, up, call.metric.limits, "count", variance)
        undefined = (self._fraction(found.weight, call)[1] == 0) & (found.weight[1:].sum(axis=0) > 0)
        notes = fill_note(call, list(view.classes), undefined.T) if call["average"] == "macro" else ()
        return Estimate(
            top / bottom, (Reason(bottom == 0, self.why),), influence, shown=self.shown, notes=notes
        )

    def _pooled(self, call: Call) -> Pooled:
        if call["average"] is None and self.pooled:
            return self.pooled
        if call["average"] in (None, "micro"):
            return Pooled(lambda cells: cells, lambda *sums: self._fraction(sums, call))

        def terms(cells: Cells) -> Sequence[Any]:
            top, bottom = self._fraction(cells, call)
            value = np.where(bottom.real == 0, worst_rate(call), top / bottom)
            present = (cells.tp + cells.fn + cells.fp).real > 0
            size = cells.tp + cells.fn if call["average"] == "weighted" else present * 1.0
            return value * size, size

        return Pooled(terms, lambda total, size: (total, size))


def _cell_slope(label: Array, decision: Array, right: Any, missed: Any, chosen: Any) -> Array:
    return np.where(label == decision, right, missed + chosen)


def _highest_other(values: Array) -> Array:
    """For each class, the highest value among the other classes."""
    second, first = np.sort(values, axis=1)[:, [max(values.shape[1] - 2, 0), -1]].T[:, :, None]
    return np.where(values == first, second, first)


def _steps(view: View, reach: Array, class_heft: Array, counted: Term | None) -> Plan[Array]:
    """How far one more unit could move the value. `reach` is per weight: by side, slice and true class."""
    class_heft = np.where(np.isnan(class_heft), np.fmax.reduce(class_heft, axis=1, keepdims=True), class_heft)
    one_row: Array = (reach * class_heft).max(axis=2)
    if view.selection.cluster is None:
        return one_row
    whole, by_class = yield from both(
        heft(view.selection, counted), heft(view.selection, counted, view["label"], reach.shape[2])
    )
    one_cluster = reach.max(axis=2) * whole[:, 0]
    if counted is None:
        one_cluster = np.minimum(one_cluster, (reach * by_class).sum(axis=2))
    return np.maximum(one_row, one_cluster)  # type: ignore[no-any-return]
