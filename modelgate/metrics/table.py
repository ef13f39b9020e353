"""Facts about the table itself, and summaries of any column."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelgate.engine.reducer import Plan, ask, both
from modelgate.engine.sums import Extremes, count_rows
from modelgate.engine.terms import Array, apply
from modelgate.engine.view import View
from modelgate.inference.estimate import Doubt, Estimate
from modelgate.inference.interval import FEWEST_UNITS
from modelgate.metrics.definition import (
    CLASSIFIERS,
    FINITE,
    FRACTION,
    LOSS,
    NON_NEGATIVE,
    RATE,
    UNBOUNDED,
    Argument,
    Call,
    Domain,
    family,
)
from modelgate.metrics.means import mean, proportion, ratio
from modelgate.metrics.proxy import corrected_mean
from modelgate.metrics.quantiles import quantile

COLUMN = Argument("column", "column", required=True)


def count(view: View, call: Call) -> Plan[Estimate]:
    counted = next((view[name] for name in call.reads), None)
    return Estimate((yield from ask(count_rows(view.selection, counted))))


def _bounds(call: Call) -> tuple[float, float]:
    """As declared. A grade that has a proxy lies between 0 and 1 unless the rule says otherwise."""
    low, high = RATE if call["proxy"] else UNBOUNDED
    return low if call["low"] is None else call["low"], high if call["high"] is None else call["high"]


def _mean_reads(call: Call) -> dict[str, Domain]:
    bounds = _bounds(call)
    domain = (
        FINITE if bounds == UNBOUNDED else Domain(*bounds, hint="Mend them, or the rule's low= and high=.")
    )
    return {"column": domain} | ({f"column:{call['proxy']}": domain} if call["proxy"] else {})


def _refuse_mean(call: Call) -> str | None:
    low, high = _bounds(call)
    if call["proxy"] == call["column"]:
        return "The proxy must be another column than the true grade."
    return None if low < high else f"low= must be below high=, and they are {low:g} and {high:g}."


def column_mean(view: View, call: Call) -> Plan[Estimate]:
    bounds = _bounds(call)
    if call["proxy"]:
        proxy = view[f"column:{call['proxy']}"]
        return (yield from corrected_mean(view.selection, view["column"], proxy, bounds, call))
    if bounds not in (UNBOUNDED, RATE):
        return (yield from mean(view.selection, view["column"], bounds))
    others = ask(count_rows(view.selection, apply(_is_neither_0_nor_1, view["column"])))
    estimate, other_values = yield from both(mean(view.selection, view["column"], bounds), others)
    # A column of 0s and 1s is a rate, whose interval holds even when every row is 1.
    return estimate if other_values.any() else (yield from proportion(view.selection, view["column"]))


def _is_neither_0_nor_1(values: Array) -> Any:
    return (values != 0) & (values != 1)


def sum_ratio(view: View, call: Call) -> Plan[Estimate]:
    estimate, counted = yield from both(
        ratio(view.selection, view["top"], view["bottom"], UNBOUNDED, f'"{call["bottom"]}" adds up to 0'),
        ask(count_rows(view.selection, apply(np.greater, view["bottom"], 0))),
    )
    few = f"an interval from fewer than {FEWEST_UNITS} rows with a denominator proves nothing"
    return estimate.doubting(Doubt(counted < FEWEST_UNITS, few))


def prevalence(view: View, call: Call) -> Plan[Estimate]:
    if "proxy" in view.inputs:
        return corrected_mean(view.selection, view["grade"], view["proxy"], RATE, call)
    return proportion(view.selection, view["label"])


def staleness(view: View, call: Call) -> Plan[Estimate]:
    _, newest = yield from ask(Extremes(view.selection, view["time"]))
    return Estimate((view.now - newest).clip(0))


# Defines a metric that reads no model, and so fits every task.
anywhere = family(limits=LOSS, reads={})


_OF_LABELS = {"tasks": CLASSIFIERS, "reads": {"label": FINITE}, "averages": ()}

METRICS = [
    anywhere(
        "rows",
        "How many rows are evaluated. Weights do not change it.",
        "the number of rows",
        count,
        exact=True,
        complete_rows=True,
        aliases=("example_count", "row_count"),
    ),
    anywhere(
        "count",
        "How many rows there are, with or without a label; or how many meet a condition in SQL.",
        "the number of rows",
        count,
        exact=True,
        reads=lambda call: {"where": FINITE} if call["where"] else {},
        reads_in_words="the columns of its condition, if it has one",
        arguments=(Argument("where", "sql"),),
    ),
    anywhere(
        "positives",
        "How many rows are truly positive. Weights do not change it.",
        "the number of positive rows",
        count,
        exact=True,
        **_OF_LABELS,
    ),
    anywhere(
        "prevalence",
        "The share of rows that are truly positive.",
        "(tp + fn) / rows",
        prevalence,
        limits=RATE,
        aliases=("base_rate",),
        **_OF_LABELS,
    ),
    anywhere(
        "mean",
        "The mean of any column of numbers, or of true and false. `low` and `high` declare its bounds. "
        "With a `proxy` that every row has, only a random few rows need a value.",
        "mean(column)",
        column_mean,
        limits=UNBOUNDED,
        fraction="sometimes",
        reads=_mean_reads,
        reads_in_words="column, and any proxy, within the bounds",
        arguments=(COLUMN, Argument("low"), Argument("high"), Argument("proxy", "column")),
        column_type="number",
        refuse=_refuse_mean,
    ),
    anywhere(
        "sum_ratio",
        "One column's total over another's, such as errors per word or cost per solved task.",
        "Σ top / Σ bottom",
        sum_ratio,
        limits=UNBOUNDED,
        fraction="sometimes",
        # Negative values could bring the total close to 0, where a ratio means nothing.
        reads={"top": FINITE, "bottom": NON_NEGATIVE},
        arguments=tuple(Argument(name, "column", required=True) for name in ("top", "bottom")),
    ),
    anywhere(
        "quantile",
        "The value of any column that a share q of rows stays within.",
        "the lowest value with at least a share q at or below it; if exactly q, midway to the next value",
        lambda view, call: quantile(view.selection, view["column"], call["q"], UNBOUNDED),
        limits=UNBOUNDED,
        fraction="sometimes",
        reads={"column": FINITE},
        arguments=(COLUMN, Argument("q", domain=FRACTION, required=True)),
        column_type="number",
    ),
    anywhere(
        "share",
        "The share of rows that meet a condition in SQL.",
        "mean(condition)",
        lambda view, call: proportion(view.selection, view["where"]),
        limits=RATE,
        reads={"where": FINITE},
        arguments=(Argument("where", "sql", required=True),),
    ),
    anywhere(
        "staleness",
        "The age of the newest row.",
        "now − max(time), in seconds",
        staleness,
        direction="lower",
        reads={"time": FINITE},
        exact=True,
        unit="seconds",
    ),
]
