"""Rows brought together by query or by series, for metrics that are defined on a whole group."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import numpy as np

from modelgate.engine.kernels.sorting import PIECE, descending
from modelgate.engine.memory import require_frame
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array, Column, Term
from modelgate.engine.threads import in_parallel
from modelgate.engine.view import Selection

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")


class Groups(Protocol):
    def map(self, function: Callable[[Members], T]) -> list[T]:
        """The function of each piece, in order. A piece holds whole groups."""


@dataclass(frozen=True)
class Grouped(Reducer):
    """Asks for the Groups of the rows. A group is the rows of one slice that share a `key`."""

    selection: Selection
    # Numbers the queries or series from 0.
    key: Term
    columns: tuple[tuple[str, Term], ...]

    def partial(self, batch: Batch) -> pl.DataFrame:
        import polars as pl

        rows = batch.rows(self.selection)
        # Most tables come in the order of their keys already, and stay in it.
        group = rows.array(self.key)
        group = group if rows.slice_count == 1 else group * np.int64(rows.slice_count) + rows.slice
        terms = (*self.columns, ("weight", self.selection.weight), ("cluster", self.selection.cluster))
        columns = {
            name: rows.series(term.key) if isinstance(term, Column) and term.as_stored else rows.array(term)
            for name, term in terms
            if term is not None
        }
        return pl.DataFrame({"group": group, **columns})

    def merge(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        import polars as pl

        _require_room(parts)
        return pl.concat(parts, rechunk=False)

    def finish(self, state: pl.DataFrame) -> Groups:
        _require_room([state])
        return _Pieces(list(in_parallel(Members, _whole_groups(state))))


def _require_room(frames: list[pl.DataFrame]) -> None:
    require_frame(frames, "grouping the rows", bytes_a_row=32)


def _whole_groups(frame: pl.DataFrame) -> list[pl.DataFrame]:
    if not frame["group"].is_sorted():
        frame = frame.sort("group", maintain_order=True)
    group = frame["group"]
    cuts = sorted({*group.search_sorted(group.gather_every(2 * PIECE), "left"), frame.height})
    return [frame[start:stop] for start, stop in pairwise(cuts)] or [frame]


class Runs:
    """Rows in groups, one group after another."""

    def __init__(self, keys: Array) -> None:
        self.starts = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))
        self.keys = keys[self.starts]
        self.lengths = np.diff(self.starts, append=len(keys))

    @cached_property
    def group(self) -> Array:
        """Each row's group, from 0 within this piece."""
        return np.repeat(np.arange(len(self.starts)), self.lengths)

    @cached_property
    def place(self) -> Array:
        """Each row's place in its group, from 0."""
        return np.arange(len(self.group)) - self.starts.take(self.group)

    def neighbours(self, test: np.ufunc, values: Array) -> Array:
        """For each row, whether the next is in its group, and `test` holds of their values."""
        holds = np.zeros(len(values), dtype=bool)
        test(values[:-1], values[1:], out=holds[:-1])
        holds[self.starts[1:] - 1] = False
        return holds

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, dtype=float)

    def count(self, flags: Array) -> Array:
        return self.lengths if flags.all() else self.sum(flags)

    def by_descending(self, values: Array) -> Array:
        """The permutation that sorts each group, NaN last. Ties come in any order."""
        values, rows = np.fmax(values, -np.inf), np.arange(len(values))
        if not self.neighbours(np.less, values).any():
            return rows
        # Group, value and place in one integer sort far quicker, but cost the value its last bits.
        longest, group_shift = int(self.lengths.max()), 63 - len(self.starts).bit_length()
        start = np.repeat(self.starts, self.lengths)
        keys = descending(values, group_shift - longest.bit_length())
        keys <<= longest.bit_length()
        keys += rows - start
        if longest * len(self.starts) == len(values):
            keys.reshape(-1, longest).sort()
        else:
            keys += self.group << group_shift
            keys.sort()
        order: Array = (keys & ((1 << longest.bit_length()) - 1)) + start
        is_wrong = self.neighbours(np.less, values.take(order)).any()
        return np.lexsort((-values, self.group)) if is_wrong else order


class Members(Runs):
    """The rows of some whole groups, with their columns."""

    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__(frame["group"].to_numpy())
        self.frame = frame
        self._derived: dict[Callable[[Members], Any], Any] = {}

    def __getitem__(self, name: str) -> Array:
        return self.frame[name].to_numpy()

    def once(self, derive: Callable[[Members], T]) -> T:
        """What several metrics share, such as the ranking itself."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]  # type: ignore[no-any-return]


class _Pieces(NamedTuple):
    pieces: list[Members]

    def map(self, function: Callable[[Members], T]) -> list[T]:
        # On a copy, so that the arrays which it caches for every row are let go.
        return list(in_parallel(lambda members: function(copy(members)), self.pieces))
