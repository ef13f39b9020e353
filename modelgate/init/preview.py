"""A sample of a table's rows, and what `init` asks about them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from modelgate.engine.distinct import Distinct
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.errors import BadData, DataError
from modelgate.init.skill import r2, rough_numbers, share_true, value_or_zero
from modelgate.readers.numbers import trimmed
from modelgate.readers.options import ReadOptions
from modelgate.readers.source import Source
from modelgate.readers.table import Field
from modelgate.table.given import Given
from modelgate.table.spelling import as_class, binary_class

PREVIEW_ROWS = 20_000
FEW_CLASSES = 100


@dataclass(frozen=True, eq=False)
class RowSample(Reducer):
    """Rows from all over the table, since it may be sorted by its label."""

    # If there are `keys`, only rows with one of the `wanted` values in those columns are taken.
    keys: Sequence[str] = ()
    wanted: Sequence[str] = ()

    def partial(self, batch: Batch) -> pl.DataFrame:
        frame = batch.frame
        if self.keys:
            frame = frame.filter(_as_key([frame[key] for key in self.keys]).is_in(self.wanted))
        return self.merge([frame])

    def merge(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        frame = pl.concat(parts, how="vertical_relaxed")
        return frame.sample(min(PREVIEW_ROWS, frame.height), seed=0)


def open_unknown(given: Given, table: object, expected: Sequence[str], *, is_trec: bool = False) -> Source:
    """Opens a table of which only the `expected` columns are known. Its nested fields become columns."""
    source = given.opener(table, [*expected, *(("query", "item") if is_trec else ())], ReadOptions())
    # A TREC run has no header, so its first row was taken for one.
    if not is_trec and "Q0" in " ".join(source.columns).split():
        return open_unknown(given, table, expected, is_trec=True)
    nested = [field for name in source.columns for field in _fields_in(name, source.dtype(name))]
    return given.opener(table, [*expected, *nested], ReadOptions()) if nested else source


def _fields_in(name: str, dtype: object) -> Iterator[str]:
    for field in dtype.fields if isinstance(dtype, pl.Struct) else ():
        yield f"{name}.{field.name}"
        yield from _fields_in(f"{name}.{field.name}", field.dtype)


class Preview:
    def __init__(self, source: Source, pattern: str = ".*") -> None:
        """Only the columns whose names match the `pattern` are read."""
        fields = [Field(name, "text") for name in source.columns if re.fullmatch(pattern, name, re.DOTALL)]
        (frame,) = source.read(fields).answer([RowSample()])
        if frame.is_empty():
            raise BadData(DataError("has no rows", source=source.name))
        self.source = source
        self.columns: dict[str, pl.Series] = {
            each.name: frame[each.key] for each in fields if is_plain(frame[each.key].dtype)
        }
        numbers = {
            name: rough_numbers(column)
            for name, column in self.columns.items()
            if not column.dtype.is_temporal()
        }
        # A column with a stray word still counts as numbers. The contract will refuse that word later.
        self.numbers = {name: own for name, own in numbers.items() if share_true(own.is_finite()) > 0.5}

    def keep(self, rows: pl.Series) -> None:
        self.columns = {name: own.filter(rows) for name, own in self.columns.items()}
        self.numbers = {name: own.filter(rows) for name, own in self.numbers.items()}

    def look_up(self, other: Source, name: str, keys: Sequence[str]) -> pl.Series:
        """Another table's column, for each of these rows."""
        own, fields = self.key(keys), [Field(key, "text") for key in keys]
        field, wanted = Field(name, "text"), own.drop_nulls().to_list()
        (found,) = other.read([*fields, field]).answer([RowSample([each.key for each in fields], wanted)])
        theirs = pl.DataFrame(
            {"key": _as_key([found[each.key] for each in fields]), "value": found[field.key]}
        )
        return own.to_frame("key").join(theirs.unique("key"), "key", "left", maintain_order="left")["value"]

    def key(self, names: Sequence[str]) -> pl.Series:
        return _as_key([self.columns[name] for name in names])

    def repeats(self, names: Sequence[str]) -> bool:
        """Whether two rows agree in all these columns."""
        return self.key(names).drop_nulls().is_duplicated().any()

    def is_time(self, name: str) -> bool:
        """Only times that need no `time_format` count."""
        is_iso = as_class(self.columns[name]).str.contains(r"^\d{4}-\d\d-\d\d(?:$|[T ]\d)")
        return is_iso.all() and not is_iso.has_nulls()

    def classes(self, name: str) -> list[str]:
        """Commonest first. If they are few, the whole table is searched for rare ones."""
        counts = as_class(self.columns[name]).drop_nulls().alias("class").value_counts()
        classes = counts.sort("count", "class", descending=[True, False])["class"]
        if len(classes) <= FEW_CLASSES:
            field = Field(name, "text")
            (every,) = self.source.read([field]).answer([Distinct([field.key])])
            classes = classes.append(as_class(every.to_series()).drop_nulls().sort())
        if self.source.dtype(name) is None:
            # As in the gate, an untyped cell such as NA is a missing class.
            classes = trimmed(classes).drop_nulls()
        return classes.unique(maintain_order=True).to_list()

    def mostly_holds(self, name: str, classes: Sequence[str]) -> bool:
        return share_true(as_class(self.columns[name]).is_in(classes)) > 0.9

    def count(self, name: str, classes: Sequence[str]) -> int:
        return int(as_class(self.columns[name]).is_in(classes).sum())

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

    def decides(self, output: str, name: str) -> bool:
        """Whether a column is exactly what a model decided: its output itself, or that cut at a threshold."""
        own = binary_class(self.columns[name])
        if (own == binary_class(self.columns[output])).all(ignore_nulls=True) and own.n_unique() > 1:
            return share_true(self.columns[output].is_not_null() & own.is_not_null()) > 0
        if output not in self.numbers or own.drop_nulls().n_unique() != 2:
            return False
        sides = self.by_class(name, output)
        return len(sides) == 2 and bool(sides["max"][0] < sides["min"][1])

    def highest_decides(self, scores: Mapping[str, str], name: str) -> bool:
        """Whether a column always holds the class with the highest score. `scores` is by class."""
        highest = pl.max_horizontal(pl.lit(self.numbers[column]) for column in scores.values())
        own = pl.lit(as_class(self.columns[name]))
        wins = ((own == each) & (pl.lit(self.numbers[column]) == highest) for each, column in scores.items())
        return bool(pl.select(pl.any_horizontal(wins).all()).item())

    def explained(self, name: str, output: str) -> float:
        """How much of a column a model's output accounts for: about 0 for none, and 1 for all."""
        own = as_class(self.columns[name])
        if output not in self.numbers:
            return share_true(own == as_class(self.columns[output]))
        predicted = self.numbers[output]
        if own.drop_nulls().n_unique() == 2 and predicted.is_between(0, 1).all():
            return value_or_zero(pl.corr(pl.lit(own.rank("dense")), pl.lit(predicted)) ** 2)
        return r2(self.numbers[name], predicted) if name in self.numbers else 0.0


def _as_key(columns: Sequence[pl.Series]) -> pl.Series:
    parts = (pl.lit(as_class(column)) for column in columns)
    return pl.select(pl.concat_str(parts, separator="\x1f")).to_series()


def is_plain(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and dtype not in (pl.Object, pl.Binary)
