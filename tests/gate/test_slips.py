"""Likely slips in a policy or a table, each of which once could pass or mislead."""

import pytest

import modelgate
from modelgate.policy.load import load_policy


def test_a_doubt_does_not_let_a_wide_miss_through_a_lenient_gate():
    data = {"target": list(range(500)), "prediction": [value + 100 for value in range(500)]}
    policy = {"confidence": 0.95, "checks": ["mae <= 5"]}
    assert modelgate.check(data, policy).verdict == "inconclusive"
    assert modelgate.check(data, policy | {"inconclusive": "pass"}).verdict == "fail"


@pytest.mark.parametrize(
    ("policy", "says"),
    [
        (["within(tolerance=5%) >= 0.9"], "plain number"),
        ({"columns": {"quantiles": {0.1: "a", 0.9: "b"}}, "checks": ["pinball(q=0.5) <= 1"]}, "0.1, 0.9"),
        ({"baseline": {"prediction": "old"}, "checks": ["auc >= baseline"]}, "baseline's score"),
    ],
)
def test_a_slip_is_found_without_data(policy, says):
    with pytest.raises(modelgate.PolicyError, match=says):
        load_policy(policy)


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("f1_macro", "f1(average=macro)"),
        ("roc_auc_ovr", "auc(average=macro)"),
        ("roc_auc_ovr_weighted", "auc(average=weighted)"),
        ("roc_auc_ovo", "auc(average=ovo)"),
    ],
)
def test_scikit_learn_scorer_names_carry_their_average(name, meaning):
    policy = {"task": "multiclass", "columns": {"scores": "p_*"}, "checks": [f"{name} >= 0.5"]}
    assert str(load_policy(policy).checks[0].rule.call) == meaning


def test_a_padded_copy_of_a_column_must_agree(tmp_path):
    (tmp_path / "p.csv").write_text("label,score,score \n1,0.9,0.1\n0,0.1,0.9\n")
    assert modelgate.check(tmp_path / "p.csv", ["auc >= 0.5"]).data_errors[0].column == "score"


def test_an_example_is_quoted_as_the_file_has_it(tmp_path):
    (tmp_path / "p.csv").write_text("label,score\n1,0.9\n7,0.1\n")
    assert modelgate.check(tmp_path / "p.csv", ["auc >= 0.5"]).data_errors[0].examples[0].value == "7"


def test_a_role_can_name_its_column_in_an_argument():
    policy = {"columns": {"score": "p"}, "checks": ["mean(column=score) <= 1", "psi(column=score) <= 1"]}
    report = modelgate.check({"p": [0.25, 0.75]}, policy, drift_from={"p": [0.75, 0.25]})
    assert [check["value"] for check in report.to_dict()["checks"]] == [0.5, 0]


def test_a_pattern_matches_in_any_letter_case():
    data = {"label": ["a", "b"], "P_a": [0.9, 0.6], "P_b": [0.1, 0.4]}
    policy = {"task": "multiclass", "columns": {"scores": "p_*"}, "checks": ["accuracy >= 0"]}
    assert modelgate.check(data, policy).to_dict()["checks"][0]["value"] == 0.5


def test_a_future_row_is_invalid_under_calendar_slices_too():
    policy = {"columns": {"time": "t"}, "checks": [{"check": "rows >= 1", "by": "month(t)"}]}
    report = modelgate.check({"t": ["20260115", "2030-01-01"]}, policy, now="2026-02-01")
    assert [example.row for error in report.data_errors for example in error.examples] == [2]


def test_queries_in_runs_and_shuffled_give_one_value():
    queries, depth = 600, 10
    rows = [(f"q{q}", f"d{d}", -d, int(d == q % 2)) for q in range(queries) for d in range(depth)]
    for ordered in (rows, sorted(rows, key=lambda row: row[1])):
        data = dict(
            zip(("query", "item", "score", "label"), map(list, zip(*ordered, strict=True)), strict=True)
        )
        report = modelgate.check(data, {"task": "ranking", "checks": ["mrr >= 0"]})
        assert report.to_dict()["checks"][0]["value"] == pytest.approx((1 + 1 / 2) / 2)
