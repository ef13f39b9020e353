"""The quality of a column: its range, its gaps, its repeats, and which of its values a reference has."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from modelgate.engine.reducer import Need, Plan, ask, both, together
from modelgate.engine.sums import Extremes, Sum, count_rows
from modelgate.engine.terms import Array, Column, Term, apply
from modelgate.engine.values import Commonest, DistinctCount, HasValue, IsAmong, KnownValues
from modelgate.engine.view import Selection, View
from modelgate.inference.estimate import Estimate, Share
from modelgate.metrics.definition import FINITE, RATE, UNBOUNDED, Call, Metric
from modelgate.metrics.distributions import MOST_NEW, missing, named
from modelgate.metrics.means import Measure, proportion
from modelgate.metrics.table import COLUMN, anywhere

NO_VALUES = "the column has no values"


def _extreme(end: int) -> Measure:
    def measure(view: View, call: Call) -> Plan[Estimate]:
        column = view["column"]
        assert isinstance(column, Column)
        is_float32 = apply(_is_float32, replace(column, as_stored=True))
        ends, narrow = yield [Extremes(view.selection, column), count_rows(view.selection, is_float32)]
        # By way of its digits, a Float32 0.1 equals a bar of 0.1.
        return Estimate(ends[end].astype(np.float32).astype(str).astype(float) if narrow.any() else ends[end])

    return measure


def _is_float32(values: Array) -> bool:
    return bool(values.dtype == np.float32)


def total(view: View, call: Call) -> Plan[Estimate]:
    return Estimate((yield from ask(count_rows(view.selection, view["column"]))))


def distinct(view: View, call: Call) -> Plan[Estimate]:
    return Estimate((yield from ask(DistinctCount(view.selection, view["column"]))))


def duplicates(view: View, call: Call) -> Plan[Estimate]:
    rows, values = yield [count_rows(view.selection), DistinctCount(view.selection, view["column"])]
    return Estimate(rows - values)


def _in_reference(view: View) -> Plan[tuple[Term, Array, Array]]:
    """Whether the whole reference has each row's value; and how many rows have a value, here and there."""
    assert view.reference is not None
    whole, column = Selection(view.reference.selection.table), view.reference["column"]
    known, here, there = yield [
        KnownValues(whole, column),
        count_rows(view.selection, HasValue(view["column"])),
        count_rows(whole, HasValue(column)),
    ]
    return IsAmong(view["column"], known), here, there


def unseen(view: View, call: Call) -> Plan[Estimate]:
    is_known, values, _ = yield from _in_reference(view)
    selection, is_new = view.selection, apply(np.logical_not, is_known)
    is_missing = apply(np.logical_not, HasValue(view["column"]))
    needs: list[Need] = [
        Commonest(selection, view["column"], is_new),
        Sum(selection, apply(np.logical_and, is_new, is_missing)),
        Sum(selection),
    ]
    estimate, (commonest, new_missing, weight) = yield from both(
        proportion(selection, is_new), together(map(ask, needs))
    )

    def new_values(number: int) -> list[Share]:
        cells = (
            commonest.filter(slice=number).sort("weight", "value", descending=[True, False]).head(MOST_NEW)
        )
        shares = [named(str(value), 0, own / weight[number]) for _, value, own in cells.iter_rows()]
        return [*shares, *missing(0, new_missing[number] / weight[number])]

    estimate = replace(estimate, explain=lambda slices: list(map(new_values, slices)))
    return estimate.unless((estimate.value == 0) & ~values.any(), NO_VALUES)


def overlap(view: View, call: Call) -> Plan[Estimate]:
    is_known, here, there = yield from _in_reference(view)
    estimate = yield from proportion(
        view.selection, apply(np.logical_and, is_known, HasValue(view["column"]))
    )
    is_empty = np.broadcast_to(there == 0, here.shape)
    return estimate.unless(here == 0, NO_VALUES).unless(is_empty, f"{NO_VALUES} in the reference table")


def _of_numbers(name: str, summary: str, measure: Measure) -> Metric:
    return anywhere(
        name,
        summary,
        f"{name}(column)",
        measure,
        limits=UNBOUNDED,
        fraction="sometimes",
        exact=True,
        reads={"column": FINITE},
        arguments=(COLUMN,),
        column_type="number",
    )


def _of_any(name: str, summary: str, formula: str, measure: Measure, *reads: str, **rest: Any) -> Metric:
    inputs = dict.fromkeys(reads, FINITE)
    return anywhere(
        name, summary, formula, measure, reads=inputs, arguments=(COLUMN,), column_type="any", **rest
    )


_SHARE: dict[str, Any] = {"direction": "lower", "limits": RATE}

METRICS = [
    _of_numbers("min", "The lowest value of a column of numbers.", _extreme(0)),
    _of_numbers("max", "The highest value of a column of numbers.", _extreme(1)),
    _of_numbers("sum", "The total of a column of numbers. Weights do not change it.", total),
    _of_any(
        "distinct",
        "How many different values a column has.",
        "the number of different values",
        distinct,
        "any value",
        exact=True,
    ),
    _of_any(
        "duplicates",
        "How many rows repeat an earlier row's value. Weights do not change it.",
        "rows − distinct",
        duplicates,
        "any value",
        direction="lower",
        exact=True,
    ),
    _of_any(
        "missing",
        "The share of rows that have no value in a column.",
        "mean(the value is null or NaN)",
        lambda view, call: proportion(view.selection, view["column"]),
        "value or none",
        **_SHARE,
    ),
    _of_any(
        "unseen",
        "The share of rows whose value the reference lacks, such as a new category.",
        "mean(the value is not in the reference), where missing is a value like any other",
        unseen,
        "reference",
        "sought value",
        **_SHARE,
    ),
    _of_any(
        "overlap",
        "The share of rows whose value the reference has, such as test customers who were in training.",
        "mean(the value is in the reference), where a missing value matches nothing",
        overlap,
        "reference",
        "sought id",
        **_SHARE,
    ),
]
