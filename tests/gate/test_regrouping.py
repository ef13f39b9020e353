"""A check's own `weight`, `by: decile(...)`, `rollup`, and `match: cluster`."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from modelgate import PolicyError
from tests.helpers import by_slice, complaint, each, gate, table

PAYMENTS = table(
    "label prediction amount w", *[(1, 1, 10, 2)] * 9, (1, 0, 910, 1), (0, 0, 5, 1), (0, 1, 0, 1)
)
SALES = table(
    "day store target prediction old",
    (1, "a", 10, 11, 10),
    (1, "b", 0, 1, 4),
    (2, "a", 10, 12, 10),
    (2, "b", 10, 8, 12),
)
STEPS = pl.DataFrame({"x": np.arange(1.0, 101), "odd": np.arange(1, 101) % 2})


def test_a_checks_weight_replaces_the_policys_for_that_check_alone():
    weighted = [{"check": f"{name} >= 0", "weight": "amount"} for name in ("recall", "precision")]
    report = gate(PAYMENTS, "recall >= 0", "precision >= 0", *weighted, columns={"weight": "w"})
    assert each(report, "value") == pytest.approx([18 / 19, 18 / 19, 0.09, 1])
    assert len(set(each(report, "measure"))) == 4


def test_a_checks_weight_meets_the_contract():
    check = {"check": "recall >= 0", "weight": "amount"}
    assert "amount must be >= 0" in complaint(gate(PAYMENTS.with_columns(amount=-1), check))
    assert gate(PAYMENTS.with_columns(amount=0), check)["verdict"] == "fail"


def deciles(data, rule="count >= 0", by="decile(x)", **settings):
    return by_slice(gate(data, {"check": rule, "by": by}, **settings))


def test_deciles_are_numbered_from_the_lowest_values():
    assert list(deciles(STEPS, "max(column=x) >= 0").items()) == [(str(n), 10 * n) for n in range(1, 11)]


def test_ties_stay_together_and_rows_with_no_value_are_a_slice():
    data = pl.DataFrame({"x": [0.0] * 14 + [1.0, 2, 3, 4, 5, 6, None]})
    assert deciles(data) == {"1": 14, "8": 2, "9": 2, "10": 2, None: 1}


def test_deciles_have_equal_weight():
    data = pl.DataFrame({"x": np.arange(15.0), "w": [2.0] * 5 + [1.0] * 10})
    assert list(deciles(data, columns={"weight": "w"}).values()) == [1] * 5 + [2] * 5


def test_a_cross_shares_the_deciles():
    found = deciles(STEPS, "max(column=x) >= 0", by=["decile(x)", "odd"])
    assert (len(found), found["3", "0"], found["3", "1"]) == (20, 30, 29)


def test_a_decile_that_lost_its_rows_is_undefined():
    data = pl.DataFrame({"x": np.arange(1000.0)}).with_columns(y=pl.when(pl.col("x") < 920).then(1.0))
    report = gate(data, {"check": "mean(column=y) >= 1", "by": "decile(x)"}, max_missing=0.1)
    assert each(report, "status") == ["pass"] * 9 + ["undefined"]


def test_a_rollup_measures_the_totals():
    checks = [{"check": rule, "rollup": "day"} for rule in ("mae <= baseline", "mape <= 1", "mae <= naive")]
    report = gate(SALES, *checks, {"check": "mae <= 1", "rollup": "store"}, baseline={"prediction": "old"})
    assert each(report, "value") == pytest.approx([1, 0.1, 1, 2])
    assert each(report, "reference")[::2] == [3, 5]


def test_a_rollup_stays_within_each_slice_and_weighs_its_rows():
    data = SALES.with_columns(w=pl.col("day"), all=0)
    report = gate(data, {"check": "bias <= 9", "rollup": "all", "by": "store", "weight": "w"})
    assert {name: abs(value) for name, value in by_slice(report).items()} == {"a": 5, "b": 3}


def test_the_totals_must_suit_the_metric():
    report = gate(SALES, {"check": "mape <= 1", "rollup": ["day", "store"]})
    assert each(report, "reason") == ["each group's total target must be other than 0"]
    with pytest.raises(PolicyError, match="adds up targets and predictions"):
        gate(SALES, {"check": "recall >= 0.5", "rollup": "day"})


def test_the_groups_are_the_units_of_a_rollups_interval():
    random = np.random.default_rng(0)
    data = pl.DataFrame(
        {"day": np.arange(3000) // 100, "target": 10, "prediction": random.normal(10, 1, 3000)}
    )
    rolled = gate(data, {"check": "mae <= 9", "rollup": "day"}, columns={"time": "day"}, confidence=0.95)
    totals = gate(data.group_by("day").sum(), "mae <= 9", columns={"time": "day"}, confidence=0.95)
    assert each(rolled, "interval")[0] == pytest.approx(each(totals, "interval")[0])


NEW = table("q topic ok", *[("a", "x", 1)] * 3, ("b", "y", 1), *[("b", "y", 0)] * 2)
OLD = table("q topic ok", *[("b", "y", 0)] * 2, ("a", "x", 1), ("a", "x", 0))


def by_cluster(data, baseline, check="mean(column=ok) > baseline", **settings):
    return gate(
        data, check, columns={"cluster": "q"}, match="cluster", given={"baseline": baseline}, **settings
    )


def test_clusters_of_other_sizes_are_paired():
    report = by_cluster(NEW, OLD, {"check": "mean(column=ok) > baseline", "by": "topic"})
    assert (by_slice(report), by_slice(report, "reference")) == ({"x": 1, "y": 1 / 3}, {"x": 0.5, "y": 0})
    stacked = pl.concat([NEW.with_columns(m=1), OLD.with_columns(m=0)])
    settings = {
        "columns": {"cluster": "q"},
        "match": "cluster",
        "where": "m = 1",
        "baseline": {"where": "m = 0"},
    }
    assert each(gate(stacked, "mean(column=ok) > baseline", **settings), "reference") == [0.25]


def test_the_test_by_cluster_is_the_paired_t_test():
    random = np.random.default_rng(0)
    level = random.normal(0, 5, (60, 1))
    new, old = level + random.normal(0.3, 1, (60, 3)), level + random.normal(0, 1, (60, 2))
    tables = (pl.DataFrame({"q": np.indices(own.shape)[0].ravel(), "ok": own.ravel()}) for own in (new, old))
    report = by_cluster(next(tables), next(tables).reverse().cast({"q": pl.String}))
    assert each(report, "p_value") == pytest.approx(
        [stats.ttest_rel(new.mean(1), old.mean(1)).pvalue], rel=0.01
    )


def test_a_cluster_that_one_model_lacks_is_invalid():
    assert "lacks clusters that the model has (1)" in complaint(by_cluster(NEW, OLD.filter(q="a")))
    assert "has clusters that the model lacks (1)" in complaint(by_cluster(NEW.filter(q="a"), OLD))


def test_a_slice_that_the_baseline_lacks_is_undefined():
    report = by_cluster(
        NEW, OLD.with_columns(topic=pl.lit("x")), {"check": "mean(column=ok) > baseline", "by": "topic"}
    )
    assert by_slice(report, "status") == {"x": "pass", "y": "undefined"}


def graded(*grades):
    return pl.DataFrame({"q": np.arange(len(grades)) // 2, "ok": grades}, strict=False)


def test_a_cluster_that_one_model_lost_whole_is_left_out_for_both():
    whole, holed = graded(1, 1, 1, 0, 0, 0), graded(1, 1, 1, 0, None, None)
    for data, baseline in ((holed, whole), (whole, holed)):
        report = by_cluster(data, baseline, max_missing="40%")
        assert [each(report, key) for key in ("value", "reference", "missing")] == [[0.75], [0.75], [2]]
        assert report["verdict"] == "fail"


def test_a_slice_whose_clusters_the_baseline_lost_is_undefined():
    data = graded(*[1] * 400).with_columns(is_hard=pl.col("q") < 10)
    baseline = data.with_columns(ok=pl.when(pl.col("q") >= 9).then(0))
    check = {"check": "mean(column=ok) > baseline", "by": "is_hard"}
    assert sorted(each(by_cluster(data, baseline, check, max_missing="5%"), "status")) == [
        "pass",
        "undefined",
    ]
