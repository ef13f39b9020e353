"""What a metric returns: its value in each slice, and how the rows move it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from modelgate.engine.terms import Array, Term, Total, apply, lookup
from modelgate.engine.view import Selection

# The ends of an interval that misses each side with the given probability.
Ends = Callable[[float], tuple[Array, Array]]


class Reason(NamedTuple):
    """Why the value is undefined in some slices."""

    slices: Array
    text: str


class Doubt(NamedTuple):
    """Slices whose interval cannot prove a pass. Unless `may_fail`, it cannot prove a failure either."""

    slices: Array
    text: str
    may_fail: bool = False
    # How many rows would remove the doubt, if that is known.
    rows: Any = 0


class Share(NamedTuple):
    """A part of a column's values, and its share of the rows in the reference and in the data."""

    # A `bin` holds numbers, and the `rest` unnamed categories. A `gap` is where ks_distance was found.
    kind: Literal["bin", "category", "new", "rest", "missing", "gap"]
    name: str
    before: float
    now: float


# Gives the shares behind the value, for each of a few slices.
Explain = Callable[[Sequence[int]], list[list[Share]]]


@dataclass(frozen=True)
class Influence:
    """How single rows move a metric, from which its interval is built."""

    selection: Selection
    # ∂metric/∂weight for each row. Built on demand, as it can cost a pass.
    gradient: Callable[[], Term]
    # How far one more extreme unit would move the value, each way.
    step_down: Any
    step_up: Any
    limits: tuple[Any, Any]
    # A `count` takes only discrete values, a `bounded` mean may do so, and a statistic of `ranks` is
    # smooth. For an `unbounded` loss, the steps are estimated from the skew of the rows.
    kind: Literal["count", "bounded", "ranks", "unbounded"]
    # Σ(weight × gradient)², where that is known without a pass over the rows.
    variance: Callable[[], Array] | None = None
    # A flag whose two sides are separate samples, as the classes are in DeLong's test.
    strata: Term | None = None
    # How far noise alone may have raised the value, and lowered it.
    bias: tuple[Any, Any] = (0.0, 0.0)
    # Variance to add to what the rows show. A class of one row, for example, shows none.
    hidden: Any = 0.0


@dataclass(frozen=True)
class Estimate:
    value: Array
    undefined: tuple[Reason, ...] = ()
    # An interval comes from the influence; or from `ends`, for a metric that has none; or not at all.
    influence: Influence | None = None
    ends: Ends | None = None
    # If the value is the square root of another estimate, so are the ends of its interval.
    square: Estimate | None = None
    doubts: tuple[Doubt, ...] = ()
    # The value to show where it is undefined.
    shown: float = math.nan
    threshold: Array | None = None
    notes: tuple[str, ...] = ()
    explain: Explain | None = None

    @property
    def defined(self) -> Array:
        defined = np.isfinite(self.value)
        for reason in self.undefined:
            defined &= ~reason.slices
        return defined

    def unless(self, slices: Array, reason: str) -> Estimate:
        return replace(self, undefined=(*self.undefined, Reason(slices, reason)))

    def doubting(self, doubt: Doubt) -> Estimate:
        return replace(self, doubts=(*self.doubts, doubt))

    def stepping_up(self, step: Array) -> Estimate:
        """Allows that one more unit might raise the value by `step`, even if no row seen so far would."""
        assert self.influence is not None
        return replace(self, influence=replace(self.influence, step_up=step))


def rescaled(estimate: Estimate, factor: float, offset: float) -> Estimate:
    """factor × estimate + offset."""
    assert estimate.influence is not None
    influence = linear([(np.full(len(estimate.value), factor), estimate.influence)])
    limits = (influence.limits[0] + offset, influence.limits[1] + offset)
    return replace(
        estimate, value=factor * estimate.value + offset, influence=replace(influence, limits=limits)
    )


def square_root(square: Estimate) -> Estimate:
    assert square.influence is not None
    value = np.sqrt(square.value)
    derivative = np.where(value > 0, 0.5 / value, 0.0)
    influence = replace(linear([(derivative, square.influence)]), limits=(0.0, math.inf))
    return replace(square, value=value, influence=influence, square=square)


def linear(parts: Sequence[tuple[Array, Influence]]) -> Influence:
    """The influence of Σ factor × estimate. A part counts for nothing where its factor is 0."""

    def total(
        ends: Callable[[Influence], tuple[Any, Any]], size: Callable[[Array], Array]
    ) -> tuple[Any, Any]:
        """A negative factor turns a part's lower side into the upper one."""
        sums: list[Any] = [0.0, 0.0]
        for factor, part in parts:
            for side, (same, other) in enumerate((ends(part), ends(part)[::-1])):
                sums[side] += np.where(factor == 0, 0.0, size(factor) * np.where(factor > 0, same, other))
        return sums[0], sums[1]

    def gradient() -> Term:
        return Total([apply(_times, lookup(factor), part.gradient()) for factor, part in parts])

    step_down, step_up = total(lambda part: (part.step_down, part.step_up), np.abs)
    (factor, first), alone = parts[0], len(parts) == 1
    known = first.variance if alone else None
    variance = None if known is None else lambda: factor**2 * known()
    kind = "unbounded" if any(part.kind == "unbounded" for _, part in parts) else first.kind
    return replace(
        first,
        gradient=gradient,
        step_down=step_down,
        step_up=step_up,
        limits=total(lambda part: part.limits, np.positive),
        kind=kind,
        variance=variance,
        hidden=sum(np.where(factor == 0, 0.0, factor**2 * part.hidden) for factor, part in parts),
        bias=total(lambda part: part.bias, np.abs),
    )


def _times(factor: Any, values: Any) -> Any:
    product = factor * values
    return product if np.all(factor) else np.where(factor == 0, 0.0, product)
