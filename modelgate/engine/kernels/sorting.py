"""Sorting on all cores, and cutting sorted arrays into pieces."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelgate.engine.terms import Array
from modelgate.engine.threads import in_parallel, thread_count

# Small enough that a piece's temporary arrays stay in the cache.
PIECE = 1 << 16
# Between these, the bits of integers are in the same order as ordinary floats, which sort a fifth quicker.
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
        largest_first = sorted(arrays, key=len, reverse=True)
        arrays = [half for halves in in_parallel(split, largest_first) for half in halves]


def cuts_between_runs(ordered: Array, marks: Array) -> list[int]:
    """Positions from 0 to the end that cut just before each of `marks`, so that ties stay together."""
    return sorted({0, *np.searchsorted(ordered, marks).tolist(), len(ordered)})


def descending(scores: Array, bits: int) -> Array:
    """Integers of so many bits that never rise when the score does."""
    pattern = (0.0 - scores).view(np.int64)  # Unlike negation, this makes −0.0 and 0.0 the same.
    pattern ^= (pattern >> 63) | np.int64(-(1 << 63))
    return (pattern.view(np.uint64) >> (64 - bits)).view(np.int64)
