"""Every task, feature, format, report and awkward input, against the floor."""

from dataclasses import replace

from benchmarks.case import FLOOR, INTERFACES, Case, Gate, K, M, Target, floor, peer
from benchmarks.policies import (
    ALL_DRIFT,
    JOINED,
    PAIRED,
    REGRESSION,
    SIX,
    SIX_RULES,
    forecasts,
    multiclass,
    ranking,
    sliced,
)

SIZES = (10 * K, 1 * M, 10 * M)
BINARY = ("label", "score")
POLARS_DS = peer("polars-ds", "six")
RANKING = ranking("ndcg@10 >= 0.3", "map >= 0.1", "mrr >= 0.1")


def cell(name, table, policy=SIX, rival=None, columns=(), report=None, **rest):
    rivals = [replace(rival, largest_only=True)] if rival else []
    contenders = [Gate(policy=policy, report=report), *rivals, floor()]
    return Case(name, table, SIZES, contenders, [Target("time", 5, [FLOOR])], columns, repeats=1, **rest)


def feature(name, policy, *columns, rival=None, **rest):
    return cell(name, "everything", policy, rival, (*BINARY, *columns), **rest)


def rules(*checks):
    return {"checks": checks}


# fmt: off
TASKS = [
    cell("Binary", "scores", SIX, POLARS_DS, interfaces=INTERFACES),
    cell("Regression", "regression", REGRESSION, peer("polarbearings", "regression")),
    cell("Error quantiles", "regression", rules("median_ae <= 100", "error_quantile(q=0.95) <= 200")),
    cell("Multiclass", "multiclass",
         multiclass("auc(average=macro) >= 0.6", "f1(average=macro) >= 0.1", "log_loss <= 10"),
         peer("polars-ds", "macro_auc"),
         note="Ten sorts, and four reads of the table. The peer computes macro AUC alone."),
    cell("Multilabel", "multilabel",
         {"task": "multilabel", "columns": {"labels": "y_*", "scores": "p_*"},
          "checks": ["auc(average=macro) >= 0.6", "f1(average=micro) >= 0.1", "hamming_loss <= 0.5"]},
         note="One sort for each label, and four reads of the table."),
    cell("Ranking", "ranking", RANKING, peer("polarbearings", "ndcg"),
         note="The peer computes nDCG alone, and checks no ids."),
    cell("Forecasts", "forecasts",
         forecasts("mase <= 2", "mae <= 100", "pinball(q=0.5) <= 100", "coverage >= 0.5",
                   lower="lower", upper="upper"),
         peer("utilsforecast", "forecasts"),
         note="The peer computes three of the four metrics, and checks no ids."),
    cell("Any column", "regression",
         rules("mean(column=target) <= 200", "quantile(column=target, q=0.99) <= 900",
               "share(where=prediction > 500) <= 0.1")),
    cell("Column facts", "everything",
         rules("count >= 1", "min(column=score) >= 0", "missing(column=region) <= 0",
               "distinct(column=user) >= 1", "duplicates(column=id) <= 0"),
         columns=("score", "region", "user", "id")),
    cell("Pricing", "regression",
         {"task": "regression", "checks": [
             "gini >= 0.2", {"check": "calibration_ratio between 0.5 and 2", "by": "decile(prediction)"}]},
         note="A sort that follows each row for Gini, and another for the deciles."),
    cell("Samples of a task", "everything",
         {"columns": {"cluster": "store"}, "checks": ["pass_at(column=label, k=3) >= 0.1"]},
         columns=("label", "store")),
    cell("Drift of 20 columns", "after", ALL_DRIFT, others={"drift_from": "before"}),
]

FEATURES = [
    feature("Weights", SIX | {"columns": {"weight": "weight"}}, "weight",
            rival=peer("polarbearings", "six", weight="weight")),
    feature("20 slices", sliced("region", *SIX_RULES), "region"),
    feature("Slices of 100 rows", sliced("store"), "store",
            rival=peer("polarbearings", "sliced_auc", by="store")),
    feature("Fairness", sliced("region", "gap(fpr) <= 0.5", "ratio(selection_rate) >= 0.3"), "region"),
    feature("Months", sliced("month(time)") | {"columns": {"time": "time"}}, "time"),
    feature("Baseline", PAIRED, "champion", rival=peer("polarbearings", "two_aucs")),
    feature("What changed", PAIRED | rules("regressions <= 0.5", "churn <= 0.9", "max_change <= 1"),
            "champion"),
    feature("Naive reference", rules("accuracy > naive", "log_loss < naive")),
    feature("Clusters", SIX | {"columns": {"cluster": "user"}}, "user",
            note="Each metric adds up every row's influence by cluster, which is a scattered write."),
    feature("Unique ids", JOINED, "id"),
    feature("where and derive", SIX | {"derive": {"twice": "2 * weight"}, "where": "twice > 1.5"}, "weight"),
    feature("Operating points", rules("recall_at_precision(precision=0.7) >= 0.1", "lift(top=0.1) >= 1")),
    feature("Calibration", rules("ece <= 0.5", "brier <= 0.5")),
    cell("Labels in a second file", "unlabelled", JOINED, others={"labels": "truth"}),
    cell("Baseline in a second file", "scores", rules("auc >= baseline - 0.1"), others={"baseline": "tied"}),
    cell("200 checks", "scores",
         rules(*(f"{metric}(threshold={n / 100 + 0.2:.2f}) >= 0.01"
                 for n in range(50) for metric in ("recall", "precision", "f1", "specificity")))),
]

FORMATS = [
    *(cell(name, f"scores.{form}", SIX, POLARS_DS) for name, form in {
        "CSV": "csv", "TSV": "tsv", "Gzipped CSV": "csv.gz", "Arrow IPC": "arrow", "JSON Lines": "jsonl",
        "JSON": "json", "1,000 part files": "parts"}.items()),
    cell("xlsx", "scores.xlsx", max_rows=1 * M),
    cell("TREC", "ranking.run", RANKING, others={"labels": "ranking.qrels"},
         note="A join on two text columns, on top of ranking."),
]

REPORTS = [cell(f"Report .{form}", "scores", report=form) for form in ("json", "html", "md", "xml", "prom")]

INPUTS = [
    cell("Tied scores", "tied", SIX, peer("polarbearings", "six")),
    cell("Saturated scores", "saturated", SIX, POLARS_DS),
    cell("Sorted scores", "sorted", SIX, POLARS_DS),
    cell("0.1% positives", "rare", SIX, POLARS_DS),
    cell("Float32", "float32", SIX, POLARS_DS),
    cell("Text labels", "text", SIX | {"positive": "spam"}, peer("polars-ds", "six", positive="spam")),
    cell("200 unused columns", "unused", SIX, POLARS_DS, BINARY),
]
# fmt: on

GROUPS = {"Tasks": TASKS, "Features": FEATURES, "Formats": FORMATS, "Reports": REPORTS, "Inputs": INPUTS}
