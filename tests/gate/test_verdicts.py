import pickle

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import modelgate
from tests.helpers import by_slice, confusion, each, gate, table

MODEL = confusion(tp=6, fn=2, fp=3, tn=9)


@pytest.mark.parametrize(
    ("rule", "verdict"),
    [
        ("recall >= 0.75", "pass"),
        ("recall > 0.75", "fail"),
        ("recall ≤ 75%", "pass"),
        ("recall < 0.75", "fail"),
        ("recall >= 0.7500001", "fail"),
        ("Sensitivity between 0.75 and 0.9", "pass"),
        ("recall between 0.5 and 0.75", "pass"),
        ("recall between 0.5 and 0.74", "fail"),
        ("recall between 0.76 and 0.9", "fail"),
        ("precision >= 0.667", "fail"),
        ("precision >= 0.6666666666667", "pass"),
        ("precision < 0.6666666666667", "fail"),
    ],
)
def test_the_unrounded_value_is_compared_with_the_bar(rule, verdict):
    assert gate(MODEL, rule)["verdict"] == verdict


def test_tiny_values_are_not_equal_to_a_bar_of_zero():
    assert gate(table("target prediction", (0.0, 1e-15), (1.0, 1.0)), "mae <= 0")["verdict"] == "fail"


def test_results_follow_the_policys_order_and_repeats_are_kept():
    report = gate(
        MODEL, "tn >= 1", {"check": ["fp <= 1", "tp >= 1"]}, "tn >= 1", given={"rules": ["fn <= 5"]}
    )
    assert each(report, "value") == [9, 3, 6, 9, 2]


def test_a_warning_never_blocks():
    data = confusion(tp=1, fn=1)
    report = gate(data, "recall >= 0.5", {"check": ["recall >= 0.9", "fpr <= 0.1"], "severity": "warn"})
    assert (each(report, "status"), report["verdict"]) == (["pass", "fail", "undefined"], "pass")


@pytest.mark.parametrize(
    ("data", "rule", "value"),
    [
        (confusion(fn=2, tn=2), "precision <= 1", 0),
        (confusion(fp=2, tn=2), "recall <= 1", 0),
        (confusion(tn=2), "f1 <= 1", 0),
        (confusion(tp=2, fn=2), "fpr <= 1", None),
        (confusion(tp=2, fn=2), "mcc <= 1", None),
        (table("label score", (1, 0.2), (1, 0.7)), "auc <= 1", None),
        (table("label score", (1, 0.2), (1, 0.7)), "average_precision >= 0.5", None),
        (table("target prediction", (0.3, 0.3), (0.3, 0.3), (0.3, 0.3)), "r2 >= 0.5", None),
        (table("target prediction", (0, 1), (0, 2)), "wape >= 0.5", None),
        (table("target prediction", (1e300, -1e300), (0.0, 1.0)), "mse >= 1", None),
    ],
)
def test_an_undefined_metric_never_passes(data, rule, value):
    report = gate(data, rule, allow_constant=True)
    assert (each(report, "status"), each(report, "value"), report["verdict"]) == (
        ["undefined"],
        [value],
        "fail",
    )
    assert each(report, "reason")[0]


def test_an_inverted_model_is_not_flipped():
    assert each(gate(table("label score", (1, 0.1), (0, 0.7)), "auc >= 0.6"), "value") == [0]


@pytest.mark.parametrize(
    ("settings", "rule", "value", "decisions"),
    [
        ({}, "tp >= 0", 1, 'column "prediction"'),
        ({"threshold": 0.3}, "tp >= 0", 3, "score >= 0.3"),
        ({}, "tp(threshold=0.5) >= 0", 2, None),
        ({"threshold": 0.3}, "tp(threshold=0.5) >= 0", 2, None),
    ],
)
def test_where_decisions_come_from(settings, rule, value, decisions):
    data = table("label prediction score", (1, 1, 0.9), (1, 0, 0.5), (1, 0, 0.3), (0, 0, 0.1))
    report = gate(data, rule, **settings)
    assert (each(report, "value"), report["decisions"]) == ([value], decisions)


@pytest.mark.parametrize(
    ("data", "rule", "settings"),
    [
        (confusion(fn=1, tn=49), "accuracy >= 0.95", {}),
        (confusion(tp=5, fp=5), "recall >= 0.9", {}),
        (table("label score", (1, 0.2), (0, 0.1)), "fpr <= 0.1", {}),
        (table("label score", (1, 0.5), (0, 0.5)), "brier <= 0.3", {}),
        (
            table("label prediction w", (1, 1, 1), (0, 1, 1), (0, 0, 0)),
            "recall >= 1",
            {"columns": {"weight": "w"}},
        ),
        (table("target prediction", (1, 2), (3, 2)), "mae <= 1", {}),
        (table("label prediction", ("a", "a"), ("b", "a")), "accuracy >= 0.5", {"task": "multiclass"}),
        (table("query item label score", (1, 1, 0, 1), (1, 2, 1, 1)), "mrr >= 1", {"task": "ranking"}),
        (confusion(tp=2, fp=2), {"check": "gap(selection_rate) <= 0.1", "by": "label"}, {}),
    ],
)
def test_a_constant_output_adds_a_failing_check(data, rule, settings):
    report = gate(data, rule, **settings)
    assert (each(report, "status"), report["verdict"]) == (["pass", "fail"], "fail")
    assert gate(data, rule, allow_constant=True, **settings)["verdict"] == "pass"


def test_a_constant_output_is_fine_where_the_truth_is_constant_too():
    assert gate(confusion(tp=5), "recall >= 1")["verdict"] == "pass"
    assert gate(MODEL, {"check": "tp >= 1", "where": "label = 1 and prediction = 1"})["verdict"] == "pass"


def test_a_filter_on_the_truth_does_not_hide_a_constant_model():
    report = gate(confusion(tp=5, fp=5), {"check": "accuracy >= 0.9", "where": "label = 1"}, "rows >= 1")
    assert report["verdict"] == "fail"


def test_a_policy_that_a_naive_model_would_pass_gets_a_note():
    assert "naive" in " ".join(gate(MODEL, "recall >= 0.7")["notes"])
    assert gate(MODEL, "recall >= 0.7", "precision >= 0.6")["notes"] == []


@pytest.mark.parametrize(
    ("data", "rule", "verdict"),
    [
        (confusion(36, 4, 0, 40), "recall >= 0.85", "inconclusive"),
        (confusion(3600, 400, 0, 40), "recall >= 0.85", "pass"),
        (confusion(32, 8, 0, 40), "recall >= 0.85", "inconclusive"),
        (confusion(3200, 800, 0, 40), "recall >= 0.85", "fail"),
        (confusion(12, 0, 0, 12), "recall >= 0.9", "inconclusive"),
        (confusion(50, 50, 0, 40), "recall between 0.45 and 0.9", "inconclusive"),
        (confusion(50, 50, 0, 40), "recall between 0.3 and 0.7", "pass"),
        (confusion(2, 1, 1, 2), "rows >= 6", "pass"),
        (confusion(0, 0, 1, 2), "recall >= 0.5", "fail"),
    ],
)
def test_with_confidence_the_whole_interval_decides(data, rule, verdict):
    assert gate(data, rule, confidence=0.95)["verdict"] == verdict


def test_without_confidence_the_value_decides_and_a_close_pass_is_pointed_out():
    (result,) = gate(confusion(36, 4, 0, 40), "recall >= 0.85")["checks"]
    assert (result["status"], result["interval"][0] < 0.85) == ("pass", True)
    assert "crosses" in result["reason"]


def test_the_rows_needed_would_settle_it():
    (needed,) = each(gate(confusion(36, 4, 0, 40), "recall >= 0.85", confidence=0.95), "rows_needed")
    verdicts = [
        gate(
            pl.concat([confusion(36, 4, 0, 40)] * int(needed * factor / 80)),
            "recall >= 0.85",
            confidence=0.95,
        )
        for factor in (0.5, 1.5)
    ]
    assert [report["verdict"] for report in verdicts] == ["inconclusive", "pass"]


def test_a_check_may_set_its_own_confidence():
    rule = "recall >= 0.8"
    checks = [rule, {"check": rule, "confidence": "off"}, {"check": rule, "confidence": 0.6}]
    report = gate(confusion(36, 4, 0, 40), *checks, confidence=0.99)
    assert each(report, "status") == ["inconclusive", "pass", "pass"]
    wide, usual, narrow = (low for low, _ in each(report, "interval"))
    assert wide < usual < narrow


def test_a_failure_outranks_an_inconclusive_check_which_may_be_let_through():
    data, unsure, missed = confusion(36, 4, 0, 40), "recall >= 0.85", "recall <= 0.5"
    assert gate(data, unsure, missed, confidence=0.95)["verdict"] == "fail"
    assert gate(data, unsure, confidence=0.95, inconclusive="pass")["verdict"] == "pass"
    assert gate(data, missed, confidence=0.95, inconclusive="pass")["verdict"] == "fail"


def test_proof_of_failure_is_corrected_for_the_number_of_slices():
    unlucky = confusion(71, 29, 0, 10, g=0)
    check = {"check": "recall >= 0.8", "by": "g", "confidence": 0.95, "inconclusive": "pass"}
    assert gate(unlucky, check)["verdict"] == "fail"
    many = pl.concat([unlucky, *(confusion(80, 20, 0, 10, g=number) for number in range(1, 30))])
    assert by_slice(gate(many, check), "status")["0"] == "inconclusive"


def paired(both, new_only, old_only, neither):
    rows = [(1, 1, 1)] * both + [(1, 1, 0)] * new_only + [(1, 0, 1)] * old_only + [(1, 0, 0)] * neither
    return table("label prediction old", *rows, *[(0, 0, 0)] * 20)


@pytest.mark.parametrize(
    ("data", "rule", "verdict"),
    [
        (paired(500, 30, 3, 467), "recall > baseline", "pass"),
        (paired(500, 3, 30, 467), "recall >= baseline", "fail"),
        (paired(270, 260, 233, 237), "recall > baseline", "inconclusive"),
        (paired(25, 0, 0, 5), "recall >= baseline - 0.02", "inconclusive"),
    ],
)
def test_the_paired_difference_decides_a_comparison(data, rule, verdict):
    report = gate(data, rule, baseline={"prediction": "old"}, confidence=0.95)
    assert report["verdict"] == verdict
    assert (each(report, "p_value")[0] < 0.05) == (verdict != "inconclusive")


def test_rows_of_one_cluster_are_one_observation():
    data = pl.concat([confusion(5, 1, 0, 0).with_row_index("user")] * 300).vstack(
        confusion(tn=1).with_row_index("user")
    )
    assert gate(data, "recall >= 0.7", confidence=0.95)["verdict"] == "pass"
    assert (
        gate(data, "recall >= 0.7", confidence=0.95, columns={"cluster": "user"})["verdict"] == "inconclusive"
    )


def test_large_weights_are_not_more_evidence():
    data = confusion(36, 4, 0, 40, w=1000)
    plain, weighted = (gate(data, "recall >= 0.85", **more) for more in ({}, {"columns": {"weight": "w"}}))
    assert each(weighted, "interval")[0] == approx(each(plain, "interval")[0])


@pytest.mark.parametrize(
    ("data", "policy", "exit_code", "error"),
    [
        (MODEL, ["recall >= 0.9"], 1, modelgate.GateFailed),
        (MODEL.drop("label"), ["recall >= 0.9"], 3, modelgate.InvalidData),
        (MODEL, {"confidence": 0.95, "checks": ["recall >= 0.7"]}, 4, modelgate.GateFailed),
    ],
)
def test_any_verdict_but_pass_raises(data, policy, exit_code, error):
    with pytest.raises(error) as caught:
        data.pipe(modelgate.enforce, policy)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), bool(copy.report), copy.report.exit_code) == (error, False, exit_code)


def test_enforce_returns_the_same_frame():
    assert MODEL.pipe(modelgate.enforce, ["recall >= 0.7"]) is MODEL


@pytest.mark.parametrize("inconclusive", ["pass", "block"])
@pytest.mark.parametrize(
    "rule",
    [
        "recall >= 1",
        "error_rate <= 0",
        "fnr between 0 and 0",
        "mcc >= 1",
        'share(where="label != prediction") <= 0',
        "mean(column=right) >= 100%",
        "mean(column=right) between 1 and 2",
    ],
)
def test_a_rule_that_allows_nothing_is_judged_by_its_value(rule, inconclusive):
    for missed, status in ((0, "pass"), (1, "fail")):
        data = confusion(tp=500, fn=missed, tn=500).with_columns(
            right=pl.col("label") == pl.col("prediction")
        )
        assert each(gate(data, rule, confidence=0.95, inconclusive=inconclusive), "status") == [status]


def test_a_rule_that_allows_a_little_still_needs_proof():
    report = gate(confusion(tp=50, tn=50), "recall >= 0.999", "recall >= naive", confidence=0.95)
    assert each(report, "status") == ["inconclusive"] * 2


@pytest.mark.parametrize("rule", ["median_ae <= 0", {"check": "gap(mae) <= 0", "by": "half"}])
def test_a_limit_that_one_row_need_not_break_still_needs_proof(rule):
    table = {"target": [1, 2, 3, 4, 5, 6], "prediction": [1, 2, 13, 4, 5, 16], "half": list("aaabbb")}

    assert modelgate.check(table, {"confidence": 0.95, "checks": [rule]}).verdict == "inconclusive"


def test_a_first_run_still_compares_with_a_baseline_that_is_there(tmp_path):
    worse, better = confusion(tp=6, fn=4, tn=10), confusion(tp=9, fn=1, tn=10)
    better.write_csv(tmp_path / "old.csv")
    statuses = [
        each(
            gate(worse, "recall >= baseline", "recall >= 0.5", given={"baseline": own, "first_run": True}),
            "status",
        )[0]
        for own in (better, tmp_path / "old.csv", tmp_path / "absent.csv", None)
    ]
    assert statuses == ["fail", "fail", "skipped", "skipped"]
