"""Intervals where `time` is mapped."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

from benchmarks.simulation import in_time
from tests.helpers import each, gate

RANDOM = np.random.default_rng(0)
# Twenty runs of 100 rows, which are good and bad by turns.
BAD = np.repeat(np.tile([False, True], 10), 100)
LABEL = RANDOM.random(2000) < 0.5
DATA = pl.DataFrame(
    {
        "t": np.arange(2000),
        "target": np.arange(2000.0),
        "forecast": np.arange(2000) + 2 * BAD + RANDOM.normal(0, 0.1, 2000),
        "old_forecast": np.arange(2000) + RANDOM.normal(1, 0.1, 2000),
        "label": LABEL,
        "score": (RANDOM.random(2000) + LABEL * ~BAD) / 2,
        "old": RANDOM.random(2000),
    }
).sample(fraction=1, shuffle=True, seed=0)
FORECAST = {"prediction": "forecast"}


def intervals(data, rule, key="interval", columns=(), **settings):
    """With `time`, and without it."""
    roles = [dict(columns) | own for own in ({"time": "t"}, {})]
    return [each(gate(data, rule, confidence=0.95, columns=own, **settings), key)[-1] for own in roles]


def is_wider(first, second):
    return first[1] - first[0] > 1.5 * (second[1] - second[0])


def test_a_mean_is_as_uncertain_as_the_means_of_its_stretches():
    errors = DATA.sort("t").select(pl.col("forecast") - pl.col("target")).to_numpy().reshape(20, 100)
    expected = stats.ttest_1samp(errors.mean(axis=1), 0).confidence_interval()
    assert intervals(DATA, "bias < 9", columns=FORECAST)[0] == approx(expected, abs=0.05)


def test_a_quantile_is_as_uncertain_as_those_of_its_stretches():
    data = DATA.with_columns(x=pl.col("t") // 100 + pl.col("old") * 100)
    medians = np.median(data.sort("t")["x"].to_numpy().reshape(20, 100), axis=1)
    reach = stats.t.ppf(0.975, 19) * stats.sem(medians)
    found = intervals(data, "quantile(column=x, q=0.5) < 99")[0]
    assert found == approx(data["x"].median() + np.array([-reach, reach]), abs=1e-3)


@pytest.mark.parametrize("rule", ["auc > 0", "ks > 0", "recall(class=each) > 0", "brier < 1"])
def test_runs_widen_a_classifiers_interval(rule):
    assert is_wider(*intervals(DATA, rule))


@pytest.mark.parametrize(
    "rule", ["mae < baseline", "rmse < baseline + 1%", "median_ae < baseline", "bias < baseline"]
)
def test_runs_widen_a_comparison(rule):
    data = DATA.with_columns(old_forecast=pl.col("forecast") + pl.col("t") // 100 * pl.col("old"))
    found = intervals(data, rule, "difference_interval", FORECAST, baseline={"prediction": "old_forecast"})
    assert is_wider(*found)


@pytest.mark.parametrize("rule", ["brier < naive", "ks > naive", "lift(top=0.1) > naive"])
def test_a_naive_reference_is_the_same_with_time(rule):
    first, second = intervals(DATA, rule, "reference")
    assert first == second


def test_a_query_is_in_the_stretch_of_its_newest_row():
    hits = DATA.select(query="t", t="t", item=pl.lit("a"), label=1, score=pl.col("t") // 100 % 2)
    misses = hits.with_columns(t=pl.lit(None, pl.Int64), item=pl.lit("b"), label=0, score=0.5)
    data = pl.concat([hits, misses], how="vertical_relaxed")
    assert is_wider(*intervals(data, "mrr > 0", task="ranking"))


def test_each_slice_has_its_own_stretches():
    later = DATA.with_columns(pl.col("t") + 10**6)
    data = pl.concat([DATA.with_columns(g=0), later.with_columns(g=1)])
    for rule in ("auc > 0", "ks > 0"):
        sliced = intervals(data, {"check": rule, "by": "g", "where": "old > 0.1"})[0]
        assert sliced == approx(intervals(DATA, {"check": rule, "where": "old > 0.1"})[0])


def test_times_may_be_missing_or_in_the_future():
    start = datetime.now(UTC) + timedelta(days=9)
    data = DATA.with_columns(t=pl.when(pl.col("t") > 5).then(start + pl.duration(hours="t")))
    assert is_wider(*intervals(data, "auc > 0"))
    assert intervals(data, "auc > 0", "rows") == [2000, 2000]


@pytest.mark.parametrize("time", [pl.col("t") // 500, pl.lit(None, pl.Int64)])
@pytest.mark.parametrize("rule", ["bias < 9", "median_ae < 9"])
def test_fewer_than_five_times_change_nothing(time, rule):
    first, second = intervals(DATA.with_columns(t=time), rule, columns=FORECAST)
    assert first == approx(second)


@pytest.mark.parametrize("rule", ["accuracy > 0.9", "f1 > 0.9", "mcc > 0.9", "auc > 0.9"])
def test_a_model_with_no_errors_has_no_runs_of_them(rule):
    first, second = intervals(DATA.with_columns(score=pl.col("label") * 0.9), rule)
    assert first == approx(second)


def test_a_model_at_the_bar_rarely_passes():
    data = in_time.table(np.random.default_rng(0), 0.8, 200, 500)
    rules = ["bias < 0", f"median_ae < {stats.norm.ppf(0.75)}", "mae < baseline"]
    shares = in_time.false_passes(data, "regression", rules, 0.95, {"time": "hour"})
    assert max(shares) * 200 <= stats.binom.ppf(0.95, 200, 0.05)
