import math
from datetime import date

import numpy as np
import polars as pl
import pytest
from fairlearn import metrics as fair
from pytest import approx  # noqa: PT013
from sklearn import metrics

from tests.helpers import by_slice, complaint, confusion, each, gate, offences, table, write

REGIONS = pl.concat(
    [confusion(9, 1, 1, 9, g="big"), confusion(3, 3, 2, 2, g="mid"), confusion(tn=3, g="tiny")]
)
TWO = REGIONS.filter(pl.col("g") != "tiny")
WAIVER = {"until": "2026-06-30", "reason": "relabelling"}
JUNE = {"now": "2026-06-30T23:59:00Z"}


def sliced(data, rule, given=None, **keys):
    return gate(data, {"check": rule, "by": "g", **keys}, given=given)


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(1)
    label = random.integers(0, 2, 600)
    score = (0.3 * label + 0.7 * random.random(600)).round(2)
    return pl.DataFrame(
        {"label": label, "score": score, "g": random.choice(list("abcde"), 600), "w": random.random(600)}
    )


def test_each_slice_agrees_with_filtering_by_hand(people):
    report = gate(people, {"check": "auc >= 0.5", "by": "g", "where": "w > 0.2"}, columns={"weight": "w"})
    parts = people.filter(pl.col("w") > 0.2).group_by("g")
    expected = {g: metrics.roc_auc_score(p["label"], p["score"], sample_weight=p["w"]) for (g,), p in parts}
    assert by_slice(report) == approx(expected)


def test_fairness_agrees_with_fairlearn(people):
    rules = ["gap(selection_rate) <= 1", "ratio(selection_rate) >= 0", "gap(recall) <= 1", "gap(fpr) <= 1"]
    parity, four_fifths, opportunity, false_alarms = each(sliced(people, rules), "value")
    given = {"y_true": people["label"].to_numpy(), "y_pred": (people["score"] >= 0.5).to_numpy().astype(int)}
    given["sensitive_features"] = people["g"].to_list()
    assert parity == approx(fair.demographic_parity_difference(**given))
    assert four_fifths == approx(fair.demographic_parity_ratio(**given))
    assert opportunity == approx(fair.equal_opportunity_difference(**given))
    assert max(opportunity, false_alarms) == approx(fair.equalized_odds_difference(**given))


def test_row_order_changes_nothing(people):
    first, second = (sliced(data, "auc >= 0.8") for data in (people, people.reverse()))
    assert each(first, "slice") == each(second, "slice") == [{"g": name} for name in "abcde"]
    assert each(first, "value") == approx(each(second, "value"))


def test_one_bad_or_undefined_slice_fails_the_check():
    report = sliced(REGIONS, "recall >= 0.8")
    assert by_slice(report, "status") == {"big": "pass", "mid": "fail", "tiny": "undefined"}
    assert (each(report, "rows"), report["verdict"]) == ([20, 10, 3], "fail")


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (["b", None, "a", ""], {"a": 1, "b": 1, None: 2}),
        ([1.0, 1.5, math.nan, None], {"1": 1, "1.5": 1, None: 2}),
        ([0.0, -0.0], {"0": 2}),
        ([True, False, None, True], {"true": 2, "false": 1, None: 1}),
        ([date(2026, 1, 2), None], {"2026-01-02": 1, None: 1}),
        ([-5, 2**62, 7, 8, None], {"-5": 1, str(2**62): 1, "7": 1, "8": 1, None: 1}),
        (["São Paulo", "Sa\u0303o\u00a0Paulo ", "null"], {"São Paulo": 2, "null": 1}),
        ([None, None], {None: 2}),
    ],
    ids=str,
)
def test_slice_values_are_text_and_a_missing_one_is_a_slice(values, names):
    assert by_slice(sliced({"g": values}, "rows >= 1")) == names


def test_slice_values_in_a_text_file_stay_as_written(tmp_path):
    data = write(tmp_path / "p.csv", "g,x", "007,1", "7,1", "NA,1", ",1")
    assert by_slice(sliced(data, "rows >= 1")) == {"007": 1, "7": 1, "NA": 1, None: 1}


def test_values_that_differ_only_in_case_get_a_note():
    report = sliced({"g": ["eu", "EU"]}, "rows >= 1")
    assert len(report["checks"]) == 2
    assert "letter case" in report["notes"][0]


def test_a_cross_has_the_combinations_that_occur():
    data = table("a b", ("y", 1), ("x", 2), ("x", None), ("x", 2))
    assert by_slice(gate(data, {"check": "rows >= 1", "by": ["a", "b"]})) == {
        ("x", "2"): 2,
        ("x", None): 1,
        ("y", "1"): 1,
    }


def test_a_slice_column_that_is_absent():
    assert "g" in offences(sliced(confusion(1, 1, 1, 1), "recall >= 0.5"))


@pytest.mark.parametrize(
    ("keys", "statuses", "verdict"),
    [
        ({"min_rows": 10}, ["pass", "fail", "skipped"], "fail"),
        ({"min_rows": 11}, ["pass", "skipped", "skipped"], "pass"),
        ({"min_class_rows": 4}, ["pass", "fail", "skipped"], "fail"),
        ({"min_class_rows": 5}, ["pass", "skipped", "skipped"], "pass"),
        ({"min_rows": 21}, ["undefined", "skipped", "skipped", "skipped"], "fail"),
    ],
)
def test_small_slices_are_skipped_on_request(keys, statuses, verdict):
    report = sliced(REGIONS, "recall >= 0.8", **keys)
    assert (each(report, "status"), report["verdict"]) == (statuses, verdict)


@pytest.mark.parametrize("rule", ["selection_rate <= 0.9", "rows >= 1", "mean(column=prediction) <= 0.9"])
def test_min_class_rows_works_for_a_metric_that_reads_no_label(rule):
    assert each(sliced(REGIONS, rule, min_class_rows=1), "status") == ["pass", "pass", "skipped"]


def test_slice_sizes_count_rows_and_not_weight():
    check = {"check": "recall >= 0.8", "by": "g", "min_rows": 11}
    report = gate(REGIONS.with_columns(w=100), check, columns={"weight": "w"})
    assert each(report, "status") == ["pass", "skipped", "skipped"]


def test_an_expected_slice_that_is_absent_is_undefined():
    report = sliced(TWO, "recall >= 0.5", expect=["big", "lost", None], min_rows=5)
    assert by_slice(report, "status") == {
        "big": "pass",
        "lost": "undefined",
        "mid": "pass",
        None: "undefined",
    }


@pytest.mark.parametrize(("rows", "status"), [(9, "pass"), (2, "fail")])
def test_a_count_against_the_reference_is_judged_in_a_slice_that_has_become_small(rows, status):
    given = {"drift_from": {"g": ["a"] * 10 + ["b"] * 10}}
    data = {"g": ["a"] * 10 + ["b"] * rows + ["c"]}
    report = sliced(data, "count >= reference - 20%", given, min_rows=10)
    assert by_slice(report, "status") == {"a": "pass", "b": status, "c": "skipped"}


@pytest.mark.parametrize(("values", "expect"), [([1.0, 2.0], [1, 2]), ([True, False], [True, False])])
def test_expected_slices_match_stored_values(values, expect):
    assert sliced({"g": values}, "rows >= 1", expect=expect)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("rule", "statuses"),
    [("count >= 1", {"a": "pass", "b": "undefined"}), ("count <= 9", {"a": "pass"})],
)
def test_a_floor_on_the_rows_fails_a_slice_that_has_only_older_ones(rule, statuses):
    data = {"g": ["a", "a", "b"], "t": ["2026-06-01", "2026-06-30", "2026-06-01"]}
    report = gate(data, {"check": rule, "by": "g", "last": "2d"}, given=JUNE, columns={"time": "t"})
    assert by_slice(report, "status") == statuses


def test_a_label_whose_prediction_never_came_makes_no_slice_for_a_floor():
    data = {"id": [1, 2], "g": ["a", "a"], "t": ["2026-06-30"] * 2, "prediction": [0, 1]}
    given = JUNE | {"labels": {"id": [1, 2, 3], "label": [0, 1, 1]}}
    check = {"check": "rows >= 1", "by": "g", "last": "2d"}
    report = gate(data, check, given=given, columns={"time": "t", "id": "id"}, max_missing="50%")
    assert by_slice(report, "status") == {"a": "pass"}


def test_gap_and_ratio():
    report = sliced(TWO, ["gap(recall) <= 0.4", "ratio(recall) >= 0.8", "ratio(fpr, to=big) <= 1.25"])
    assert each(report, "value") == approx([0.4, 5 / 9, 5])
    assert each(report, "status") == ["pass", "fail", "fail"]
    assert each(report, "slice") == [{}, {}, {"g": "mid"}]


@pytest.mark.parametrize("rule", ["gap(recall) <= 1", "ratio(recall) >= 0", "ratio(recall, to=big) >= 0"])
@pytest.mark.parametrize(
    ("data", "keys"),
    [
        (REGIONS, {}),
        (REGIONS.head(20), {}),
        (TWO, {"min_rows": 11}),
        (TWO, {"expect": ["lost"]}),
    ],
    ids=["an undefined slice", "one slice", "one large slice", "an absent slice"],
)
def test_comparing_slices_needs_two_and_all_of_them_defined(data, keys, rule):
    report = sliced(data, rule, **keys)
    assert (report["verdict"], "undefined" in each(report, "status")) == ("fail", True)


def test_a_gap_leaves_out_and_lists_skipped_slices():
    report = sliced(REGIONS, "gap(recall) <= 0.4", min_rows=5)
    assert by_slice(report, "status") == {(): "pass", "tiny": "skipped"}


@pytest.mark.parametrize("rule", ["ratio(fpr) >= 0", "ratio(fpr, to=a) >= 0"])
def test_a_ratio_to_zero_is_undefined(rule):
    data = pl.concat([confusion(tp=1, tn=1, g="a"), confusion(tp=1, tn=1, g="b")])
    assert each(sliced(data, rule), "status") == ["undefined"]


def test_an_unknown_slice_to_compare_with_is_named():
    assert 'Did you mean "big"' in complaint(sliced(TWO, "ratio(fpr, to=bigg) <= 2"))


def test_a_gap_can_be_compared_with_the_baselines():
    check = {"check": ["gap(recall) <= baseline", "ratio(recall, to=big) >= baseline"], "by": "g"}
    report = gate(TWO.with_columns(old="label"), check, baseline={"prediction": "old"})
    assert (each(report, "reference"), each(report, "status")) == ([0, 1], ["fail", "fail"])


def test_a_small_sample_proves_no_fairness():
    data = pl.concat([confusion(8, 2, 2, 8, g="a"), confusion(8, 2, 2, 8, g="b")])
    assert sliced(data, "gap(recall) <= 0.05", confidence=0.95)["verdict"] == "inconclusive"
    assert sliced(pl.concat([data] * 500), "gap(recall) <= 0.05", confidence=0.95)["verdict"] == "pass"


def test_a_waiver_covers_only_its_slice():
    report = sliced(REGIONS, "recall >= 0.8", JUNE, waiver={"slice": "mid", **WAIVER})
    assert by_slice(report, "status") == {"big": "pass", "mid": "waived", "tiny": "undefined"}
    assert report["verdict"] == "fail"


def test_a_waiver_without_a_slice_covers_every_non_pass():
    report = sliced(REGIONS, "recall >= 0.8", JUNE, waiver=WAIVER, expect=["lost"])
    assert (each(report, "status"), report["verdict"]) == (["pass", "waived", "waived", "waived"], "pass")
    assert "relabelling" in each(report, "reason")[1]


def test_a_waiver_ends_with_its_last_day_in_utc():
    report = sliced(TWO, "recall >= 0.8", {"now": "2026-06-30T23:30:00-01:00"}, waiver=WAIVER)
    assert report["verdict"] == "fail"
    assert "expired" in report["notes"][0]


def test_a_waiver_does_not_cover_bad_data():
    assert sliced(TWO.with_columns(label=2), "recall >= 0.8", JUNE, waiver=WAIVER)["verdict"] == "invalid"
