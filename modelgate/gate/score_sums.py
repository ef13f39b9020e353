"""Looks for a class whose score column was left out, so that the runner-up is taken for the decision."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from modelgate.engine.reducer import Plan, ask
from modelgate.engine.sums import Extremes, count_rows
from modelgate.engine.terms import Array, Column, apply
from modelgate.errors import BadData, DataError
from modelgate.table.dataset import Dataset

# What rounding in an export may add to a row's probabilities, or take from them.
ROUNDING = 0.05


def refuse_short_sums(dataset: Dataset) -> Plan[None]:
    """For scores that need not be probabilities, but look it. Where they must be, the contract adds them."""
    demand = dataset.demand
    # AUC reads each class's score alone, so a column that is left out changes nothing.
    comparing = (
        reading
        for check, reading in demand.readings.items()
        if reading.model.scored and (reading.model.decisions or check.rule.call["k"])
    )
    if demand.policy.task != "multiclass" or demand.shares or not (reading := next(comparing, None)):
        return
    selection = dataset.selection(replace(reading, slicing=None))
    scores = [Column(read.key, as_stored=True) for read, _ in reading.model.domains if read.kind == "number"]
    lowest, highest = yield from ask(Extremes(selection, apply(_total, *scores)))
    if not (0 <= lowest[0] < 1 - ROUNDING and highest[0] <= 1 + ROUNDING):
        return
    (rows,) = yield from ask(count_rows(selection, apply(_rest_would_win, *scores)))
    if rows:
        problem = "has scores that lack so much of 1 that a class with no column could have won"
        hint = (
            "Map a column for every class. If they are not probabilities, map the decisions as `prediction`."
        )
        raise BadData(DataError(problem, count=int(rows), hint=hint))


def _total(first: Array, *others: Array) -> Array:
    total = first.copy()
    for score in others:
        total += score
    return total


def _rest_would_win(*scores: Array) -> Any:
    return (1 - _total(*scores) > reduce(np.maximum, scores)) & (reduce(np.minimum, scores) >= 0)
