"""How a second table lines up with the predictions, and how a baseline decides."""

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import modelgate
from modelgate import PolicyError
from tests.helpers import complaint, each, gate, offences, table, write

NEW = table("k prediction", (1, 10), (2, 20), (3, 30))
# By id the absolute errors are 1, 2 and 3; by row they are 23, 2 and 19.
TRUTH = table("k target", (3, 33), (2, 22), (1, 11))
GRADES, OLD_GRADES = table("grade", (4,), (5,), (9,)), table("grade", (1,), (2,), (6,))
BETTER = "mean(column=grade) > baseline"


@pytest.mark.parametrize(
    ("settings", "value"),
    [
        ({"columns": {"id": "k"}, "match": "id"}, 6 / 3),
        ({"match": "row"}, 44 / 3),
        ({"columns": {"id": "k"}, "match": "row"}, 44 / 3),
    ],
)
def test_match_says_how_labels_line_up(settings, value):
    assert each(gate(NEW, "mae <= 1", given={"labels": TRUTH}, **settings), "value") == approx([value])


def test_labels_with_no_id_are_offered_match_row():
    with pytest.raises(PolicyError, match="match: row"):
        gate(NEW, "mae <= 1", given={"labels": TRUTH})


def test_match_id_does_not_fall_back_on_the_order_of_rows():
    data = NEW.with_columns(target="k")
    with pytest.raises(PolicyError, match="id"):
        gate(data, "mae <= baseline", match="id", given={"baseline": data.clone()})


def test_a_baseline_with_no_id_and_no_truth_needs_match_row():
    assert "match: row" in complaint(gate(GRADES, BETTER, given={"baseline": OLD_GRADES}))
    report = gate(GRADES, BETTER, match="row", given={"baseline": OLD_GRADES})
    assert (each(report, "value"), each(report, "reference")) == ([18 / 3], [9 / 3])


def test_the_same_truth_lines_up_a_baseline_though_no_check_reads_it():
    def compare(own, other):
        baseline = OLD_GRADES.with_columns(label=pl.Series(other, dtype=pl.Int64))
        return gate(
            GRADES.with_columns(label=pl.Series(own, dtype=pl.Int64)), BETTER, given={"baseline": baseline}
        )

    assert each(compare([1, 0, 0], [1, 0, 0]), "reference") == [9 / 3]
    assert offences(compare([1, 0, 0], [0, 0, 1])) == {"label": [1, 3]}
    assert "match: row" in complaint(compare([None] * 3, [None] * 3))


def test_match_row_still_compares_a_truth_that_the_baseline_has():
    data = NEW.with_columns(target="k")
    report = gate(data, "mae <= baseline", match="row", given={"baseline": data.reverse()})
    assert offences(report) == {"target": [1, 3]}


def test_labels_and_a_baseline_can_both_be_matched_by_row():
    given = {"labels": TRUTH.drop("k"), "baseline": table("prediction", (30,), (20,), (10,))}
    report = gate(NEW.drop("k"), "mae <= baseline", match="row", given=given)
    assert (each(report, "value"), each(report, "reference")) == (approx([44 / 3]), [6 / 3])


@pytest.mark.parametrize("length", [2, 4])
@pytest.mark.parametrize(("other", "rule"), [("labels", "mae <= 9"), ("baseline", "mae <= baseline")])
def test_no_budget_forgives_another_length_by_row(other, rule, length):
    rows = table("target prediction", (1, 1), (2, 2), (3, 3), (4, 4))
    report = gate(rows.head(3), rule, match="row", max_missing="90%", given={other: rows.head(length)})
    assert "same rows" in complaint(report)


@pytest.mark.parametrize(
    ("other", "rule", "settings"),
    [
        ("labels", "mae <= 9", {"where": "k < 3"}),
        ("baseline", "mae <= baseline", {"where": "k < 3"}),
        ("labels", "mae <= 9", {"columns": {"time": "t"}, "label_delay": "5d"}),
    ],
)
def test_no_filter_forgives_another_length_by_row(other, rule, settings):
    data = NEW.with_columns(target="prediction", t=pl.Series(["2026-05-19", "2026-05-01", "2026-05-19"]))
    # The other table lost its first row, so the rest are out of step. Yet only the last has no partner.
    shorter = data.select("target" if other == "labels" else "prediction").tail(2)
    report = gate(data, rule, match="row", given={other: shorter, "now": "2026-05-20"}, **settings)
    assert report["verdict"] == "invalid"


def test_rows_are_matched_before_they_are_filtered():
    report = gate(NEW, "mae <= 1", match="row", where="prediction > 10", given={"labels": TRUTH})
    assert each(report, "value") == [(2 + 19) / 2]


def test_a_child_cannot_change_how_rows_are_matched(tmp_path):
    write(tmp_path / "parent.yaml", "match: id", "columns: {id: k}", "checks: [mae <= 1]")
    child = write(tmp_path / "child.yaml", "extends: parent.yaml", "match: row")
    with pytest.raises(PolicyError, match=r"match .* cannot be changed"):
        modelgate.check(NEW, child, labels=TRUTH)


# The predictions find 3 of the 4 positives. The scores find 1 at a threshold of 0.5, and 2 at 0.3.
DECIDED = table("label score prediction", (1, 0.8, 1), (1, 0.4, 1), (1, 0.2, 1), (1, 0.1, 0), (0, 0.0, 0))
SCORED = DECIDED.drop("prediction")


@pytest.mark.parametrize(
    ("new", "old", "settings", "found"),
    [
        (DECIDED, DECIDED, {}, (3, 3)),
        (SCORED, DECIDED, {}, (1, 1)),
        (DECIDED, DECIDED, {"threshold": 0.3}, (2, 2)),
        (DECIDED, SCORED, {"baseline": {"threshold": 0.3}}, (3, 2)),
        (DECIDED, DECIDED, {"baseline": {"threshold": 0.3}}, (3, 2)),
        (SCORED, DECIDED, {"baseline": {"prediction": "prediction"}}, (1, 3)),
    ],
)
def test_a_baseline_decides_as_the_model_does_unless_the_policy_says_otherwise(new, old, settings, found):
    report = gate(new, "tp >= baseline", given={"baseline": old.clone()}, **settings)
    assert (*each(report, "value"), *each(report, "reference")) == found


@pytest.mark.parametrize(
    ("new", "old", "settings", "advice"),
    [
        (DECIDED, SCORED, {}, "threshold"),
        (DECIDED, None, {"baseline": {"score": "score"}}, "threshold"),
        (SCORED, DECIDED.drop("score"), {}, "prediction"),
    ],
)
def test_a_baseline_that_cannot_decide_as_the_model_does_is_refused(new, old, settings, advice):
    report = gate(new, "tp >= baseline", given={"baseline": old}, **settings)
    assert advice in complaint(report)
    assert "baseline:" in complaint(report)
