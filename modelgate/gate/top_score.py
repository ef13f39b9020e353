"""Catches a column of confidence in the predicted class that was taken for the positive's score."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from modelgate.engine.reducer import Plan, ask
from modelgate.engine.sums import Extremes
from modelgate.engine.terms import Column, apply
from modelgate.errors import BadData, DataError
from modelgate.metrics import registry
from modelgate.metrics.definition import Call
from modelgate.policy.model import Check, Rule
from modelgate.table.dataset import Dataset
from modelgate.table.load import load
from modelgate.table.tables import Given, open_tables


def suspect_score(dataset: Dataset) -> Plan[Check | None]:
    """A check that reads a score which is never below 0.5 or above 1."""
    if dataset.demand.policy.task != "binary" or dataset.demand.policy.columns.top_score:
        return None
    for check, reading in dataset.demand.readings.items():
        for read, _ in reading.model.domains:
            if read.kind == "number" and read not in reading.model.truths:
                selection = dataset.selection(replace(reading, slicing=None))
                lowest, highest = yield from ask(Extremes(selection, Column(read.key)))
                return check if 0.5 <= lowest[0] <= highest[0] <= 1 else None
    return None


def refuse_top_score(dataset: Dataset, suspect: Check, given: Given) -> None:
    """Predictions are read only now, so that the usual table does not pay for this."""
    policy = replace(dataset.demand.policy, threshold=None)
    calls = [Call(registry.find(name)[0]) for name in ("selection_rate", "auc")]
    checks = [Check(Rule("", call, ">=", 0), suspect.location, where=suspect.where) for call in calls]
    try:
        tables = open_tables(policy, checks, given)
        both = load(tables, dataset.now)
    except BadData:
        return
    decided, scored = (both.view(check) for check in checks)
    sides = [apply(_if_decided, scored["score"], decided["decision"], side) for side in (False, True)]
    (_, highest_negative), (_, lowest_positive) = both.table.answer(
        [Extremes(scored.selection, s) for s in sides]
    )
    # Any threshold would leave the negatives below the positives.
    if highest_negative[0] > -lowest_positive[0]:
        name = policy.columns.score or "score"
        problem = (
            "looks like confidence in the predicted class: it is never below 0.5, and defies the predictions"
        )
        raise BadData(
            DataError(
                problem,
                name,
                hint=f"Map it as such: columns: {{top_score: {name}}}.",
                source=tables.model.source.name,
            )
        )


def _if_decided(score: np.ndarray, decision: np.ndarray, side: bool) -> np.ndarray:
    return np.where(decision == side, -score if side else score, -np.inf)
