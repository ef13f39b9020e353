"""Telling rows apart by fingerprints of their keys: hashing text is ten times quicker than listing it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import polars as pl

from modelgate.engine.kernels.sorting import PIECE, sort_all
from modelgate.engine.terms import Array
from modelgate.engine.threads import in_parallel

# 2⁶⁴ over the golden ratio. Multiplying by it spreads close numbers apart, and never makes two equal.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SAMPLE = 4096
# With up to this many known values, comparing with each is quicker than the hash table.
_FEW = 10
# With more rows than this, a hash table of their keys outgrows the cache, and sorting is twice as quick.
_MOST_HASHED = 1 << 21
_PLACE = "\x1fplace"
_MISSING = -0x5BD1E9955BD1E995


def fingerprint(columns: Sequence[pl.Series]) -> Array:
    """A 64-bit integer for each row. Among a million keys, two share one with a chance of 3 in 10⁸.

    An integer is its own fingerprint, so a column's fingerprints can stand in for it.
    """
    prints = (_fingerprint(column).view(np.uint64) for column in columns)
    return reduce(lambda mixed, own: mixed * _MIXER + own, prints).view(np.int64)


def id_fingerprint(ids: pl.Series) -> Array:
    """The fingerprints of integers or text, in which 7 and "7" are the same, and "007" is not."""
    numbers = ids.cast(pl.Int64, strict=False)
    if ids.dtype.is_integer() and numbers.null_count() == ids.null_count():
        return _fingerprint(numbers)
    text = ids.cast(pl.String)
    is_number = numbers.cast(pl.String).eq_missing(text).to_numpy()
    return np.where(is_number, _fingerprint(numbers), _fingerprint(text).view(np.int64))


def _is_own_fingerprint(dtype: pl.DataType) -> bool:
    return dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)


def _fingerprint(column: pl.Series) -> Array:
    if not _is_own_fingerprint(column.dtype):
        # Polars takes a column called "*" or "^a$" for a pattern.
        return column.alias("").hash().to_numpy()
    wide = column.cast(pl.Int64, wrap_numerical=True)
    return (wide.fill_null(_MISSING) if wide.has_nulls() else wide).to_numpy()


def _span(prints: Array, most: int) -> range | None:
    """The range of the fingerprints, if it is small enough for an array to replace a hash table."""
    if not len(prints) or abs(int(prints[-1]) - int(prints[0])) >= most:
        return None
    low, high = int(prints.min()), int(prints.max())
    return range(low, high + 1) if high - low < most and abs(low) < 2**62 else None


def _run_starts(prints: Array) -> Array | None:
    """Where each run of equal values starts, if they come in runs, as queries and series do."""
    if 8 * np.count_nonzero(np.diff(prints[:_SAMPLE])) > _SAMPLE:
        return None
    opens_run = np.ones(len(prints), dtype=bool)
    np.not_equal(prints[1:], prints[:-1], out=opens_run[1:])
    return np.flatnonzero(opens_run) if 8 * np.count_nonzero(opens_run) < len(prints) else None


def distinct(keys: pl.DataFrame) -> pl.DataFrame:
    """The distinct rows, in the order in which they first occur."""
    firsts = _first_places(fingerprint(keys.get_columns()))
    return pl.DataFrame({column.name: column.gather(firsts) for column in keys})


def _first_places(prints: Array) -> Array:
    """Where each fingerprint first occurs, ascending."""
    if (starts := _run_starts(prints)) is not None:
        return starts[_first_places(prints[starts])]
    span = _span(prints, 8 * len(prints))
    if span is None:
        is_many = len(prints) > _MOST_HASHED
        return _first_places_by_sorting(prints) if is_many else pl.Series(prints).arg_unique().to_numpy()
    first = np.full(len(span), len(prints), dtype=np.uint32)
    # The last write to a slot wins, so writing backwards leaves the first place in it.
    first[prints[::-1] - span.start] = np.arange(len(prints) - 1, -1, -1, dtype=np.uint32)
    is_first = np.zeros(len(prints) + 1, dtype=bool)
    is_first[first] = True
    return np.flatnonzero(is_first[:-1])


def _first_places_by_sorting(prints: Array) -> Array:
    """Sorts the rows' places along with the leading bits of their fingerprints."""
    low = (1 << len(prints).bit_length()) - 1
    keys = (prints.view(np.uint64) * _MIXER).view(np.int64) & ~low
    keys |= np.arange(len(prints))
    sort_all([keys])
    own = prints.take(keys & low)
    keys = keys[np.append(True, own[1:] != own[:-1])]
    is_first = np.zeros(len(prints), dtype=bool)
    is_first[keys & low] = True
    # Two fingerprints with the same leading bits can take turns, and so seem to be new several times.
    shared = np.flatnonzero((keys[1:] & ~low) == (keys[:-1] & ~low))
    doubtful = np.unique(keys[[shared, shared + 1]] & low)
    is_first[doubtful] = pl.Series(prints[doubtful]).is_first_distinct().to_numpy()
    return np.flatnonzero(is_first)


def repeats(columns: Sequence[pl.Series], share: float) -> bool:
    """Whether at least this share of the first rows repeat an earlier one."""
    prints = fingerprint([column[:_SAMPLE] for column in columns])
    return len(_first_places(prints)) <= (1 - share) * len(prints)


def by_value(function: Callable[[pl.Series], pl.Series], column: pl.Series) -> pl.Series:
    """A row-wise function, computed once for each distinct value if a sample says that values repeat."""
    if len(column) < _SAMPLE or not repeats([column], 0.5):
        return function(column)
    prints = fingerprint([column])
    firsts = _first_places(prints)
    values = column.gather(firsts)
    results = function(values)
    if results.equals(values, check_dtypes=True):
        return column
    return results.gather(Index(prints[firsts]).find(prints))


class Index:
    """A hash table of distinct fingerprints. It is built once, where a join would build one per batch."""

    def __init__(self, known: Array) -> None:
        self._known, self._span = known, _span(known, max(4 * len(known), 1 << 16))
        places = np.arange(len(known), dtype=np.int32)
        if self._span is not None:
            # The slot at each end stays empty, and answers for all values outside the range.
            self._table = np.full(len(self._span) + 2, -1, dtype=np.int32)
            self._table[known - (self._span.start - 1)] = places
            return
        self._bits = max((2 * len(known)).bit_length(), 12)
        self._table = np.full(1 << self._bits, -1, dtype=np.int32)
        slots = self._slots(known)
        while len(places):
            free = self._table.take(slots) < 0
            self._table[slots[free]] = places[free]
            displaced = self._table.take(slots) != places
            places, slots = places[displaced], self._next(slots[displaced])

    def find(self, wanted: Array) -> Array:
        """Each fingerprint's place among the known ones, or -1."""
        if self._span is not None:
            return self._table.take(wanted - (self._span.start - 1), mode="clip")
        if len(self._known) <= _FEW:
            return self._find_by_comparing(wanted)
        if (starts := _run_starts(wanted)) is not None:
            return self.find(wanted[starts]).repeat(np.diff(starts, append=len(wanted)))
        slots = self._slots(wanted)
        places = self._table.take(slots)
        rows = np.flatnonzero(self._is_taken_by_another(places, wanted))
        slots = slots[rows]
        while len(rows):
            slots = self._next(slots)
            places[rows] = found = self._table.take(slots)
            further = self._is_taken_by_another(found, wanted[rows])
            rows, slots = rows[further], slots[further]
        return places

    def _find_by_comparing(self, wanted: Array) -> Array:
        places = np.full(len(wanted), -1, dtype=np.int8)
        for number, known in enumerate(self._known, start=1):
            places += (wanted == known).view(np.int8) * np.int8(number)
        return places.astype(np.int32)

    def _slots(self, prints: Array) -> Array:
        mixed: Array = prints.view(np.uint64) * _MIXER
        mixed >>= 64 - self._bits
        return mixed.view(np.int64)

    def _next(self, slots: Array) -> Array:
        following: Array = (slots + 1) & (len(self._table) - 1)
        return following

    def _is_taken_by_another(self, places: Array, wanted: Array) -> Array:
        taken: Array = (self._known.take(places) != wanted) & (places >= 0)
        return taken


def find_rows(wanted: pl.DataFrame, known: pl.DataFrame) -> pl.Series:
    """Where each row of `wanted` is in `known`, or null. Polars' join takes four times as long on text."""
    if wanted.height and not any(column.has_nulls() for column in known):
        places = _by_fingerprint(wanted, known.rechunk())
        if places is not None:
            return places
    numbered = known.with_row_index(_PLACE)
    return wanted.join(numbered, on=wanted.columns, how="left", maintain_order="left")[_PLACE]


def _by_fingerprint(wanted: pl.DataFrame, known: pl.DataFrame) -> pl.Series | None:
    """Returns None if two different keys turn out to share a fingerprint."""
    index = Index(fingerprint(known.get_columns()))
    is_exact = known.width == 1 and _is_own_fingerprint(known.dtypes[0])

    def find(part: pl.DataFrame) -> tuple[Array, bool]:
        places = index.find(fingerprint(part.get_columns()))
        return places, is_exact or known[places[places >= 0]].equals(part.filter(places >= 0))

    parts, confirmed = zip(*in_parallel(find, wanted.iter_slices(2 * PIECE)), strict=True)
    places = pl.Series(np.concatenate(parts))
    return places.set(places < 0, None).cast(pl.UInt32) if all(confirmed) else None
