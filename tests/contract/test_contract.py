import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from modelgate import PolicyError
from tests.helpers import by_slice, complaint, confusion, each, gate, offences, table, write

SCORED = table("label score", (1, 0.75), (0, 0.5), (1, 0.25), (0, 0.125))
SIZES = table("target prediction", (2.0, 3.0), (4.0, 4.0), (8.0, 5.0))


def with_cell(frame, column, row, value):
    values = frame[column].to_list()
    values[row - 1] = value
    return frame.with_columns(pl.Series(column, values, strict=False))


@pytest.mark.parametrize("value", [None, math.nan, math.inf, -math.inf, "high", ""])
@pytest.mark.parametrize(
    ("frame", "column", "rule"),
    [
        (SCORED, "score", "auc >= 0.1"),
        (SCORED, "label", "auc >= 0.1"),
        (SIZES, "target", "max_error <= 9"),
        (SIZES, "prediction", "mae <= 9"),
        (SIZES, "target", "mean(column=target) >= 0"),
    ],
)
def test_a_cell_that_is_no_finite_number_is_refused_with_its_row(frame, column, rule, value):
    assert offences(gate(with_cell(frame, column, 2, value), rule)) == {column: [2]}


@pytest.mark.parametrize(
    ("frame", "column", "value", "rule"),
    [
        (SCORED, "label", 0.7, "auc >= 0.1"),
        (SCORED, "label", -1, "auc >= 0.1"),
        (SCORED, "label", 256, "auc >= 0.1"),
        (SCORED, "score", 1.0001, "brier <= 1"),
        (SCORED, "score", -0.0001, "log_loss <= 9"),
        (SCORED, "score", 3.0, "recall >= 0.1"),
        (confusion(2, 1, 1, 1), "prediction", 0.9, "recall >= 0.1"),
        (SIZES, "target", -0.5, "rmsle <= 9"),
        (SIZES, "prediction", -0.5, "msle <= 9"),
        (SIZES, "prediction", 0.0, "poisson_deviance <= 9"),
        (SIZES, "target", 0.0, "gamma_deviance <= 9"),
        (SIZES, "target", 0.0, "mape <= 0.9"),
    ],
)
def test_a_value_outside_a_metrics_domain_is_refused(frame, column, value, rule):
    assert offences(gate(with_cell(frame, column, 3, value), rule)) == {column: [3]}


def test_only_the_metrics_in_use_set_the_domain():
    logits = SCORED.with_columns(pl.col("score") * 100 - 40)
    assert each(gate(logits, "auc >= 0.7", "recall(threshold=0) >= 0.5"), "value") == [0.75, 0.5]
    assert each(gate(SIZES.select(-pl.all()), "mae <= 2"), "value") == approx([4 / 3])


def test_columns_that_no_check_reads_may_hold_anything():
    data = SCORED.with_columns(prediction=pl.lit("n/a"), extra=pl.lit([None]))
    assert gate(data, "auc >= 0.7")["verdict"] == "pass"


def test_a_warning_check_holds_the_data_to_its_contract_too():
    data = with_cell(SIZES, "target", 1, 0.0)
    assert offences(gate(data, "mae <= 9", {"check": "mape <= 0.5", "severity": "warn"})) == {"target": [1]}


def test_the_contract_covers_only_the_rows_that_a_check_reads():
    data = with_cell(SIZES, "target", 1, 0.0)
    report = gate(data, "mae <= 9", {"check": "mape <= 0.5", "where": "target <> 0"})
    assert each(report, "rows") == [3, 2]
    assert each(report, "value") == approx([2, 3 / 16])


@pytest.mark.parametrize(
    ("data", "rule", "advice"),
    [
        (with_cell(SIZES, "target", 1, 0.0), "mape <= 0.5", "wape"),
        (with_cell(SIZES, "prediction", 1, -1.0), "rmsle <= 1", "derive"),
        (with_cell(SCORED, "score", 1, 7.0), "f1 >= 0.5", "threshold"),
        (with_cell(SCORED, "score", 1, None), "auc >= 0.5", "max_missing"),
        (table("label score", ("cat", 0.9), ("dog", 0.1)), "auc >= 0.5", "positive"),
        (SCORED.rename({"label": "truth"}), "auc >= 0.5", "truth"),
        (SCORED.rename({"score": "p"}), "recall >= 0.5", "score"),
    ],
)
def test_an_error_says_what_to_do(data, rule, advice):
    assert advice in complaint(gate(data, rule))


def test_every_offence_is_reported_at_once():
    data = table("label score w", (3, 0.5, 1), (1, None, 1), (0, 1.5, -1))
    report = gate(data, "log_loss <= 1", columns={"weight": "w"})
    assert offences(report) == {"label": [1], "score": [2, 3], "w": [3]}


def test_a_table_of_bad_rows_gives_a_count_and_a_few_examples(tmp_path):
    rows = 700_000
    pl.DataFrame({"label": np.full(rows, 5), "score": np.arange(rows) + 2.0}).write_parquet(
        tmp_path / "p.parquet", row_group_size=50_000
    )
    report = gate(tmp_path / "p.parquet", "brier <= 0.5")
    assert [error["count"] for error in report["data_errors"]] == [rows, rows]
    assert offences(report) == {"label": [1, 2, 3, 4, 5], "score": [1, 2, 3, 4, 5]}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_rows_are_numbered_through_batches_and_filters(tmp_path, suffix):
    number = pl.int_range(1, 600_001, eager=True)
    data = pl.DataFrame(
        {"n": number, "target": number % 7, "prediction": number.set(number == 599_998, None)}
    )
    getattr(data, f"write_{suffix}")(tmp_path / f"p.{suffix}")
    assert offences(gate(tmp_path / f"p.{suffix}", "mae <= 1", where="n > 9")) == {"prediction": [599_998]}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PANDERA_VALIDATION_ENABLED", "False"),
        ("PANDERA_VALIDATION_ENABLED", ""),
        ("PANDERA_VALIDATION_DEPTH", "SCHEMA_ONLY"),
    ],
)
def test_the_environment_cannot_switch_the_contract_off(monkeypatch, name, value):
    from pandera import config

    monkeypatch.setenv(name, value)
    # pandera reads the environment on import, which is long past.
    with config.config_context(validation_enabled=False, validation_depth=config.ValidationDepth.SCHEMA_ONLY):
        assert offences(gate(with_cell(SCORED, "label", 4, 2).lazy(), "auc >= 0.1")) == {"label": [4]}


@pytest.mark.parametrize("rule", ["fp <= 3", "rows <= 3", "auc >= 0.5", "mean(column=score) <= 1"])
def test_no_rows_is_invalid(tmp_path, rule):
    for data in (SCORED.clear(), write(tmp_path / "p.csv", "label,score"), {"label": [], "score": []}):
        assert "no rows" in complaint(gate(data, rule))


def test_a_file_that_is_not_there_is_invalid(tmp_path):
    assert "nowhere.csv" in complaint(gate(tmp_path / "nowhere.csv", "auc >= 0.5"))


def test_a_column_with_no_value_at_all():
    assert offences(gate(SCORED.with_columns(score=None), "auc >= 0.5")) == {"score": [1, 2, 3, 4]}


@pytest.mark.parametrize("weight", [-1.0, None, math.inf])
def test_a_bad_weight(weight):
    data = SCORED.with_columns(w=pl.Series([1.0, weight, 1.0, 1.0]))
    assert offences(gate(data, "auc >= 0.5", columns={"weight": "w"})) == {"w": [2]}


def test_weights_need_a_positive_sum():
    assert "positive sum" in complaint(gate(SCORED.with_columns(w=0), "fp <= 1", columns={"weight": "w"}))


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_the_scale_of_weights_never_gives_a_wrong_value(scale):
    data = SCORED.with_columns(w=pl.Series([1.0, 3.0, 1.0, 1.0]) * scale)
    report = gate(data, "auc >= 0.1", "accuracy >= 0.1", "mcc <= 0.9", columns={"weight": "w"})
    for value, expected in zip(each(report, "value"), [5 / 8, 1 / 3, -0.25], strict=True):
        assert value == approx(expected) or (value is None and scale != 1)


def test_ids_must_be_present_and_unique():
    data = SCORED.with_columns(a=pl.Series(["x", "x", "y", "y"]), b=pl.Series([1, 2, 1, 2]))
    assert gate(data, "auc >= 0.5", columns={"id": ["a", "b"]})["verdict"] == "pass"
    assert "unique" in complaint(gate(data, "auc >= 0.5", columns={"id": "a"}))
    assert offences(gate(with_cell(data, "b", 3, None), "auc >= 0.5", columns={"id": ["a", "b"]})) == {
        "b": [3]
    }


def test_ids_are_text(tmp_path):
    lines = [
        "k,label,score",
        "01,1,0.9",
        "1,0,0.2",
        "1.10,1,0.8",
        "1.1,1,0.8",
        "9007199254740993,0,0.1",
        "9007199254740992,0,0",
    ]
    assert gate(write(tmp_path / "p.csv", *lines), "auc >= 1", columns={"id": "k"})["verdict"] == "pass"


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (["y", "n", "y", "n"], "y"),
        (["y ", " n", "y", "n"], "y"),
        ([1, 2, 1, 2], "1"),
        ([-1.0, 1.0, -1.0, 1.0], "-1"),
        ([0, 1, 0, 1], "0"),
        ([False, True, False, True], "false"),
        (["1.0", "0", "1", "0.0"], "1"),
    ],
)
def test_a_named_positive_class(labels, positive):
    data = SCORED.with_columns(label=pl.Series(labels))
    assert each(gate(data, "auc >= 0.5", positive=positive), "value") == [0.75]


def test_a_third_class_is_refused_and_the_rare_one_is_blamed():
    data = table("label prediction", ("y", "y"), ("n", "n"), ("n", "n"), ("maybe", "n"), ("y", "Y"))
    assert offences(gate(data, "recall >= 0.1", positive="y")) == {"label": [4], "prediction": [5]}


def test_a_misspelt_positive_class_cannot_pass():
    data = table("label prediction", ("y", "n"), ("n", "y"))
    assert "Y" in complaint(gate(data, "fn <= 0", positive="Y"))


def test_a_positive_class_that_differs_only_in_case_cannot_pass_when_every_row_has_it():
    data = table("label score", ("spam", 0.1), ("spam", 0.2))
    assert gate(data, "fn <= 0", "accuracy >= 0.9", positive="Spam")["verdict"] != "pass"


@pytest.mark.parametrize(
    "dtype",
    [pl.Boolean, pl.Int8, pl.UInt8, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(5, 2), pl.String],
    ids=str,
)
@pytest.mark.parametrize("settings", [{}, {"positive": "1"}], ids=["flags", "named"])
def test_labels_and_decisions_of_any_type(dtype, settings):
    data = confusion(3, 1, 2, 4).cast(dtype)
    assert each(gate(data, "recall >= 0.7", "precision >= 0.5", **settings), "value") == [0.75, 0.6]


@pytest.mark.parametrize(
    "dtype", [pl.Categorical, pl.Enum(["unused", "1", "0"])], ids=["Categorical", "Enum"]
)
def test_categories_count_by_their_text_and_not_their_code(dtype):
    data = confusion(3, 1, 2, 4).cast(pl.String).cast(dtype)
    assert each(gate(data, "recall >= 0.7"), "value") == [0.75]
    assert each(gate(data, "recall >= 0.7", positive="1"), "value") == [0.75]
    assert by_slice(gate(data, "accuracy(class=each) >= 0.7", task="multiclass")) == {"0": 0.7, "1": 0.7}
    assert by_slice(gate(data, {"check": "rows >= 1", "by": "label"})) == {"0": 6, "1": 4}


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Float64, pl.Decimal(9, 4), pl.String], ids=str)
@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.7])
def test_a_score_at_the_threshold_is_positive_in_its_own_precision(dtype, threshold):
    data = table("label score", (1, threshold), (0, threshold - 0.01)).cast({"score": dtype})
    report = gate(data, "accuracy >= 1", "auc >= 1", threshold=threshold)
    assert each(report, "value") == [1, 1]


@pytest.mark.parametrize(
    "dtype", [pl.UInt8, pl.Int8, pl.UInt64, pl.Float16, pl.Float32, pl.Decimal(9, 2)], ids=str
)
def test_narrow_numbers_do_not_wrap(dtype):
    data = table("target prediction w", (0, 120, 100), (120, 20, 100), (5, 5, 100)).cast(dtype)
    derived = {"miss": "target - prediction"}
    report = gate(data, "mse <= 1", "mean(column=miss) >= 0", columns={"weight": "w"}, derive=derived)
    assert each(report, "value") == approx([24_400 / 3, -20 / 3])


def test_large_counts_do_not_wrap():
    sizes = [90_000, 10_000, 10_000, 90_000]
    data = {"label": np.repeat([1, 1, 0, 0], sizes), "score": np.repeat([0.8, 0.2, 0.8, 0.2], sizes)}
    assert each(gate(data, "mcc >= 0.1", "kappa >= 0.1", "auc >= 0.1"), "value") == approx([0.8, 0.8, 0.9])


def test_integers_that_a_float_cannot_tell_apart_do_not_look_equal():
    data = {"target": [2**60, 2**60 + 4096], "prediction": [2**60 + 1, 2**60 + 4097]}
    assert gate(data, "max_error <= 0")["verdict"] != "pass"


@pytest.mark.parametrize(
    "value",
    [pl.lit([0.2, 0.8]), pl.struct(p=0.5), pl.date(2026, 1, 1), pl.duration(days=1), pl.lit(b"1")],
    ids=str,
)
def test_a_column_of_the_wrong_kind_is_named(value):
    assert "score" in offences(gate(SCORED.with_columns(score=value), "auc >= 0.5"))


def test_every_kind_of_table_gives_the_same_result():
    nullable = SCORED.to_pandas().astype({"label": "boolean", "score": "Float64"})
    decimals = {"label": np.array([1, 0, 1, 0]), "score": [Decimal(str(s)) for s in SCORED["score"]]}
    for data in (SCORED.lazy(), SCORED.to_pandas(), SCORED.to_arrow(), nullable, decimals):
        assert each(gate(data, "auc >= 0.5"), "value") == [0.75]


def test_pandas_missing_values_are_missing():
    data = pd.DataFrame({"label": pd.array([1, pd.NA, 0], "Int64"), "score": [0.9, 0.5, np.nan]})
    assert offences(gate(data, "auc >= 0.5")) == {"label": [2], "score": [3]}


def test_the_callers_arrays_are_left_untouched():
    data = {"label": np.array([1, 0, 1, 0]), "score": np.array([1.0, 0.0, 0.25, 0.5])}
    gate(data, "auc >= 0.5", "log_loss <= 9", "quantile(column=score, q=0.5) <= 1")
    assert data["score"].tolist() == [1.0, 0.0, 0.25, 0.5]


def test_a_mapped_column_is_not_taken_by_its_name_for_another_role():
    report = gate(SCORED.rename({"score": "prediction"}), "recall >= 0.5", columns={"score": "prediction"})
    assert (each(report, "value"), report["decisions"]) == ([0.5], "prediction >= 0.5")


def test_a_mapped_column_that_is_absent_has_no_stand_in():
    assert "decision" in offences(gate(SCORED, "recall >= 0.5", columns={"prediction": "decision"}))


@pytest.mark.parametrize(
    "settings",
    [
        {"columns": {"label": "label", "score": "label"}},
        {"columns": {"score": "label"}},
        {"columns": {"label": "score"}},
        {"task": "multilabel", "columns": {"labels": ["label"], "scores": ["label"]}},
        {"task": "multilabel", "columns": {"labels": "la*", "scores": "la*"}},
    ],
)
def test_the_truth_cannot_be_its_own_prediction(settings):
    with pytest.raises(PolicyError):
        gate(SCORED, "brier <= 0.1", **settings)


ODD_NAMES = [
    "*",
    "^a$",
    "^.*$",
    "value",
    "class",
    "index",
    "literal",
    "len",
    "a b",
    "größe",
    "{x}",
    "id",
    "group",
]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_column_name_works_in_any_role(tmp_path, name):
    data = SCORED.with_columns(a=pl.Series([4, 3, 2, 1]))

    def run(column, *checks, **settings):
        renamed = pl.DataFrame({name if c.name == column else c.name: c for c in data})
        renamed.write_csv(tmp_path / "p.csv")
        return gate(tmp_path / "p.csv", *checks, **settings)

    assert each(run("score", "auc >= 0.5", columns={"score": name}), "value") == [0.75]
    assert by_slice(run("label", {"check": "rows >= 1", "by": name})) == {"0": 2, "1": 2}
    assert each(run("score", "auc >= 0.5", columns={"score": "a", "id": name}), "value") == [0.75]
    assert offences(run("a", "auc >= 0.5", columns={"label": name})) == {name: [1, 2, 3]}


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_column_name_works_in_crosses_and_expected_slices(name):
    data = pl.DataFrame({name: ["x", "y"], "a": ["p", "p"]})
    check = {"check": "rows >= 1", "by": [name, "a"], "expect": [["x", "p"], ["z", "p"]]}
    assert by_slice(gate(data, check), "rows") == {("x", "p"): 1, ("y", "p"): 1, ("z", "p"): 0}
