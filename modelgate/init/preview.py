"""A look at a table's values, to guess from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from modelgate.engine.distinct import Distinct
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.errors import BadData, DataError
from modelgate.readers.source import Source
from modelgate.readers.table import Field
from modelgate.table.convert import as_number
from modelgate.table.spelling import as_class

PREVIEW_ROWS = 20_000
FEW_CLASSES = 100


@dataclass(frozen=True, eq=False)
class _SomeRows(Reducer):
    """Rows from all over the table, since it may be sorted by its label."""

    def partial(self, batch: Batch) -> pl.DataFrame:
        return self.merge([batch.frame])

    def merge(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        frame = pl.concat(parts, how="vertical_relaxed")
        return frame.sample(min(PREVIEW_ROWS, frame.height), seed=0)


class Preview:
    def __init__(self, source: Source) -> None:
        fields = [Field(name, "text") for name in source.columns]
        (frame,) = source.read(fields).answer([_SomeRows()])
        if frame.is_empty():
            raise BadData(DataError("has no rows", source=source.name))
        self.source = source
        self.columns = {each.name: frame[each.key] for each in fields if _is_plain(frame[each.key].dtype)}
        numbers = {
            name: _as_number(column)
            for name, column in self.columns.items()
            if not column.dtype.is_temporal()
        }
        # A stray word does not make a column text: the contract will point at it.
        self.numbers = {name: own for name, own in numbers.items() if _share(own.is_finite()) > 0.5}

    def classes(self, name: str) -> list[str]:
        """Commonest first. If they are few, the whole table is searched for rare ones."""
        counts = as_class(self.columns[name]).drop_nulls().alias("class").value_counts()
        classes = counts.sort("count", "class", descending=[True, False])["class"]
        if len(classes) <= FEW_CLASSES:
            field = Field(name, "text")
            (every,) = self.source.read([field]).answer([Distinct([field.key])])
            classes = classes.append(as_class(every.to_series()).drop_nulls().sort())
        return classes.unique(maintain_order=True).to_list()

    def mostly_holds(self, name: str, classes: Sequence[str]) -> bool:
        return _share(as_class(self.columns[name]).is_in(classes)) > 0.9

    def has_fractions(self, name: str) -> bool:
        return name in self.numbers and bool((self.numbers[name] % 1 > 0).any())

    def is_probability(self, name: str) -> bool:
        return self.numbers[name].is_between(0, 1).all() and self.numbers[name].n_unique() > 3

    def by_class(self, name: str, score: str) -> pl.DataFrame:
        """The `mean`, `min` and `max` of a score in each `class` of a column, by rising mean."""
        frame = pl.DataFrame({"class": as_class(self.columns[name]), "score": self.numbers[score]})
        values = pl.col("score")
        grouped = frame.drop_nulls().group_by("class")
        return grouped.agg(mean=values.mean(), min=values.min(), max=values.max()).sort("mean", "class")

    def explained(self, name: str, output: str) -> float:
        """How much of a column a model's output accounts for: about 0 for none, and 1 for all."""
        own = as_class(self.columns[name])
        if output not in self.numbers:
            return _share(own == as_class(self.columns[output]))
        predicted = pl.lit(self.numbers[output])
        if own.drop_nulls().n_unique() == 2 and self.numbers[output].is_between(0, 1).all():
            share = pl.corr(pl.lit(own.rank("dense")), predicted) ** 2
        elif name in self.numbers:
            actual = pl.lit(self.numbers[name])
            share = 1 - ((actual - predicted) ** 2).mean() / actual.var()
        else:
            return 0.0
        return float(pl.select(share.fill_nan(0).fill_null(0)).item())


def _as_number(column: pl.Series) -> pl.Series:
    """Any comma is read as a decimal mark. That is good enough for a guess, and the gate is stricter."""
    return as_number(column.str.replace(",", ".") if column.dtype == pl.String else column)


def _is_plain(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and dtype not in (pl.Object, pl.Binary)


def _share(holds: pl.Series) -> float:
    share: Any = holds.mean()
    return float(share or 0)
