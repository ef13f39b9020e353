"""Correlations, Gini and calibration of a regression, beyond what every metric is tested for."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from modelgate.policy.lint import warnings
from modelgate.policy.load import load_policy
from tests.helpers import by_slice, each, gate, table
from tests.metrics.tables import shrink_batches

ORDERINGS = ("pearson >= 0", "spearman >= 0", "gini >= 0")


def test_gini_and_calibration_by_exposure():
    data = table("target prediction w", (0, 1, 1.0), (0, 2, 2.0), (1, 2, 1.0), (3, 5, 1.0), (6, 4, 0.5))
    report = gate(data, "gini >= 0", "calibration_ratio >= 0", task="regression", columns={"weight": "w"})
    # G(prediction) = 1 × −0.5 + 3 × 4.5 + 3 × 3, and G(target) = 1 × 1.5 + 3 × 3.5 + 3 × 5.
    assert each(report, "value") == pytest.approx([22 / 27, 14 / 7])


def test_ties_and_nearly_equal_values_across_pieces(monkeypatch):
    shrink_batches(monkeypatch)
    random = np.random.default_rng(0)
    target = random.poisson(0.5, 300)
    prediction = 1 + (target + random.integers(9, size=300)) * 2.0**-52
    report = gate(pl.DataFrame({"target": target, "prediction": prediction}), "spearman >= 0")
    assert each(report, "value") == pytest.approx([stats.spearmanr(target, prediction).statistic])


def test_a_constant_slice_spoils_no_other():
    rows = [("a", 1, 5), ("a", 2, 5), ("b", 3, 1), ("b", 3, 2), ("c", 1, 1), ("c", 2, 3), ("c", 3, 2)]
    data = table("g target prediction", *rows)
    found = [by_slice(gate(data, {"check": rule, "by": "g"}, task="regression")) for rule in ORDERINGS]
    half = pytest.approx(0.5)
    assert found == [{"a": None, "b": None, "c": half}] * 2 + [{"a": 0, "b": None, "c": half}]


@pytest.mark.parametrize(
    ("policy", "task"),
    [
        ({"checks": ["gini >= 0", "calibration_ratio >= 1"]}, "binary"),
        ({"checks": ["gini >= 0"], "columns": {"target": "y"}}, "regression"),
        ({"checks": ["gini >= 0", "mae <= 1"]}, "regression"),
    ],
)
def test_a_shared_name_does_not_choose_the_task(policy, task):
    assert load_policy(policy).task.name == task


@pytest.mark.parametrize("metric", ["calibration_ratio", "bias"])
def test_lint_warns_of_a_comparison_that_leaves_one_side_open(metric):
    def lint(*checks):
        policy = load_policy({"task": "regression", "baseline": {"prediction": "old"}, "checks": checks})
        return [problem.message for problem in warnings(policy)]

    (message,) = lint(f"{metric} <= baseline")
    assert "passes a model that predicts far too low" in message
    assert lint(f"{metric} <= baseline", f"{metric} >= 0.5") == []
