"""Reducers for the first pass over a table: counts of rows, and distinct values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from modelgate.engine.kernels.hashing import distinct
from modelgate.engine.memory import require_frame
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.errors import BadData, DataError


@dataclass(frozen=True, eq=False)
class Tallies(Reducer):
    """How many rows meet each condition; "rows" counts them all."""

    conditions: Mapping[str, pl.Expr]

    def partial(self, batch: Batch) -> Counter[str]:
        counts = Counter(rows=batch.frame.height)
        if self.conditions:
            counts.update(
                batch.frame.select(**{n: c.sum() for n, c in self.conditions.items()}).row(0, named=True)
            )
        return counts

    def merge(self, parts: list[Counter[str]]) -> Counter[str]:
        return sum(parts, Counter())


@dataclass(frozen=True, eq=False)
class Distinct(Reducer):
    """The combinations of values that occur in some columns."""

    keys: Sequence[str]
    where: pl.Expr | None = None
    # How many there may be, and the error if there are more.
    limit: tuple[int, DataError] | None = None
    # Leave a column of numbers alone: it will be binned, not listed.
    unless_numbers: bool = False

    def partial(self, batch: Batch) -> pl.DataFrame:
        frame = (
            batch.frame if self.where is None else batch.frame.select(pl.col(self.keys).filter(self.where))
        )
        frame = pl.DataFrame([frame[key] for key in self.keys])
        if self.unless_numbers and frame.dtypes[0].is_float():
            return frame.drop_nulls().head(1)
        return self.merge([frame])

    def merge(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        require_frame(parts, "listing distinct values", bytes_a_row=24)
        frame = distinct(pl.concat(parts, rechunk=False))
        if self.limit and frame.height > self.limit[0]:
            raise BadData(self.limit[1])
        return frame
