"""Intervals rest on each row's influence, which must be the derivative of the value by its weight."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from modelgate.contract.validate import validate
from modelgate.engine.reducer import Engine, together
from modelgate.engine.sums import Moments
from modelgate.engine.terms import Stored
from modelgate.policy.load import load_policy
from modelgate.table.given import Given
from modelgate.table.planner import make_plan
from modelgate.tasks.registry import BUILT_IN as TASKS
from tests.metrics.cases import calls
from tests.metrics.tables import NOW, ROWS, measure, policy, table

WEIGHTED = {"weight": "weight"}
NUDGE = 1e-6


def influences(task, own, data):
    """For each call that has them: weight × gradient by row, query or series; and the variance."""
    rules = load_policy(policy(task, own, columns=WEIGHTED))
    rows = validate(make_plan(rules, rules.checks, Given(data), NOW)).checks

    def plan(check):
        call = check.rule.call
        view = replace(rows[check].model, paired=True, focus=call["class"])
        influence = (yield from call.metric.measure(view, call)).influence
        if influence is None:
            return None
        (powers,) = yield [Moments(influence.selection, influence.gradient(), Stored(np.arange(ROWS)), ROWS)]
        return powers.total[powers.units > 0], influence.variance and influence.variance()

    with np.errstate(all="ignore"):
        found = Engine().run(together(map(plan, rules.checks)))
    return {call: each for call, each in zip(own, found, strict=True) if each}


@pytest.mark.parametrize("task", TASKS)
def test_influence_is_the_finite_difference(task):
    data = table(task)
    found = influences(task, calls(task, lambda m: callable(m.reads) or "reference" not in m.reads), data)
    # Two random directions, each both ways. Rows of a query or series move together.
    units = data["unit"].to_numpy()
    directions = np.random.default_rng(5).normal(size=(2, ROWS))
    by_row = directions[:, units]
    nudged = pl.concat(
        data.with_columns(pl.col("weight") * (1 + nudge), pl.col("unit") + ROWS * copy, copy=copy)
        for copy, nudge in enumerate(
            pl.Series(s * NUDGE * direction) for direction in by_row for s in (-1, 1)
        )
    )
    values = measure(task, list(found), nudged, by="copy", columns=WEIGHTED)
    assert len(found) >= (7 if task == "text" else 10)
    for call, (influence, variance) in found.items():
        down, up = values[call]["value"].to_numpy().reshape(2, 2).T
        along = by_row if len(influence) == ROWS else directions[:, : len(influence)]
        assert along @ influence == pytest.approx((up - down) / (2 * NUDGE), rel=1e-4, abs=1e-8), call
        assert variance is None or variance[0] == pytest.approx(np.sum(influence**2)), call
