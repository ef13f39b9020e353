"""Every metric that has an interval can be watched: it fails a bar that it plainly misses, and no other."""

from datetime import timedelta

import polars as pl
import pytest

import modelgate
from tests.metrics import tables
from tests.metrics.cases import cases

DAYS = 20


def outcomes(task, rules, data, **options):
    columns = tables.COLUMNS[task] | {"time": "time"}
    policy = {"task": task, "columns": columns, "checks": [{"check": rules, **options}, "rows < 1"]}
    report = modelgate.check(data, policy, drift_from=tables.EARLIER, now=tables.NOW)
    assert not report.data_errors
    return report.outcomes[:-1]


@pytest.mark.parametrize("task", tables.COLUMNS)
def test_every_metric(task):
    def day(number):
        time = tables.NOW - timedelta(number + 1) + pl.duration(minutes=pl.row_index())
        return tables.table(task, number).with_columns(pl.col("unit") + number * tables.ROWS, time=time)

    data = pl.concat(map(day, range(DAYS)))
    watchable = [
        case for case in cases(task) if not case.metric.exact and "confidence" not in case.metric.cannot
    ]
    missed, met = [], []
    for case, outcome in zip(
        watchable, outcomes(task, [f"{case.call} >= 0" for case in watchable], data), strict=True
    ):
        value, (low, high) = outcome.table["value"].item(), case.metric.limits
        above, below = (
            min(value + abs(value) + 0.5, (value + 3 * high) / 4),
            max(value - abs(value) - 0.5, (value + 3 * low) / 4),
        )
        operator, hard, easy = (
            ("<=", below, above) if case.metric.direction == "lower" else (">=", above, below)
        )
        missed += [f"{case.call} {operator} {hard:.6f}"] * (hard != value)
        met.append(f"{case.call} {operator} {easy:.6f}")
    found = {
        o.rule: (o.status, o.table["reason"].item(), o.table["value"].item())
        for o in outcomes(task, missed + met, data, watch="day")
    }
    found = list(found.items())
    assert not [(rule, own) for rule, own in found[: len(missed)] if own[0] != "fail"] + [
        (rule, own) for rule, own in found[len(missed) :] if own[0] != "pass"
    ]
