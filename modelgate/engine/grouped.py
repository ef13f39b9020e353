"""Rows brought together by query or by series, for metrics that are defined on a whole group."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import numpy as np

from modelgate.engine.kernels.sorting import PIECE, Runs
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
        """Applies the function to each piece, in order. A piece holds whole groups."""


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
        # The key leads, so that a table which is already in the order of its keys needs no sort.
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


class Members(Runs):
    """The rows of some whole groups, with their columns."""

    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__(frame["group"].to_numpy())
        self.frame = frame
        self._derived: dict[Callable[[Members], Any], Any] = {}

    def __getitem__(self, name: str) -> Array:
        return self.frame[name].to_numpy()

    def once(self, derive: Callable[[Members], T]) -> T:
        """Computes `derive(self)` only once, for the metrics that share it, such as a ranking."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]  # type: ignore[no-any-return]


class _Pieces(NamedTuple):
    pieces: list[Members]

    def map(self, function: Callable[[Members], T]) -> list[T]:
        # The function gets a copy, so that the per-row arrays which Runs caches are freed afterwards.
        return list(in_parallel(lambda members: function(copy(members)), self.pieces))
