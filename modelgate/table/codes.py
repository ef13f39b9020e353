"""Numbers for values: slices, classes, clusters and categories, as arrays index them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from modelgate.engine.kernels.hashing import Index, distinct, fingerprint
from modelgate.engine.terms import Array


class Codebook:
    """The code of each combination of values that the survey found. Any other gets `unknown`."""

    def __init__(self, values: pl.DataFrame, codes: Array, unknown: int = 0) -> None:
        self.unknown = unknown
        self._keys, self._index = values.columns, Index(fingerprint(values.get_columns()))
        # The index says -1 for an unknown value, which is the last entry.
        self._codes = np.concatenate([np.where(codes < 0, unknown, codes), [unknown]]).astype(np.int32)

    def encode(self, frame: pl.DataFrame) -> pl.Series:
        return pl.Series(self._codes.take(self._index.find(fingerprint([frame[key] for key in self._keys]))))


def places(wanted: pl.DataFrame, known: pl.DataFrame) -> Array:
    """Where each row of `wanted` is among the distinct rows of `known`, or -1."""
    return Index(fingerprint(known.get_columns())).find(fingerprint(wanted.get_columns()))


def _plain(frame: pl.DataFrame) -> pl.DataFrame:
    """Polars takes a column called "*" or "^a$" for a pattern."""
    return pl.DataFrame({str(number): column for number, column in enumerate(frame)})


def order_of(names: pl.DataFrame) -> pl.Series:
    plain = _plain(names)
    return plain.with_row_index("place").sort(plain.columns, nulls_last=True)["place"]


def sorted_names(spelled: Sequence[pl.DataFrame]) -> pl.DataFrame:
    names = distinct(pl.concat(map(_plain, spelled)))
    names = names.sort(names.columns, nulls_last=True)
    return pl.DataFrame(dict(zip(spelled[0].columns, names, strict=True)))
