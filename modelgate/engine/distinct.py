"""Reducers for the first pass over a table: counts of rows, and distinct values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from modelgate.engine.kernels.hashing import distinct, repeats
from modelgate.engine.memory import require_frame
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.errors import BadData, DataError

# A prime, so that a sample does not fall in step with rows that come in cycles.
SAMPLE_STEP = 61
# Repeats are left in until the end, unless there are more rows than this.
MOST_UNLISTED = 1 << 24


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

    def partial(self, batch: Batch) -> pl.DataFrame:
        values = self._values(batch)
        # Ids seldom repeat within one batch, so they are left for later.
        return self.finish(values) if self.limit or repeats(values.get_columns(), 0.01) else values

    def _values(self, batch: Batch) -> pl.DataFrame:
        frame = (
            batch.frame if self.where is None else batch.frame.select(pl.col(self.keys).filter(self.where))
        )
        return pl.DataFrame([frame[key] for key in self.keys])

    def merge(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        frame = pl.concat(parts, rechunk=False)
        # Listing millions of ids once, at the end, is quicker than doing so at each level of merging.
        return self.finish(frame) if self.limit or frame.height > MOST_UNLISTED else frame

    def finish(self, state: pl.DataFrame) -> pl.DataFrame:
        require_frame([state], "listing distinct values", bytes_a_row=24)
        frame = distinct(state)
        if self.limit and frame.height > self.limit[0]:
            raise BadData(self.limit[1])
        return frame


@dataclass(frozen=True, eq=False)
class CategoriesOrSample(Distinct):
    """A column of numbers will be binned, not listed, so it gives only some of its values."""

    # Whether to keep a sample. If not, one number is kept, which is enough to tell the column's type.
    samples: bool = False

    def partial(self, batch: Batch) -> pl.DataFrame:
        values = self._values(batch)
        if not values.dtypes[0].is_float():
            return self.finish(values)
        column = values.to_series()
        numbers = (column.drop_nulls() if column.has_nulls() else column).to_numpy()
        return pl.Series(
            column.name, numbers[:: SAMPLE_STEP if self.samples else len(numbers) + 1].copy()
        ).to_frame()

    def merge(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        if not parts[0].dtypes[0].is_float():
            return super().merge(parts)
        return pl.concat(parts) if self.samples else pl.concat(parts).head(1)

    def finish(self, state: pl.DataFrame) -> pl.DataFrame:
        return state if state.dtypes[0].is_float() else super().finish(state)
