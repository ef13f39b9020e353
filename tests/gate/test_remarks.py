"""What a report says beside its verdict must be true, and no surer than the data."""

import modelgate
from tests.helpers import confusion, each, gate

MODEL = confusion(tp=2, fn=1, fp=1, tn=3)


def test_a_value_that_equals_its_baseline_is_printed_short():
    text = str(modelgate.check(MODEL, ["recall >= baseline"], baseline=MODEL.clone()))
    assert text.count("0.667") == 2
    assert "0.6666" not in text


def test_rows_that_are_all_alike_have_no_interval_and_no_test():
    data = {"target": [1, 2, 3], "prediction": [1.1, 2.1, 3.1], "old": [1.5, 2.5, 3.5]}
    report = gate(data, "mae < baseline", baseline={"prediction": "old"})
    assert (each(report, "status"), each(report, "interval"), each(report, "p_value")) == (
        ["pass"],
        [None],
        [None],
    )


def test_rows_that_are_all_alike_can_still_fail_where_doubt_passes():
    data = {"target": [1, 2, 3], "prediction": [2, 3, 4]}
    assert gate(data, "mae < 0.5", confidence=0.95, inconclusive="pass")["verdict"] == "fail"


def test_a_first_run_says_that_it_was_asked_for(tmp_path):
    given = {"first_run": True, "baseline": tmp_path / "none.csv", "history": tmp_path}
    report = gate(MODEL, "recall > 0.5", "recall >= baseline", "recall >= previous", given=given)
    assert all("a first run was asked for" in reason for reason in each(report, "reason")[1:])


def test_a_naive_model_does_not_meet_a_rule_by_its_waiver():
    waived = {"check": "f1 >= 0.99", "waiver": {"until": "2999-01-01", "reason": "retraining"}}
    assert gate(MODEL, waived)["notes"] == []
    assert "always decides positive" in gate(MODEL, waived, "recall >= 0.6")["notes"][0]
