"""Matching the rows of two frames by their key columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from modelgate.engine.kernels.hashing import Index, fingerprint, is_own_fingerprint
from modelgate.engine.kernels.sorting import PIECE
from modelgate.engine.terms import Array
from modelgate.engine.threads import in_parallel

_PLACE = "\x1fplace"


def full_join(left: pl.DataFrame, right: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """In the order of `left`, then the rest of `right`, whose keys must be unique. Null matches nothing."""
    as_text = [pl.col(key).cast(pl.String) for key in on if left.schema[key] != right.schema[key]]
    left, right = left.with_columns(as_text), right.with_columns(as_text)
    wanted, known = (pl.DataFrame([side[key] for key in on]) for side in (left, right))
    if wanted.equals(known):
        return left.hstack(right.drop(on))
    places = _places(wanted, known)
    unmatched = np.ones(right.height, dtype=bool)
    unmatched[places.drop_nulls().to_numpy()] = False
    joined = left.hstack(list(in_parallel(lambda column: column.rechunk().gather(places), right.drop(on))))
    return pl.concat([joined, right.filter(unmatched)], how="diagonal") if unmatched.any() else joined


def _places(wanted: pl.DataFrame, known: pl.DataFrame) -> pl.Series:
    """Where each row of `wanted` is in `known`, or null. Polars' join takes four times as long on text."""
    if wanted.height and not any(column.has_nulls() for column in known):
        places = _by_fingerprint(wanted, known.rechunk())
        if places is not None:
            return places
    numbered = known.with_row_index(_PLACE)
    return wanted.join(numbered, on=wanted.columns, how="left", maintain_order="left")[_PLACE]


def _by_fingerprint(wanted: pl.DataFrame, known: pl.DataFrame) -> pl.Series | None:
    """None if unlike keys turn out to share a fingerprint."""
    index = Index(fingerprint(known.get_columns()))
    is_exact = known.width == 1 and is_own_fingerprint(known.dtypes[0])

    def find(part: pl.DataFrame) -> tuple[Array, bool]:
        places = index.find(fingerprint(part.get_columns()))
        return places, is_exact or known[places[places >= 0]].equals(part.filter(places >= 0))

    parts, confirmed = zip(*in_parallel(find, wanted.iter_slices(2 * PIECE)), strict=True)
    places = pl.Series(np.concatenate(parts))
    return places.set(places < 0, None).cast(pl.UInt32) if all(confirmed) else None
