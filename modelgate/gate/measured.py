"""What was measured for one check: arrays with an entry for each of its results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from modelgate.engine.terms import Array
from modelgate.inference.estimate import Doubt, Estimate, Reason
from modelgate.inference.interval import Interval
from modelgate.inference.paired import unpaired_difference
from modelgate.policy.model import Rule

if TYPE_CHECKING:
    from modelgate.gate.periods import Periods

T = TypeVar("T")
Remark = TypeVar("Remark", Reason, Doubt)


class Sizes(NamedTuple):
    """Counts of rows, for each result."""

    rows: Array
    # The rows of the rarer true class, if the check asks.
    class_rows: Array
    missing: Array
    # The rows that it would have if none were missing; and whether it lost too many of them.
    wanted: Array
    lost: Array

    @classmethod
    def of(cls, rows: Array, class_rows: Array | None = None) -> Sizes:
        none = np.zeros(len(rows))
        return cls(rows, rows if class_rows is None else class_rows, none, rows, none > 0)

    def total(self, chosen: Array) -> Sizes:
        """The sizes of one result that sums up the chosen ones, as a gap does."""
        return Sizes.of(self.rows[chosen].sum(keepdims=True))._replace(
            missing=self.missing[chosen].sum(keepdims=True)
        )


@dataclass(frozen=True)
class Measured:
    """Arrays over the results of one check."""

    # A column for each slice key; None for the whole table.
    slices: pl.DataFrame | None
    sizes: Sizes
    model: Interval
    reference: Interval | None = None
    # The value minus the reference.
    difference: Interval | None = None
    # The value minus `bar_factor` times the reference. It is `difference`, unless the margin is a per cent.
    excess: Interval | None = None
    p_value: Array | None = None
    # For a watch: its values in every period, for one class after another.
    periods: tuple[Periods, ...] = ()
    # The slices of the reference table that must be present, and are judged however small they are.
    expected: pl.DataFrame | None = None

    @property
    def decisive(self) -> Interval:
        """The interval whose width counts against the bar."""
        return self.excess or self.model

    def with_estimate(self, **changes: Any) -> Measured:
        """Replaces these fields of the model's estimate."""
        return replace(self, model=replace(self.model, estimate=replace(self.model.estimate, **changes)))

    def undefined_by(self, *reasons: Reason) -> Measured:
        """These reasons come before the metric's own, which they are likely to have caused."""
        return self.with_estimate(undefined=(*reasons, *self.model.estimate.undefined))

    def take(self, index: Array) -> Measured:
        parts = (self.reference, self.difference, self.excess)
        reference, difference, excess = (part and part.take(index) for part in parts)
        sizes = Sizes(*(counts[index] for counts in self.sizes))
        p = None if self.p_value is None else self.p_value[index]
        return Measured(None, sizes, self.model.take(index), reference, difference, excess, p)

    def compared(self, rule: Rule) -> Measured:
        """Adds the unpaired difference from the reference, unless there is a paired one already."""
        if not self.reference or self.difference:
            return self
        factors = np.ones_like(self.model.value), bar_factor(rule, self.reference.value)
        plain, excess = (unpaired_difference(self.model, self.reference, factor) for factor in factors)
        return replace(self, difference=plain, excess=excess)


def bar_factor(rule: Rule, reference: Array) -> Array:
    """What the reference is multiplied by in the bar."""
    return 1 + rule.bar * np.sign(reference) if rule.relative else np.ones_like(reference)


def undefined(rows: Array, why: str) -> Measured:
    """Results that have these numbers of rows, and no value."""
    absent = Estimate(np.full(len(rows), np.nan)).unless(np.full(len(rows), True), why)
    return Measured(None, Sizes.of(rows), Interval(absent))


def stacked(parts: Sequence[Measured], slices: pl.DataFrame) -> Measured:
    """One class's results after another's. The same code measured each, so they have the same parts."""
    return Measured(
        slices,
        Sizes(*map(np.concatenate, zip(*(part.sizes for part in parts), strict=True))),
        _stack_intervals([part.model for part in parts]),
        _if_given(_stack_intervals, [part.reference for part in parts]),
        _if_given(_stack_intervals, [part.difference for part in parts]),
        _if_given(_stack_intervals, [part.excess for part in parts]),
        _if_given(np.concatenate, [part.p_value for part in parts]),
        tuple(periods for part in parts for periods in part.periods),
    )


def _if_given(stack: Callable[[list[T]], T], parts: Sequence[T | None]) -> T | None:
    given = [part for part in parts if part is not None]
    return stack(given) if given else None


def _stack_intervals(parts: Sequence[Interval]) -> Interval:
    def ends(tail: float) -> tuple[Array, Array]:
        low, high = np.concatenate([part.at(tail) for part in parts], axis=1)
        return low, high

    estimates = [part.estimate for part in parts]
    estimate = Estimate(
        np.concatenate([each.value for each in estimates]),
        _stack_remarks([each.undefined for each in estimates]),
        doubts=_stack_remarks([each.doubts for each in estimates]),
        shown=estimates[0].shown,
        threshold=_if_given(np.concatenate, [each.threshold for each in estimates]),
    )
    variance = _if_given(np.concatenate, [part.variance for part in parts])
    return Interval(estimate, ends if parts[0].ends else None, variance)


def _stack_remarks(parts: Sequence[Sequence[Remark]]) -> tuple[Remark, ...]:
    return tuple(
        same[0]._replace(slices=np.concatenate([each.slices for each in same]))
        for same in zip(*parts, strict=True)
    )
