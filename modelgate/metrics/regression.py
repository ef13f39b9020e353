"""Metrics of a predicted number."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from modelgate.engine.reducer import Plan, ask, both
from modelgate.engine.sums import Extremes, Moments, Sum, count_rows
from modelgate.engine.terms import Array, Term, apply, lookup
from modelgate.engine.view import Selection, View
from modelgate.inference.estimate import Doubt, Estimate, rescaled, square_root
from modelgate.inference.units import heavy_share
from modelgate.metrics import naive
from modelgate.metrics.definition import (
    FINITE,
    FRACTION,
    LOSS,
    NON_NEGATIVE,
    POSITIVE,
    RATE,
    UNBOUNDED,
    Argument,
    Call,
    Domain,
    family,
)
from modelgate.metrics.means import Measure, mean_of, per_row, ratio, share_of
from modelgate.metrics.quantiles import quantile

# A few rare, large errors make up most of a squared error, and a small sample may hold none of them.
FEWEST_ROWS = 1000

CLIPPABLE = replace(
    NON_NEGATIVE, hint='If production clips them, do the same here: derive: {COLUMN: "greatest(COLUMN, 0)"}'
)
FOR_LOGS = {"target": NON_NEGATIVE, "prediction": CLIPPABLE}
NONZERO = Domain(nonzero=True, hint="wape allows targets of 0; or leave those rows out with `where`.")


def error(target: Array, prediction: Array) -> Any:
    return prediction - target


def absolute_error(target: Array, prediction: Array) -> Any:
    return abs(prediction - target)


def squared_error(target: Array, prediction: Array) -> Any:
    return np.square(prediction - target)


def squared_log_error(target: Array, prediction: Array) -> Any:
    return np.square(np.log((1 + prediction) / (1 + target)))


def relative_error(target: Array, prediction: Array) -> Any:
    return abs((prediction - target) / target)


def symmetric_error(target: Array, prediction: Array) -> Any:
    return abs(prediction - target) / (abs(target) / 2 + abs(prediction) / 2).clip(np.finfo(float).tiny)


def is_within(target: Array, prediction: Array, tolerance: float) -> Any:
    # 1.1 − 1.0 is a hair above 0.1 in floats.
    return abs(prediction - target) <= tolerance + 4 * np.spacing(np.maximum(abs(target), abs(prediction)))


def deviance(target: Array, prediction: Array, power: float) -> Any:
    if power == 0:
        return squared_error(target, prediction)
    if power == 1:
        return 2 * (target * np.log((target / prediction).clip(np.finfo(float).tiny)) - target + prediction)
    if power == 2:
        return 2 * (np.log(prediction / target) + target / prediction - 1)
    own = target.clip(0) ** (2 - power) / ((1 - power) * (2 - power))
    return 2 * (
        own - target * prediction ** (1 - power) / (1 - power) + prediction ** (2 - power) / (2 - power)
    )


def _deviance_reads(power: float) -> dict[str, Domain]:
    target = POSITIVE if power >= 2 else NON_NEGATIVE if power >= 1 else FINITE
    return {"target": target, "prediction": POSITIVE if power else FINITE}


def heavy_tailed(measure: Measure) -> Measure:
    """Keeps a small sample from proving a pass."""

    def with_doubt(view: View, call: Call) -> Plan[Estimate]:
        estimate, rows = yield from both(measure(view, call), ask(count_rows(view.selection)))
        text = f"fewer than {FEWEST_ROWS:,} rows prove no pass, as they can miss a rare large error"
        return estimate.doubting(Doubt(rows < FEWEST_ROWS, text, may_fail=True, rows=FEWEST_ROWS))

    return with_doubt


def concentration(selection: Selection, term: Term) -> Plan[Any]:
    """The share of the term's total that a typical large unit holds: 1/n if all are alike."""
    powers = yield from ask(Moments(selection, term))
    return (powers.squares / powers.total**2)[:, 0]


def root_of(measure: Measure) -> Measure:
    def rooted(view: View, call: Call) -> Plan[Estimate]:
        return square_root((yield from measure(view, call)))

    return rooted


def explained_share(*, forgive_bias: bool) -> Measure:
    def measure(view: View, call: Call) -> Plan[Estimate]:
        selection, target, residual = view.selection, view["target"], per_row(error, view, call)
        sums = [Sum(selection, term) for term in (None, target, *[residual] * forgive_bias)]
        (lowest, highest), weight, *totals = yield [Extremes(selection, target), *sums]

        # Centring first keeps the digits of targets that are far from 0.
        def spread(term: Term, total: Array) -> Term:
            return apply(squared_error, term, lookup(total / weight))

        unexplained = spread(residual, totals[1]) if forgive_bias else per_row(squared_error, view, call)
        share = yield from ratio(selection, unexplained, spread(target, totals[0]))
        estimate = rescaled(replace(share, undefined=()), -1.0, 1.0)
        return estimate.unless(lowest == highest, "the target is constant")

    return heavy_tailed(measure)


def mape(view: View, call: Call) -> Plan[Estimate]:
    estimate, share = yield from both(mean_of(relative_error)(view, call), heavy_share(view.selection))
    # One target near 0 gives an error of 200% or more, and the sample may hold no such row.
    return estimate.stepping_up(2 * share)


def wape(view: View, call: Call) -> Plan[Estimate]:
    sizes = per_row(absolute_error, view, call), apply(np.abs, view["target"])
    return ratio(view.selection, *sizes, why="every target is 0")


def calibration_ratio(view: View, call: Call) -> Plan[Estimate]:
    selection, target = view.selection, view["target"]
    estimate, part = yield from both(
        ratio(selection, view["prediction"], target, UNBOUNDED, "the targets add up to 0"),
        concentration(selection, target),
    )
    # If the sample has a few more large targets than usual, they hide a ratio that is far too high.
    return estimate.stepping_up(2 * abs(estimate.value) * part)


def max_error(view: View, call: Call) -> Plan[Estimate]:
    _, highest = yield from ask(Extremes(view.selection, per_row(absolute_error, view, call)))
    return Estimate(highest)


def error_quantile(view: View, call: Call) -> Plan[Estimate]:
    errors = apply(absolute_error, view["target"], view["prediction"])
    return quantile(view.selection, errors, 0.5 if call["q"] is None else call["q"], LOSS)


regression = family(
    tasks=("regression",),
    direction="lower",
    limits=LOSS,
    reads={"target": FINITE, "prediction": FINITE},
    naive=naive.target_mean,
)


_mse, _msle = heavy_tailed(mean_of(squared_error)), heavy_tailed(mean_of(squared_log_error))

METRICS = [
    regression("mse", "Mean squared error.", "mean((ŷ − y)²)", _mse, aliases=("mean_squared_error",)),
    regression(
        "rmse",
        "Root mean squared error, in the target's unit. Large errors dominate it.",
        "√mse",
        root_of(_mse),
        aliases=("root_mean_squared_error",),
    ),
    regression(
        "mae",
        "Mean absolute error, in the target's unit.",
        "mean(|ŷ − y|)",
        mean_of(absolute_error),
        naive=naive.target_quantile,
        aliases=("mean_absolute_error",),
    ),
    regression(
        "msle",
        "Mean squared logarithmic error.",
        "mean((ln(1 + ŷ) − ln(1 + y))²)",
        _msle,
        reads=FOR_LOGS,
        naive=naive.target_log_mean,
        aliases=("mean_squared_log_error",),
    ),
    regression(
        "rmsle",
        "A relative error that outliers barely move, and that punishes too little more than too much.",
        "√msle",
        root_of(_msle),
        reads=FOR_LOGS,
        naive=naive.target_log_mean,
        aliases=("root_mean_squared_log_error",),
    ),
    regression(
        "r2",
        "The share of the target's variance that the predictions account for.",
        "1 − Σ(ŷ − y)² / Σ(y − ȳ)²",
        explained_share(forgive_bias=False),
        direction="higher",
        limits=(-math.inf, 1.0),
        aliases=("r2_score", "r_squared"),
    ),
    regression(
        "explained_variance",
        "Like r2, but blind to a constant offset.",
        "1 − var(ŷ − y) / var(y)",
        explained_share(forgive_bias=True),
        direction="higher",
        limits=(-math.inf, 1.0),
        aliases=("explained_variance_score",),
    ),
    regression(
        "mape",
        "Mean absolute error relative to each target, as a fraction.",
        "mean(|ŷ − y| / |y|)",
        mape,
        reads={"target": NONZERO, "prediction": FINITE},
        naive=naive.target_relative_median,
        fraction="always",
        aliases=("mean_absolute_percentage_error",),
    ),
    regression(
        "smape",
        "Symmetric MAPE, as a fraction. A row where both values are 0 has no error.",
        "mean(2|ŷ − y| / (|y| + |ŷ|))",
        mean_of(symmetric_error),
        limits=(0.0, 2.0),
        fraction="always",
        naive=None,
    ),
    regression(
        "wape",
        "Total absolute error relative to the total target. It allows targets of 0.",
        "Σ|ŷ − y| / Σ|y|",
        wape,
        naive=naive.target_quantile,
        fraction="always",
        aliases=("wmape",),
    ),
    regression(
        "bias",
        "Mean error: positive when predictions run high. 0 is ideal.",
        "mean(ŷ − y)",
        mean_of(error),
        direction=None,
        ideal=0,
        limits=UNBOUNDED,
        aliases=("mean_error",),
    ),
    regression(
        "calibration_ratio",
        "The predicted total over the actual one. 1 is ideal.",
        "Σŷ / Σy",
        heavy_tailed(calibration_ratio),
        direction=None,
        ideal=1,
        limits=UNBOUNDED,
        fraction="sometimes",
    ),
    regression(
        "max_error",
        "The largest absolute error.",
        "max |ŷ − y|",
        max_error,
        exact=True,
        naive=naive.target_midrange,
    ),
    regression(
        "median_ae",
        "The median absolute error.",
        "median(|ŷ − y|)",
        error_quantile,
        naive=None,
        aliases=("median_absolute_error",),
    ),
    regression(
        "error_quantile",
        "The absolute error that a share q of rows stays within.",
        "quantile(|ŷ − y|, q)",
        error_quantile,
        arguments=(Argument("q", domain=FRACTION, required=True),),
        naive=None,
    ),
    regression(
        "within",
        "The share of rows whose error is at most the tolerance, in the target's unit.",
        "mean(|ŷ − y| ≤ tolerance)",
        share_of(is_within),
        direction="higher",
        limits=RATE,
        arguments=(Argument("tolerance", domain=NON_NEGATIVE, required=True),),
        naive=None,
    ),
    regression(
        "poisson_deviance",
        "The deviance for counts.",
        "mean(2(y ln(y/ŷ) − y + ŷ))",
        heavy_tailed(mean_of(lambda target, prediction: deviance(target, prediction, 1))),
        reads=_deviance_reads(1),
        aliases=("mean_poisson_deviance",),
    ),
    regression(
        "gamma_deviance",
        "The deviance for positive amounts. It does not depend on their scale.",
        "mean(2(ln(ŷ/y) + y/ŷ − 1))",
        heavy_tailed(mean_of(lambda target, prediction: deviance(target, prediction, 2))),
        reads=_deviance_reads(2),
        aliases=("mean_gamma_deviance",),
    ),
    regression(
        "tweedie_deviance",
        "The deviance at any power: 0 is mse, 1 is Poisson, 2 is gamma.",
        "mean(2(y^(2−p)/((1−p)(2−p)) − yŷ^(1−p)/(1−p) + ŷ^(2−p)/(2−p)))",
        heavy_tailed(mean_of(deviance)),
        reads=lambda call: _deviance_reads(call["power"]),
        reads_in_words="target (>= 0 from power 1, > 0 from power 2), prediction (> 0 unless power is 0)",
        arguments=(Argument("power", required=True),),
        refuse=lambda call: (
            "No Tweedie distribution has a power between 0 and 1." if 0 < call["power"] < 1 else None
        ),
        aliases=("mean_tweedie_deviance",),
    ),
]
