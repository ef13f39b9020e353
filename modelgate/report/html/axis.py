"""Axes: where a number goes, and which round numbers to label."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from modelgate.report.numbers import notation_for


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    warp: Callable[[float], float] = float

    def __call__(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end."""
        # Halved, so that the widest range of floats does not overflow.
        low, high, value = (self.warp(number) / 2 for number in (self.low, self.high, value))
        return min(max((value - low) / (high - low), 0), 1)


def linear(low: float, high: float, *, seconds: bool = False, ticks: int = 5) -> Axis:
    size = max(abs(low), abs(high))
    if high - low <= max(size * 1e-12, 1e-300):
        room = size / 10 if size > 1e-290 else 1
        return linear(low - room, high + room, seconds=seconds, ticks=ticks)
    unit = notation_for(size, seconds=seconds)
    least = (high / ticks - low / ticks) / unit.per_unit
    power = 10.0 ** math.floor(math.log10(least))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= least * 0.999)
    first, last = (end / unit.per_unit / step for end in (low, high))
    values = [n * step for n in range(math.ceil(first - 1e-9), math.floor(last + 1e-9) + 1)]
    return Axis(low, high, tuple((v * unit.per_unit, _label(v, step) + unit.unit) for v in values))


def around(values: Iterable[float | None], *, seconds: bool = False) -> Axis:
    """An axis with some room on both sides. It has no negative tick unless a value is negative."""
    known = [value for value in values if value is not None and abs(value) < 1e300] or [0]
    low, high = min(known), max(known)
    room = (high - low) / 8 or abs(high) / 10 or 1
    axis = linear(low - room, high + room, seconds=seconds)
    ticks = tuple(tick for tick in axis.ticks if tick[0] >= 0 or low < 0)
    return Axis(axis.low, axis.high, ticks)


def log_odds(low: float, high: float) -> Axis:
    """An axis for probabilities that crowd near 0 or 1, which it spreads out."""
    near_zero = [(10.0**-n, f"1e-{n}" if n > 3 else f"{10.0**-n:g}") for n in range(1, 16)]
    near_one = [(1 - value, f"1−{label}" if "e" in label else f"{1 - value:g}") for value, label in near_zero]
    bare = Axis(low, high, (), _logit)
    ticks: list[tuple[float, str]] = []
    for tick in sorted([(0.5, "0.5"), *near_zero, *near_one], key=lambda tick: abs(tick[0] - 0.5)):
        if low <= tick[0] <= high and all(abs(bare(tick[0]) - bare(other)) > 0.17 for other, _ in ticks):
            ticks.append(tick)
    return Axis(low, high, tuple(ticks), _logit)


def dates(first: float, last: float) -> Axis:
    """Between two POSIX times."""
    pattern = "%d %b %H:%M" if last - first < 3 * 86_400 else "%d %b %Y"
    room = (last - first) / 7 or 1
    ticks = tuple(
        (time, datetime.fromtimestamp(time, UTC).strftime(pattern)) for time in sorted({first, last})
    )
    return Axis(first - room / 3, last + room, ticks)


def _logit(probability: float) -> float:
    probability = min(max(probability, 1e-16), 1 - 1e-16)
    return math.log(probability / (1 - probability))


def _label(value: float, step: float) -> str:
    if value == 0:
        return "0"
    if not 1e-5 <= step < 1e12:
        return f"{value:.12g}"
    scale, suffix = next(((s, x) for s, x in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if step >= s), (1, ""))
    return f"{value / scale:,.{max(0, -math.floor(math.log10(step / scale) + 1e-9))}f}{suffix}"


UNIT = linear(0, 1)
