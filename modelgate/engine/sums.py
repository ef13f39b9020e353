"""Summaries that take a few numbers for each slice: sums, extremes and moments."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.kernels.counting import Sparse, add_products, add_up, merge_tallies, tally
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch, Rows
from modelgate.engine.terms import Array, Cell, Term
from modelgate.engine.view import Selection

_FIRST_ROWS = 8192


def _weighted(rows: Rows, weight: Term | None, term: Term | None) -> Array | None:
    factors = [rows.array(factor) for factor in (weight, term) if factor is not None]
    return reduce(np.multiply, factors) if factors else None


@dataclass(frozen=True)
class BySlice(Reducer):
    """A summary with a few numbers for each slice."""

    selection: Selection

    @property
    def width(self) -> int:
        return self.selection.slice_count


@dataclass(frozen=True)
class Sum(BySlice):
    """The weighted sum of a term. With no term, it is the sum of the weights."""

    term: Term | None = None

    def partial(self, batch: Batch) -> Array:
        rows = batch.rows(self.selection)
        values = _weighted(rows, self.selection.weight, self.term)
        return rows.sizes if values is None else add_up(rows.slice, self.width, values, rows.count)

    def merge(self, parts: list[Array]) -> Array:
        return reduce(np.add, parts)


def count_rows(selection: Selection, where: Term | None = None) -> Sum:
    """Counts rows, whatever their weight."""
    return Sum(Selection(selection.table, selection.keep, selection.slice, selection.slice_count), where)


@dataclass(frozen=True)
class Extremes(BySlice):
    """The lowest and the highest value of a term, ignoring NaN. An empty slice has +inf and −inf."""

    term: Term

    def partial(self, batch: Batch) -> tuple[Array, Array]:
        rows = batch.rows(self.selection)
        values = rows.array(self.term)
        lowest, highest = np.full(self.width, np.inf), np.full(self.width, -np.inf)
        if self.width > 1:
            values = values.astype(float, copy=False)
            # The first rows give each slice a range. A row inside all of those ranges can change none.
            np.fmin.at(lowest, rows.slice[:_FIRST_ROWS], values[:_FIRST_ROWS])
            np.fmax.at(highest, rows.slice[:_FIRST_ROWS], values[:_FIRST_ROWS])
            beyond = np.flatnonzero((values < lowest.max()) | (values > highest.min()))
            rest: Any = beyond if 2 * len(beyond) < rows.count else slice(None)
            np.fmin.at(lowest, rows.slice[rest], values[rest])
            np.fmax.at(highest, rows.slice[rest], values[rest])
        elif rows.count:
            lowest[0], highest[0] = np.fmin.reduce(values), np.fmax.reduce(values)
        return lowest, highest

    def merge(self, parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        lowest, highest = zip(*parts, strict=True)
        return reduce(np.fmin, lowest), reduce(np.fmax, highest)


class Powers(NamedTuple):
    """By slice and group: how many units (rows or clusters) there are, and power sums of their totals."""

    units: Array
    total: Array
    squares: Array
    cubes: Array
    absolute_cubes: Array


@dataclass(frozen=True)
class Moments(Reducer):
    """Powers of weight × term, added up within each cluster first. Without clusters a row is a unit."""

    selection: Selection
    term: Term | None = None
    group: Term | None = None
    groups: int = 1
    # Each power costs a sum over the rows, so those above this one are left as NaN.
    highest: int = 3

    @property
    def width(self) -> int:
        return self.selection.slice_count * self.groups

    @property
    def _units(self) -> int:
        return self.width * self.selection.cluster_count

    def partial(self, batch: Batch) -> Array | Sparse:
        rows = batch.rows(self.selection)
        values = _weighted(rows, self.selection.weight, self.term)
        values = np.ones(rows.count) if values is None else values.astype(float, copy=False)
        keys = {} if self.group is None else {self.group: self.groups}
        if self.selection.cluster is None:
            cell = rows[Cell(tuple(keys), tuple(keys.values()))]
            return self._powers(cell, values, None if keys else rows.sizes)
        unit = Cell((*keys, self.selection.cluster), (*keys.values(), self.selection.cluster_count))
        return tally(rows.array(unit), self._units, [values])

    def merge(self, parts: list[Any]) -> Any:
        return reduce(np.add, parts) if self.selection.cluster is None else merge_tallies(parts, self._units)

    def finish(self, state: Any) -> Powers:
        if self.selection.cluster is not None:
            units, (totals,) = state
            state = self._powers(units // self.selection.cluster_count if self.width > 1 else 0, totals)
        return Powers(*state.reshape(len(Powers._fields), -1, self.groups))

    def _powers(self, cell: Any, values: Array, units: Array | None = None) -> Array:
        cell = np.asarray(cell, dtype=np.intp)
        add = partial(add_products, cell, self.width)
        sums = np.full((len(Powers._fields), self.width), np.nan)
        sums[0] = add_up(cell, self.width, None, len(values)) if units is None else units
        sums[1] = add_up(cell, self.width, values, len(values))
        if self.highest >= 2:
            sums[2] = add(values, values)
        if self.highest >= 3:
            squares = values * values
            sums[3:] = add(squares, values), add(squares, abs(values))
        return sums


@dataclass(frozen=True)
class ClusterTotals(Moments):
    """The total of each cluster that occurs in a slice. Its number is slice × clusters + cluster."""

    def finish(self, state: Any) -> Any:
        units, (totals,) = state
        return units.astype(np.int64), totals
