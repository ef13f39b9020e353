"""Keeping a page within its size: first show fewer slices, then fewer items, and say how many."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from modelgate.report.numbers import counted
from modelgate.report.outcome import Outcome

T = TypeVar("T")


class Fitted(NamedTuple):
    shown: str
    # A sentence on what was left out, if anything was.
    rest: str


def fit(items: Sequence[T], render: Callable[[T], str], size: int, noun: str) -> Fitted:
    """The first items that fit in `size` bytes."""
    parts = []
    for item in items:
        part = render(item)
        size -= len(part.encode())
        if size < 0:
            break
        parts.append(part)
    rest = len(items) - len(parts)
    return Fitted("".join(parts), f"{counted(rest, f'more {noun}')} not shown." if rest else "")


def fit_checks(outcomes: Sequence[Outcome], render: Callable[..., str], size: int, slices: int) -> Fitted:
    """`render(outcome, limit=...)` shows up to `limit` slices of a check."""
    while True:
        fitted = fit(outcomes, partial(render, limit=slices), size, "check")
        if not fitted.rest or slices == 1:
            return fitted
        slices = max(slices // 3, 1)
