"""Telling rows apart, and matching them, by their key columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import polars as pl

_POSITION = "\x1fposition"
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def small_span(column: pl.Series, most: int) -> range | None:
    """The range of a column of integers, if an array over it can stand in for a hash table."""
    if not column.dtype.is_integer() or column.dtype == pl.Int128 or column.has_nulls():
        return None
    low, high = column.min(), column.max()
    if not isinstance(low, int) or not isinstance(high, int):
        return None
    return range(low, high + 1) if high - low < most and abs(high) < 2**62 else None


def run_starts(column: pl.Series) -> pl.Series | None:
    """Where each run of equal values starts, if the column comes in runs, as queries and series do."""

    def starts(values: pl.Series) -> pl.Series:
        return pl.concat([pl.Series([True]), values[1:].ne_missing(values[:-1])]).arg_true()

    sample = 1024
    if column.dtype.is_integer() or len(column) < 4 * sample or len(starts(column[:sample])) > sample / 4:
        return None
    return starts(column)


def by_runs(function: Callable[[pl.Series], pl.Series], column: pl.Series) -> pl.Series:
    """A row-wise function, computed once for each run where that pays."""
    if (starts := run_starts(column)) is None:
        return function(column)
    runs = np.arange(len(starts), dtype=np.uint32)
    return function(column.gather(starts)).gather(runs.repeat(np.diff(starts, append=len(column))))


def fingerprint(frame: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """An integer for each row, which rows with equal keys share and others almost never do."""
    # Not `select`, which would first copy every column of the frame into one chunk.
    columns = [frame[key] for key in keys]
    if len(columns) == 1 and columns[0].dtype.is_integer():
        return columns[0].cast(pl.Int64, wrap_numerical=True)
    # Column by column is several times quicker than hash_rows.
    hashes = [column.hash(seed).to_numpy() for seed, column in enumerate(columns)]
    return pl.Series(reduce(lambda mixed, own: mixed * _MIXER + own, hashes).view(np.int64))


def full_join(left: pl.DataFrame, right: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """In the order of `left`, then the rest of `right`, whose keys must be unique.

    Polars' own full join takes twice as long as the left join that this is built on.
    """
    as_text = [pl.col(key).cast(pl.String) for key in on if left.schema[key] != right.schema[key]]
    left, right = left.with_columns(as_text), right.with_columns(as_text)
    if left.select(on).equals(right.select(on)):
        return left.hstack(right.drop(on))
    positions = _positions(left.select(on), right.select(on))
    unmatched = np.ones(right.height, dtype=bool)
    unmatched[positions.drop_nulls().to_numpy()] = False
    joined = left.hstack([column.rechunk().gather(positions) for column in right.drop(on)])
    return pl.concat([joined, right.filter(unmatched)], how="diagonal") if unmatched.any() else joined


def _positions(left: pl.DataFrame, right: pl.DataFrame) -> pl.Series:
    """Where each row of `left` is in `right`, or null."""
    span = small_span(pl.concat([left, right]).to_series(), 4 * right.height) if left.width == 1 else None
    if span is None:
        found = left.join(right.with_row_index(_POSITION), on=left.columns, how="left", maintain_order="left")
        return found[_POSITION]
    wanted, known = (side.to_series().cast(pl.Int64).to_numpy() - span.start for side in (left, right))
    table = np.full(len(span), right.height, dtype=np.uint32)
    table[known] = np.arange(right.height, dtype=np.uint32)
    positions = pl.Series(table.take(wanted))
    return positions.set(positions == right.height, None)
