"""Spark's values and intervals are the local engine's."""

import os
import signal
from pathlib import Path

import polars as pl
import pytest

import modelgate
from modelgate.metrics.registry import FAMILIES
from tests.metrics.tables import table
from tests.spark import tables
from tests.spark.tables import compare

ARGUMENTS = {
    "beta": 2,
    "fp": 1,
    "fn": 5,
    "k": 2,
    "precision": 0.5,
    "recall": 0.6,
    "fpr": 0.2,
    "top": 0.3,
    "q": 0.8,
    "tolerance": 1,
    "power": 1.5,
    "column": "score",
    "bottom": "old",
    "where": '"extract(hour from at) < 9"',
}
TASKS = ("binary", "regression", "multiclass", "ranking", "text")
WEIGHTED = {"weight": "w.eight", "time": "at", "id": "id"}


def rules(task):
    """Every built-in metric is tested under the first task that it fits."""
    found = []
    for metric in (metric for family in FAMILIES.values() for metric in family):
        is_plain = not metric.compares and metric not in FAMILIES["Samples"]
        if next(own for own in TASKS if metric.fits(own)) == task and is_plain:
            values = ARGUMENTS | ({"top": "score"} if metric.name == "sum_ratio" else {})
            given = ", ".join(f"{a.name}={values[a.name]}" for a in metric.arguments if a.required)
            bar = "1h" if metric.unit == "seconds" else 1 if metric.exact else 0.5
            found.append(f"{metric.name}({given}) >= {bar}".replace("()", ""))
    return found


def test_binary_and_table_metrics_with_slices_weights_and_drift(spark):
    policy = {"columns": WEIGHTED, "threshold": 0.3, "checks": [{"check": rules("binary"), "by": "region"}]}
    compare(spark, tables.binary(), policy, drift_from=tables.binary(seed=5))


def test_changes_from_a_baseline_that_lacks_some_rows(spark, tmp_path):
    new = tables.binary()
    old = new.with_columns(pl.col("score").reverse()).remove(
        (pl.col("label") == 0) & (pl.col("score") < 0.05)
    )
    changes = ["regressions <= 0.1", "regressions(column=score) <= 0.1", "churn <= 0.1"]
    policy = {"columns": WEIGHTED, "max_missing": 0.05, "checks": [{"check": changes, "by": "region"}]}
    policy["checks"].append({"check": "max_change <= 0.1", "where": "label = 1"})
    compare(spark, new, policy, baseline=old)
    with pytest.raises(modelgate.PolicyError, match="on Spark rows have no order"):
        modelgate.check(spark.range(1), ["rows >= 2"], rows=tmp_path / "rows.csv")


def test_values_of_text_and_integers_across_partitions(spark):
    rules = [
        f"{name}(column={column}) <= 0"
        for name in ("duplicates", "unseen", "overlap")
        for column in ("user", "id")
    ]
    checks = [*rules, "missing(column=region) <= 0", "psi(column=score) <= 0", "psi(column=region) <= 0"]
    compare(spark, tables.binary(), {"checks": checks}, drift_from=tables.binary(100, seed=5))


def test_samples_and_a_corrected_judge(spark):
    table = tables.binary().with_columns(
        pl.when(pl.col("id") % 3 == 0).then("label"), judge=pl.col("old") > 0.4, q=pl.col("id") % 50
    )
    rules = [f"{name}(column=judge, k=2) >= 0.5" for name in ("pass_at", "pass_all")]
    rules += [
        "mean(column=label, proxy=old) >= 0.5",
        "recall >= 0.5",
        "sum_ratio(top=score, bottom=old) >= 1",
    ]
    columns = WEIGHTED | {"cluster": "q", "proxy": "judge"}
    compare(spark, table, {"columns": columns, "confidence": 0.95, "checks": rules})


def test_regression_metrics_with_clusters(spark):
    columns = WEIGHTED | {"cluster": "user", "series": "shop", "lower": "low", "upper": "high"}
    checks = [*rules("regression"), {"check": ["mae <= baseline", "rmse <= naive"], "by": "week(at)"}]
    policy = {"columns": columns, "baseline": {"prediction": "old"}, "checks": checks}
    compare(spark, tables.regression(), policy)


def test_stretches_of_time_and_the_other_class(spark):
    rules = ["recall(class=0) >= 0.5", "ks >= 0.5", "quantile(column=score, q=0.8) >= 0.5"]
    policy = {"columns": WEIGHTED, "confidence": 0.95, "checks": [{"check": rules, "by": "region"}]}
    compare(spark, tables.binary(), policy)


def test_text_metrics_with_slices_weights_clusters_and_a_baseline(spark):
    checks = [{"check": [*rules("text"), "wer <= baseline", "bleu >= baseline"], "by": "region"}]
    policy = {"columns": {"id": "id", "weight": "weight", "cluster": "unit"}, "checks": checks}
    compare(spark, table("text"), policy, baseline=table("text", model=1))


def test_averages_over_classes(spark):
    checks = [*rules("multiclass"), "f1(class=each) >= 0.5", "log_loss <= naive"]
    checks += [f"auc(average={average}) >= 0.5" for average in ("micro", "weighted", "ovo")]
    compare(
        spark, tables.multiclass(), {"task": "multiclass", "columns": {"scores": "p_*"}, "checks": checks}
    )


def test_multilabel(spark):
    checks = ["hamming_loss <= 0.3", "f1(average=macro) >= 0.5", "brier(average=weighted) <= 0.3"]
    policy = {"task": "multilabel", "columns": {"labels": "is_*", "scores": "p_*"}, "threshold": 0.4}
    compare(spark, tables.multiclass(), policy | {"checks": checks})


def test_ranking_metrics_with_judgements_of_their_own(spark):
    table = tables.ranking()
    results = table.drop("label").filter(pl.col("score") > -1)
    judged = table.filter(pl.col("old") > -1).select("query", "item", "label")
    checks = [{"check": [*rules("ranking"), "ndcg@5 >= baseline"], "by": "market"}]
    compare(
        spark, results, {"task": "ranking", "baseline": {"score": "old"}, "checks": checks}, labels=judged
    )


def test_runs_that_hold_other_items_than_the_judgements_that_describe_their_queries(spark):
    table = tables.ranking()
    results = table.filter(pl.col("score") > -1).select("query", "item", "score")
    old = table.filter(pl.col("old") > -1).select("query", "item", score="old")
    judged = table.filter(pl.col("label") > 0, pl.col("query") > 3).select("query", "item", "label", "market")
    checks = [{"check": ["ndcg@5 >= baseline", "rows >= 1"], "by": "market"}]
    compare(spark, results, {"task": "ranking", "checks": checks}, labels=judged, baseline=old)


def test_paired_curves_from_joined_tables(spark):
    table = tables.binary()
    # Ids of unlike types must still meet in one partition.
    labels = table.select(pl.col("id").cast(pl.String), "label").sample(fraction=0.98, seed=0)
    checks = [{"check": ["auc >= baseline", "average_precision >= baseline"], "by": "region"}]
    policy = {"columns": WEIGHTED | {"cluster": "user"}, "max_missing": "5%", "checks": checks}
    report = compare(
        spark, table.drop("label"), policy, labels=labels, baseline=table.select("id", score="old")
    )
    assert report.missing == 40


def test_scores_that_are_all_ties_and_a_metric_of_ones_own(spark):
    @modelgate.metric(limits=(0, 1))
    def spark_distance(label, score):
        return (label - score).abs()

    table = tables.binary().with_columns(score=(pl.col("old") > 0.3).cast(pl.Float32))
    compare(spark, table, ["auc >= naive", "spark_distance <= 0.5"])


def test_many_summaries_merge_on_the_executors(spark, monkeypatch):
    monkeypatch.setattr("modelgate.spark.frames.FAN_IN", 2)
    table = tables.binary()
    found = modelgate.check(tables.on_spark(spark, table).repartition(5), ["brier <= 0.1"])
    tables.assert_same(found.to_dict(), modelgate.check(table, ["brier <= 0.1"]).to_dict())


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="finds the executor through /proc")
def test_an_executor_dies_in_the_middle_of_a_job(spark, monkeypatch, tmp_path):
    from modelgate.spark.curves import SparkCurve

    killed, plain, calls = tmp_path / "killed", SparkCurve.map, []

    def kill_own_executor_once():
        # A worker's parent is PySpark's daemon, and the daemon's is the executor.
        executor = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1]
        assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
        try:
            killed.mkdir()
        except FileExistsError:
            return
        os.kill(int(executor), signal.SIGKILL)

    def deadly(curve, function):
        # By the second call, the executor holds rows, shuffle files and pieces of a curve.
        calls.append(driver := os.getpid())
        if len(calls) != 2:
            return plain(curve, function)
        return plain(curve, lambda t: (os.getpid() == driver or kill_own_executor_once(), function(t))[1])

    monkeypatch.setattr(SparkCurve, "map", deadly)
    compare(spark, tables.binary(3000), {"baseline": {"score": "old"}, "checks": ["auc >= baseline"]})
    assert killed.exists()
