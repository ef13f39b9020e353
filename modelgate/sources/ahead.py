"""Working a little ahead of the caller, on other threads."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

In = TypeVar("In")
Out = TypeVar("Out")
_THREADS = 2


def map_ahead(work: Callable[[In], Out], items: Iterable[In]) -> Iterator[tuple[In, Out]]:
    """Each item with its result, in order. Only a few are in hand at once, so memory stays flat."""
    items = iter(items)
    if len(first := list(islice(items, 2))) < 2:
        yield from ((item, work(item)) for item in first)
        return
    items = chain(iter(first), items)
    del first
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_THREADS) as pool:
        submitted = ((item, pool.submit(work, item)) for item in items)
        pending = deque(islice(submitted, _THREADS))
        while pending:
            item, future = pending.popleft()
            result = future.result()
            pending.extend(islice(submitted, 1))
            yield item, result
