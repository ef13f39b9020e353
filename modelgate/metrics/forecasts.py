"""Metrics of forecasts: scaled errors, quantiles and intervals."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelgate.inference.estimate import Estimate
from modelgate.metrics import naive
from modelgate.metrics.definition import FINITE, LOSS, RATE, Argument, Call, Domain
from modelgate.metrics.groups import mean_over_groups
from modelgate.metrics.means import mean_of, share_of
from modelgate.metrics.regression import absolute_error, regression
from modelgate.summary.grouped import Members
from modelgate.summary.reducer import Plan
from modelgate.summary.terms import Array
from modelgate.summary.view import View


def mase(view: View, call: Call) -> Plan[Estimate]:
    season = int(call["season"])

    def scaled_error(series: Members) -> tuple[Array, Array]:
        target = series["target"][series.order(series["order"])]
        change = np.where(series.place >= season, abs(target - np.roll(target, season)), 0.0)
        scale = series.sum(change) / (series.lengths - season)
        error = series.sum(absolute_error(series["target"], series["prediction"])) / series.lengths
        return np.where(scale > 0, error / scale, np.nan), np.ones(len(scale), dtype=bool)

    estimate, _ = yield from mean_over_groups(
        view, "series", ("order", "target", "prediction"), scaled_error, LOSS
    )
    reason = (
        f"a series has no scale: it has at most {season} rows, or never changes from one season to the next"
    )
    return estimate.unless(np.isnan(estimate.value), reason)


def pinball(target: Array, quantile: Array, level: float) -> Any:
    shortfall = target - quantile
    return np.maximum(level * shortfall, (level - 1) * shortfall)


METRICS = [
    regression(
        "mase",
        "Each series' error against repeating its value of one season before, averaged over series.",
        "mean over series of (mae / mean |y(t) − y(t − season)|), both on the evaluated rows",
        mase,
        reads={"target": FINITE, "prediction": FINITE, "series": FINITE, "time": FINITE},
        arguments=(Argument("season", "integer", Domain(1), default=1),),
        naive=None,
        aliases=("mean_absolute_scaled_error",),
    ),
    regression(
        "pinball",
        "The loss of a forecast of quantile q: its column in `quantiles`, or else the prediction.",
        "mean(max(q(y − ŷ), (q − 1)(y − ŷ)))",
        mean_of(pinball),
        reads={"target": FINITE, "quantile": FINITE},
        arguments=(Argument("q", domain=Domain(0, 1, open_low=True, open_high=True), required=True),),
        naive=naive.target_quantile,
        aliases=("mean_pinball_loss", "pinball_loss", "quantile_loss"),
    ),
    regression(
        "coverage",
        "The share of targets that fall inside their forecast interval.",
        "mean(lower ≤ y ≤ upper)",
        share_of(lambda target, lower, upper: (lower <= target) & (target <= upper)),
        direction=None,
        limits=RATE,
        reads={"target": FINITE, "lower": FINITE, "upper": FINITE},
        naive=None,
        aliases=("interval_coverage",),
    ),
    regression(
        "interval_width",
        "The mean width of the forecast intervals.",
        "mean(upper − lower)",
        mean_of(lambda lower, upper: upper - lower),
        reads={"lower": FINITE, "upper": FINITE},
        naive=None,
    ),
]
