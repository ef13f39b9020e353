"""Keeps a page within its size, by showing fewer slices and then fewer items."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from modelgate.report.numbers import counted
from modelgate.report.outcome import Outcome

T = TypeVar("T")


class Truncated(NamedTuple):
    shown: str
    # A sentence that says how many items were left out, or empty if none were.
    rest: str


def truncate(items: Sequence[T], render: Callable[[T], str], size: int, noun: str) -> Truncated:
    """The first items that fit in `size` bytes."""
    parts = []
    for item in items:
        part = render(item)
        size -= len(part.encode())
        if size < 0:
            break
        parts.append(part)
    rest = len(items) - len(parts)
    return Truncated("".join(parts), f"{counted(rest, f'more {noun}')} not shown." if rest else "")


def truncate_checks(
    outcomes: Sequence[Outcome], render: Callable[..., str], size: int, slices: int
) -> Truncated:
    """`render(outcome, limit=...)` shows up to `limit` slices of a check."""
    while True:
        truncated = truncate(outcomes, partial(render, limit=slices), size, "check")
        if not truncated.rest or slices == 1:
            return truncated
        slices = max(slices // 3, 1)
