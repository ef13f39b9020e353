"""The confusion matrix of each class against the rest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.counts import Counts, Tally
from modelgate.engine.kernels.counting import Sparse
from modelgate.engine.reducer import Need, Plan, ask, together
from modelgate.engine.terms import Array, is_constant
from modelgate.engine.view import View
from modelgate.metrics.classes import is_binary
from modelgate.metrics.slice_classes import SliceClasses, classes_in


class Cells(NamedTuple):
    """The weight in each cell, in the order of 2 × label + decision."""

    tn: Any
    fp: Any
    fn: Any
    tp: Any


class ClassCells(NamedTuple):
    """The four cells of each class against the rest. The arrays are by cell and entry."""

    rows: Array
    weight: Array
    squares: Array
    tally: Tally
    entries: SliceClasses

    @property
    def occurs(self) -> Array:
        """By entry: whether the class is in the truth or the decisions."""
        return np.asarray(self.rows[1:].any(axis=0))


class _ClassCounts(Counts):
    """Works out the cells as part of the need, so that the engine does it once for all metrics."""

    def finish(self, state: Sparse) -> ClassCells:  # type: ignore[override]
        return _from_tally(super().finish(state))

    def implied(self, answer: ClassCells) -> Mapping[Need, Any]:
        """A naive model is judged from the labels' counts."""
        return {Counts(self.selection, self.keys[:1], self.sizes[:1]): answer.tally.first_key()}


def _from_tally(tally: Tally) -> ClassCells:
    entries = classes_in(tally)
    rows = _one_against_rest(tally, entries, tally.rows)
    if tally.weight is tally.rows:
        return ClassCells(rows, rows, rows, tally, entries)
    # True negatives come from a subtraction, whose rounding error must not make an empty cell non-zero.
    weight, squares = (
        _one_against_rest(tally, entries, v).clip(0) * (rows > 0) for v in (tally.weight, tally.squares)
    )
    return ClassCells(rows, weight, squares, tally, entries)


def _one_against_rest(tally: Tally, entries: SliceClasses, values: Array) -> Array:
    number, label, decision = tally.index
    if entries.classes == 2:
        cells = tally.dense(values).reshape(-1, 4).T
        return np.stack([cells[::-1], cells], axis=2).reshape(4, -1)

    def by(key: Array, counted: Array) -> Array:
        return np.bincount(entries.find(number, key), values * counted, entries.size)

    tp, fn, fp = by(label, label == decision), by(label, label != decision), by(decision, label != decision)
    return np.array([entries.spread(entries.sum(tp + fn)) - tp - fn - fp, fp, fn, tp], dtype=float)


def class_cells(view: View) -> Plan[ClassCells]:
    inputs, classes = (view.inputs, len(view.classes)) if view.exclusive else (view, 2)
    keys = (inputs["label"], inputs["decision"])
    if is_constant(keys[1]):
        # A naive model's matrix follows from the labels' counts, which are often known already.
        labels: Tally = yield from ask(Counts(view.selection, keys[:1], (classes,)))
        decisions = keys[1].array().astype(np.intp)[labels.index[0]]
        return _from_tally(replace(labels, shape=(*labels.shape, classes), index=(*labels.index, decisions)))
    found: ClassCells = yield from ask(_ClassCounts(view.selection, keys, (classes, classes)))
    return found


def binary_cells(view: View) -> Plan[tuple[Array, ...]]:
    """Rows, weights and squared weights by cell and slice, for the class in focus or summed over all."""
    if view.multilabel and view.focus is None:
        each = yield from together(binary_cells(replace(view, focus=name)) for name in view.classes)
        return tuple(np.sum(each, axis=0))
    found = yield from class_cells(view)
    sums = (found.rows, found.weight, found.squares)
    if not is_binary(view):
        return tuple(found.entries.sum(each) for each in sums)
    own = list(view.classes).index(view.focus) if view.exclusive and view.focus else 1
    entry = found.entries.of_class(own)
    return tuple(each[:, entry] for each in sums)
