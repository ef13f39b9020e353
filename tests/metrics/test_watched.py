"""Every metric that has an interval can be watched: it fails a bar that it plainly misses, and no other."""

import polars as pl
import pytest

import modelgate
from tests.metrics import tables
from tests.metrics.cases import cases

DAYS = 20


def outcomes(task, rules, data, **options):
    columns = tables.COLUMNS[task] | {"time": "time"}
    # A gate that passes goes on to try naive models, which takes as long again.
    policy = {"task": task, "columns": columns, "checks": [{"check": rules, **options}, "rows < 1"]}
    report = modelgate.check(data, policy, drift_from=pl.concat([tables.EARLIER] * 50), now=tables.NOW)
    assert not report.data_errors
    return report.outcomes[:-1]


def days(task):
    """Each day has the same rows, so that noise cannot decide."""
    table = pl.concat([tables.table(task)] * DAYS)
    day, place = pl.row_index() // tables.ROWS, pl.row_index() % tables.ROWS
    time = tables.NOW - pl.duration(days=day + 1) + pl.duration(minutes=place)
    return table.with_columns(pl.col("unit") + day * tables.ROWS, time=time)


def rule(case, value, status):
    """The bar is far from the value, on the side that should give this status."""
    low, high = case.metric.limits
    above, below = (
        min(value + abs(value) + 0.5, (value + 3 * high) / 4),
        max(value - abs(value) - 0.5, (value + 3 * low) / 4),
    )
    if case.metric.direction == "lower":
        return f"{case.call} <= {below if status == 'fail' else above:.6f}"
    return f"{case.call} >= {above if status == 'fail' else below:.6f}"


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "ranking", "text"])
def test_every_metric(task):
    data = days(task)
    watched = [
        case for case in cases(task) if not case.metric.exact and "confidence" not in case.metric.cannot
    ]
    plain = outcomes(task, [f"{case.call} >= 0" for case in watched], data)
    wanted = {
        rule(case, outcome.table["value"].item(), status): status
        for case, outcome in zip(watched, plain, strict=True)
        for status in ("fail", "pass")
        # These scores are calibrated, so their ECE is noise alone. tests/gate/test_watch.py breaks it.
        if (case.metric.name, status) != ("ece", "fail")
    }
    found = outcomes(task, list(wanted), data, watch="day")
    assert {text: outcome.status for text, outcome in zip(wanted, found, strict=True)} == wanted
