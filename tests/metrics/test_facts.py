"""The textbook facts that users rely on, and what happens at the edges."""

import math

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import modelgate
from tests.metrics.tables import measure, result, rows, table

DECISIONS = "label prediction"


def value(call, data, **settings):
    return result(f"{call} >= 0", data, **settings).value


def test_accuracy_counts_both_kinds_of_right_decision():
    data = rows(DECISIONS, (100, 1, 1), (700, 0, 0), (150, 0, 1), (50, 1, 0))
    assert (value("accuracy", data), value("error_rate", data)) == (0.8, 0.2)


def test_constant_decisions_on_a_rare_event():
    never, always = (rows(DECISIONS, (2, 1, decision), (98, 0, decision)) for decision in (0, 1))
    assert (value("accuracy", never), value("recall", never)) == (0.98, 0)
    assert (value("precision", always), value("recall", always)) == (0.02, 1)


def test_raising_the_threshold_never_raises_recall_or_lowers_specificity():
    for name, ends in (("recall", (1, 0)), ("specificity", (0, 1))):
        found = measure("binary", [f"{name}(threshold={t / 20})" for t in range(21)], table("binary"))
        values = [frame["value"].item() for frame in found.values()]
        assert values == sorted(values, reverse=name == "recall")
        assert (values[0], values[-1]) == ends


def test_auc_is_the_share_of_ordered_pairs_with_ties_counting_half():
    data = table("binary").with_columns(pl.col("score").round(1))
    positives, negatives = (data.filter(label=label)["score"].to_list() for label in (1, 0))
    wins = [1 if p > n else 0.5 if p == n else 0 for p in positives for n in negatives]
    assert 0.5 in wins
    assert value("auc", data) == pytest.approx(np.mean(wins))


def fit(call, target, prediction):
    return value(call, {"target": np.array(target, float), "prediction": np.array(prediction, float)})


def test_rmsle_takes_the_log_of_one_more_and_punishes_too_little_most():
    assert fit("rmsle", [0], [math.e - 1]) == pytest.approx(1)
    assert fit("rmsle", [1000], [600]) == pytest.approx(math.log(1001 / 601))
    assert fit("rmsle", [1000], [1400]) == pytest.approx(math.log(1401 / 1001))
    assert fit("rmse", [1000], [600]) == fit("rmse", [1000], [1400]) == 400


def test_rmsle_barely_moves_with_scale_or_an_outlier_unlike_rmse():
    target, prediction = np.array([60, 80, 90] * 30), np.array([67, 78, 91] * 30)
    for other in ((target * 1000, prediction * 1000), ([*target, 750], [*prediction, 500])):
        assert fit("rmsle", *other) < 1.2 * fit("rmsle", target, prediction)
        assert fit("rmse", *other) > 5 * fit("rmse", target, prediction)


def test_log_loss_clips_certainty_as_scikit_learn_does():
    data = {"label": [1, 0, 1, 0], "score": [0.0, 1.0, 1.0, 0.0]}
    assert value("log_loss", data) == pytest.approx(sk.log_loss(data["label"], data["score"]))


def test_multiclass_brier_reaches_two():
    data = {"label": ["a", "b"], "a": [0.0, 1.0], "b": [1.0, 0.0]}
    found = result("brier <= 1.5", data, task="multiclass", columns={"scores": ["a", "b"]})
    assert (found.value, found.high, found.status) == (2, 2, "fail")


@pytest.mark.parametrize("name", ["precision", "recall", "f1", "jaccard"])
@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_a_class_that_is_undefined_counts_as_nothing(name, average):
    data = {"label": list("aaabbc"), "prediction": list("aadbab")}
    expected = getattr(sk, f"{name}_score")(*data.values(), average=average, zero_division=0)
    assert value(f"{name}(average={average})", data, task="multiclass") == pytest.approx(expected)


def test_an_operating_point_names_its_threshold():
    data = {"label": [1, 1, 0, 1, 0, 0, 1], "score": [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3]}
    for call, expected in {
        "recall_at_precision(precision=0.75)": (3 / 4, 0.6),
        "precision_at_recall(recall=1)": (4 / 7, 0.3),
        "recall_at_fpr(fpr=0)": (2 / 4, 0.8),
    }.items():
        found = result(f"{call} >= 0", data)
        assert (found.value, found.threshold) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "data", "why"),
    [
        ("auc", {"label": [1, 1], "score": [0.2, 0.4]}, "no negative rows"),
        ("average_precision", {"label": [0, 0], "score": [0.2, 0.4]}, "no positive rows"),
        ("precision", {"label": [0, 1], "prediction": [0, 0]}, "no decision is positive"),
        ("mcc", {"label": [0, 1], "prediction": [1, 1]}, "the same on every row"),
        ("r2", {"target": [0.1] * 3, "prediction": [0.1, 0.2, 0.3]}, "constant"),
        ("wape", {"target": [0, 0], "prediction": [1, 2]}, "every target is 0"),
        ("mse", {"target": [1e200, 0], "prediction": [-1e200, 1]}, "too large"),
        ("mae", {"target": [1e308, 0], "prediction": [-1e308, 1]}, "too large"),
        ("r2", {"target": [1e200, -1e200], "prediction": [1e200, -1e200]}, "too large"),
        ("wape", {"target": [1e308, 1.5e308], "prediction": [1e308, 1.4e308]}, "too large"),
        ("smape", {"target": [1e308, 1], "prediction": [-1e308, 1]}, "too large"),
    ],
)
def test_what_cannot_be_computed_is_undefined(call, data, why):
    found = result(f"{call} >= 0", data)
    assert found.status == "undefined"
    assert why in found.reason


def test_smape_of_huge_values_is_not_a_perfect_zero():
    assert fit("smape", [1.5e308], [1e308]) == pytest.approx(0.4)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_errors_whose_squares_leave_the_floats_prove_nothing(size):
    data = {"target": np.zeros(40), "prediction": np.arange(40.0) * size}
    assert result(f"mae <= {20 * size}", data, confidence=0.95).status == "inconclusive"


def test_r2_keeps_its_digits_far_from_zero():
    assert fit("r2", 1e12 + np.array([0, 1, 2, 3]), 1e12 + np.array([0, 1, 2, 4])) == pytest.approx(0.8)


def drift(call, now, before):
    report = modelgate.check({"x": now}, [f"{call}(column=x) <= 0.1"], drift_from={"x": before})
    return report.outcomes[0].results()[0].value


def test_missing_values_new_categories_and_a_shifted_constant_are_drift():
    numbers = [float(number) for number in range(100)]
    assert drift("ks_distance", numbers + [None] * 100, numbers) == pytest.approx(0.5)
    assert drift("js_distance", ["new"] * 10, ["a", "b"] * 5) == pytest.approx(1)
    for moved in (-1.0, 1.0, None):
        assert drift("js_distance", [moved] * 10, [0.0] * 10) == pytest.approx(1)
    assert drift("psi", numbers, numbers[::-1]) == 0
