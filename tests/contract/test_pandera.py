"""pandera holds the data to the contract, and the contract and its guards are built check by check."""

import pandera.polars as pa
import polars as pl
import pytest
import yaml
from pandera.backends.polars.checks import PolarsCheckBackend

import modelgate
from tests.helpers import each, gate, offences, table
from tests.metrics.tables import shrink_batches

SCORED = table("label score", (1, 0.8), (0, 0.3), (1, 1.7))


def test_the_schema_shows_its_checks_as_yaml():
    columns = yaml.safe_load(modelgate.schema(["brier <= 0.2"]).to_yaml())["columns"]
    assert columns["label"]["isin"]["value"] == [0, 1]
    bounds = {"min_value": 0, "max_value": 1, "include_min": True, "include_max": True}
    assert bounds.items() <= columns["score"]["in_range"].items()


def test_the_schemas_yaml_works_in_plain_pandera():
    plain = pa.DataFrameSchema.from_yaml(modelgate.schema(["brier <= 0.2"]).to_yaml())
    plain.validate(SCORED.head(2))
    with pytest.raises(pa.errors.SchemaError, match="score"):
        plain.validate(SCORED)


@pytest.mark.parametrize(
    ("data", "rule", "settings", "column"),
    [
        (SCORED, "brier <= 1", {}, "score"),
        (table("label prediction", (1, 1), (0, 0), (2, 1)), "tp > 0", {}, "label"),
        (table("target prediction", (1, 1), (2, 2), (0, 3)), "mape <= 90%", {}, "target"),
        (
            table("label prediction", ("y", "y"), ("n", "n"), ("y", "?")),
            "tp > 0",
            {"positive": "y"},
            "prediction",
        ),
    ],
)
def test_it_is_pandera_that_refuses_a_bad_value(monkeypatch, data, rule, settings, column):
    assert offences(gate(data, rule, **settings)) == {column: [3]}
    monkeypatch.setattr(pa.DataFrameSchema, "validate", lambda _, frame, **__: frame)
    assert gate(data, rule, **settings)["data_errors"] == []


def test_pandera_judges_the_ends_of_each_column_of_a_valid_table(monkeypatch):
    seen, judge = [], PolarsCheckBackend.__call__

    def spy(backend, frame, key):
        seen.append(set(frame.collect()[key]))
        return judge(backend, frame, key)

    monkeypatch.setattr(PolarsCheckBackend, "__call__", spy)
    data = table("label score", (1, 0.8), (0, 0.3), (1, 0.6))
    assert gate(data, "brier <= 0.2")["verdict"] == "pass"
    assert sorted(seen, key=min) == [{0, 1}, {0.3, 0.8}]


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
@pytest.mark.parametrize("row", [1, 20, 40])
@pytest.mark.parametrize("bad", [0.0, float("inf"), -float("inf")])
def test_one_bad_value_is_found_in_any_batch_and_between_good_ones(monkeypatch, dtype, row, bad):
    shrink_batches(monkeypatch, rows=4)
    target = pl.Series([-2.0, 3.0] * 20, dtype=dtype).scatter(row - 1, bad)
    data = pl.DataFrame({"target": target, "prediction": range(40)})
    assert offences(gate(data, "mape <= 99%")) == {"target": [row]}


def test_one_word_is_found_among_numbers_that_span_it(tmp_path):
    (path := tmp_path / "p.csv").write_text("target,prediction\n-5,1\nseven,2\n9,3\n")
    assert offences(gate(path, "mae <= 99")) == {"target": [2]}


def test_a_bad_value_among_many_score_columns_is_found_in_its_own_column_and_row():
    scores = {f"p_{name}": [0.2] * 3 for name in "abcde"} | {"p_d": [0.2, float("inf"), 0.2]}
    report = gate(
        {"label": list("abc"), **scores}, "accuracy >= 0", task="multiclass", columns={"scores": "p_*"}
    )
    assert offences(report) == {"p_d": [2]}


# The model says no to everyone on the web, where one in four is a positive.
CHANNELS = table(
    "channel label prediction", ("shop", 1, 1), ("shop", 0, 0), ("web", 1, 0), *[("web", 0, 0)] * 3
)


@pytest.mark.parametrize("others", [[], ["accuracy >= 0.7"]], ids=["alone", "beside a check of all rows"])
def test_an_output_must_vary_on_each_checks_own_rows(others):
    report = gate(CHANNELS, {"check": "accuracy >= 0.7", "where": "channel = 'web'"}, *others)
    assert each(report, "status") == ["pass"] * (1 + len(others)) + ["fail"]
    assert each(report, "metric")[-1] == "constant_output"


def test_a_constant_output_that_only_a_warning_reads_does_not_block():
    warning = {"check": "accuracy >= 0.7", "where": "channel = 'web'", "severity": "warn"}
    report = gate(CHANNELS, warning, "accuracy >= 0.7")
    assert (report["verdict"], each(report, "severity")[-1]) == ("pass", "warn")


def test_scores_that_vary_do_not_excuse_constant_decisions():
    data = CHANNELS.with_columns(score=pl.col("label") * 0.2 + 0.1).drop("prediction")
    assert each(gate(data, "auc >= 1"), "status") == ["pass"]
    assert each(gate(data, "auc >= 1", "accuracy >= 0.6"), "status") == ["pass", "pass", "fail"]


def test_an_output_that_varies_only_on_missing_rows_is_constant():
    data = table("label prediction", (1, 0), (0, 0), (0, 0), (0, 0), (None, 1))
    report = gate(data, "accuracy >= 0.7", "selection_rate > 0", max_missing="20%")
    assert each(report, "status") == ["pass", "pass", "fail"]
