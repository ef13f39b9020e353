"""Keeping a page within its size: first show fewer slices, then fewer items, and say how many."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from modelgate.report.numbers import counted
from modelgate.report.outcome import Outcome

T = TypeVar("T")


def fit(items: Sequence[T], render: Callable[[T], str], size: int, noun: str) -> tuple[str, str]:
    """The first items that fit in `size` bytes, and a sentence on the rest, if there are any."""
    parts = []
    for item in items:
        part = render(item)
        size -= len(part.encode())
        if size < 0:
            break
        parts.append(part)
    rest = len(items) - len(parts)
    return "".join(parts), f"{counted(rest, f'more {noun}')} not shown." if rest else ""


def fit_checks(
    outcomes: Sequence[Outcome], render: Callable[..., str], size: int, slices: int
) -> tuple[str, str]:
    """`render(outcome, limit=...)` shows up to `limit` slices of a check."""
    while True:
        shown, rest = fit(outcomes, partial(render, limit=slices), size, "check")
        if not rest or slices == 1:
            return shown, rest
        slices = max(slices // 3, 1)
