import math
from datetime import UTC, date, datetime

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from modelgate import PolicyError
from tests.helpers import by_slice, complaint, each, gate, offences, table, write

PREDICTED = table("k score part", (1, 0.9, "a"), (2, 0.6, "a"), (3, 0.4, "b"), (4, 0.1, "b"))
LABELS = table("k label", (4, 0), (3, 1), (2, 0), (1, 1))
SALES = table("target prediction shop", (2, 3.0, "x"), (4, 4.0, "x"), (1, -2.0, "y"), (9, 5.0, "y"))


def joined(data, labels, *checks, **settings):
    columns = {"id": "k", **settings.pop("columns", {})}
    return gate(data, *(checks or ["auc >= 0.7"]), columns=columns, given={"labels": labels}, **settings)


def test_labels_are_matched_by_id():
    assert each(joined(PREDICTED, LABELS), "value") == [0.75]


def test_labels_need_an_id():
    with pytest.raises(PolicyError, match="id"):
        gate(PREDICTED, "auc >= 0.7", given={"labels": LABELS})


def test_the_labels_table_overrules_a_stale_truth():
    assert each(joined(PREDICTED.with_columns(label=pl.Series([1, 1, 0, 0])), LABELS), "value") == [0.75]


def test_a_prediction_column_in_the_labels_table_is_not_the_models():
    report = joined(PREDICTED, LABELS.with_columns(prediction="label"), "accuracy >= 0.9")
    assert each(report, "value") == [0.5]


def test_a_score_that_only_the_labels_table_has_is_not_the_models():
    report = joined(PREDICTED.rename({"score": "p"}), LABELS.with_columns(score="label"))
    assert report["verdict"] == "invalid"


@pytest.mark.parametrize(
    ("data", "labels"),
    [(PREDICTED.head(3), LABELS), (PREDICTED, LABELS.head(3)), (PREDICTED, LABELS.clear())],
    ids=["no prediction", "no label", "no labels at all"],
)
def test_an_id_on_one_side_only_is_missing(data, labels):
    assert list(offences(joined(data, labels))) == ["k"]


def test_unmatched_rows_on_both_sides_share_the_budget():
    data, labels = (
        PREDICTED.vstack(table("k score part", (5, 0.5, "a"))),
        LABELS.vstack(table("k label", (6, 1))),
    )
    report = joined(data, labels, max_missing="34%")
    assert (report["rows"], report["missing"], each(report, "value")) == (4, 2, [0.75])
    assert joined(data, labels, max_missing="33%")["verdict"] == "invalid"


@pytest.mark.parametrize(
    "check",
    [
        "mean(column=label) >= 0.1",
        'share(where="label = 1") >= 0.1',
        "mean(column=twice) >= 0.1",
        {"check": "selection_rate >= 0.1", "by": "label"},
    ],
    ids=str,
)
def test_unlabelled_rows_are_missing_for_any_check_that_reads_the_labels_table(check):
    report = joined(PREDICTED, LABELS.head(3), check, derive={"twice": "2 * label"})
    assert report["verdict"] == "invalid"


def test_repeated_ids_do_not_multiply_rows():
    assert "unique" in complaint(joined(PREDICTED, LABELS.vstack(LABELS.head(1))))
    assert "unique" in complaint(joined(PREDICTED.vstack(PREDICTED.head(1)), LABELS))


def test_missing_ids_do_not_match_each_other():
    blank = pl.col("k").replace(1, None)
    assert joined(PREDICTED.with_columns(blank), LABELS.with_columns(blank))["verdict"] == "invalid"


def test_a_bad_label_is_reported_at_its_own_file_and_row(tmp_path):
    report = joined(PREDICTED, write(tmp_path / "truth.csv", "k,label", "4,7", "3,1", "2,0", "1,1"))
    assert offences(report) == {"label": [1]}
    assert "truth.csv" in complaint(report)


@pytest.mark.parametrize(
    "ids",
    [
        *(pl.col("k").cast(kind) for kind in (pl.Int32, pl.UInt64, pl.Float64, pl.Decimal(38, 0), pl.String)),
        pl.col("k").cast(pl.String).cast(pl.Categorical),
        pl.col("k").cast(pl.Decimal(10, 2)),
    ],
    ids=str,
)
def test_stored_ids_match_the_same_ids_in_a_text_file_or_as_integers(tmp_path, ids):
    LABELS.write_csv(tmp_path / "truth.csv")
    PREDICTED.with_columns(ids).write_parquet(tmp_path / "p.parquet")
    for labels in (tmp_path / "truth.csv", LABELS):
        assert each(joined(tmp_path / "p.parquet", labels), "value") == [0.75]


@pytest.mark.parametrize(
    "ids",
    [pl.date(2026, 1, "k"), pl.datetime(2026, 1, 1, "k"), pl.datetime(2026, 1, 1, "k", time_zone="UTC")],
    ids=["date", "time", "zoned time"],
)
def test_stored_times_match_their_own_export_as_ids(tmp_path, ids):
    LABELS.with_columns(k=ids).write_csv(tmp_path / "truth.csv")
    assert each(joined(PREDICTED.with_columns(k=ids), tmp_path / "truth.csv"), "value") == [0.75]


def test_an_id_with_leading_zeros_is_not_the_integer(tmp_path):
    labels = write(tmp_path / "truth.csv", "k,label", "01,1", "2,0", "3,1", "4,0")
    assert "k" in offences(joined(PREDICTED, labels))


def test_the_parts_of_an_id_do_not_run_together():
    data = table("a b score", ("1", "11", 0.9), ("11", "1", 0.1))
    labels = table("b a label", ("1", "11", 0), ("11", "1", 1))
    assert each(joined(data, labels, columns={"id": ["a", "b"]}), "value") == [1]


@pytest.mark.parametrize("name", ["*", "^a$", "index", "value"])
def test_tables_are_joined_on_an_id_of_any_name(name):
    data, labels = (
        pl.DataFrame({name if c.name == "k" else c.name: c for c in t}) for t in (PREDICTED, LABELS)
    )
    assert each(joined(data, labels, columns={"id": name}), "value") == [0.75]


def test_filtered_rows_need_no_label():
    report = joined(PREDICTED, LABELS.tail(2), where="part = 'a'")
    assert (report["rows"], report["filtered"], each(report, "value")) == (2, 2, [1])


def test_slices_weights_and_filters_may_come_from_the_labels_table():
    labels = LABELS.with_columns(w=pl.col("k") * 1.0, rater=pl.Series(["p", "q", "p", "q"]))
    check = {"check": "accuracy >= 0.1", "by": "rater"}
    report = joined(PREDICTED, labels, check, columns={"weight": "w"}, where="w > 1")
    assert by_slice(report) == approx({"p": 4 / 6, "q": 0})


def test_derived_columns_build_on_each_other_and_feed_the_filter():
    derive = {"clipped": "greatest(prediction, 0)", "miss": "abs(clipped - target)"}
    report = gate(SALES, "mae <= 1", columns={"prediction": "clipped"}, derive=derive, where="miss < 4")
    assert (each(report, "value"), report["filtered"]) == (approx([2 / 3]), 1)


def test_a_derived_column_may_replace_the_one_it_reads():
    assert each(gate(SALES, "mae <= 2", derive={"prediction": "greatest(prediction, 0)"}), "value") == [1.5]


@pytest.mark.parametrize("gap", [None, math.nan])
def test_clipping_does_not_turn_a_missing_prediction_into_a_number(gap):
    data = table("target prediction", (0, gap), (4, 4.0), (2, 2.0))
    assert gate(data, "mae <= 0.1", derive={"prediction": "greatest(prediction, 0)"})["verdict"] == "invalid"


def test_dividing_whole_numbers_keeps_the_fraction():
    report = gate(
        {"hits": [1, 1], "tries": [2, 4]}, "mean(column=rate) <= 0.1", derive={"rate": "hits / tries"}
    )
    assert each(report, "value") == [0.375]


def test_a_derived_value_meets_the_contract():
    report = gate(SALES, "mae <= 1", derive={"prediction": "1 / (prediction - 4)"})
    assert offences(report) == {"prediction": [2]}


def test_rows_that_where_removes_are_counted_and_not_held_to_the_contract():
    report = gate(SALES, "rmsle <= 1", where="shop = 'x'")
    assert (report["verdict"], report["rows"], report["filtered"]) == ("pass", 2, 2)


def test_a_where_that_keeps_nothing_is_invalid():
    assert "where" in complaint(gate(SALES, "mae <= 1", where="shop = 'z'"))


@pytest.mark.parametrize("rule", ["max_error <= 1", "rows <= 9", "quantile(column=target, q=0.5) <= 9"])
@pytest.mark.parametrize("by", [{}, {"by": "shop"}])
def test_a_checks_where_that_matches_nothing_is_undefined(rule, by):
    assert each(gate(SALES, {"check": rule, "where": "shop = 'z'", **by}), "status") == ["undefined"]


@pytest.mark.parametrize("where", ["x > 0", "not (x <= 0)", "x not in (0, -1)", "x between 1 and 9"])
@pytest.mark.parametrize("gap", [None, math.nan])
def test_a_null_filter_hides_no_row(where, gap):
    data = SALES.with_columns(x=pl.Series([1.0, 1.0, 1.0, gap]))
    assert list(offences(gate(data, "mae <= 9", where=where)).values()) == [[4]]
    assert list(offences(gate(data, {"check": "mae <= 9", "where": where})).values()) == [[4]]
    assert gate(data, "mae <= 9", where=where, max_missing="25%")["missing"] == 1


@pytest.mark.parametrize(
    ("where", "named"),
    [("shp = 'x'", "shop"), ("shop > 3", "shop"), ("target", "true or false"), ('shop = "x"', "x")],
)
def test_a_filter_that_cannot_be_computed_is_explained(where, named):
    assert named in complaint(gate(SALES, "mae <= 9", where=where))


@pytest.mark.parametrize(
    "where",
    ["1 = 1", "target > avg(target)", "shop = 'x' oops", "target in (select a from read_csv('p.csv'))"],
)
def test_a_filter_is_one_row_wise_expression(where):
    with pytest.raises(PolicyError):
        gate(SALES, "mae <= 9", where=where)


@pytest.mark.parametrize("name", ["*", "^a$", "user", "a b"])
def test_sql_reads_the_quoted_column_and_no_other(name):
    data = pl.DataFrame({name: [1, 1, 0], "a": [0, 0, 0]})
    try:
        report = gate(data, "rows >= 1", where=f'"{name}" = 1')
    except PolicyError:
        assert name in ("*", "^a$")
    else:
        assert each(report, "value") == [2]


@pytest.mark.parametrize(
    "days",
    [
        [date(2026, 1, day) for day in (1, 2, 3, 4)],
        [datetime(2026, 1, day) for day in (1, 2, 3, 4)],
        [datetime(2026, 1, day, 5, tzinfo=UTC) for day in (1, 2, 3, 4)],
        [f"2026-01-0{day}T05:00:00Z" for day in (1, 2, 3, 4)],
    ],
    ids=["date", "midnight", "zoned", "text"],
)
@pytest.mark.parametrize("since", ["2026-01-02", "2026-01-01T12:00:00"])
def test_a_filter_compares_times_with_iso_text(days, since):
    assert gate(SALES.with_columns(day=pl.Series(days)), "mae <= 9", where=f"day >= '{since}'")["rows"] == 3


def test_a_filter_includes_a_stored_time_that_equals_its_bound():
    data = SALES.with_columns(day=pl.datetime(2026, 1, "target"))
    assert gate(data, "mae <= 9", where="day >= '2026-01-02T00:00:00'")["rows"] == 3


@pytest.mark.parametrize(("budget", "verdict"), [("30%", "pass"), ("29.9%", "invalid")])
def test_missing_rows_are_dropped_up_to_the_budget(budget, verdict):
    data = {"target": [None, None, *range(8)], "prediction": [None, 1, None, *range(1, 8)]}
    assert gate(data, "mae <= 0", max_missing=budget)["verdict"] == verdict


def test_the_budget_is_a_share_of_the_rows_that_where_keeps():
    data = {"target": [None, 1, 2, *range(97)], "prediction": range(100), "keep": [True] * 3 + [False] * 97}
    assert gate(pl.DataFrame(data), "mae <= 0", where="keep", max_missing="10%")["verdict"] == "invalid"


@pytest.mark.parametrize("value", ["inf", "oops", "-1"])
def test_the_budget_forgives_no_bad_value(tmp_path, value):
    data = write(tmp_path / "p.csv", "target,prediction", "1,1", "2,2", "3,3", f"4,{value}")
    assert offences(gate(data, "rmsle <= 1", max_missing="50%")) == {"prediction": [4]}


@pytest.mark.parametrize("word", ["", "NA", "NaN", "NULL", "#N/A"])
def test_words_for_missing_in_a_numeric_column(tmp_path, word):
    data = write(tmp_path / "p.csv", "label,score", "1,0.9", "0,0.1", f"1,{word}", f"{word},0.5")
    report = gate(data, "auc >= 1", max_missing="50%")
    assert (report["verdict"], report["rows"], report["missing"]) == ("pass", 2, 2)


def test_a_slice_whose_rows_are_all_missing_does_not_vanish():
    data = table("target prediction shop", (1, 1, "x"), (2, 2, "x"), (3, 3, "x"), (4, None, "y"))
    report = gate(data, {"check": "mae <= 1", "by": "shop"}, max_missing="25%")
    assert by_slice(report, "status") == {"x": "pass", "y": "undefined"}


def test_inherited_checks_apply_beside_the_policys_own(tmp_path):
    parent = write(tmp_path / "company.yaml", "checks: [mae <= 1]")
    assert each(gate(SALES, "mae <= 5", extends=str(parent)), "status") == ["fail", "pass"]


def test_a_filter_sees_text_as_slices_do():
    data = table("g target prediction", ("EU ", 1, 9), ("EU", 2, 2), ("US", 3, 3))
    assert gate(data, "mae <= 0", where="g = 'EU'")["rows"] == 2


@pytest.mark.parametrize("condition", ["hits / tries >= 0.9", "hits / tries < 2", "sqrt(hits - 1) > 1"])
def test_nan_made_inside_a_condition_is_neither_large_nor_small(condition):
    data = table("hits tries", (0, 0), (4, 4))
    assert gate(data, f'share(where="{condition}") >= 0.5')["verdict"] == "invalid"
    assert gate(data, "rows >= 1", where=condition)["verdict"] == "invalid"
