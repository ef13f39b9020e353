"""Holds measured values against a rule's bar, in every slice at once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from modelgate.gate.measure import Measured, bar_factor
from modelgate.gate.results import Results
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Estimate
from modelgate.inference.interval import Bounds
from modelgate.policy.model import Check, Rule
from modelgate.summary.terms import Array

DEFAULT_CONFIDENCE = 0.95
# Within this, relative to the bar, a value equals it.
TOLERANCE = 1e-12


@dataclass(frozen=True)
class Bar:
    """The values that meet a rule: from `low` to `high`, either of which may be None."""

    low: Any
    high: Any
    strict: bool
    slack: Any

    @classmethod
    def of(cls, rule: Rule, bar: Any, scale: Any) -> Bar:
        low, high = (None, bar) if rule.operator in ("<=", "<") else (bar, rule.upper_bar)
        slack = TOLERANCE * np.maximum(abs(bar), abs(scale))
        return cls(low, high, rule.operator in ("<", ">"), slack)

    def _reaches(self, margin: Any) -> Any:
        return margin > self.slack if self.strict else margin >= -self.slack

    def margin(self, low: Any, high: Any) -> Any:
        """How far all the values from `low` to `high` are inside."""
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
    reference = measured.reference.value if measured.reference else 0.0
    level = rule.bar
    if measured.reference:
        level = reference * bar_factor(rule, reference) + (0.0 if rule.relative else rule.bar)  # type: ignore[arg-type, assignment]
    bar = Bar.of(rule, level, reference if measured.reference else rule.upper_bar or 0.0)
    results = Results(measured.rows)
    results.mark(bar.holds_all(model.value, model.value), "pass")

    low, high = model.at(tail)
    if model.ends:
        decisive = measured.excess or model
        shift = model.value - decisive.value

        def span(at: float) -> tuple[Array, Array]:
            ends = (low, high) if decisive is model and at == tail else decisive.at(at)
            return ends[0] + shift, ends[1] + shift

        if check.confidence:
            _demand_proof(
                check,
                results,
                bar,
                model.value,
                decisive,
                span(tail),
                span(tail / compared) if check.inconclusive_passes else None,
            )
        else:
            results.mark(
                results.are("pass") & ~bar.holds_all(*span(tail)), "pass", "the interval crosses the bar"
            )

    defined = model.estimate.defined & (measured.rows > 0)
    numbers = {
        "value": model.value,
        "margin": bar.margin(model.value, model.value),
        "threshold": model.estimate.threshold,
    }
    numbers |= {"low": low, "high": high} if model.ends else {}
    if measured.difference and measured.difference.ends:
        ends = measured.difference.at(tail)
        numbers |= {"difference_low": ends[0], "difference_high": ends[1], "p_value": measured.p_value}
    if measured.reference:
        known = measured.reference.estimate.defined
        results.mark(rule.relative & (reference == 0), "undefined", f"a per cent of a {rule.reference} of 0")
        _mark_undefined(
            results,
            measured.reference.estimate,
            f"for the {rule.reference}, " * (rule.reference != "previous"),
        )
        level, results.numbers["reference"] = (np.where(known, v, np.nan) for v in (level, reference))  # type: ignore[assignment]
        numbers |= {
            name: np.where(known, numbers[name], np.nan)
            for name in _COMPARISON
            if numbers.get(name) is not None
        }
    _mark_undefined(results, model.estimate)
    results.mark(measured.rows == 0, "undefined", "there are no rows")
    results.numbers |= {
        name: np.where(defined, values, np.nan) for name, values in numbers.items() if values is not None
    }
    results.numbers |= {"bar": level, "value": np.where(defined, model.value, model.estimate.shown)}
    results.numbers["rows_needed"] = np.where(
        results.are("inconclusive"), results.numbers["rows_needed"], np.nan
    )
    return results


_COMPARISON = ("margin", "difference_low", "difference_high", "p_value")


def _mark_undefined(results: Results, estimate: Estimate, prefix: str = "") -> None:
    results.mark(
        ~np.isfinite(estimate.value), "undefined", f"{prefix}the values are too large to compute with"
    )
    for slices, reason in reversed(estimate.undefined):
        results.mark(slices, "undefined", prefix + reason)


def _demand_proof(
    check: Check,
    results: Results,
    bar: Bar,
    value: Array,
    decisive: Bounds,
    span: tuple[Array, Array],
    corrected: tuple[Array, Array] | None,
) -> None:
    results.mark(True, "inconclusive", "the interval crosses the bar")
    results.mark(
        bar.holds_none(*span), "inconclusive", "among this many slices, one may miss the bar by chance"
    )
    results.mark(bar.holds_all(*span), "pass")
    results.mark(bar.holds_none(*(corrected or span)), "fail")
    needed = _rows_needed(check, results.rows, bar, value, decisive, corrected or span)
    for doubt in decisive.estimate.doubts:
        doubted = doubt.slices & ~(results.are("fail") & doubt.may_fail)
        needed = np.where(
            doubted,
            np.fmax(np.where(results.are("inconclusive"), needed, np.nan), doubt.rows or np.nan),
            needed,
        )
        results.mark(doubted, "inconclusive", doubt.text)
    results.numbers["rows_needed"] = needed


def _rows_needed(
    check: Check, rows: Array, bar: Bar, value: Array, decisive: Bounds, span: tuple[Array, Array]
) -> Array:
    """Where the interval would clear the bar if the value stayed: noise shrinks as 1/√n, and steps as 1/n."""
    margin = bar.margin(value, value)
    reach = np.where(margin > 0, margin - bar.margin(*span), bar.margin(*span[::-1]) - margin)
    noise = reach
    if decisive.variance is not None:
        noise = np.fmin(
            reach, normal_quantile((1 - (check.confidence or 0)) / 2) * np.sqrt(decisive.variance)
        )
    growth = ((noise + np.sqrt(noise**2 + 4 * (reach - noise) * abs(margin))) / (2 * abs(margin))) ** 2
    needed = np.where(abs(margin) > bar.slack, np.maximum(growth * rows, rows + 1), np.nan)
    # Two digits are all that such a guess has.
    step = 10 ** np.maximum(np.floor(np.log10(needed)) - 1, 0)
    return np.ceil(needed / step) * step  # type: ignore[no-any-return]
