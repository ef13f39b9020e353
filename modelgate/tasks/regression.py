"""A predicted number. A forecast is one that also has a series, a time, and perhaps bounds or quantiles."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Column, apply
from modelgate.engine.view import View
from modelgate.metrics import naive
from modelgate.metrics.definition import Call, Domain
from modelgate.tasks import column_names as names
from modelgate.tasks.base import Role, Task, needs_role
from modelgate.tasks.classifier import PREDICTION, likely_predictions

if TYPE_CHECKING:
    from modelgate.init.guess import Guess
    from modelgate.policy.model import Check, Policy
    from modelgate.table.binding import Binding

# To `init`, whole numbers with more distinct values than this are amounts, not classes.
MOST_NUMBERED_CLASSES = 20
# A column with no telling name is taken for a forecast only if its R² is above this.
LEAST_EXPLAINED_BY_FORECAST = 0.5
_SERIES_HINT = (
    "mase needs one row for each series and time. Map every column that tells series apart, "
    "a backtest's origin too: `columns: {series: [store, cutoff]}`."
)


class Regression(Task):
    name = "regression"
    truths = {"target": Role("The column of true values, for regression.")}
    outputs = {
        "prediction": Role(PREDICTION),
        "lower": Role("The column of forecast intervals' lower ends.", by_name=False),
        "upper": Role("The column of forecast intervals' upper ends.", by_name=False),
        "quantiles": Role("Forecast quantiles, as {level: column}.", shape="quantiles", by_name=False),
    }
    context = {
        "series": Role(
            "The column or columns that identify a forecast series.", "id", shape="list", by_name=False
        )
    }
    from_outputs = ("quantile",)
    starting_metrics = ("rmse", "mae", "r2")
    charts = ("fit", "deciles")

    def faults(self, policy: Policy, check: Check) -> Iterator[str]:
        call, levels = check.rule.call, policy.columns.get("quantiles")
        # With no series mapped, the table is one series.
        for role in ("time", "lower", "upper"):
            if role in call.reads and role not in policy.columns:
                yield needs_role(call.metric.name, role)
        if "quantile" in call.reads and levels and call["q"] not in levels:
            mapped = ", ".join(f"{level:g}" for level in levels)
            yield f"{call} needs that quantile's column, and only these are mapped: {mapped}."

    def read(self, binding: Binding, name: str, domain: Domain) -> None:
        if name in ("lower", "upper"):
            ends = {end: binding.model.required_name(end) for end in ("lower", "upper")}
            binding.terms[name] = _non_crossing(binding, "lower", list(ends.values()))[ends[name]]
        elif name == "quantile":
            binding.terms[name] = _quantile(binding, domain)
        elif name == "series":
            series, time = binding.model.columns.names("series"), binding.model.required_name("time")
            binding.terms[name] = binding.group_by("series", series) if series else apply(int)
            binding.is_grouped = True
            binding.require_unique([*series, time], _SERIES_HINT)
        elif name == "time" and "series" in binding.call.reads:
            binding.terms["order"] = binding.column("time", binding.model.required_name("time"), "order")
        else:
            super().read(binding, name, domain)

    def naive_models(self, view: View, call: Call) -> Plan[list[naive.Constants]]:
        return naive.target_mean(view, call)

    def describe_naive(self, constants: naive.Constants, calls: Sequence[Call]) -> str:
        return "always predicts the mean"

    def recognise(self, guess: Guess) -> str | None:
        if "target" in guess.given:
            return "the truth is a target"
        if guess.truth[0] not in guess.truths.numbers:
            return None
        values = guess.classes
        are_amounts = len(values) > MOST_NUMBERED_CLASSES or any("." in value for value in values)
        is_classified = (
            likely_predictions(guess) or len(names.class_columns(guess.free_numbers(), values)) > 2
        )
        return "the truth is a number with many values" if are_amounts or not is_classified else None

    def guess_columns(self, guess: Guess) -> None:
        guess.map_truth("target")
        ends = [names.with_word(guess.free_numbers(), words) for words in (names.LOWER, names.UPPER)]
        points = [name for name in guess.free_numbers() if name not in (*ends[0], *ends[1])]
        guess.map_output("prediction", names.named(points, names.OUTPUTS), guess.ranking_skill)
        if all(len(names.named(own, names.OUTPUTS)) == 1 for own in ends):
            guess.map_first("lower", names.named(ends[0], names.OUTPUTS))
            guess.map_first("upper", names.named(ends[1], names.OUTPUTS))
        if _map_time_and_series(guess):
            # Forecasting libraries name each column after its model.
            close = (name for name in points if guess.r2(name) > LEAST_EXPLAINED_BY_FORECAST)
            guess.map_first("prediction", close, "the first column that is close to the truth")


def _map_time_and_series(guess: Guess) -> bool:
    """A table is a forecast if it has one row for each time, or for each series and time."""
    table = guess.outputs
    times = list(filter(table.is_time, names.with_word(table.columns, names.TIMES)))
    time = next((name for name in times if not names.with_word([name], names.ORIGINS)), None)
    if time is None:
        return False
    keys = [name for name in names.with_word(table.columns, names.SERIES) if name != time]
    keys = [name for name in keys if table.repeats([name]) and not table.has_fractions(name)]
    for series in (keys[:count] for count in range(len(keys) + 1)):
        if not table.repeats([*series, time]):
            guess.map("time", time, "each series has one row for each time")
            if series:
                guess.map("series", series[0] if len(series) == 1 else series, "it tells the series apart")
            return True
    return False


def _quantile(binding: Binding, domain: Domain) -> Column:
    model, level = binding.model, binding.call["q"]
    columns = model.columns.get("quantiles", {})
    if level in columns:
        return _non_crossing(binding, "quantiles", [columns[each] for each in sorted(columns)])[
            columns[level]
        ]
    # A baseline's point forecast, taken for an outer quantile, would lose to any real one.
    if columns or ("quantiles" in model.policy.columns and level != 0.5):
        raise model.unmapped("quantiles")
    return binding.role("prediction", domain)


def _non_crossing(binding: Binding, role: str, names: Sequence[str]) -> dict[str, Column]:
    """Columns that must not fall from one to the next."""
    columns = {name: binding.column(role, name) for name in names}
    for low, high in pairwise(columns):
        problem = f'crosses "{high}", and must not be above it'
        binding.require(operator.sub, [columns[low], columns[high]], Domain(high=0), problem, shown=0)
    return columns
