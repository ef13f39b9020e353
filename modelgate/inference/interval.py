"""Score intervals, for any metric that gives its influence. The variance may grow away from the value.

Each end lies a distance d from the value, where d² = q²(1 − d/D)(V + b·d). V is the variance, D the
distance to the metric's limit, and b the step of one more extreme unit. For a rate this is Wilson's.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modelgate.engine.reducer import Plan, ask
from modelgate.engine.spread import MeanGradient
from modelgate.engine.sums import Moments, Powers
from modelgate.engine.terms import Array
from modelgate.inference.distributions import normal_quantile, t_quantile
from modelgate.inference.estimate import Doubt, Ends, Estimate, Influence

# Fewer clusters, or fewer rows of an unbounded loss, say too little about their own spread.
FEWEST_UNITS = 20
# A continuity correction: the share of one unit's step that is added to both ends of the interval.
# Without it, one lucky row would prove a small rate.
CONTINUITY = {"count": 0.5, "bounded": 0.25, "ranks": 0.0, "unbounded": 0.0}


@dataclass(frozen=True)
class Interval:
    """An estimate with its interval at any level."""

    estimate: Estimate
    ends: Ends | None = None
    variance: Array | None = None
    # By slice and stratum, if the rows were read for it.
    powers: Powers | None = None

    @property
    def value(self) -> Array:
        return self.estimate.value

    def at(self, tail: float) -> tuple[Array, Array]:
        """The ends that each miss with probability `tail`. An exact value is both of its own ends."""
        return (self.value, self.value) if self.ends is None else self.ends(tail)

    def take(self, index: Array) -> Interval:
        """Some of the slices, in another order. Rows can no longer be traced to it."""
        own, size, explain = self.estimate, len(self.value), self.estimate.explain

        def ends(tail: float) -> tuple[Array, Array]:
            low, high = self.at(tail)
            return low[index], high[index]

        def taken(remarks: Any) -> Any:
            return tuple(each._replace(slices=np.broadcast_to(each.slices, size)[index]) for each in remarks)

        estimate = Estimate(
            own.value[index],
            taken(own.undefined),
            doubts=taken(own.doubts),
            shown=own.shown,
            threshold=None if own.threshold is None else own.threshold[index],
            notes=own.notes,
            explain=explain and (lambda slices: explain(index[slices].tolist())),
        )
        return Interval(estimate, self.ends and ends, None if self.variance is None else self.variance[index])


def with_interval(estimate: Estimate, *, by_stratum: bool = False) -> Plan[Interval]:
    """`by_stratum` keeps the power sums of each stratum apart, as `p_value` needs them."""
    if estimate.square is not None:
        return _rooted(estimate, (yield from with_interval(estimate.square)))
    influence = estimate.influence
    if influence is None:
        return Interval(estimate, estimate.ends)
    clustered = influence.selection.cluster is not None
    if influence.variance is not None and not clustered:
        return _around(estimate, influence, influence.variance())

    strata = influence.strata if by_stratum and not clustered else None
    highest = 3 if influence.kind == "unbounded" else 2
    powers = yield from _powers(
        Moments(influence.selection, influence.gradient(), strata, 2 if strata else 1, highest)
    )
    pooled = Powers(*(power.sum(axis=1) for power in powers))
    if influence.kind == "unbounded":
        influence = _with_skew(influence, pooled)
        flat = pooled.squares <= (1e-13 * estimate.value) ** 2
        estimate = estimate.doubting(Doubt(flat, "every row has the same loss, so its spread is unknown"))
    elif not clustered:
        return replace(_around(estimate, influence, pooled.squares), powers=powers)
    few = f"an interval from fewer than {FEWEST_UNITS} {'clusters' if clustered else 'values'} proves nothing"
    estimate = estimate.doubting(Doubt(pooled.units < FEWEST_UNITS, few))
    freedom = np.maximum(pooled.units - 1, 1)
    variance = pooled.squares * pooled.units / freedom
    return replace(_around(estimate, influence, variance, freedom), powers=powers)


def _powers(need: Moments) -> Plan[Powers]:
    term, known = need.term, None
    if isinstance(term, MeanGradient) and term.selection == need.selection and need.group is None:
        known = term.central.powers(cubed=need.highest == 3)
    return known or (yield from ask(need))


def _around(
    estimate: Estimate, influence: Influence, variance: Array, freedom: Array | None = None
) -> Interval:
    """Uses Student's t if degrees of `freedom` are given, and otherwise the normal distribution."""
    # With clusters, a rate is a mean of the clusters' shares, which are less discrete than single rows.
    kind = "bounded" if influence.kind == "count" and freedom is not None else influence.kind
    steps = (influence.step_down, influence.step_up)
    variance = variance + influence.hidden

    def ends(tail: float) -> tuple[Array, Array]:
        q = normal_quantile(tail) if freedom is None else t_quantile(tail, freedom)
        return score_interval(
            estimate.value, variance, steps, influence.limits, q, CONTINUITY[kind], influence.bias
        )

    return Interval(estimate, ends, variance)


def _rooted(estimate: Estimate, square: Interval) -> Interval:
    def ends(tail: float) -> tuple[Array, Array]:
        low, high = square.at(tail)
        return np.sqrt(low), np.sqrt(high)

    variance = None if square.variance is None else square.variance / (4 * square.value)
    return Interval(replace(estimate, doubts=square.estimate.doubts), ends, variance)


def _with_skew(influence: Influence, powers: Powers) -> Influence:
    """Sets the steps of an unbounded loss: an extreme unit is three times a typical one on that side.

    The factor grows if a few units make up most of the variance, since the next may be larger still.
    """
    size = 3 * (1 + 2 * (powers.absolute_cubes / powers.squares) ** 2 / powers.squares)
    below, above = (
        np.nan_to_num(size / 2 * (powers.absolute_cubes + sign * powers.cubes) / powers.squares)
        for sign in (-1, 1)
    )
    return replace(
        influence,
        step_down=np.maximum(influence.step_down, below),
        step_up=np.maximum(influence.step_up, above),
    )


def score_interval(
    value: Any,
    variance: Any,
    steps: tuple[Any, Any],
    limits: tuple[Any, Any],
    q: Any,
    continuity: float = CONTINUITY["count"],
    bias: tuple[Any, Any] = (0.0, 0.0),
) -> tuple[Array, Array]:
    """The formula at the top of this file. `steps`, `limits` and `bias` are for the lower and upper end."""
    slack = (steps[0] + steps[1]) * continuity if continuity else 0.0
    low = value - _distance(variance, steps[0], value - limits[0], q) - (slack + bias[0])
    high = value + _distance(variance, steps[1], limits[1] - value, q) + (slack + bias[1])
    return np.minimum(np.maximum(low, limits[0]), value), np.maximum(np.minimum(high, limits[1]), value)


def _distance(variance: Any, step: Any, room: Any, q: Any) -> Any:
    room = np.maximum(room, 1e-12)
    a = 1 + q * q * step / room
    b = q * q * (step - variance / room)
    return (b + np.sqrt(b * b + 4 * a * q * q * variance)) / (2 * a)


def rate_interval(rate: Any, share: Any, tail: float) -> tuple[Array, Array]:
    """The interval of a rate. One unit has this `share` of the weight: 1/n for plain rows."""
    rate = np.clip(rate, 0, 1)
    steps = (rate * share, (1 - rate) * share)
    return score_interval(rate, rate * steps[1], steps, (0, 1), normal_quantile(tail))
