import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import modelgate
from modelgate import PolicyError
from tests.helpers import by_slice, confusion, each, gate, table


def scored(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    logit = random.normal(shift, 2, rows)
    return pl.DataFrame(
        {
            "score": (1 / (1 + np.exp(-logit / 2))).round(3),
            "label": (random.random(rows) < 1 / (1 + np.exp(-logit))).astype(int),
            "weight": random.uniform(0.5, 2, rows),
        }
    )


def estimate(data, earlier, *checks, **settings):
    return gate(data, *checks, given={"drift_from": earlier}, **settings)


def test_by_hand():
    earlier = table(
        "label score", *[(1, 0.9)] * 9, (0, 0.9), *[(1, 0.6), (0, 0.6)] * 5, (1, 0.1), *[(0, 0.1)] * 9
    )
    data = pl.DataFrame({"score": [0.9] * 10 + [0.6] * 30 + [0.1] * 10})
    report = estimate(data, earlier, "estimated(accuracy) >= 0.75", "count >= 10")
    result = report["checks"][0]
    assert result["value"] == pytest.approx((9 + 15 + 9) / 50)
    assert (result["status"], result["severity"], report["verdict"]) == ("fail", "warn", "pass")


@pytest.mark.parametrize("weighted", [False, True])
def test_against_scikit_learn(weighted):
    earlier, data = scored(1500, 1), scored(700, 2, shift=-1).drop("label")
    weights = [own["weight"].to_numpy() if weighted else np.ones(own.height) for own in (earlier, data)]
    fitted = IsotonicRegression(out_of_bounds="clip").fit(earlier["score"], earlier["label"], weights[0])
    chance, score = fitted.predict(data["score"]), np.tile(data["score"], 2)
    label, weight = np.repeat([1, 0], data.height), np.append(chance, 1 - chance) * np.tile(weights[1], 2)
    expected = {
        "auc": metrics.roc_auc_score(label, score, sample_weight=weight),
        "average_precision": metrics.average_precision_score(label, score, sample_weight=weight),
        "recall": metrics.recall_score(label, score >= 0.5, sample_weight=weight),
        "f1(threshold=0.3)": metrics.f1_score(label, score >= 0.3, sample_weight=weight),
        "brier": metrics.brier_score_loss(label, score, sample_weight=weight),
        "prevalence": np.average(label, weights=weight),
    }
    rules = [f"estimated({name}) >= 0.1" for name in expected]
    report = estimate(data, earlier, *rules, columns={"weight": "weight"} if weighted else {})
    assert each(report, "rule") == rules
    assert each(report, "value") == pytest.approx(list(expected.values()))


def test_the_interval_allows_for_the_calibrations_own_noise():
    """Many rows to estimate on, and few to calibrate on."""
    data, covered = scored(20_000, 0), []
    truth = metrics.accuracy_score(data["label"], data["score"] >= 0.5)
    for seed in range(1, 41):
        ((low, high),) = each(estimate(data, scored(1000, seed), "estimated(accuracy) >= 0.1"), "interval")
        assert high - low < 0.07
        covered.append(low <= truth <= high)
    assert sum(covered) >= 35


def test_slices_share_one_calibration_and_the_reference_bar_is_the_true_value():
    earlier, data = scored(500, 1), scored(400, 2).with_columns(high=pl.col("score") > 0.8)
    report = estimate(data, earlier, {"check": "estimated(accuracy) >= reference", "by": "high"})
    alone = estimate(data.filter("high"), earlier, "estimated(accuracy) >= 0.1")
    assert by_slice(report)["true"] == pytest.approx(each(alone, "value")[0])
    true_value = metrics.accuracy_score(earlier["label"], earlier["score"] >= 0.5)
    assert each(report, "reference") == pytest.approx([true_value] * 2)


def test_a_reference_of_one_class_calibrates_nothing():
    earlier = confusion(tp=5, fn=5).rename({"prediction": "score"})
    assert each(estimate(scored(50, 1), earlier, "estimated(auc) >= 0.1"), "status") == ["undefined"]


def test_evaluate_estimates_too():
    earlier, data = scored(500, 1), scored(400, 2).drop("label")
    found = modelgate.evaluate(data, "estimated(auc)", drift_from=earlier)
    assert found["value"].to_list() == each(estimate(data, earlier, "estimated(auc) >= 0.1"), "value")


@pytest.mark.parametrize(
    ("check", "says"),
    [
        ({"check": "estimated(auc) >= 0.8", "severity": "error"}, "can only warn"),
        ("estimated(mae) <= 1", "binary tasks"),
        ("estimated(selection_rate) <= 0.5", "reads no label"),
        ("estimated(positives) >= 5", "cannot be estimated"),
        ("estimated(regressions) <= 0.1", "cannot be estimated"),
        ("estimated(auc) >= baseline", "cannot be compared with baseline"),
        ("estimated(estimated(auc)) >= 0.8", "takes one metric"),
        ("estimated >= 0.8", "takes one metric"),
    ],
)
def test_what_cannot_be_estimated(check, says):
    with pytest.raises(PolicyError, match=says):
        estimate(scored(50, 1), scored(50, 2), check)


def test_a_reference_that_is_too_small_to_hold_an_error_gives_a_wide_interval():
    earlier = table("label score", (0, 0.2), (0, 0.4), (1, 0.6), (1, 0.8))
    ((low, _),) = each(estimate(scored(5000, 1), earlier, "estimated(accuracy) >= 0.5"), "interval")
    # Even four of four right, with true labels, would leave the 95% interval's lower end near 0.5.
    assert low < 0.8
