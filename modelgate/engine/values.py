"""Which values a column holds, whatever their type. A value stands in these summaries as a 64-bit number."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from modelgate.engine.kernels.sorting import without_repeats
from modelgate.engine.memory import require_frame
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch, Rows
from modelgate.engine.terms import Array, Column, Term
from modelgate.engine.view import Selection

if TYPE_CHECKING:
    import polars as pl

    from modelgate.engine.kernels.hashing import Index

# With more values than this, `Commonest` forgets rare ones as it goes, and so may count too little.
MOST_COUNTED = 100_000


def _stored(rows: Rows, column: Term) -> pl.Series:
    assert isinstance(column, Column)
    return rows.series(column.key)


@dataclass(frozen=True)
class HasValue(Term):
    column: Term

    def values(self, rows: Rows) -> Array:
        return _stored(rows, self.column).is_not_null().to_numpy()


@dataclass(frozen=True)
class Fingerprint(Term):
    """Of a column of integers or text. An integer has the same one as its digits."""

    column: Term

    def values(self, rows: Rows) -> Array:
        from modelgate.engine.kernels.hashing import id_fingerprint

        return id_fingerprint(_stored(rows, self.column))


@dataclass(frozen=True)
class IsAmong(Term):
    column: Term
    known: Index

    def values(self, rows: Rows) -> Array:
        return self.known.find(rows[Fingerprint(self.column)]) >= 0


@dataclass(frozen=True)
class _DistinctPairs(Reducer):
    """Its state has a row for each value that occurs in each slice."""

    selection: Selection
    column: Term

    def partial(self, batch: Batch) -> pl.DataFrame:
        import polars as pl

        rows = batch.rows(self.selection)
        slices = {"slice": rows.slice.astype(np.int32)} if self.selection.slice else {}
        return self.merge([pl.DataFrame({"value": rows[Fingerprint(self.column)], **slices})])

    def merge(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        import polars as pl

        from modelgate.engine.kernels.hashing import distinct

        require_frame(parts, "listing distinct values", bytes_a_row=24)
        pairs = pl.concat(parts, rechunk=False)
        if pairs.width > 1:
            return distinct(pairs)
        # With millions of values, sorting is several times quicker than a hash table.
        return pl.DataFrame({"value": without_repeats(np.sort(pairs["value"].to_numpy()))})


class DistinctCount(_DistinctPairs):
    """How many values each slice has."""

    def finish(self, state: pl.DataFrame) -> Array:
        slices = state["slice"].to_numpy() if self.selection.slice else np.zeros(state.height, np.intp)
        return np.bincount(slices, minlength=self.selection.slice_count).astype(float)


@dataclass(frozen=True)
class Commonest(Reducer):
    """The slice, value and weight of the heaviest values among some rows. Missing values are left out."""

    selection: Selection
    column: Term
    where: Term

    def partial(self, batch: Batch) -> pl.DataFrame:
        import polars as pl

        rows, weight = batch.rows(self.selection), self.selection.weight
        chosen = np.flatnonzero(rows[self.where] & rows[HasValue(self.column)])
        columns = {
            "slice": np.broadcast_to(rows.slice, rows.count)[chosen],
            "value": _stored(rows, self.column).gather(chosen),
            "weight": rows.array(weight)[chosen] if weight else np.ones(len(chosen)),
        }
        return self.merge([pl.DataFrame(columns)])

    def merge(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        import polars as pl

        cells = pl.concat(parts).group_by("slice", "value").agg(pl.col("weight").sum())
        return cells.top_k(MOST_COUNTED, by=["weight", "value"]) if cells.height > MOST_COUNTED else cells


class KnownValues(_DistinctPairs):
    """The values of a selection without slices, for `IsAmong`. A missing value is one of them."""

    def finish(self, state: pl.DataFrame) -> Index:
        from modelgate.engine.kernels.hashing import Index

        self.selection.table.require_room(state.height // 2, "looking values up in the reference")
        return Index(state["value"].to_numpy())
