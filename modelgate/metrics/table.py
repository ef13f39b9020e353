"""Facts about the table itself, and summaries of any column."""

from __future__ import annotations

from typing import Any

from modelgate.engine.reducer import Plan, ask, both
from modelgate.engine.sums import Extremes, count_rows
from modelgate.engine.terms import Array, apply
from modelgate.engine.view import View
from modelgate.inference.estimate import Estimate
from modelgate.metrics.definition import (
    ANY_TASK,
    CLASSIFIERS,
    FINITE,
    FRACTION,
    LOSS,
    RATE,
    UNBOUNDED,
    Argument,
    Call,
    Metric,
)
from modelgate.metrics.means import Measure, mean, proportion
from modelgate.metrics.quantiles import quantile

COLUMN = Argument("column", "column", required=True)


def count(view: View, call: Call) -> Plan[Estimate]:
    counted = next((view[name] for name in call.reads), None)
    return Estimate((yield from ask(count_rows(view.selection, counted))))


def column_mean(view: View, call: Call) -> Plan[Estimate]:
    others = ask(count_rows(view.selection, apply(_is_no_flag, view["column"])))
    estimate, other_values = yield from both(mean(view.selection, view["column"], UNBOUNDED), others)
    # A column of 0s and 1s is a rate, whose interval holds even when every row is 1.
    return estimate if other_values.any() else (yield from proportion(view.selection, view["column"]))


def _is_no_flag(values: Array) -> Any:
    return (values != 0) & (values != 1)


def staleness(view: View, call: Call) -> Plan[Estimate]:
    _, newest = yield from ask(Extremes(view.selection, view["time"]))
    return Estimate((view.now - newest).clip(0))


def anywhere(name: str, summary: str, formula: str, measure: Measure, **rest: Any) -> Metric:
    """A metric that reads no model, and so fits every task."""
    usual: dict[str, Any] = {"tasks": ANY_TASK, "direction": None, "limits": LOSS, "reads": {}}
    return Metric(name, summary, formula, measure=measure, **(usual | rest))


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
        lambda view, call: proportion(view.selection, view["label"]),
        limits=RATE,
        aliases=("base_rate",),
        **_OF_LABELS,
    ),
    anywhere(
        "mean",
        "The mean of any column of numbers, or of true and false.",
        "mean(column)",
        column_mean,
        limits=UNBOUNDED,
        fraction="sometimes",
        reads={"column": FINITE},
        arguments=(COLUMN,),
        column_type="number",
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
