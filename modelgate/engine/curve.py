"""Rows ordered by score, as a curve. It comes in pieces that fit the cache, or on Spark a partition."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.kernels.counting import dot
from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Array, Term, is_constant, lookup
from modelgate.engine.view import Selection

T = TypeVar("T")


@dataclass(frozen=True)
class Ordered:
    """Asks for the Curve of the rows by descending score. Several (positive, score) pairs are pooled."""

    selection: Selection
    pairs: tuple[tuple[Term, Term], ...]
    # Whether `Curve.by_row` will be called. Following rows through the sort costs more.
    follow: bool
    # The negative and the positive rows of each slice.
    sizes: Array = field(compare=False)
    # Whether `by_row` may be a little off. That does for one model's variance, but not to compare two.
    roughly: bool = False


@dataclass
class Steps:
    """A run of thresholds, by slice and then from the highest score down.

    There is a step at each score that a positive has. A slice or a piece may end with one more step,
    for the negatives below its last positive. Each row is in one of a step's three cells, whose weights
    are `positive`, `tied` (negatives at this score) and `between` (negatives since the previous step).
    """

    # Tells this piece from the others of its curve.
    index: Hashable
    # The slices in this piece, and the first step of each.
    slices: Array
    starts: Array
    positive: Array
    tied: Array
    between: Array
    # The squared weights in the three cells.
    squares: Sequence[Array]
    # The weight of positives and of negatives at or above each step, within its slice.
    tp: Array
    fp: Array
    score: Callable[[], Array]

    @cached_property
    def _lengths(self) -> Array:
        return np.diff(self.starts, append=len(self.tp))

    @cached_property
    def slice(self) -> Any:
        """Each step's slice."""
        return self.spread(self.slices)

    def of(self, per_slice: Array) -> Any:
        """Each step's entry in an array over slices."""
        return self.spread(per_slice[self.slices])

    def spread(self, own: Array) -> Any:
        """Each step's entry in an array over the slices of this piece."""
        return own[0] if len(own) == 1 else np.repeat(own, self._lengths)

    def reduce(self, values: Array, how: np.ufunc = np.add) -> Array:
        """One value for each slice of the piece."""
        alone = len(self.starts) == 1
        return how.reduce(values, keepdims=True) if alone else how.reduceat(values, self.starts)

    def sum_squares(self, cells: Sequence[Array]) -> Array:
        """Σ (weight × value)² over each slice's rows, from the value in each of a step's three cells."""
        pairs = zip(cells, self.squares, strict=True)
        if len(self.starts) == 1:
            return np.array([sum(dot(values * squares, values) for values, squares in pairs)])
        return self.reduce(reduce(np.add, (values * values * squares for values, squares in pairs)))

    def sum_below(self, values: Array, later: float) -> Array:
        """Sums from each step to the end of its slice. Later pieces add `later` to the last slice."""
        sums = np.cumsum(values[::-1])[::-1]
        return sums - self.spread(np.append(sums[self.starts[1:]], -later))  # type: ignore[no-any-return]


StepTerms = Callable[[Steps], Sequence[Array]]


def curve_keys(slices: Any, scores: Array) -> Array:
    """Keys that sort by slice and then by falling score. NumPy sorts complex numbers by both parts."""
    keys = np.empty(len(scores), dtype=complex)
    keys.real, keys.imag = slices, -scores
    return keys


class Curve(Protocol):
    def map(self, function: Callable[[Steps], T]) -> list[T]:
        """Applies the function to each piece, in order. There is at least one, and none is empty."""

    def by_row(self, cells: StepTerms) -> Term:
        """Gives each row the value of its cell, from one array for each of a step's three cells."""


class FlatCurve(NamedTuple):
    """The curve of a constant score, which needs no sort: one step for each slice."""

    positive: Term
    # The negatives' and the positives' weights and squared weights, by slice.
    weight: Array
    squares: Array

    def _steps(self) -> Steps:
        slices, none = np.arange(len(self.weight)), np.zeros(len(self.weight))
        negative, positive = self.weight.T
        squares = (self.squares[:, 1], self.squares[:, 0], none)
        return Steps(0, slices, slices, positive, negative, none, squares, positive, negative, lambda: none)

    def map(self, function: Callable[[Steps], T]) -> list[T]:
        return [function(self._steps())]

    def by_row(self, cells: StepTerms) -> Term:
        positive, tied, _ = cells(self._steps())
        return lookup(np.stack([tied, positive], axis=1), self.positive)


class Folded(NamedTuple):
    """`totals` has a row for each term and a column for each slice."""

    totals: Array
    # For each piece: the totals of its last slice over all later pieces.
    later: dict[Hashable, Array]


def fold(curve: Curve, terms: StepTerms, slices: int, how: np.ufunc = np.add) -> Folded:
    """The sum, or with np.maximum the highest, of each term over the steps of each slice."""
    return combine(curve, lambda steps: [steps.reduce(term, how) for term in terms(steps)], slices, how)


def combine(curve: Curve, per_slice: StepTerms, slices: int, how: np.ufunc) -> Folded:
    """As `fold`, for a function that already gives one value for each slice of a piece."""
    pieces = curve.map(lambda steps: (steps.index, steps.slices, np.array(per_slice(steps))))
    totals = np.full((len(pieces[0][2]), slices), 0.0 if how is np.add else -np.inf)
    later = {}
    for index, own, values in reversed(pieces):
        later[index] = totals[:, own[-1]].copy()
        totals[:, own] = how(totals[:, own], values)
    return Folded(totals, later)


class Ranked(NamedTuple):
    """A curve, and each slice's negatives and positives: their rows, weights and squared weights."""

    curve: Curve
    rows: Array
    weight: Array
    squares: Array


def rank(
    selection: Selection, pairs: Sequence[tuple[Term, Term]], *, follow: bool = False, roughly: bool = False
) -> Plan[Ranked]:
    """Counts the classes in one pass, which sizes the buffers for the sort in the next."""
    tallies = yield [Counts(selection, (positive,), (2,)) for positive, _ in pairs]
    rows, weight, squares = np.sum([tally.tables() for tally in tallies], axis=0)
    positive, score = pairs[0]
    if not rows.any() or (len(pairs) == 1 and is_constant(score)):
        return Ranked(FlatCurve(positive, weight, squares), rows, weight, squares)
    (curve,) = yield [Ordered(selection, tuple(pairs), follow, rows, roughly)]
    return Ranked(curve, rows, weight, squares)
