"""The cases that have a target of their own."""

import json

from benchmarks import everyday, schemas
from benchmarks.case import FLOOR, OURS, Case, Gate, K, M, Program, Script, Target, floor, peer
from benchmarks.choosing import CHOOSING
from benchmarks.policies import (
    ALL_DRIFT,
    AUC,
    DRIFT,
    FIFTY_DRIFT,
    JOINED,
    PAIRED,
    REGRESSION,
    SIX,
    forecasts,
    multiclass,
    ranking,
    sliced,
)

AUC_PEERS = ("polars-ds", "polarbearings", "rapidstats", "scors")
SLOW = ("pytrec_eval-terrier",)
PANDERA = Program(name="import pandera.polars", line=["python", "-c", "import pandera.polars"])
PYTEST = ["pytest", "-q"]
ONE_TEST = {"test_sum.py": "def test_sum():\n    assert 1 + 1 == 2\n"}
MACRO_AUC = "auc(average=macro) >= 0.6"
CLASSES = multiclass(MACRO_AUC, "f1(average=macro) >= 0.01")
EVERY_ROW = "rows >= 1e9"
COUNTING = ["recall >= 0.1", "precision >= 0.1", "f1 >= 0.1"]


def in_memory(name, table, rows, policy, job, tools, bound, *, by=None, **rest):
    """modelgate against the fastest of some libraries, on a table that is already loaded."""
    options = {"by": by} if by else {}
    peers = [peer(tool, job, in_memory=True, slow=tool in SLOW, **options) for tool in tools]
    contenders = [Gate(policy=policy, in_memory=True), *peers]
    return Case(name, table, [rows], contenders, [Target("faster", bound, tools)], repeats=5, **rest)


def large(name, table, policy, megabytes, *, flat=True, columns=()):
    tenth = Gate(name="a tenth of the rows", policy=policy, share=0.1)
    targets = [Target("peak", megabytes), Target("time", 12, [tenth.name])]
    targets += [Target("memory", 1.5, [tenth.name])] if flat else []
    return Case(name, table, [100 * M], [Gate(policy=policy), tenth, floor()], targets, columns, repeats=1)


# fmt: off
HEADLINE = Case(
    "Six metrics from Parquet", "scores", [10 * M],
    [Gate(policy=SIX), peer("polars-ds", "six"), peer("polarbearings", "six"),
     peer("scikit-learn", "six", slow=True), floor()],
    [Target("faster", 4, ["polars-ds"]), Target("leaner", 4, ["polars-ds"]),
     Target("faster", 20, ["scikit-learn"])],
    repeats=9,
)

# The chart shows those of these that ran at the headline's size.
CHARTED = [
    HEADLINE,
    Case("Six metrics, against MLflow", "scores", [10 * M],
         [Gate(policy=SIX), peer("MLflow", "six", slow=True)], [Target("faster", 20, ["MLflow"])]),
    Case("Six metrics, against Evidently", "scores", [10 * M],
         [Gate(policy=SIX), peer("Evidently", "six", slow=True)], [Target("faster", 50, ["Evidently"])],
         repeats=5,
         note="It computes five, having no average precision."),
    Case("Six metrics, against Deepchecks", "scores", [5 * M],
         [Gate(policy=SIX), peer("Deepchecks", "six", slow=True)], [Target("faster", 50, ["Deepchecks"])],
         note="Half the rows, to keep the run short."),
]

WHOLE_PROCESS = [
    *CHARTED,
    *CHOOSING,
    Case("Six metrics from CSV", "scores.csv", [10 * M],
         [Gate(policy=SIX), peer("polars-ds", "six"), floor()],
         [Target("faster", 2, ["polars-ds"]), Target("leaner", None, ["polars-ds"])]),
    Case("Six metrics, labels in a second file", "unlabelled", [10 * M],
         [Gate(policy=JOINED),
          Script(name="a bare Polars join", script="with_polars", job="join", agrees=True),
          floor()],
         [Target("time", 2, ["a bare Polars join"])], others={"labels": "truth"}),
    Case("Four regression metrics", "regression", [10 * M],
         [Gate(policy=REGRESSION), peer("polarbearings", "regression"), floor()],
         [Target("time", 2, [FLOOR])],
         note="R² takes a pass for the mean, one for the value and one for the interval."),
    Case("PSI of every column", "after", [10 * M], [Gate(policy=ALL_DRIFT), floor()],
         [Target("time", 3, [FLOOR]), Target("peak", 600)], others={"drift_from": "before"},
         note="Each table is read twice: once for the contract, and once to count its bins."),
    Case("PSI of 500 columns", "after500", [200 * K],
         [Gate(policy=ALL_DRIFT), Gate(name="50 columns", policy=FIFTY_DRIFT)],
         [Target("time", 12, ["50 columns"])], others={"drift_from": "before500"}, max_rows=1 * M),
    Case("Refusing a table of bad rows", "bad", [10 * M],
         [Gate(policy=SIX, exit_code=3), Gate(name="a good table", policy=SIX, table="scores")],
         [Target("time", 1, ["a good table"])]),
    Case("HTML report", "scores", [10 * M],
         [Gate(policy=SIX, report="html"), Gate(name="no report", policy=SIX)],
         [Target("extra", 0.3, ["no report"]), Target("size", 200)], repeats=5),
    Case("A history of 10,000 runs", "scores", [10 * K],
         [Gate(policy={"checks": ["auc >= previous - 0.01"]}, stored_runs=10 * K),
          Gate(name="no history", policy=AUC)],
         [Target("extra", 0.2, ["no history"])], repeats=5),
    Case("weak-slices on 10 columns", "weak", [1 * M],
         [Program(name=OURS, line=["modelgate", "weak-slices", "{data}", "-m", "auc"],
                  finds={"found the planted slice": "where: x0 >"}),
          peer("Deepchecks", "weak_slices", in_memory=True, slow=True), floor()],
         [Target("faster", 1, ["Deepchecks"])],
         note="Deepchecks searches a sample of 10,000 rows, and its import and read are not counted."),
]

START_UP = [
    Case("Six metrics on a small table", "scores", [10 * K],
         [Gate(policy=SIX), PANDERA, peer("polars-ds", "six")],
         [Target("time", 1.5, [PANDERA.name])], repeats=7),
    Case("--help", None, [0],
         [Program(name=OURS, line=["modelgate", "--help"]), PANDERA],
         [Target("time", 1, [PANDERA.name])], repeats=5),
    Case("lint", None, [0],
         [Program(name=OURS, line=["modelgate", "lint", "six.yaml"], files={"six.yaml": json.dumps(SIX)}),
          PANDERA],
         [Target("time", 1, [PANDERA.name])], repeats=5),
    Case("pytest with the plugin idle", None, [0],
         [Program(name=OURS, line=PYTEST, files=ONE_TEST),
          Program(name="no plugin", line=[*PYTEST, "-p", "no:modelgate"], files=ONE_TEST)],
         [Target("extra", 0.02, ["no plugin"])], repeats=15),
]

IN_MEMORY = [
    in_memory("AUC", "scores", 10 * M, AUC, "auc", AUC_PEERS, 4),
    in_memory("AUC by 20 slices", "regions", 10 * M, sliced("region"), "sliced_auc", AUC_PEERS[:2], 2.5,
              by="region"),
    in_memory("AUC by slices of 100 rows", "everything", 10 * M, sliced("store"), "sliced_auc",
              ["polarbearings"], 2, by="store", columns=["label", "score", "store"],
              note="That is 100,000 slices. polars-ds is left out, as it takes minutes."),
    in_memory("Paired AUC, against two plain AUCs", "everything", 10 * M, PAIRED, "two_aucs",
              ["polarbearings"], 1, columns=["label", "score", "champion"]),
    Case("AUC interval, against 1,000 resamples", "scores", [200 * K],
         [Gate(policy=AUC, in_memory=True), peer("rapidstats", "auc_interval", in_memory=True, slow=True)],
         [Target("faster", 100, ["rapidstats"])], max_rows=1 * M),
    Case("Macro AUC of 10 classes", "multiclass", [1 * M],
         [Gate(policy=multiclass(MACRO_AUC), in_memory=True),
          peer("scikit-learn", "macro_auc", in_memory=True, slow=True),
          peer("polars-ds", "macro_auc", in_memory=True)],
         [Target("faster", 3, ["scikit-learn"])]),
    Case("Macro AUC and F1 of 1,000 classes", "classes1000", [50 * K],
         [Gate(policy=CLASSES, in_memory=True),
          Gate(name="100 classes", policy=CLASSES, in_memory=True, table="classes100")],
         [Target("time", 20, ["100 classes"]), Target("memory", 20, ["100 classes"])], repeats=1,
         max_rows=200 * K, note="Growth by the square would be 100×."),
    in_memory("nDCG@10, 20 items a query", "ranking", 2 * M, ranking("ndcg@10 >= 0.3"), "ndcg",
              ["polarbearings", "pytrec_eval-terrier"], 2,
              note="Half of the time goes to checking and numbering the ids, which the peers do not do."),
    in_memory("Spearman's correlation", "regression", 10 * M, {"checks": ["spearman >= 0.5"]}, "spearman",
              ["SciPy"], 2),
    Case("Gini of a regression, against SciPy's Spearman", "regression", [10 * M],
         [Gate(policy={"task": "regression", "checks": ["gini >= 0.5"]}, in_memory=True),
          Script(name="SciPy", tool="SciPy", script="with_scipy", job="spearman", in_memory=True)],
         [Target("faster", 2, ["SciPy"])]),
    in_memory("MASE, MAE and pinball, 20 steps a series", "forecasts", 2 * M,
              forecasts("mase <= 2", "mae <= 100", "pinball(q=0.5) <= 100"), "forecasts",
              ["utilsforecast"], 2, columns=["series", "time", "target", "prediction"]),
    in_memory("Word error rate", "sentences", 100 * K, {"checks": ["wer <= 1"]}, "wer", ["jiwer"], 5,
              columns=["target", "prediction"], max_rows=1 * M),
    # sacreBLEU's bootstrap holds 40 kB for each sentence.
    in_memory("BLEU against a baseline", "sentences", 10 * K,
              {"baseline": {"prediction": "old"}, "confidence": 0.95, "checks": ["bleu >= baseline - 0.1"]},
              "paired_bleu", ["sacreBLEU"], 2, max_rows=100 * K),
    Case("PSI of 20 columns", "after", [1 * M],
         [Gate(policy=DRIFT, in_memory=True), peer("Evidently", "drift", in_memory=True, slow=True)],
         [Target("faster", 10, ["Evidently"])], others={"drift_from": "before"}),
    Case("Three estimates without labels", "scores", [1 * M],
         [Gate(policy={"checks": [f"estimated({name}) >= 0" for name in ("auc", "accuracy", "recall")]},
               in_memory=True),
          peer("NannyML", "estimates", in_memory=True, slow=True)],
         [Target("faster", 20, ["NannyML"])], others={"drift_from": "regions"},
         note="The calibration runs on one core, and each row is then measured as both classes."),
]

LARGE = [
    large("Counting metrics", "regions", {"checks": COUNTING}, 400, columns=["label", "score"]),
    large("Counting metrics and log loss by 20 slices", "regions",
          sliced("region", *COUNTING, "log_loss <= 10"), 400),
    large("Moment metrics", "regression", REGRESSION, 400),
    large("Exact AUC and average precision", "regions", {"checks": SIX["checks"][:2]}, 1400, flat=False,
          columns=["label", "score"]),
    Case("Counting metrics on a billion rows", "scores.copies", [1000 * M],
         [Gate(policy={"checks": [*COUNTING, EVERY_ROW]}), floor()], [Target("peak", 400)], repeats=1,
         opt_in=True,
         note="Ten links to one file."),
    Case("Six metrics on a billion rows", "scores.copies", [1000 * M],
         [Gate(policy={"checks": [*SIX["checks"], EVERY_ROW]})], [Target("peak")], repeats=1, opt_in=True,
         note="Ten links to one file."),
]
# fmt: on

GROUPS = {
    "Whole process": WHOLE_PROCESS,
    "Everyday policies": everyday.CASES,
    "Schemas": schemas.CASES,
    "Start-up": START_UP,
    "In memory": IN_MEMORY,
    "Large tables": LARGE,
}
