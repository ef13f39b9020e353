"""Holds measured values against a rule's bar, in every slice at once."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.terms import Array
from modelgate.gate.measured import Measured, bar_factor
from modelgate.gate.results import Results
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Estimate
from modelgate.inference.interval import Interval
from modelgate.policy.model import Check, Rule
from modelgate.policy.rules import limits

DEFAULT_CONFIDENCE = 0.95
# A value that is this close to the bar, relative to its size, counts as equal to it.
TOLERANCE = 1e-12
CROSSES = "the interval crosses the bar"

Span = tuple[Array, Array]
_COMPARISON = ("margin", "difference_low", "difference_high", "p_value")


class Bar(NamedTuple):
    """The values that meet a rule: from `low` to `high`, either of which may be None."""

    low: Any
    high: Any
    strict: bool
    # The TOLERANCE, in the metric's own units.
    slack: Any

    @classmethod
    def of(cls, rule: Rule, reference: Interval | None) -> Bar:
        level: Any = rule.bar
        size: Any = rule.upper_bar or 0.0
        if reference:
            size = reference.value
            level = size * bar_factor(rule, size) if rule.relative else size + rule.bar
        low, high = (None, level) if rule.operator in ("<=", "<") else (level, rule.upper_bar)
        return cls(low, high, rule.operator in ("<", ">"), TOLERANCE * np.maximum(abs(level), abs(size)))

    @property
    def level(self) -> Any:
        return self.high if self.low is None else self.low

    def _reaches(self, margin: Any) -> Any:
        return margin > self.slack if self.strict else margin >= -self.slack

    def margin(self, low: Any, high: Any) -> Any:
        """By how much the worst of the values from `low` to `high` meets the bar. A miss is negative."""
        above = np.inf if self.low is None else low - self.low
        below = np.inf if self.high is None else self.high - high
        return np.minimum(above, below)

    def holds_all(self, low: Any, high: Any) -> Any:
        return self._reaches(self.margin(low, high))

    def holds_none(self, low: Any, high: Any) -> Any:
        margin = self.margin(high, low)
        return ~self._reaches(margin) & ~np.isnan(margin)


def judge(check: Check, measured: Measured, compared: int = 1) -> Results:
    """`compared` is how many slices could each fail by chance."""
    rule, model = check.rule, measured.model
    tail = (1 - (check.confidence or DEFAULT_CONFIDENCE)) / 2
    bar = Bar.of(rule, measured.reference)
    results = Results(measured.sizes, model.estimate.explain)
    results.mark(bar.holds_all(model.value, model.value), "pass")
    results.record(value=model.value, margin=bar.margin(model.value, model.value))
    results.record(threshold=model.estimate.threshold, p_value=measured.p_value)

    if model.ends:
        span = low, high = model.at(tail)
        results.record(low=low, high=high)
        results.erase(_spread_is_unknown(model, span), "low", "high")
        if measured.difference:
            low, high = measured.difference.at(tail)
            results.record(difference_low=low, difference_high=high)
            span = _deciding_span(measured, tail)
        allows_nothing = _allows_nothing(rule, bar, model.estimate)
        if check.confidence and not allows_nothing:
            corrects = check.inconclusive_passes and compared > 1
            failing_span = _deciding_span(measured, tail / compared) if corrects else span
            _demand_proof(results, bar, measured, tail, span, failing_span, lenient=check.inconclusive_passes)
        elif not allows_nothing:
            results.mark(results.are("pass") & ~bar.holds_all(*span), "pass", CROSSES)

    results.record(bar=bar.level)
    if reference := measured.reference:
        results.record(reference=reference.value)
        results.erase(~reference.estimate.defined, "reference", "bar", *_COMPARISON)
        is_zero = rule.relative & (reference.value == 0)
        results.mark(is_zero, "undefined", f"a per cent of a {rule.reference} of 0")
        whose = "" if rule.reference == "previous" else f"for the {rule.reference}, "
        _mark_undefined(results, reference.estimate, whose)
    _mark_undefined(results, model.estimate)
    is_empty = measured.sizes.rows == 0
    results.mark(is_empty, "undefined", "there are no rows")
    results.mark(is_empty & (measured.sizes.missing > 0), "undefined", "all its rows are missing")
    undefined = ~model.estimate.defined | is_empty
    results.erase(undefined, "low", "high", "threshold", *_COMPARISON)
    results.erase(~results.are("inconclusive"), "rows_needed")
    results.record(value=np.where(undefined, model.estimate.shown, model.value))
    results.erase(measured.sizes.lost, "value")
    return results


def _allows_nothing(rule: Rule, bar: Bar, estimate: Estimate) -> bool:
    """Whether the bar is at the metric's limit. One row disproves such a rule, and no interval proves it."""
    # One row need not move a quantile, an operating point or a gap, so those keep their interval.
    if rule.reference or rule.across or not estimate.influence:
        return False
    # The data can narrow the limits: the mean of a column of flags is a rate.
    low, high = limits(rule)
    low, high = np.fmax(low, estimate.influence.limits[0]), np.fmin(high, estimate.influence.limits[1])
    at_lowest = bar.high is not None and np.all(bar.high <= low)
    return bool(at_lowest or (bar.low is not None and np.all(bar.low >= high)))


def _spread_is_unknown(interval: Interval, span: Span) -> Any:
    """One series, or rows that are all alike, give an interval of no width, as if it were certain."""
    doubted = np.any([doubt.slices for doubt in interval.estimate.doubts], axis=0)
    return doubted & (span[1] - span[0] <= 1e-9 * abs(interval.value))


def _deciding_span(measured: Measured, tail: float) -> Span:
    """The interval to hold against the bar. With a reference, it has the width of the difference's."""
    low, high = measured.decisive.at(tail)
    shift = measured.model.value - measured.decisive.value
    return low + shift, high + shift


def _mark_undefined(results: Results, estimate: Estimate, whose: str = "") -> None:
    results.mark(
        ~np.isfinite(estimate.value), "undefined", f"{whose}the values are too large to compute with"
    )
    for slices, reason in reversed(estimate.undefined):
        results.mark(slices, "undefined", whose + reason)


def _demand_proof(
    results: Results,
    bar: Bar,
    measured: Measured,
    tail: float,
    span: Span,
    failing_span: Span,
    *,
    lenient: bool,
) -> None:
    """A pass needs all of `span` to meet the bar, and a failure needs all of `failing_span` to miss it."""
    results.mark(True, "inconclusive", CROSSES)
    results.mark(bar.holds_none(*span), "inconclusive", "among this many slices, one may miss by chance")
    results.mark(bar.holds_all(*span), "pass")
    results.mark(bar.holds_none(*failing_span), "fail")
    unsettled = results.are("inconclusive")
    needed = np.where(unsettled, _rows_needed(bar, measured, tail, span, failing_span), np.nan)
    for doubt in measured.decisive.estimate.doubts:
        # Where an inconclusive result would pass, a doubt must not rescue an interval that misses the bar.
        doubted = doubt.slices & ~(results.are("fail") & (doubt.may_fail or lenient))
        needed = np.where(doubted, np.fmax(needed, doubt.rows or np.nan), needed)
        results.mark(doubted, "inconclusive", doubt.text)
    results.record(rows_needed=needed)


def _rows_needed(bar: Bar, measured: Measured, tail: float, span: Span, failing_span: Span) -> Any:
    """How many rows it would take for the interval to clear the bar, if the value stayed as it is.

    The part of the interval that is noise shrinks as 1/√n, and the rest as 1/n.
    """
    value, variance = measured.model.value, measured.decisive.variance
    margin = bar.margin(value, value)
    reach = np.where(margin > 0, margin - bar.margin(*span), bar.margin(*failing_span[::-1]) - margin)
    noise = reach if variance is None else np.fmin(reach, normal_quantile(tail) * np.sqrt(variance))
    growth = ((noise + np.sqrt(noise**2 + 4 * (reach - noise) * abs(margin))) / (2 * margin)) ** 2
    needed = np.where(
        abs(margin) > bar.slack, np.maximum(growth * measured.sizes.rows, measured.sizes.rows + 1), np.nan
    )
    # Two digits are all that such a guess has.
    step = 10 ** np.maximum(np.floor(np.log10(needed)) - 1, 0)
    return np.ceil(needed / step) * step
