"""Ninety nights of policies/nightly.yaml, with one slow decay and one broken feed.

The suite runs some of the nights, and `python -m tests.gate.test_nightly` runs them all.
"""

import runpy
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import modelgate

ROOT = Path(__file__).parents[2]
START, NIGHTS, ROWS = datetime(2026, 7, 1), 90, 200
# A day's labels are due 14 days later, and so on the first 14 nights there would be none.
DELAY = 14
BROKEN, DECAY = (20, 21), 45
# The first night, those around the break, the last with a good model, and some of the decay.
SOME = (1, 8, 20, 21, 22, 23, 35, 50, 60, 67, 75, 83, 86, 90)


def feed():
    random = np.random.default_rng(1)
    payments = runpy.run_path(str(ROOT / "examples/make_nightly.py"))["payments"]
    table = payments(random, (DELAY + NIGHTS) * ROWS)
    day = np.arange(table.height) // ROWS - DELAY
    # Each day, another 2% of the labels have nothing to do with the scores, which stay as they were.
    is_blind = random.random(table.height) < 0.02 * (day - DECAY)
    return table.with_columns(
        label=pl.when(pl.Series(is_blind)).then(pl.col("label").shuffle(0)).otherwise("label"),
        amount=pl.when(~pl.Series(day).is_in(BROKEN)).then("amount"),
        scored_at=START
        + pl.duration(seconds=pl.row_index().cast(pl.Int64) * (86400 // ROWS))
        - timedelta(DELAY),
    )


@pytest.mark.parametrize("replayed", [SOME])
def test_it_alarms_on_both_and_on_nothing_else(replayed):
    table, nights = feed(), {}
    for night in replayed:
        now = START + timedelta(night)
        known = table.filter(pl.col("scored_at") < now).with_columns(
            label=pl.when(pl.col("scored_at") <= now - timedelta(DELAY)).then("label")
        )
        report = modelgate.check(known, ROOT / "policies/nightly.yaml", now=now)
        assert not report.data_errors
        for outcome in report.outcomes:
            if outcome.status != "pass":
                assert outcome.status == "fail"
                nights.setdefault(outcome.metric, []).append(night)

    assert nights.pop("missing") == [day + 1 for day in BROKEN]
    # AUC starts at 0.92 and falls by 0.0084 a day, so it meets its bar of 0.85 for 8 more days.
    below = DECAY + 8 + DELAY
    first, *_ = auc = nights.pop("auc")
    assert below < first <= below + 16
    assert auc == [night for night in replayed if night >= first]
    assert min(nights.pop("recall", [NIGHTS])) > below
    assert not nights


if __name__ == "__main__":
    test_it_alarms_on_both_and_on_nothing_else(range(1, NIGHTS + 1))
