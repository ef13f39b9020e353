"""Which rows each result reads, which it counts as missing, and which still wait for a label."""

import json
from pathlib import Path

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import modelgate
from tests.helpers import by_slice, complaint, each, gate, offences, table, write

NOW, OLD, YOUNG = "2026-05-20", "2026-05-01", "2026-05-19"
# The absolute errors are 1, 1, 2 and 40.
TRIPS = table("target prediction fuel", (10, 11, 3), (20, 19, 5), (30, 32, 7), (50, 10, None))


def counts(report):
    return list(zip(each(report, "rows"), each(report, "missing"), strict=True))


def plants(**sizes):
    """For each plant, so many right predictions and so many missing ones."""
    rows = []
    for name, (present, missing) in sizes.items():
        rows += [(name, n, n) for n in range(present)] + [(name, 1, None)] * missing
    return table("plant target prediction", *rows)


def delayed(data, *checks, labels=None, **settings):
    settings = {"columns": {"time": "t"}, "label_delay": "5d", **settings}
    return gate(data, *checks, given={"now": NOW, "labels": labels}, **settings)


def test_a_warnings_missing_value_takes_no_row_from_another_check(cli):
    TRIPS.write_csv("trips.csv")
    checks = ["  - mae <= 2", "  - {check: mean(column=fuel) <= 9, severity: warn}"]
    write(Path("trips.yaml"), "max_missing: 25%", "checks:", *checks)
    assert cli("check trips.csv -p trips.yaml --report out.json").exit_code == 1
    report = json.loads(Path("out.json").read_text())
    assert each(report, "value") == [44 / 4, 15 / 3]
    assert counts(report) == [(4, 0), (3, 1)]


@pytest.mark.parametrize(
    "other",
    [
        "mean(column=fuel) <= 9",
        'share(where="fuel > 4") <= 1',
        {"check": "mae <= 2", "where": "fuel > 0"},
        "mae <= baseline",
    ],
    ids=["a value", "a condition", "a filter", "a baseline"],
)
def test_a_result_is_the_same_beside_a_check_that_lacks_a_row(other):
    settings = {"max_missing": "25%", "baseline": {"prediction": "fuel"}}
    report = gate(TRIPS, "mae <= 2", other, **settings)
    assert (each(report, "value")[0], counts(report)) == (44 / 4, [(4, 0), (3, 1)])


def test_a_comparison_drops_a_row_for_both_models():
    report = gate(TRIPS, "mae <= baseline", baseline={"prediction": "fuel"}, max_missing="25%")
    assert each(report, "value") == approx([(1 + 1 + 2) / 3])
    assert each(report, "reference") == [(7 + 15 + 23) / 3]


def test_a_row_that_a_checks_filter_leaves_out_is_not_missing_for_it():
    check = {"check": "mean(column=fuel) <= 9", "where": "target < 40"}
    report = gate(TRIPS, check, "mean(column=fuel) <= 9", max_missing="25%")
    assert counts(report) == [(3, 0), (3, 1)]


def test_a_row_that_the_policys_filter_cannot_answer_is_missing_for_every_check():
    report = gate(TRIPS, "mae <= 2", "mean(column=target) > 0", where="fuel > 4", max_missing="40%")
    assert (counts(report), report["filtered"]) == ([(2, 1), (2, 1)], 1)


def test_the_tables_rows_are_those_that_no_check_lacks():
    data = TRIPS.with_columns(pl.col("prediction").replace(11, None))
    checks = ["mae <= 20", "mean(column=fuel) <= 9", "rows >= 3"]
    report = gate(data, *checks, max_missing="50%")
    assert (report["rows"], report["missing"], each(report, "value")) == (2, 2, approx([43 / 3, 5, 2]))
    # Each check lacks a quarter of the rows, and the table a half.
    assert offences(gate(data, *checks, max_missing="25%")) == {"prediction": [1], "fuel": [4]}


@pytest.mark.parametrize("apart", [False, True], ids=["one table", "two tables"])
def test_decisions_are_compared_on_unlabelled_rows_too(apart):
    rows = [("n", 1, 1)] * 3 + [("n", 0, 0), ("s", 1, 1), ("s", 0, 0)] + [("s", 0, None)] * 3
    data, labels = table("branch prediction label", *rows).with_row_index("k"), None
    if apart:
        data, labels = data.drop("label"), data.select("k", "label").drop_nulls()
    gap = {"check": "gap(selection_rate) <= 0.3", "by": "branch"}
    report = gate(
        data, "accuracy >= 1", gap, columns={"id": "k"}, max_missing="40%", given={"labels": labels}
    )
    assert each(report, "value") == approx([1, 3 / 4 - 1 / 5])
    assert counts(report) == [(6, 3), (9, 0)]


# If each of 20 rows is lost with a chance of 10%, then 4 or more are lost with a chance of 0.13,
# 7 or more with 0.0024, and 12 or more with 6e-8. The level is 0.025, shared among the slices.
@pytest.mark.parametrize(
    ("lost", "slices", "status"),
    [(4, 2, "pass"), (7, 2, "undefined"), (7, 200, "pass"), (12, 200, "undefined")],
)
def test_a_slice_may_lose_only_what_chance_explains(lost, slices, status):
    others = {f"p{n}": (200 // (slices - 1), 0) for n in range(slices - 1)}
    data = plants(leaky=(20 - lost, lost), **others)
    report = gate(data, {"check": "mae <= 1", "by": "plant"}, max_missing="10%")
    assert by_slice(report, "status") == {"leaky": status, **dict.fromkeys(others, "pass")}
    assert by_slice(report, "missing")["leaky"] == lost


@pytest.mark.parametrize(
    "check", [{"check": "mae <= 1", "where": "plant = 'leaky'"}, {"check": "gap(mae) <= 1", "by": "plant"}]
)
def test_a_filtered_check_or_a_gap_cannot_rest_on_a_slice_that_lost_too_much(check):
    report = gate(plants(leaky=(8, 12), sound=(200, 0)), check, max_missing="10%")
    assert (each(report, "status"), each(report, "missing")) == (["undefined"], [12])
    assert "max_missing" in each(report, "reason")[0]


def test_min_rows_counts_missing_rows():
    data = plants(leaky=(2, 10), just=(11, 1), small=(10, 1), sound=(200, 0))
    report = gate(data, {"check": "mae <= 1", "by": "plant", "min_rows": 12}, max_missing="10%")
    expected = {"leaky": "undefined", "just": "pass", "small": "skipped", "sound": "pass"}
    assert by_slice(report, "status") == expected


@pytest.mark.parametrize("lost", [(1, None), (None, 0)], ids=["no prediction", "no label"])
def test_min_class_rows_counts_missing_rows(lost):
    # The ward has 2 positives that were missed, and a third row that is, or may be, one more.
    ward = [("ward", 1, 0)] * 2 + [("ward", *lost)] + [("ward", 0, 0)] * 9
    rest = [("rest", 1, 1), ("rest", 0, 0)] * 10 + [("rare", 1, 0)] * 2 + [("rare", 0, 0)] * 9
    check = {"check": "recall >= 0.5", "by": "unit", "min_class_rows": 3}
    report = gate(table("unit label prediction", *ward, *rest), check, max_missing="10%")
    assert by_slice(report, "status") == {"ward": "fail", "rest": "pass", "rare": "skipped"}


def test_a_row_with_no_id_costs_the_budget_and_is_still_measured():
    report = gate(TRIPS, "mae <= 2", columns={"id": "fuel"}, max_missing="25%")
    assert (each(report, "value"), counts(report), report["missing"]) == ([44 / 4], [(4, 0)], 1)
    assert offences(gate(TRIPS, "mae <= 2", columns={"id": "fuel"}, max_missing="20%")) == {"fuel": [4]}


@pytest.mark.parametrize(("row", "column"), [((None, 1.7), "score"), ((3, None), "label")])
def test_a_bad_value_is_refused_on_a_missing_row_too(row, column):
    data = table("label score", (1, 0.8), (0, 0.3), row)
    assert offences(gate(data, "brier <= 1", max_missing="50%")) == {column: [3]}


@pytest.mark.parametrize("holder", ["labels", "baseline"])
def test_a_slice_that_the_predictions_lack_is_placed_by_the_other_table(holder):
    whole = plants(sound=(18, 0), gone=(2, 0)).with_row_index("k")
    rule = "mae <= 1" if holder == "labels" else "mae <= baseline"
    settings = {"columns": {"id": "k"}, "max_missing": "10%", "given": {holder: whole}}
    report = gate(whole.head(18), {"check": rule, "by": "plant"}, **settings)
    assert by_slice(report, "status") == {"sound": "pass", "gone": "undefined"}
    assert by_slice(report, "missing") == {"sound": 0, "gone": 2}


def test_a_lost_row_that_no_table_can_place_makes_no_slice():
    whole = plants(sound=(20, 0)).with_row_index("k")
    settings = {"columns": {"id": "k"}, "max_missing": "10%", "given": {"labels": whole.drop("plant")}}
    report = gate(whole.head(18), {"check": "mae <= 1", "by": "plant"}, **settings)
    assert (by_slice(report, "rows"), report["missing"]) == ({"sound": 18}, 2)


# Three rows are due. Of the three young ones, two already have a label.
LOANS = table(
    "t label prediction",
    *[(OLD, 1, 1), (OLD, 1, 0), (OLD, 0, 0), (YOUNG, 1, 1), (YOUNG, 1, 1), (YOUNG, None, 1)],
)


def test_whatever_reads_a_label_leaves_out_every_young_row():
    cases = [
        ("recall >= 0", 1 / 2, 3),
        ("rows >= 0", 3, 3),
        ("mean(column=label) >= 0", 2 / 3, 3),
        ('share(where="label = prediction") >= 0', 2 / 3, 3),
        ("mean(column=loss) >= 0", 200 / 3, 3),
        ({"check": "selection_rate >= 0", "where": "label = 1"}, 1 / 2, 2),
        ("selection_rate >= 0", 4 / 6, 6),
    ]
    checks, values, rows = zip(*cases, strict=True)
    report = delayed(LOANS, *checks, derive={"loss": "100 * label"})
    assert (each(report, "value"), each(report, "rows")) == (approx(list(values)), list(rows))


def test_young_rows_are_pending_though_the_labels_table_has_some():
    data = LOANS.with_row_index("k")
    labels = data.select("k", "label").drop_nulls()
    report = delayed(data.drop("label"), "recall >= 0", labels=labels, columns={"time": "t", "id": "k"})
    assert (each(report, "value"), report["rows"], report["pending"], report["missing"]) == ([1 / 2], 3, 3, 0)


def test_only_a_window_of_labels_is_moved_back_by_the_delay():
    days = {11: 1, 13: 2, 14: 4, 16: 8, 18: 16, 19: 32}
    data = table("t target prediction", *[(f"2026-05-{day}", 0, error) for day, error in days.items()])
    report = delayed(data, {"check": ["mae >= 0", "mean(column=prediction) >= 0"], "last": "3d"})
    # Labels are read from the 12th to the 15th, and predictions from the 17th to the 20th.
    assert each(report, "value") == [(2 + 4) / 2, (16 + 32) / 2]


@pytest.mark.parametrize("label", [None, 1])
def test_young_rows_do_not_dilute_the_budget(label):
    data = table("t label prediction", (OLD, 1, 1), (OLD, 0, 0), (OLD, None, 1), *[(YOUNG, label, 1)] * 30)
    assert "1 of 3 rows" in complaint(delayed(data, "recall >= 1", "selection_rate > 0", max_missing="10%"))


def test_a_window_whose_labels_stopped_is_undefined_in_a_long_table():
    history = [("2026-02-01", 1, 1), ("2026-02-01", 0, 0)] * 100
    recent = [("2026-05-06", 1, 1), ("2026-05-06", 0, 0)] + [("2026-05-12", None, 1)] * 10
    window = {"check": "recall >= 1", "last": "10d"}
    report = delayed(table("t label prediction", *history, *recent), "recall >= 1", window, max_missing="5%")
    assert (each(report, "status"), counts(report)) == (["pass", "undefined"], [(202, 10), (2, 10)])


def statuses(table, policy, *rules, **tables):
    report = modelgate.check(table, policy | {"max_missing": "2%", "checks": rules}, **tables)
    return [result["status"] for result in report.to_dict()["checks"]]


def test_a_rare_label_cannot_vanish_within_the_budget():
    a, b = [1, 0] * 500, [1] * 20 + [0] * 980
    table = {"is_a": a, "is_b": b, "p_a": a, "p_b": [None] * 18 + b[18:]}
    policy = {"task": "multilabel", "columns": {"labels": "is_*", "scores": "p_*"}}

    found = statuses(table, policy, "recall(class=each) >= 0.9", "f1(average=macro) >= 0.9")

    assert found == ["pass", "undefined", "undefined"]


def test_precision_is_undefined_without_most_of_the_flagged_rows():
    table = {"label": [None] * 18 + [1] * 2 + [0] * 980, "score": [0.9] * 20 + [0.1] * 980}

    assert statuses(table, {}, "precision >= 0.9") == ["undefined"]


def test_the_baselines_truth_shows_which_class_the_model_skipped():
    label = [1] * 20 + [0] * 980
    baseline = pl.DataFrame({"id": range(1000), "label": label, "score": [0.1 + 0.8 * y for y in label]})

    assert statuses(baseline[18:], {"columns": {"id": "id"}}, "recall >= baseline", baseline=baseline) == [
        "undefined"
    ]


def test_short_series_cannot_vanish_within_the_budget():
    time = [*range(500), *range(500), *range(8), *range(8)]
    table = {"series": ["a"] * 500 + ["b"] * 500 + ["c"] * 8 + ["d"] * 8, "t": time, "target": time}
    table["prediction"] = [*time[:1000], *[None] * 16]

    assert statuses(table, {"columns": {"series": "series", "time": "t"}}, "mase < 1") == ["undefined"]


def test_a_rare_class_cannot_vanish_within_the_budget():
    label = ["a"] * 490 + ["b"] * 490 + ["c"] * 20
    table = {"label": label, "prediction": [*label[:982], *[None] * 18]}
    rules = ["recall(class=each) >= 0.9", "f1(average=macro) >= 0.9"]

    report = modelgate.check(table, {"task": "multiclass", "max_missing": "2%", "checks": rules}).to_dict()

    assert [result["status"] for result in report["checks"]] == ["pass", "pass", "undefined", "undefined"]


@pytest.mark.parametrize(("lost", "status"), [(18, "undefined"), (5, "pass")])
def test_recall_is_undefined_without_most_of_the_positives(lost, status):
    table = {"label": [1] * 20 + [0] * 980, "score": [None] * lost + [0.9] * (20 - lost) + [0.1] * 980}

    (result,) = modelgate.check(table, {"max_missing": "2%", "checks": ["recall >= 0.9"]}).to_dict()["checks"]

    assert result["status"] == status


@pytest.mark.parametrize(
    ("role", "keys", "verdict"),
    [({}, {"by": "w"}, "fail"), ({"weight": "w"}, {}, "invalid"), ({"cluster": "w"}, {}, "invalid")],
)
def test_a_column_among_the_labels_hides_no_young_row_from_a_check_that_needs_no_label(role, keys, verdict):
    table = {"id": [1, 2, 3, 4], "t": ["2026-01-01"] * 2 + ["2026-03-01"] * 2, "latency": [1, 1, 999, 999]}
    check = {"check": "mean(column=latency) <= 5", **keys}
    policy = {"columns": {"id": "id", "time": "t", **role}, "label_delay": "7d", "checks": [check]}

    report = modelgate.check(table, policy, labels={"id": [1, 2], "w": [1, 2]}, now="2026-03-02")

    assert report.verdict == verdict


def test_a_binary_rule_on_one_class_holds_that_class_to_the_budget():
    table = {"label": [1] * 900 + [0] * 100, "prediction": [1] * 900 + [0] * 85 + [None] * 15}

    assert statuses(table, {}, "recall(class=each) >= 0.9") == ["undefined", "pass"]
