"""Looks for a class whose score column was left out, so that the runner-up is taken for the decision."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from modelgate.data.dataset import Dataset
from modelgate.summary.reducer import Plan, ask
from modelgate.summary.sums import Extremes, count_rows
from modelgate.summary.terms import Array, Column, apply

# What rounding in an export may add to a row's probabilities, or take from them.
ROUNDING = 0.05


def short_sum_notes(dataset: Dataset) -> Plan[list[str]]:
    """Only a note, since scores need not be probabilities. Where they must be, the contract adds them up."""
    demand = dataset.demand
    # AUC reads each class's score alone, so a column that is left out changes nothing.
    comparing = (
        reading
        for check, reading in demand.readings.items()
        if reading.model.scored and (reading.model.decisions or check.rule.call["k"])
    )
    if demand.policy.task != "multiclass" or demand.shares or not (reading := next(comparing, None)):
        return []
    selection = dataset.selection(replace(reading, slicing=None))
    scores = [Column(read.key, as_stored=True) for read, _ in reading.model.domains if read.kind == "number"]
    lowest, highest = yield from ask(Extremes(selection, apply(_total, *scores)))
    if not (0 <= lowest[0] < 1 - ROUNDING and highest[0] <= 1 + ROUNDING):
        return []
    (rows,) = yield from ask(count_rows(selection, apply(_rest_would_win, *scores)))
    note = (
        f"on {int(rows):,} of the rows, what the scores lack of 1 exceeds the highest of them; "
        "if they are probabilities, a class may have won whose column is not mapped"
    )
    return [note] if rows else []


def _total(first: Array, *others: Array) -> Array:
    total = first.copy()
    for score in others:
        total += score
    return total


def _rest_would_win(*scores: Array) -> Any:
    return (1 - _total(*scores) > reduce(np.maximum, scores)) & (reduce(np.minimum, scores) >= 0)
