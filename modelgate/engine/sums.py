"""Summaries that take a few numbers for each slice: sums, extremes and moments."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.counts import Sparse, merge_tallies, tally
from modelgate.engine.reducer import Plan, Reducer, ask, both
from modelgate.engine.rows import Batch, Rows
from modelgate.engine.terms import Array, Cell, Term
from modelgate.engine.view import Selection

_BLOCK = 4096


def dot(left: Array, right: Array) -> Any:
    """In blocks that are too short for BLAS to start threads, which would fight ours."""
    whole = len(left) - len(left) % _BLOCK
    blocks = np.vecdot(left[:whole].reshape(-1, _BLOCK), right[:whole].reshape(-1, _BLOCK))
    return blocks.sum() + left[whole:] @ right[whole:]


def _add_up(cell: Any, cells: int, values: Array | None, rows: int) -> Array:
    if cells > 1:
        return np.bincount(np.broadcast_to(cell, rows), values, cells).astype(float, copy=False)
    if values is None:
        return np.array([float(rows)])
    return np.array([np.count_nonzero(values) if values.dtype == bool else values.sum()], dtype=float)


def _weighted(rows: Rows, weight: Term | None, term: Term | None) -> Array | None:
    factors = [rows.array(factor) for factor in (weight, term) if factor is not None]
    return reduce(np.multiply, factors) if factors else None


@dataclass(frozen=True)
class Sum(Reducer):
    """The weighted sum of a term; of the weights alone without one."""

    selection: Selection
    term: Term | None = None

    @property
    def width(self) -> int:
        return self.selection.slice_count

    def partial(self, batch: Batch) -> Array:
        rows = batch.rows(self.selection)
        return _add_up(rows.slice, self.width, _weighted(rows, self.selection.weight, self.term), rows.count)

    def merge(self, parts: list[Array]) -> Array:
        return reduce(np.add, parts)


def count_rows(selection: Selection, where: Term | None = None) -> Sum:
    """Counts rows, whatever their weight."""
    return Sum(Selection(selection.table, selection.keep, selection.slice, selection.slice_count), where)


@dataclass(frozen=True)
class Extremes(Reducer):
    """The lowest and the highest value of a term, NaN aside; +inf and −inf in an empty slice."""

    selection: Selection
    term: Term

    @property
    def width(self) -> int:
        return self.selection.slice_count

    def partial(self, batch: Batch) -> tuple[Array, Array]:
        rows = batch.rows(self.selection)
        values = rows.array(self.term)
        lowest, highest = np.full(self.width, np.inf), np.full(self.width, -np.inf)
        if self.width > 1:
            values = values.astype(float, copy=False)
            np.fmin.at(lowest, rows.slice, values)
            np.fmax.at(highest, rows.slice, values)
        elif rows.count:
            lowest[0], highest[0] = np.fmin.reduce(values), np.fmax.reduce(values)
        return lowest, highest

    def merge(self, parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        lowest, highest = zip(*parts, strict=True)
        return reduce(np.fmin, lowest), reduce(np.fmax, highest)


class Powers(NamedTuple):
    """Sums over independent units of each unit's total u. The axes are the slice and the group."""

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
            return self._powers(rows[Cell(tuple(keys), tuple(keys.values()))], values)
        unit = Cell((*keys, self.selection.cluster), (*keys.values(), self.selection.cluster_count))
        return tally(rows.array(unit), self._units, [values])

    def merge(self, parts: list[Any]) -> Any:
        return reduce(np.add, parts) if self.selection.cluster is None else merge_tallies(parts, self._units)

    def finish(self, state: Any) -> Powers:
        if self.selection.cluster is not None:
            units, (totals,) = self.merge([state])
            state = self._powers(units // self.selection.cluster_count, totals)
        return Powers(*state.reshape(len(Powers._fields), -1, self.groups))

    def _powers(self, cell: Any, values: Array) -> Array:
        squares = values * values
        if self.width == 1:
            sums = (
                len(values),
                values.sum(),
                dot(values, values),
                dot(squares, values),
                dot(squares, abs(values)),
            )
            return np.array(sums, dtype=float)
        cubes = squares * values
        cell = np.asarray(cell, dtype=np.intp)
        powers = (None, values, squares, cubes, abs(cubes))
        return np.stack([_add_up(cell, self.width, power, len(values)) for power in powers])


def heft(
    selection: Selection, where: Term | None = None, group: Term | None = None, groups: int = 1
) -> Plan[Array]:
    """The weight of a typical unit, ΣW²/ΣW, by slice and group: what one more unit would add."""
    if selection.weight is None and selection.cluster is None:
        return np.ones((selection.slice_count, groups))
    (powers,) = yield [Moments(selection, where, group, groups)]
    return np.nan_to_num(powers.squares / powers.total)  # type: ignore[no-any-return]


def unit_share(selection: Selection) -> Plan[Array]:
    """One unit's share of each slice's weight: 1/n without weights or clusters."""
    typical, total = yield from both(heft(selection), ask(Sum(selection)))
    return typical[:, 0] / total  # type: ignore[no-any-return]
