"""Work on all cores. NumPy and Polars release the GIL, so threads are enough."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from threading import current_thread
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from modelgate.errors import PolicyError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")
R = TypeVar("R")

# Beyond this, threads mostly wait for the GIL while each holds a batch in memory.
MOST_THREADS = 8
_NAME = "modelgate"


def thread_count() -> int:
    import polars as pl

    return min(pl.thread_pool_size(), MOST_THREADS)


@cache
def _first_process() -> int:
    """A forked process inherits the answer that its parent cached."""
    return os.getpid()


def require_live_threads() -> None:
    """Call before a run. Polars' threads do not survive a fork, and it would wait for them for ever."""
    if _first_process() != os.getpid():
        raise PolicyError(
            "This process was forked from one that had already run modelgate, and Polars would hang in it. "
            'Start workers with multiprocessing.get_context("spawn"), or use threads.'
        )


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process id: threads hold memory of their own, and do not survive a fork."""
    from concurrent.futures import ThreadPoolExecutor

    # Once any array this large has been freed, glibc reuses memory for NumPy's temporary arrays instead of
    # mapping fresh pages for each. Without it, AUC and drift take half as long again.
    np.empty(30 << 20, dtype=np.uint8)
    return ThreadPoolExecutor(thread_count(), _NAME)


def in_background(work: Callable[[], object]) -> None:
    """Start work early. Errors are dropped, since the caller does the work again when it needs it."""
    _pool(os.getpid()).submit(work)


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in order, reading only a few items ahead."""
    # Zero denominators and overflow give NaN or infinity, which end as an undefined check.
    quiet = np.errstate(all="ignore")(function)
    stream = iter(items)
    first = list(islice(stream, 2))
    # A worker does nested work itself, since waiting for other workers could deadlock.
    alone = len(first) < 2 or current_thread().name.startswith(_NAME)
    # Unlike the list itself, its iterator frees the first items once they have been read.
    stream = chain(iter(first), stream)
    del first
    if alone:
        yield from map(quiet, stream)
        return

    pool = _pool(os.getpid())
    pending = deque(pool.submit(quiet, item) for item in islice(stream, thread_count() + 1))
    try:
        while pending:
            pending.extend(pool.submit(quiet, item) for item in islice(stream, 1))
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def with_results(function: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
    return in_parallel(lambda item: (item, function(item)), items)
