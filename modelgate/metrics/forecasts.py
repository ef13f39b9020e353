"""Metrics of forecasts: scaled errors, quantiles and intervals."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelgate.engine.grouped import Members
from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Array
from modelgate.engine.view import View
from modelgate.inference.estimate import Estimate
from modelgate.metrics import naive
from modelgate.metrics.definition import FINITE, LOSS, RATE, Argument, Call, Domain
from modelgate.metrics.means import mean_of, mean_over_groups, share_of, with_counts
from modelgate.metrics.regression import absolute_error, regression
from modelgate.metrics.seasons import is_gapless, season_before


def mase(view: View, call: Call) -> Plan[Estimate]:
    season = int(call["season"])

    def scaled_error(series: Members) -> dict[str, Array]:
        scale, pairs = _seasonal_change(series, season)
        error = series.sum(absolute_error(series["target"], series["prediction"])) / series.lengths
        # With irregular times, only a pair or two of rows are a season apart, which gives no usable scale.
        has_scale = (scale > 0) & (10 * pairs >= series.lengths - season)
        return {
            "value": np.where(has_scale, error / scale, np.nan),
            "counts": np.ones(len(scale), dtype=bool),
            "has_gaps": pairs < series.lengths - season,
        }

    roles = ("order", "target", "prediction")
    estimate, each = yield from mean_over_groups(view, "series", roles, scaled_error, LOSS)
    gaps = "series with gaps in time, whose scale for mase comes from the rows that are a season apart"
    reason = "a series has no scale: too few of its rows are a season apart, or those that are never differ"
    return with_counts(estimate, {gaps: each["has_gaps"].sum()}).unless(np.isnan(estimate.value), reason)


def _seasonal_change(series: Members, season: int) -> tuple[Array, Array]:
    """Each series' mean change from one season to the next, and how many pairs of rows show it."""
    order = series.by_descending(-series["order"])
    time, target = series["order"][order], series["target"][order]
    if is_gapless(series, time):
        is_paired, earlier, pairs = series.place >= season, np.roll(target, season), series.lengths - season
    else:
        rows = season_before(series, time, season)
        is_paired, earlier, pairs = rows >= 0, target[rows], series.sum(rows >= 0)
    return series.sum(np.where(is_paired, abs(target - earlier), 0.0)) / pairs, pairs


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
        reads_in_words="target, prediction, time, and series if there are several",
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
