"""Metrics that compare a model with its baseline, row by row."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import modelgate
from tests.metrics.cases import matrices
from tests.metrics.tables import COLUMNS, NOW, rows, shrink_batches, table

PAIRED = rows("label prediction old", (6, 1, 1, 0), (2, 1, 0, 1), (11, 0, 0, 0), (1, 0, 1, 1))
OLD = {"prediction": "old"}


def gate(data, checks, given=None, **policy):
    return modelgate.check(data, {"checks": checks, **policy}, baseline=given, now=NOW)


def values(report):
    assert not report.data_errors
    return [result.value for outcome in report.outcomes for result in outcome.results()]


@pytest.mark.parametrize("layout", ["file", "stacked"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_they_agree_with_numpy_in_each_slice(task, layout, monkeypatch):
    shrink_batches(monkeypatch)
    new, old = table(task), table(task, model=1)
    (truth, scores, chosen), (_, before, decided) = (
        matrices({column.name: column.to_numpy() for column in own}) for own in (new, old)
    )
    broken = (truth == decided).all(axis=1) & (truth != chosen).any(axis=1)
    slices = [(new["region"] == name).to_numpy() for name in ("east", "north", "west")]
    expected = [
        np.average(flags[own], weights=new["weight"].to_numpy()[own])
        for flags in (broken, (chosen != decided).any(axis=1))
        for own in slices
    ] + [abs(scores - before)[own].max() for own in slices]
    checks = [{"check": ["regressions <= 1%", "churn <= 1%", "max_change <= 0.1"], "by": "region"}]
    policy = {"task": task, "columns": COLUMNS[task] | {"id": "id", "weight": "weight"}}
    if layout == "file":
        report = gate(new, checks, old.reverse(), **policy)
    else:
        both = pl.concat([old.with_columns(run=1), new.with_columns(run=2)])
        report = gate(both, checks, where="run = 2", baseline={"where": "run = 1"}, **policy)
    assert values(report) == pytest.approx(expected)


def test_a_better_model_can_break_rows_and_the_report_counts_them():
    report = gate(PAIRED, ["accuracy > baseline", "regressions <= 5%", "churn <= 50%"], baseline=OLD)
    assert values(report) == pytest.approx([0.85, 0.1, 0.4])
    assert report.notes == ("against the baseline, rows fixed: 6; broken: 2",)
    assert gate(PAIRED, ["recall >= baseline"], baseline=OLD).notes == report.notes


def test_no_regression_at_all_is_judged_by_value():
    mended = PAIRED.filter(pl.col("old") <= pl.col("prediction"))
    verdicts = [
        gate(t, ["regressions <= 0"], baseline=OLD, confidence=0.95).verdict for t in (mended, PAIRED)
    ]
    assert verdicts == ["pass", "fail"]
    assert gate(mended, ["regressions <= 1%"], baseline=OLD, confidence=0.95).verdict == "inconclusive"


def test_a_first_run_skips_them():
    report = modelgate.check(PAIRED, ["accuracy >= 0.8", "churn <= 0", "max_change <= 0"], first_run=True)
    assert [outcome.status for outcome in report.outcomes] == ["pass", "skipped", "skipped"]


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_column_regresses_where_it_is_lower(task):
    new = pl.DataFrame({"id": [1, 2, 3, 4], "grade": pl.Series([0.7, 0.2, 0.9, 0.5], dtype=pl.Float32)})
    old = {"id": [4, 3, 2, 1], "grade": [0.5, 0.1, 0.3, 0.7]}
    assert values(gate(new, ["regressions(column=grade) <= 0"], old, task=task, columns={"id": "id"})) == [
        0.25
    ]


@pytest.mark.parametrize(
    ("policy", "new", "old", "expected"),
    [
        (
            {},
            {"score": [0.51, 0.2], "prediction": [1, 0]},
            {"score": [0.49, 0.2], "prediction": [0, 0]},
            0.02,
        ),
        ({}, {"prediction": [1, 0]}, {"prediction": [0, 0]}, 1),
        ({"task": "regression"}, {"prediction": [7.5, 3]}, {"prediction": [7, 5]}, 2),
        (
            {"task": "regression", "columns": {"quantiles": {0.1: "a", 0.9: "b"}}},
            {"prediction": [2, 3], "a": [1, 1], "b": [4, 9]},
            {"prediction": [2, 4], "a": [1, 1], "b": [4, 5]},
            4,
        ),
        (
            {"columns": {"top_score": "sure"}},
            {"sure": [0.9, 0.8], "prediction": [1, 0]},
            {"sure": [0.9, 0.8], "prediction": [0, 0]},
            0.8,
        ),
    ],
)
def test_max_change_reads_the_outputs_that_the_model_has(policy, new, old, expected):
    assert values(gate(new, ["max_change <= 0"], old, match="row", **policy)) == pytest.approx([expected])


def test_a_class_that_only_one_model_scores_is_invalid():
    new, old = {"p_a": [0.4, 0.7], "p_b": [0.6, 0.3]}, {"p_a": [0.4, 0.7], "p_b": [0.6, 0.3], "p_c": [0, 0]}
    policy = {"task": "multiclass", "columns": {"scores": "p_*"}, "match": "row"}
    assert gate(new, ["max_change <= 0"], old, **policy).verdict == "invalid"


def test_an_identical_export_is_not_blamed():
    scores, checks = {"score": [0.1, 0.2, 0.3]}, ["churn <= 0", "max_change <= 0"]
    report = gate(scores, checks, dict(scores), match="row")
    assert (report.verdict, report.notes) == ("pass", ())


def test_an_export_that_never_decides_positive_is_caught():
    data = rows("prediction old", (99, 0, 0), (1, 0, 1))
    assert gate(data, ["churn <= 5%"], baseline=OLD).outcomes[-1].metric == "constant_output"


@pytest.mark.parametrize("loser", ["model", "baseline"])
@pytest.mark.parametrize("how", ["null", "absent"])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_row_that_one_model_lacks_counts_against_it(task, how, loser):
    whole = pl.DataFrame({"id": range(20), "label": [0, 1] * 10, "prediction": [0, 1] * 10, "x": 0.5})
    nulled = whole.with_columns(pl.when(pl.col("id") > 0).then(pl.col("prediction", "x")).name.keep())
    lossy = nulled if how == "null" else whole[1:]
    new, old = (lossy, whole) if loser == "model" else (whole, lossy)
    checks = ["regressions <= 0", "churn <= 0", "regressions(column=x) <= 0", "max_change(column=x) <= 1"]
    report = gate(
        new, [*checks, "accuracy >= baseline"], old, task=task, columns={"id": "id"}, max_missing=0.2
    )
    assert values(report) == [0.05, 0.05, 0.05, None, 1]


def test_a_lost_row_that_has_no_known_slice_leaves_every_slice_undefined():
    old = pl.DataFrame({"id": range(20), "prediction": [0, 1] * 10})
    new, checks = old[1:].with_columns(site=pl.lit("a")), [{"check": "churn <= 50%", "by": "site"}]
    assert gate(new, checks, old, columns={"id": "id"}, max_missing=0.2).outcomes[0].status == "undefined"


def test_an_item_that_only_the_baseline_retrieves_is_no_pass():
    old = pl.DataFrame({"query": [1, 1, 1], "item": ["a", "b", "c"], "score": [3.0, 2, 1]})
    labels, policy = old.select("query", "item", label=1), {"task": "ranking", "checks": ["max_change <= 0"]}
    verdicts = [
        modelgate.check(new, policy, baseline=old, labels=labels).verdict for new in (old.clone(), old[:2])
    ]
    assert verdicts == ["pass", "fail"]


def test_churn_can_be_watched():
    days = np.repeat(np.arange(10, 0, -1), 200)
    data = pl.DataFrame({"at": [NOW - timedelta(int(day)) for day in days], "old": np.arange(2000) % 2})
    checks, policy = [{"check": "churn <= 5%", "watch": "day"}], {"columns": {"time": "at"}, "baseline": OLD}
    flipped = data.with_columns(prediction=np.where(days < 4, 1 - data["old"], data["old"]))
    assert gate(data.with_columns(prediction="old"), checks, **policy).verdict == "pass"
    assert gate(flipped, checks, **policy).verdict == "fail"


def test_a_task_without_decisions_needs_a_column():
    with pytest.raises(modelgate.PolicyError, match="needs column="):
        gate(PAIRED, ["regressions <= 0"], baseline=OLD, task="regression")


def test_a_metric_that_is_asked_for_without_a_baseline_is_refused():
    with pytest.raises(modelgate.PolicyError, match="needs a baseline"):
        modelgate.evaluate(PAIRED, metrics=["churn"])


@pytest.mark.parametrize("rule", ['max_change(column="e*") <= 1', 'mean(column="*") >= baseline'])
def test_a_model_cannot_pass_by_losing_a_column_of_a_pattern(rule):
    original = pl.DataFrame({"id": [1, 2], "e1": [0.1, 0.2], "e2": [0.3, 0.4]})
    policy = {"columns": {"id": "id"}, "checks": [rule]}
    assert modelgate.check(original.reverse(), policy, baseline=original)
    report = modelgate.check(original.drop("e2"), policy, baseline=original)
    assert [error.column for error in report.data_errors] == ["e2"]
