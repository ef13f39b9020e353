"""How a formula of the confusion matrix moves with each row, taken from the formula itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.terms import Array, Term, apply, lookup
from modelgate.metrics.cells import Cells, Confusion

Fraction = tuple[Any, Any]


def slopes(function: Callable[..., Any], inputs: Sequence[Any] | Array) -> Array:
    """The derivative by each input, exact to rounding, by the complex step."""
    tiny = 1e-30 * sum(abs(x) for x in inputs)
    nudged = ([x + 1j * tiny if i == j else x for j, x in enumerate(inputs)] for i in range(len(inputs)))
    return np.array([np.imag(function(*arguments)) / tiny for arguments in nudged])


class Pooled(NamedTuple):
    """A metric over all classes: terms for each class, and a fraction of their sums."""

    terms: Callable[[Cells], Sequence[Any]]
    fraction: Callable[..., Fraction]


class Expansion(NamedTuple):
    """A pooled metric around its value. Arrays are by slice and class, and never classes × classes."""

    pooled: Pooled
    found: Confusion
    fraction: Fraction
    # The value's slope by each of the sums, and by each class's cells.
    by_sum: Array
    by_cell: Array
    # Its slope for a right decision; for a wrong one, the parts of the true class and of the chosen one.
    right: Array
    missed: Array
    chosen: Array

    @classmethod
    def of(cls, pooled: Pooled, found: Confusion) -> Expansion:
        sums = [term.sum(axis=1) for term in pooled.terms(Cells(*found.weight))]
        by_sum = slopes(lambda *totals: np.divide(*pooled.fraction(*totals)), sums)[:, :, None]
        inner = slopes(lambda *cells: np.array(pooled.terms(Cells(*cells))), found.weight)
        tn, fp, fn, tp = by_cell = (by_sum * inner).sum(axis=1)
        # A row is a true negative for every class but its own and the one that was chosen.
        base = tn.sum(axis=1, keepdims=True)
        return cls(
            pooled, found, pooled.fraction(*sums), by_sum, by_cell, base + tp - tn, base + fn - tn, fp - tn
        )

    def gradient(self, label: Term, decision: Term) -> Term:
        parts = lookup(self.right, label), lookup(self.missed, label), lookup(self.chosen, decision)
        return apply(_cell_slope, label, decision, *parts)

    def variance(self) -> Array:
        number, label, decision = self.found.tally.index
        parts = self.right[number, label], self.missed[number, label], self.chosen[number, decision]
        squares = _cell_slope(label, decision, *parts) ** 2 * self.found.tally.squares
        return np.bincount(number, squares, len(self.right))

    def reach(self) -> Any:
        """The steepest cell of each true class, downwards and upwards."""
        sides = [
            np.maximum(s * self.right, s * self.missed + _highest_other(s * self.chosen)) for s in (-1, 1)
        ]
        return np.array(sides).clip(0)

    def bias(self) -> tuple[Array, Array]:
        """By the jackknife. Averaging over many small classes shrinks their noise, but not their bias."""
        weight = self.found.weight
        terms = np.array(self.pooled.terms(Cells(*weight)))
        total = np.zeros(len(self.right))
        # True negatives are too many to matter.
        for cell in (1, 2, 3):
            rows, fewer = self.found.rows[cell], weight.copy()
            one_row = weight[cell] / np.maximum(rows, 1)
            fewer[cell] -= one_row
            change = (self.by_sum * (np.array(self.pooled.terms(Cells(*fewer))) - terms)).sum(axis=0)
            total += (rows * (change + one_row * self.by_cell[cell])).sum(axis=1)
        return total.clip(0), (-total).clip(0)


def _cell_slope(label: Array, decision: Array, right: Any, missed: Any, chosen: Any) -> Any:
    return np.where(label == decision, right, missed + chosen)


def _highest_other(values: Array) -> Array:
    """For each class, the highest value among the other classes."""
    top = np.sort(values, axis=1)[:, -2:]
    second, first = top[:, :1], top[:, -1:]
    return np.where(values == first, second, first)
