"""What each column of a table holds, from one pass over all its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.errors import BadData, DataError
from modelgate.init.preview import RowSample, is_plain
from modelgate.readers.source import Source
from modelgate.readers.table import Field

# Values are counted until a column has more different ones than this.
MOST_VALUES = 1000
# How many numbers are kept from each end of a column: enough to tell how long its tail is.
END_VALUES = 11


class Summary(NamedTuple):
    present: int
    # How many rows have each `value`, as `count`. None if there are too many values.
    counts: pl.DataFrame | None
    # The lowest and the highest numbers, in rising order. None if the column holds something else.
    ends: pl.Series | None
    is_whole: bool


class Profile(NamedTuple):
    name: str
    rows: int
    summary: Summary
    # Some of the values that are present.
    sample: pl.Series

    @property
    def has_long_integers(self) -> bool:
        """Whole numbers that a float cannot hold are hashes or the like, and no metric computes with them."""
        ends = self.summary.ends
        return ends is not None and self.sample.dtype.is_integer() and (ends.abs() >= 2.0**53).any()


def profiles(source: Source) -> list[Profile]:
    """Lists and objects have none, but the fields of an object do."""
    names = [name for name in source.columns if (dtype := source.dtype(name)) is None or is_plain(dtype)]
    if not names:
        raise BadData(DataError("has no column of numbers, text or times", source=source.name))
    batches = source.read([Field(name, "auto") for name in names])
    (rows, summaries), sample = batches.answer([_Summaries(names), RowSample()])
    if not rows:
        raise BadData(DataError("has no rows", source=source.name))
    return [
        Profile(name, rows, summary, _present(sample[name]))
        for name, summary in zip(names, summaries, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class _Summaries(Reducer):
    names: Sequence[str]

    def partial(self, batch: Batch) -> tuple[int, list[Summary]]:
        return batch.frame.height, [_summary(batch.frame[name]) for name in self.names]

    def merge(self, parts: list[tuple[int, list[Summary]]]) -> tuple[int, list[Summary]]:
        rows, summaries = zip(*parts, strict=True)
        return sum(rows), list(map(_merged, zip(*summaries, strict=True)))


def _present(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.Categorical, pl.Enum, pl.Null):
        cells = cells.cast(pl.String)
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).drop_nulls().alias("value")


def _summary(cells: pl.Series) -> Summary:
    values = _present(cells)
    has_few = values.head(4 * MOST_VALUES).n_unique() <= MOST_VALUES
    counts = values.value_counts().cast({"count": pl.Int64}) if has_few else None
    if not values.dtype.is_numeric():
        return Summary(len(values), counts, None, is_whole=False)
    numbers = values.cast(pl.Float64)
    return Summary(len(values), counts, _ends(numbers), (numbers % 1 == 0).all())


def _ends(numbers: pl.Series) -> pl.Series:
    if len(numbers) > 2 * END_VALUES:
        numbers = pl.concat([numbers.bottom_k(END_VALUES), numbers.top_k(END_VALUES)])
    return numbers.sort()


def _merged(parts: Sequence[Summary]) -> Summary:
    counted = [part.counts for part in parts if part.counts is not None]
    counts = pl.concat(counted).group_by("value").sum() if len(counted) == len(parts) else None
    ends = [part.ends for part in parts if part.ends is not None]
    return Summary(
        sum(part.present for part in parts),
        counts if counts is not None and counts.height <= MOST_VALUES else None,
        _ends(pl.concat(ends)) if ends else None,
        all(part.is_whole for part in parts),
    )
