"""Which table each column is read from, when the predictions and the labels share names."""

from datetime import UTC, datetime

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import modelgate
from modelgate import PolicyError
from modelgate.policy.load import load_policy
from modelgate.table.given import Given
from modelgate.table.planner import make_plan
from tests.helpers import by_slice, complaint, each, gate, table, write

# The absolute errors in `sales` are 2, 6 and 13. The tables disagree about every shop's town.
FORECAST = table("shop sales town", (1, 12, "Ayr"), (2, 14, "Ayr"), (3, -3, "Ely"))
ACTUAL = table("shop sales town", (3, 10, "Rye"), (2, 20, "Rye"), (1, 10, "Rye"))
SHARED = {"target": "sales", "prediction": "sales"}


def joined(*checks, data=FORECAST, labels=ACTUAL, columns=SHARED, **settings):
    return gate(data, *checks, columns={"id": "shop", **columns}, given={"labels": labels}, **settings)


def test_the_truth_and_the_prediction_may_share_a_name():
    report = joined("mae <= 1", {"check": "mae <= 1", "by": "town"})
    assert by_slice(report) == {(): 21 / 3, "Ayr": 8 / 2, "Ely": 13}


def test_a_shared_name_needs_a_labels_table():
    assert "sales" in complaint(joined("mae <= 1", labels=None))


@pytest.mark.parametrize(
    ("check", "settings"),
    [
        ("mae <= 1", {"where": "sales > 0"}),
        ({"check": "mae <= 1", "where": "sales > 0"}, {}),
        ({"check": "mae <= 1", "by": "sales"}, {}),
        ({"check": "mae <= 1", "where": "big"}, {"derive": {"big": "sales > 0"}}),
        ("mean(column=sales) > 0", {}),
    ],
)
def test_a_shared_name_is_ambiguous_outside_its_roles(check, settings):
    assert "sales is both the truth and a model's output" in complaint(joined(check, **settings))


def test_each_side_of_a_shared_name_can_be_derived_and_then_filtered_on():
    checks = [{"check": "mae <= 1", "where": f"{name} > 11"} for name in ("actual", "forecast")]
    columns = {"target": "actual", "prediction": "forecast"}
    report = joined(*checks, columns=columns, derive={"actual": "sales", "forecast": "sales"})
    assert each(report, "value") == [6, (2 + 6) / 2]


def test_a_derived_output_reads_the_predictions_through_every_step():
    derive = {"half": "sales / 2", "prediction": "greatest(2 * half, 0)"}
    report = joined("mae <= 1", columns={"target": "sales"}, derive=derive)
    assert each(report, "value") == [(2 + 6 + 10) / 3]


def test_a_derived_truth_reads_the_labels_through_every_step():
    data = FORECAST.with_columns(prediction=pl.Series([1, 1, 0]))
    report = joined(
        "accuracy >= 1", data=data, columns={}, derive={"over": "sales - 11", "label": "over > 0"}
    )
    # Only shop 2 sold more than 11. The stale copy would make all three decisions right.
    assert each(report, "value") == approx([2 / 3])


def test_a_filter_reads_a_source_of_the_truth_from_the_labels():
    data = FORECAST.with_columns(prediction=pl.Series([1, 2, 4]))
    check = {"check": "mae <= 1", "where": "sales = 10"}
    report = joined(check, data=data, columns={}, derive={"target": "sales / 10"})
    assert each(report, "value") == [(0 + 3) / 2]


def test_an_output_may_read_the_labels_table_beside_its_own_columns():
    labels = ACTUAL.with_columns(cap=pl.lit(11))
    report = joined(
        "mae <= 1", labels=labels, columns={"target": "sales"}, derive={"prediction": "least(sales, cap)"}
    )
    assert each(report, "value") == approx([(1 + 9 + 13) / 3])


@pytest.mark.parametrize("sql", ["plan * 1.0", "plan + 0 * shop"])
def test_an_output_must_read_a_column_of_the_predictions(sql):
    labels = ACTUAL.with_columns(plan="sales")
    report = joined("mae <= 1", labels=labels, columns={"target": "sales"}, derive={"prediction": sql})
    assert "reads no column of this table" in complaint(report)
    assert "plan" in complaint(report)


def test_a_truth_that_only_the_predictions_have_is_refused():
    assert "sales" in complaint(joined("mae <= 1", labels=ACTUAL.drop("sales")))


def test_a_baselines_column_is_read_from_the_predictions():
    data, labels = FORECAST.with_columns(old=pl.Series([11, 22, 13])), ACTUAL.with_columns(old=pl.lit(900))
    compare = {"labels": labels, "baseline": {"prediction": "old"}}
    assert each(joined("mae <= baseline", data=data, **compare), "reference") == [(1 + 2 + 3) / 3]
    assert "old" in complaint(joined("mae <= baseline", **compare))


@pytest.mark.parametrize("apart", [False, True], ids=["one table", "two tables"])
@pytest.mark.parametrize(
    "settings",
    [
        {"derive": {"prediction": "coalesce(guess, target)"}},
        {"derive": {"slip": "target - guess", "prediction": "guess + slip"}},
        {"derive": {"prediction": "guess", "old": "guess + target"}, "baseline": {"prediction": "old"}},
    ],
    ids=["directly", "in two steps", "the baseline's"],
)
def test_an_output_that_is_made_of_the_truth_is_refused(settings, apart):
    data = table("shop guess target", (1, 4, 5), (2, 9, 7))
    tables = (
        {"data": data.drop("target"), "labels": data.drop("guess")}
        if apart
        else {"data": data, "labels": None}
    )
    rule = "mae <= baseline" if "baseline" in settings else "mae <= 1"
    assert "is made of the truth" in complaint(joined(rule, columns={}, **tables, **settings))


def test_a_truth_and_an_output_may_share_a_unit():
    data = table("sold guess price", (5, 4, 10), (7, 9, 100))
    report = gate(data, "mae <= 1", derive={"target": "sold * price", "prediction": "guess * price"})
    assert each(report, "value") == [(10 + 200) / 2]


def test_sql_makes_up_no_prediction_for_a_row_that_the_predictions_lack():
    data = table("shop guess", (1, 12), (2, None))
    settings = {"data": data, "columns": {"target": "sales"}, "derive": {"prediction": "coalesce(guess, 10)"}}
    assert "has rows that" in complaint(joined("mae <= 9", **settings))
    # Shop 2's gap is filled on purpose. Shop 3 has no row, though 10 would have been right.
    report = joined("mae <= 9", max_missing="40%", **settings)
    assert (each(report, "value"), each(report, "missing")) == ([(2 + 10) / 2], [1])


def test_sql_makes_up_no_truth_for_a_row_that_the_labels_lack():
    settings = {"columns": {"prediction": "sales"}, "derive": {"target": "coalesce(sales, 0)"}}
    report = joined("mae <= 9", labels=ACTUAL.tail(2), max_missing="40%", **settings)
    assert (each(report, "value"), each(report, "missing")) == ([(2 + 6) / 2], [1])


def test_the_plan_names_each_inputs_table_from_the_headers_alone():
    checks = [{"check": "mae <= 1", "by": ["town", "size"]}]
    derive = {"prediction": "least(sales, size)"}
    policy = load_policy({"columns": {"id": "shop", "target": "sales"}, "derive": derive, "checks": checks})
    headers = Given(FORECAST.clear(), labels=ACTUAL.with_columns(size=1).clear())
    plan = make_plan(policy, policy.checks, headers, datetime(2026, 1, 1, tzinfo=UTC))
    tables = {
        read.name: {(each.table, each.name) for each in column.stored}
        for read, column in plan.model.columns.items()
    }
    assert not plan.errors
    assert tables == {
        "shop": {("data", "shop")},
        "sales": {("labels", "sales")},
        "prediction": {("data", "sales"), ("labels", "size")},
        "town": {("data", "town")},
        "size": {("labels", "size")},
    }


@pytest.mark.parametrize(
    "parent",
    [
        "where: fold = 1\nchecks: [mae <= 1]",
        "checks: [{check: mae <= 1, where: fold = 1}]",
        "checks: [{check: mae <= 1, by: fold}]",
        "checks: [mean(column=fold) <= 1]",
        "checks: [mean(column=fo*) <= 1]",
        "checks: ['share(where=\"fold > 1\") <= 0']",
    ],
)
def test_a_child_cannot_derive_a_column_that_its_parent_names(tmp_path, parent):
    write(tmp_path / "parent.yaml", parent)
    child = write(tmp_path / "child.yaml", "extends: parent.yaml", "derive: {fold: 'if(town = town, 1, 2)'}")
    with pytest.raises(PolicyError, match="fold"):
        modelgate.check(table("target prediction fold town", (1, 1, 1, "Ayr"), (2, 3, 2, "Ely")), child)


@pytest.mark.parametrize("picks", ["derive: {held: shop < 3}\nwhere: held", "where: Shop < 3"])
def test_a_childs_column_does_not_reach_a_parents_filter_by_a_detour(tmp_path, picks):
    write(tmp_path / "parent.yaml", picks, "checks: [mean(column=sales) <= 1]")
    child = write(tmp_path / "child.yaml", "extends: parent.yaml", "derive: {shop: 'sales - 11'}")
    assert each(modelgate.check(FORECAST, child).to_dict(), "value") == [(12 + 14) / 2]


def test_a_child_may_derive_a_role_or_a_column_of_its_own(tmp_path):
    write(tmp_path / "parent.yaml", "where: shop < 3", "checks: [mae <= 1]")
    child = write(
        tmp_path / "child.yaml", "extends: parent.yaml", "derive: {target: shop, prediction: sales}"
    )
    assert each(modelgate.check(FORECAST, child).to_dict(), "value") == [(11 + 12) / 2]


def test_the_labels_copy_of_a_slice_column_is_read_only_where_the_predictions_lack_the_row():
    predictions = {"id": [1, 2, 3, 4], "prediction": [1, 2, 3, 4], "amount": [10, 20, 60, 70]}
    labels = {"id": [1, 2, 3, 4], "target": [1, 2, 3, 4], "amount": ["x"] * 4}
    policy = {
        "columns": {"id": "id"},
        "max_missing": 0.3,
        "derive": {"band": "floor(amount / 50)"},
        "checks": [{"check": "mae <= 1", "by": "band"}],
    }

    assert modelgate.check(predictions, policy, labels=labels).passed


def test_a_pattern_matches_a_derived_column_that_replaces_a_stored_one():
    table = {"label": ["a", "b"], "p_a": [-0.9, 0.1], "p_b": [0.1, 0.9]}
    policy = {"task": "multiclass", "columns": {"scores": "p_*"}, "derive": {"p_a": "abs(p_a)"}}

    assert modelgate.check(table, policy | {"checks": ["accuracy >= 1"]}).passed


def test_a_baseline_file_needs_no_truth_that_is_derived_from_its_namesake():
    policy = {
        "columns": {"id": "id"},
        "derive": {"target": "greatest(target, 0)"},
        "checks": ["mae < baseline"],
    }
    tables = {"labels": {"id": [1, 2], "target": [1, 2]}, "baseline": {"id": [1, 2], "prediction": [2, 3]}}

    assert modelgate.check({"id": [1, 2], "prediction": [1, 2]}, policy, **tables).passed


@pytest.mark.parametrize("sql", ["forecast * rate", "coalesce(actual, forecast)"])
def test_a_truth_that_is_made_of_the_output_is_refused(sql):
    policy = {
        "columns": {"id": "id", "prediction": "forecast"},
        "derive": {"target": sql},
        "checks": ["mae < 1"],
    }
    labels = {"id": [1, 2], "actual": [None, 5], "rate": [1, 1]}

    report = modelgate.check({"id": [1, 2], "forecast": [9, 5]}, policy, labels=labels)

    assert [error.column for error in report.data_errors] == ["target"]


def test_a_baseline_may_be_an_ingredient_of_the_truth():
    table = {"list_price": [10, 20], "share": [0.5, 1.0], "prediction": [6, 19]}
    policy = {"derive": {"target": "list_price * share"}, "baseline": {"prediction": "list_price"}}

    (result,) = modelgate.check(table, policy | {"checks": ["mae < baseline"]}).to_dict()["checks"]

    assert (result["value"], result["reference"]) == (1, 2.5)


ONE_NAME = {"columns": {"id": "id", "target": "sales", "prediction": "sales"}}


def test_a_table_is_not_its_own_labels(tmp_path):
    (tmp_path / "p.csv").write_text("id,sales\n1,1\n2,5\n")

    for labels in (tmp_path / "p.csv", tmp_path):
        with pytest.raises(modelgate.PolicyError, match="The labels are the data itself"):
            modelgate.check(tmp_path / "p.csv", ONE_NAME | {"checks": ["mae < 1"]}, labels=labels)


def test_with_one_name_the_baselines_column_is_its_output():
    data, labels, baseline = ({"id": [1, 2], "sales": sales} for sales in ([2, 6], [1, 5], [4, 8]))

    report = modelgate.check(
        data, ONE_NAME | {"checks": ["mae < baseline"]}, labels=labels, baseline=baseline
    )

    assert [(result["value"], result["reference"]) for result in report.to_dict()["checks"]] == [(1, 3)]


def test_a_baseline_file_reads_what_only_the_labels_have():
    data, baseline = {"id": [1, 2], "answer": ["a", "b"]}, {"id": [2, 1], "answer": ["x", "a"]}
    labels = {"id": [1, 2], "gold": ["a", "b"], "answer": ["a", "b"]}

    def gate(rule, other):
        return modelgate.check(
            data, {"columns": {"id": "id"}, "checks": [rule]}, labels=labels, baseline=other
        )

    (result,) = gate('share(where="answer = gold") > baseline', baseline).to_dict()["checks"]
    assert (result["value"], result["reference"]) == (1, 0.5)
    # The labels must not stand in for the baseline's own answers.
    assert gate('share(where="answer = gold") >= baseline', {"id": [1, 2]}).verdict == "invalid"
    assert gate("share(where=\"gold = 'a'\") >= baseline", baseline).verdict == "invalid"


def test_na_among_dates_is_null(tmp_path):
    (tmp_path / "p.csv").write_text("closed,x\nNA,1\nNA,1\n2026-01-01,1\n")

    (result,) = modelgate.check(tmp_path / "p.csv", ['share(where="closed is null") <= 0.1']).to_dict()[
        "checks"
    ]

    assert result["value"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(("column", "verdict"), [("sales", "fail"), ("renamed", "invalid")])
def test_a_renamed_column_does_not_make_the_output_the_truth(column, verdict):
    policy = {"columns": {"id": "id"}, "derive": {"target": "sales * fx", "prediction": "sales * fx"}}
    data, labels = {"id": [1, 2], column: [9, 9], "fx": [2, 2]}, {"id": [1, 2], "sales": [1, 5], "fx": [2, 2]}

    assert modelgate.check(data, policy | {"checks": ["mae < 1"]}, labels=labels).verdict == verdict


def test_a_table_of_targets_suggests_regression():
    report = gate(table("target prediction", (1.5, 2), (3, 4)), "gini >= 0.2")
    assert "task: regression" in complaint(report)


def test_a_role_in_place_of_its_column_is_told_the_column():
    check = {"check": "mae <= 9", "by": "decile(prediction)"}
    report = gate(table("target price", (1.5, 2), (3, 4)), check, columns={"prediction": "price"})
    assert 'write "price"' in complaint(report)
