"""How a model differs from its baseline, row by row."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from modelgate.engine.reducer import Plan, ask
from modelgate.engine.sums import Extremes, count_rows
from modelgate.engine.terms import Array, Column, Term, apply
from modelgate.engine.view import Selection, View
from modelgate.inference.estimate import Estimate
from modelgate.metrics.decisions import THRESHOLD
from modelgate.metrics.definition import (
    ANY_TASK,
    CLASSIFIERS,
    FINITE,
    LOSS,
    RATE,
    Call,
    Domain,
    family,
)
from modelgate.metrics.means import Measure, proportion
from modelgate.metrics.table import COLUMN

_ANY_COLUMN = COLUMN._replace(required=False)


def _each_problem(view: View, role: str) -> list[Term]:
    """A multilabel model makes a decision for each label."""
    return view.each_class(role) if view.multilabel else [view[role]]


def _any_unequal(ones: list[Term], others: list[Term]) -> Term:
    flags = (apply(np.not_equal, one, other) for one, other in zip(ones, others, strict=True))
    return reduce(lambda found, flag: apply(np.logical_or, found, flag), flags)


def is_wrong(view: View) -> Term:
    return _any_unequal(_each_problem(view, "label"), _each_problem(view, "decision"))


def is_worse(view: View, other: View) -> Term:
    """Whether the first model is wrong where the other is right, or has the lower value in a column."""
    if "column" not in view.inputs:
        return apply(np.greater, is_wrong(view), is_wrong(other))
    columns = (own["column"] for own in (view, other))
    return apply(_is_lower, *(replace(c, as_stored=True) if isinstance(c, Column) else c for c in columns))


def _is_lower(own: Array, other: Array) -> Any:
    # A Float32 0.7 is below the 0.7 of its own export until both have the lower precision.
    if np.float32 in (own.dtype, other.dtype):
        return own.astype(np.float32, copy=False) < other.astype(np.float32, copy=False)
    return own < other


def _is_changed(view: View, other: View) -> Term:
    return _any_unequal(_each_problem(view, "decision"), _each_problem(other, "decision"))


def _share_of(condition: Callable[[View, View], Term]) -> Measure:
    """A row that one model lacks is taken at its worst, so that losing a row never helps."""

    def measure(view: View, call: Call) -> Plan[Estimate]:
        assert view.baseline is not None
        flag = condition(view, view.baseline)
        if "unpaired" in view.inputs:
            flag = apply(np.logical_or, flag, view["unpaired"])
        return _if_all_counted(view, proportion(view.selection, flag))

    return measure


def _if_all_counted(view: View, plan: Plan[Estimate]) -> Plan[Estimate]:
    estimate = yield from plan
    if "uncounted" not in view.inputs:
        return estimate
    (uncounted,) = yield from ask(count_rows(Selection(view.selection.table), view["uncounted"]))
    why = "a row that only one model has cannot be counted, for want of its label, slice, weight or filter"
    return estimate.unless(np.full(len(estimate.value), uncounted > 0), why)


def change(view: View) -> Term:
    """Each row's largest absolute change. It is infinite if one model lacks the row."""
    assert view.baseline is not None
    changes = (apply(_distance, view[name], other) for name, other in view.baseline.inputs.items())
    largest = reduce(lambda found, own: apply(np.maximum, found, own), changes)
    return apply(np.where, view["unpaired"], np.inf, largest) if "unpaired" in view.inputs else largest


def _distance(own: Array, other: Array) -> Any:
    return np.abs(np.subtract(own, other, dtype=float))


def _max_change(view: View) -> Plan[Estimate]:
    _, largest = yield from ask(Extremes(view.selection, change(view)))
    if "unpaired" not in view.inputs:
        return Estimate(largest)
    unpaired = yield from ask(count_rows(view.selection, view["unpaired"]))
    return Estimate(largest).unless(unpaired > 0, "one model lacks a row, which may have changed any amount")


def _column_or(*roles: str) -> Callable[[Call], Mapping[str, Domain]]:
    return lambda call: dict.fromkeys(["column"] if call["column"] else roles, FINITE)


def _refuse_both(call: Call) -> str | None:
    has_both = call["column"] and call["threshold"] is not None
    return "Give column= or threshold=, not both." if has_both else None


_against_baseline = family(tasks=CLASSIFIERS, direction="lower", limits=RATE, compares=True)


METRICS = [
    _against_baseline(
        "regressions",
        "The share of rows that the baseline got right and the model gets wrong, or grades lower.",
        "mean(the baseline is right and the model is wrong); with column=, mean(column < the baseline's)",
        _share_of(is_worse),
        tasks=ANY_TASK,
        reads=_column_or("label", "decision"),
        reads_in_words="label and decision, or the column, of both models",
        arguments=(THRESHOLD, _ANY_COLUMN),
        column_type="number",
        refuse=_refuse_both,
    ),
    _against_baseline(
        "churn",
        "The share of rows whose decision is not the baseline's. It needs no labels.",
        "mean(the two decisions differ); with many labels, for any of them",
        _share_of(_is_changed),
        reads={"decision": FINITE},
        arguments=(THRESHOLD,),
    ),
    _against_baseline(
        "max_change",
        "The largest absolute change of an output from the baseline's. It needs no labels.",
        "max |output − the baseline's|",
        lambda view, call: _if_all_counted(view, _max_change(view)),
        tasks=ANY_TASK,
        limits=LOSS,
        exact=True,
        reads=_column_or("outputs"),
        reads_in_words="each output that is a number, or the column, of both models",
        arguments=(_ANY_COLUMN,),
        column_type="number",
    ),
]
