"""A look at a table's values, to guess from."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from modelgate.engine.distinct import Distinct
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.errors import BadData, DataError
from modelgate.readers.numbers import trimmed
from modelgate.readers.options import ReadOptions
from modelgate.readers.source import Source
from modelgate.readers.table import Field
from modelgate.table.convert import as_number
from modelgate.table.given import Given
from modelgate.table.spelling import as_class, binary_class

PREVIEW_ROWS = 20_000
FEW_CLASSES = 100


@dataclass(frozen=True, eq=False)
class SomeRows(Reducer):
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
        (frame,) = source.read(fields).answer([SomeRows()])
        if frame.is_empty():
            raise BadData(DataError("has no rows", source=source.name))
        self.source = source
        self.columns: dict[str, pl.Series] = {
            each.name: frame[each.key] for each in fields if is_plain(frame[each.key].dtype)
        }
        numbers = {
            name: _as_number(column)
            for name, column in self.columns.items()
            if not column.dtype.is_temporal()
        }
        # A stray word does not make a column text: the contract will point at it.
        self.numbers = {name: own for name, own in numbers.items() if _share(own.is_finite()) > 0.5}

    def keep(self, rows: pl.Series) -> None:
        self.columns = {name: own.filter(rows) for name, own in self.columns.items()}
        self.numbers = {name: own.filter(rows) for name, own in self.numbers.items()}

    def look_up(self, other: Source, name: str, keys: Sequence[str]) -> pl.Series:
        """Another table's column, for each of these rows."""
        own, fields = self.key(keys), [Field(key, "text") for key in keys]
        field, wanted = Field(name, "text"), own.drop_nulls().to_list()
        (found,) = other.read([*fields, field]).answer([SomeRows([each.key for each in fields], wanted)])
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
        return _share(as_class(self.columns[name]).is_in(classes)) > 0.9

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
            return _share(self.columns[output].is_not_null() & own.is_not_null()) > 0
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
            return _share(own == as_class(self.columns[output]))
        predicted = self.numbers[output]
        if own.drop_nulls().n_unique() == 2 and predicted.is_between(0, 1).all():
            return _value(pl.corr(pl.lit(own.rank("dense")), pl.lit(predicted)) ** 2)
        return r2(self.numbers[name], predicted) if name in self.numbers else 0.0


def r2(actual: pl.Series, predicted: pl.Series) -> float:
    truth = pl.lit(_as_number(actual))
    return _value(1 - ((truth - pl.lit(predicted)) ** 2).mean() / truth.var())


def rank_correlation(actual: pl.Series, output: pl.Series) -> float:
    """It is negative if the output ranks backwards: for two classes, exactly when AUC is below 0.5."""
    pair = pl.DataFrame({"a": _as_number(actual), "b": output}).fill_nan(None).drop_nulls()
    return _value(pl.corr(pl.lit(pair["a"]), pl.lit(pair["b"]), method="spearman"))


def correlation_within(groups: pl.Series, actual: pl.Series, output: pl.Series) -> float:
    """It is negative if the output ranks the rows of each group backwards, whatever its level there."""
    frame = pl.DataFrame({"group": groups, "a": _as_number(actual), "b": output}).fill_nan(None).drop_nulls()
    varied = frame.filter(pl.col("a").n_unique().over("group") > 1)
    # A sample of very many groups holds few pairs from one group.
    if 50 * varied.height < frame.height:
        return rank_correlation(actual, output)
    ranks = varied.select((pl.col("a", "b").rank() - (pl.len() + 1) / 2).over("group"))
    return _value(pl.corr(pl.lit(ranks["a"]), pl.lit(ranks["b"])))


def gain_on_chance(actual: pl.Series, predicted: pl.Series) -> float:
    """Accuracy, less that of the same predictions in a random order. It has the sign of Cohen's kappa."""
    pair = pl.DataFrame({"a": binary_class(actual), "b": binary_class(predicted)}).drop_nulls()
    counts = pair["a"].value_counts().join(pair["b"].value_counts(), left_on="a", right_on="b")
    by_chance = (counts["count"].cast(pl.Int64) * counts["count_right"]).sum() / max(pair.height, 1) ** 2
    return _share(pair["a"] == pair["b"]) - float(by_chance)


def _as_key(columns: Sequence[pl.Series]) -> pl.Series:
    parts = (pl.lit(as_class(column)) for column in columns)
    return pl.select(pl.concat_str(parts, separator="\x1f")).to_series()


def _as_number(column: pl.Series) -> pl.Series:
    """Any comma is read as a decimal mark. That is good enough for a guess, and the gate is stricter."""
    return as_number(column.str.replace(",", ".") if column.dtype == pl.String else column)


def is_plain(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and dtype not in (pl.Object, pl.Binary)


def _value(statistic: pl.Expr) -> float:
    """A statistic that is undefined, as on a constant column, counts as 0."""
    return float(pl.select(statistic.fill_nan(0).fill_null(0)).item())


def _share(holds: pl.Series) -> float:
    share: Any = holds.mean()
    return float(share or 0)
