"""Spark's watches are the local engine's."""

import polars as pl

from tests.spark import tables
from tests.spark.tables import compare

# The tables end four days before the time of the run.
RECENT = pl.col("at") + pl.duration(days=3, hours=12)


def test_rates_pools_and_drift(spark):
    rules = [
        "accuracy >= 0.9",
        "auc >= 0.6",
        "quantile(column=score, q=0.5) >= 0.5",
        "psi(column=old) <= 0.2",
    ]
    checks = [{"check": [*rules, "brier <= reference"], "by": "region", "watch": "day"}]
    data, earlier = tables.binary().with_columns(RECENT), tables.binary(seed=5)
    report = compare(spark, data, {"columns": {"time": "at"}, "checks": checks}, drift_from=earlier)
    assert [outcome.status for outcome in report.outcomes[:2]] == ["fail", "pass"]


def test_queries(spark):
    policy = {
        "task": "ranking",
        "columns": {"time": "at"},
        "checks": [{"check": "ndcg@5 >= 0.9", "watch": "day"}],
    }
    data = tables.ranking().with_columns(at=pl.datetime(2026, 2, 28 - pl.col("query") // 10, 12))
    assert not compare(spark, data, policy).passed
