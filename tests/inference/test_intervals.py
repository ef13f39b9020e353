"""Intervals and tests against SciPy and hand arithmetic, and the samples that prove nothing."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests.metrics.tables import result, rows, table

DECISIONS = "label prediction"
SURE = {"confidence": 0.95}


@pytest.mark.parametrize(("right", "total"), [(24, 30), (30, 30), (0, 7), (1, 2), (2400, 3000)])
@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
def test_a_rate_has_wilsons_interval_widened_by_half_a_row(right, total, confidence):
    data = rows(DECISIONS, (right, 1, 1), (total - right, 1, 0), (5, 0, 0))
    found = result("recall >= 0.5", data, confidence=confidence)
    low, high = stats.binomtest(right, total).proportion_ci(confidence, method="wilson")
    assert (found.low, found.high) == pytest.approx(np.clip([low - 0.5 / total, high + 0.5 / total], 0, 1))


def test_known_ends():
    found = result("recall >= 0.5", rows(DECISIONS, (24, 1, 1), (6, 1, 0)))
    assert (found.low, found.high) == pytest.approx((0.6103, 0.9216), abs=5e-5)
    assert result("recall >= 0.5", rows(DECISIONS, (30, 1, 1))).low == pytest.approx(0.8698, abs=5e-5)
    separated = rows("label score", (15, 1, 0.9), (15, 0, 0.1))
    assert result("auc >= 0.5", separated).low == pytest.approx(0.7961, abs=5e-5)


def placements(data, column):
    positives, negatives = (data.filter(label=label)[column].to_numpy() for label in (1, 0))
    wins = (np.sign(positives[:, None] - negatives) + 1) / 2
    return wins.mean(axis=1), wins.mean(axis=0)


def two_models(task, role):
    return table(task).with_columns(old=table(task, model=1)[role])


def test_the_p_value_of_auc_is_delongs():
    data = two_models("binary", "score")
    gains = [new - old for new, old in zip(placements(data, "score"), placements(data, "old"), strict=True)]
    z = gains[0].mean() / np.sqrt(sum(gain.var(ddof=1) / len(gain) for gain in gains))
    for name in ("auc", "gini"):
        found = result(f"{name} >= baseline", data, baseline={"score": "old"})
        assert found.p_value == pytest.approx(2 * stats.norm.sf(abs(z)))


@pytest.mark.parametrize("name", ["recall", "fnr", "accuracy"])
def test_the_p_value_of_a_rate_is_mcnemars(name):
    data = rows(
        "label prediction old", (70, 1, 1, 1), (15, 1, 1, 0), (5, 1, 0, 1), (10, 1, 0, 0), (9, 0, 0, 0)
    )
    found = result(f"{name} >= baseline", data, baseline={"prediction": "old"})
    assert found.p_value == pytest.approx(stats.chi2.sf((15 - 5) ** 2 / (15 + 5), 1))


def test_the_p_value_of_a_loss_is_the_paired_t_tests_on_rows_or_clusters():
    data = two_models("regression", "prediction")
    losses = [abs(data[column] - data["target"]).to_numpy() for column in ("prediction", "old")]
    for columns, size in (({}, 1), ({"cluster": "unit"}, 5)):
        found = result("mae <= baseline", data, baseline={"prediction": "old"}, columns=columns)
        expected = stats.ttest_rel(*(loss.reshape(-1, size).mean(axis=1) for loss in losses))
        assert found.p_value == pytest.approx(expected.pvalue, rel=1e-5)


def test_identical_models_have_a_p_value_of_one():
    data = table("binary").with_columns(old="score")
    for name in ("auc", "f1", "log_loss"):
        assert result(f"{name} >= baseline", data, baseline={"score": "old"}).p_value == 1


def test_a_large_sample_has_the_textbook_interval():
    values = np.random.default_rng(0).normal(5, 2, 100_000)
    found = result("mean(column=x) >= 0", {"x": values})
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.value - found.low, found.high - found.value) == pytest.approx(
        [(high - low) / 2] * 2, rel=0.02
    )


def test_copies_within_a_cluster_add_no_certainty():
    data = table("binary")
    for name in ("auc", "recall", "f1", "log_loss", "ks", "quantile(column=latency, q=0.5)"):
        once, often = (
            result(f"{name} >= 0", pl.concat([data] * copies), columns={"cluster": "id"}) for copies in (1, 8)
        )
        assert (often.low, often.high) == pytest.approx((once.low, once.high)), name


def test_a_per_cent_margin_moves_with_the_baseline():
    """Every error is 1.05 times the baseline's, so a margin of 6% is proven although both are noisy."""
    old = np.random.default_rng(0).exponential(size=200)
    data = {"target": np.zeros(200), "prediction": 1.05 * old, "old": old}
    for margin, status in (("6%", "pass"), ("4%", "fail")):
        assert (
            result(f"mae <= baseline + {margin}", data, baseline={"prediction": "old"}, **SURE).status
            == status
        )


def errors(values):
    return {"target": np.zeros(len(values)), "prediction": np.array(values, dtype=float)}


@pytest.mark.parametrize(
    ("rule", "data", "columns", "why"),
    [
        ("average_precision >= 0.01", rows("label score", (4, 1, 0.9), (50, 0, 0.1)), {}, "5 positives"),
        ("mae <= 100", errors([1] * 50), {}, "same loss"),
        ("mae <= 100", errors(range(19)), {}, "fewer than 20"),
        ("rmse <= 1e6", errors(range(999)), {}, "1,000 rows"),
        ("accuracy >= 0.1", table("binary"), {"cluster": "region"}, "20 clusters"),
    ],
)
def test_samples_that_prove_nothing(rule, data, columns, why):
    found = result(rule, data, columns=columns, **SURE)
    assert found.status == "inconclusive"
    assert why in found.reason


def test_few_rows_can_prove_a_large_squared_error_but_not_a_small_one():
    assert result("rmse <= 1", errors(range(100)), **SURE).status == "fail"
    assert result("rmse <= 1e6", errors(range(100)), **SURE).rows_needed == 1000
    assert result("rmse <= 1e6", errors(range(1000)), **SURE).status == "pass"


def test_the_rows_needed_settle_the_check():
    def judged(total):
        data = rows(DECISIONS, (total * 4 // 5, 1, 1), (total // 5, 1, 0))
        return result("recall >= 0.75", data, **SURE)

    needed = int(judged(30).rows_needed)
    assert [judged(needed * tenths // 10).status for tenths in (6, 12)] == ["inconclusive", "pass"]


def test_a_score_of_one_might_be_wrong_next_time():
    """That would cost 36, and 500 rows can easily miss a 1-in-500 event, which adds 0.07."""
    for top, status in ((0.99, "pass"), (1.0, "inconclusive")):
        data = rows("label score", (250, 1, top), (250, 0, 0.02))
        assert result("log_loss <= 0.07", data, **SURE).status == status


def test_small_relative_errors_do_not_rule_out_a_target_that_collapses():
    data = {"target": np.full(100, 100.0), "prediction": np.linspace(98, 102, 100)}
    assert [result(f"mape <= {bar}", data, **SURE).status for bar in ("3%", "10%")] == [
        "inconclusive",
        "pass",
    ]


def test_noise_in_the_baselines_ece_is_no_win():
    """Both are calibrated, but the baseline's many bins each add noise to its error."""
    random = np.random.default_rng(0)
    old = random.random(2000)
    data = {"label": random.random(2000) < old, "score": np.full(2000, 0.5), "old": old}
    found = result("ece(bins=100) < baseline", data, baseline={"score": "old"}, **SURE)
    assert found.value < found.reference / 2
    assert found.status == "inconclusive"
