"""Metrics of forecasts: scaled errors, quantiles and intervals."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from modelgate.engine.grouped import Members
from modelgate.engine.reducer import Plan, ask
from modelgate.engine.terms import Array
from modelgate.engine.view import View
from modelgate.errors import PolicyError
from modelgate.inference.estimate import Estimate
from modelgate.metrics import naive
from modelgate.metrics.definition import FINITE, LOSS, RATE, Argument, Call, Domain
from modelgate.metrics.means import groups_of, mean_of, mean_over_groups, share_of, with_counts
from modelgate.metrics.regression import absolute_error, regression
from modelgate.metrics.seasons import is_gapless, season_before

if TYPE_CHECKING:
    import polars as pl

NO_SCALE = "too few of its rows are a season apart, or those that are never differ"
GAPS = "series with gaps in time, whose scale for mase comes from the rows that are a season apart"
# Each slice that names its own series costs an array over all the slices.
MOST_NAMED_SLICES = 50


def mase(view: View, call: Call) -> Plan[Estimate]:
    season, given, slices = int(call["season"]), view.scales, view.selection.slice_count
    if call["scale"] == "reference" and given is None:
        raise PolicyError(f"{call} takes its scales from --drift-from, which only `check` reads for it.")

    def scaled_error(series: Members) -> dict[str, Array]:
        counts = np.ones(len(series.keys), dtype=bool)
        scale, has_gaps = _scale(series, season) if given is None else (given[series.keys // slices], ~counts)
        error = series.sum(absolute_error(series["target"], series["prediction"])) / series.lengths
        return {"value": error / scale, "counts": counts, "has_gaps": has_gaps}

    roles = ("order", "target", "prediction")
    estimate, each = yield from mean_over_groups(view, "series", roles, scaled_error, LOSS)
    why = NO_SCALE if given is None else f"the reference lacks it, or there {NO_SCALE}"
    for where, name in _without_scale(view, each, np.isnan(estimate.value)):
        estimate = estimate.unless(where, f"{name} has no scale: {why}")
    return with_counts(estimate, {GAPS: each["has_gaps"].sum()})


def _without_scale(view: View, each: pl.DataFrame, undefined: Array) -> Iterator[tuple[Array, str]]:
    """The undefined slices, each with the first of its series that has no scale."""
    lacking = each.filter(each["value"].is_nan())
    if "weight" in lacking.columns:
        lacking = lacking.filter(lacking["weight"] > 0)
    if view.series_names is not None:
        numbers = np.arange(len(undefined))
        for at in lacking["slice"].unique().sort().head(MOST_NAMED_SLICES):
            own = lacking["group"].filter(lacking["slice"] == at) // len(undefined)
            names = view.series_names[own].sort(view.series_names.columns)
            others = f", like {len(own) - 1:,} more," if len(own) > 1 else ""
            yield numbers == at, f'the series "{"/".join(map(str, names.row(0)))}"{others}'
    yield undefined, "a series"


def series_scales(view: View, season: int) -> Plan[pl.DataFrame]:
    """A row for each series of a view without slices, by its number: its scale, and whether it has gaps."""
    import polars as pl

    def describe(series: Members) -> pl.DataFrame:
        scale, has_gaps = _scale(series, season)
        return pl.DataFrame({"series": series.keys, "scale": scale, "has_gaps": has_gaps})

    groups = yield from ask(groups_of(view, "series", ("order", "target")))
    pieces: list[pl.DataFrame] = groups.map(describe)
    return pl.concat(pieces)


def _scale(series: Members, season: int) -> tuple[Array, Array]:
    """Each series' scale, or NaN; and whether the series has gaps."""
    scale, pairs = _seasonal_change(series, season)
    # With irregular times, only a pair or two of rows are a season apart, which gives no usable scale.
    has_scale = (scale > 0) & np.isfinite(scale) & (10 * pairs >= series.lengths - season)
    return np.where(has_scale, scale, np.nan), pairs < series.lengths - season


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
        "mean over series of (mae / mean |y(t) − y(t − season)|), the latter in the data or the reference",
        mase,
        reads={"target": FINITE, "prediction": FINITE, "series": FINITE, "time": FINITE},
        reads_in_words="target, prediction, time, and series if there are several",
        arguments=(
            Argument("season", "integer", Domain(1), default=1),
            Argument("scale", "choice", default="data", choices=("data", "reference")),
        ),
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
