"""Sorting: whole arrays on all cores, and the rows within each of many small groups."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from modelgate.engine.terms import Array
from modelgate.engine.threads import in_parallel, thread_count

# Small enough that a piece's temporary arrays stay in the cache.
PIECE = 1 << 16
# Integers in this range keep their order when read as floats, which NumPy sorts a fifth quicker.
SMALLEST_FLOAT_BITS, INFINITY_BITS = 1 << 52, 0x7FF << 52


def sort_all(arrays: Sequence[Array]) -> None:
    """Sort each array of int64 in place. One that holds more than a thread's share is split at its median."""
    share = max(sum(map(len, arrays)) / thread_count(), 4 * PIECE)

    def split(array: Array) -> Sequence[Array]:
        if len(array) <= 1.1 * share:
            are_floats = (
                len(array) > PIECE and array.min() >= SMALLEST_FLOAT_BITS and array.max() < INFINITY_BITS
            )
            array.view(float if are_floats else np.int64).sort()
            return ()
        middle = len(array) // 2
        array.partition(middle)
        return array[:middle], array[middle:]

    while arrays:
        largest_first = sorted(filter(len, arrays), key=len, reverse=True)
        arrays = [half for halves in in_parallel(split, largest_first) for half in halves]


def cuts_between_runs(ordered: Array, marks: Array) -> list[int]:
    """Positions from 0 to the end that cut just before each of `marks`, so that ties stay together."""
    return sorted({0, *np.searchsorted(ordered, marks).tolist(), len(ordered)})


def descending(scores: Array, bits: int) -> Array:
    """Sort keys of so many bits: a higher score gets a lower key, or the same key if scores are close."""
    pattern = (0.0 - scores).view(np.int64)  # Unlike negation, this makes −0.0 and 0.0 the same.
    pattern ^= (pattern >> 63) | np.int64(-(1 << 63))
    return (pattern.view(np.uint64) >> (64 - bits)).view(np.int64)


class Runs:
    """Rows that come one group after another. A group is a run of equal keys."""

    def __init__(self, keys: Array) -> None:
        self.starts = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))
        self.keys = keys[self.starts]
        self.lengths = np.diff(self.starts, append=len(keys))

    @cached_property
    def group(self) -> Array:
        """Each row's group, from 0 within this piece."""
        return np.repeat(np.arange(len(self.starts)), self.lengths)

    @cached_property
    def place(self) -> Array:
        """Each row's place in its group, from 0."""
        return np.arange(len(self.group)) - self.starts.take(self.group)

    def neighbours(self, test: np.ufunc, values: Array) -> Array:
        """For each row, whether the next is in its group, and `test` holds of their values."""
        holds = np.zeros(len(values), dtype=bool)
        test(values[:-1], values[1:], out=holds[:-1])
        holds[self.starts[1:] - 1] = False
        return holds

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, dtype=float)

    def count(self, flags: Array) -> Array:
        return self.lengths if flags.all() else self.sum(flags)

    def by_descending(self, values: Array) -> Array:
        """The permutation that sorts each group, NaN last. Ties come in any order."""
        values, rows = np.fmax(values, -np.inf), np.arange(len(values))
        if not self.neighbours(np.less, values).any():
            return rows
        # Packing group, value and place into one integer makes the sort far quicker. The value loses its
        # last bits, so the result is checked, and a plain sort takes over if it is wrong.
        longest, group_shift = int(self.lengths.max()), 63 - len(self.starts).bit_length()
        start = np.repeat(self.starts, self.lengths)
        keys = descending(values, group_shift - longest.bit_length())
        keys <<= longest.bit_length()
        keys += rows - start
        if longest * len(self.starts) == len(values):
            keys.reshape(-1, longest).sort()
        else:
            keys += self.group << group_shift
            keys.sort()
        order: Array = (keys & ((1 << longest.bit_length()) - 1)) + start
        is_wrong = self.neighbours(np.less, values.take(order)).any()
        return np.lexsort((-values, self.group)) if is_wrong else order


def repeated_values(values: Array) -> Array:
    """The integers that occur more than once, ascending. It sorts `values` in place."""
    # Ids often come in order already. If they do not, the first few usually show it.
    if not all((own[1:] >= own[:-1]).all() for own in (values[:100], values)):
        sort_all([values])
    return without_repeats(values[1:][values[1:] == values[:-1]])


def without_repeats(ordered: Array) -> Array:
    """The distinct values of a sorted array."""
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
