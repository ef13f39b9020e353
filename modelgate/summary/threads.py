"""Work on all cores. NumPy and Polars release the GIL, so threads are enough."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")

# Beyond this, threads mostly wait for the GIL while each holds a batch in memory.
MOST_THREADS = 8


def thread_count() -> int:
    import polars as pl

    return min(pl.thread_pool_size(), MOST_THREADS)


@cache
def _warm_allocator() -> None:
    """Once glibc has seen a large block freed, it reuses smaller ones instead of mapping fresh pages."""
    np.empty(8 << 20, dtype=np.uint8)


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in order, reading only a few items ahead."""
    # Zero denominators and overflow give NaN or infinity, which end as an undefined check.
    quiet = np.errstate(all="ignore")(function)
    stream = iter(items)
    first = list(islice(stream, 2))
    if len(first) < 2:
        yield from map(quiet, first)
        return

    from concurrent.futures import ThreadPoolExecutor

    _warm_allocator()
    threads = thread_count()
    with ThreadPoolExecutor(threads) as pool:
        stream = chain(iter(first), stream)
        del first
        pending = deque(pool.submit(quiet, item) for item in islice(stream, threads + 1))
        while pending:
            pending.extend(pool.submit(quiet, item) for item in islice(stream, 1))
            yield pending.popleft().result()
