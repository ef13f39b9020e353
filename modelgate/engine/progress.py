"""Lets a caller follow the passes over a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Takes the rows done in the current pass, and the table's rows if they are known.
Watcher = Callable[[int, int | None], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watch(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def advance(done: int, total: int | None) -> None:
    if watcher := _watcher.get():
        watcher(done, total)
