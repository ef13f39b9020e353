"""What is simulated: each population, with its metrics, its sample sizes and the roles in use."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from benchmarks.simulation import judges, worlds

DECISIONS = (
    *("accuracy", "error_rate", "hamming_loss", "balanced_accuracy", "precision", "recall", "specificity"),
    *("npv", "fpr", "fnr", "f1", "fbeta(beta=2)", "jaccard", "mcc", "kappa", "selection_rate"),
)
BINARY = (
    *DECISIONS,
    *("cost(fp=1, fn=10)", "auc", "gini", "ks", "average_precision", "log_loss", "brier", "ece"),
    *("calibration_ratio", "recall_at_precision(precision=0.8)", "precision_at_recall(recall=0.8)"),
    *("recall_at_fpr(fpr=0.1)", "lift(top=0.2)"),
)
AVERAGES = (
    *(f"{name}(average={how})" for name in ("f1", "auc") for how in ("macro", "micro", "weighted")),
    *(f"{name}(average=macro)" for name in ("precision", "recall", "mcc", "average_precision", "ks", "ece")),
    *("average_precision(average=micro)", "accuracy", "log_loss", "brier"),
)
MULTICLASS = (
    *AVERAGES,
    "balanced_accuracy",
    "mcc",
    "kappa",
    "auc(average=ovo)",
    "top_k_accuracy(k=2)",
    "ece",
)
MANY_CLASSES = tuple(
    f"{name}(average=macro)" for name in ("f1", "precision", "recall", "auc", "average_precision")
)
ASSOCIATION = ("calibration_ratio", "pearson", "spearman", "gini")
REGRESSION = (
    *ASSOCIATION,
    *("mse", "rmse", "mae", "msle", "rmsle", "r2", "explained_variance", "mape", "smape", "wape", "bias"),
    *("median_ae", "error_quantile(q=0.9)", "within(tolerance=8)", "poisson_deviance", "gamma_deviance"),
    *("tweedie_deviance(power=1.5)", "pinball(q=0.9)"),
)
BANDS = (*REGRESSION, "coverage", "interval_width")
COLUMNS = (
    *(f"mean(column={column})" for column in ("latency", "rating", "correct")),
    *(f"quantile(column=latency, q={q})" for q in (0.5, 0.95)),
    "mean(column=rating, low=1, high=5)",
    *("quantile(column=rating, q=0.05)", 'share(where="latency > 50")', "missing(column=remark)"),
)
RANKING = ("ndcg(k=5)", "map", "mrr", "hit_rate(k=3)", "precision(k=3)", "recall(k=3)")
TEXT = ("exact_match", "token_f1", "wer", "cer", "bleu")
DRIFT = (
    *(f"{name}(column={c})" for name in ("psi", "js_distance") for c in ("number", "kind", "tail", "novel")),
    "ks_distance(column=number)",
)
ROWS, CLUSTERS, GROUPS = (30, 100, 1000), (10, 20, 300), (30, 100, 300)
BASELINES = {"score": "old_score"}, {"prediction": "old_prediction"}, {"scores": "old_*"}


@dataclass(frozen=True)
class Scenario:
    name: str
    task: str
    world: Callable
    calls: tuple[str, ...]
    # In rows, or else in clusters, queries or series.
    sizes: tuple[int, ...] = ROWS
    columns: dict = field(default_factory=dict)
    baseline: dict | None = None
    # The population that drift is measured from.
    earlier: Callable | None = None
    classes: tuple[str, ...] = ()

    @property
    def design(self):
        used = {
            "pairs": self.baseline,
            "clusters": "cluster" in self.columns,
            "weights": "weight" in self.columns,
        }
        return next((name for name, is_used in used.items() if is_used), "plain")


def family(task, world, calls, variants, *, columns=(), baseline=None, **shared):
    """Words in a variant's name switch on `weights`, `clusters` and `pairs`; its options shape the world."""
    for name, options in variants.items():
        roles, own = dict(columns), shared | {"baseline": baseline if "pairs" in name else None}
        if "weights" in name:
            roles["weight"] = "weight"
        if "clusters" in name:
            roles["cluster"], own["sizes"], options = "unit", CLUSTERS, options | {"clustered": True}
        if "earlier" in own:
            own["earlier"] = partial(own["earlier"], clustered="clusters" in name)
        yield Scenario(
            f"{world.__name__}, {name}", task, partial(world, **options), calls, columns=roles, **own
        )


SCORES, PREDICTIONS, CLASS_SCORES = BASELINES
SCENARIOS = [
    *family(
        "binary",
        worlds.binary,
        (*BINARY, "prevalence"),
        {
            "typical": {},
            "nearly perfect": {"skill": 4},
            "rare positives": {"prevalence": 0.05, "skill": 2.5},
            "tied scores": {"digits": 1, "skill": 1},
            "scores of 0 and 1": {"digits": 2, "skill": 2},
            "random weights": {},
            "weights of downsampled negatives": {"weights": "downsampled", "skill": 3},
            "weights that grow with errors": {"weights": "with errors", "skill": 2.5},
            "clusters": {"skill": 2},
        },
    ),
    *family(
        "binary",
        worlds.binary,
        BINARY,
        {
            "pairs": {},
            "pairs of good twins": {"skill": 3, "agreement": 0.99},
            "pairs with weights": {"weights": "downsampled", "skill": 3},
            "pairs in clusters": {"skill": 2},
        },
        baseline=SCORES,
    ),
    *family(
        "binary",
        worlds.binary,
        ("regressions", "churn"),
        {"changes in pairs": {}, "changes in pairs with weights": {}, "changes in pairs in clusters": {}},
        baseline=SCORES,
    ),
    *family(
        "multiclass",
        worlds.multiclass,
        MULTICLASS,
        {"typical": {}, "nearly perfect": {"skill": 4}, "weights": {}, "clusters": {}, "pairs": {}},
        columns={"scores": "p_*"},
        baseline=CLASS_SCORES,
    ),
    *family(
        "multiclass",
        worlds.multiclass,
        MANY_CLASSES,
        {"30 classes": {"classes": 30, "skew": 0, "skill": 1}},
        columns={"scores": "p_*"},
        sizes=(100, 400),
    ),
    *family(
        "multiclass",
        worlds.many_classes,
        (
            "balanced_accuracy",
            "kappa",
            *MANY_CLASSES[:3],
            "f1(average=weighted)",
            "precision(average=weighted)",
        ),
        {"300 classes": {}},
        sizes=(100, 300, 1000),
    ),
    *family(
        "multiclass",
        worlds.grades,
        ("kappa(weights=linear)", "kappa(weights=quadratic)"),
        {
            "typical": {},
            "nearly perfect": {"noise": 0.1},
            "rare slips": {"noise": 0.2, "slips": 0.02},
            "weights": {},
            "clusters": {},
            "pairs": {},
        },
        baseline=PREDICTIONS,
        classes=tuple("01234"),
    ),
    *family(
        "multilabel",
        worlds.multilabel,
        (*AVERAGES, "hamming_loss"),
        {"typical": {}, "weights in clusters": {}, "pairs": {}},
        columns={"labels": "is_*", "scores": "p_*"},
        baseline=CLASS_SCORES,
    ),
    *family(
        "regression",
        worlds.regression,
        BANDS,
        {
            "normal errors": {},
            "t(5) errors": {"tails": "t(5)"},
            "1% of errors ten times larger": {"tails": "outliers"},
            "random weights": {},
            "weights that grow with errors": {"weights": "with errors"},
            "clusters": {},
        },
        columns={"lower": "lower", "upper": "upper"},
    ),
    *family(
        "regression",
        worlds.regression,
        REGRESSION,
        {"pairs": {"tails": "t(5)"}, "pairs with weights in clusters": {}},
        baseline=PREDICTIONS,
    ),
    *family(
        "regression",
        worlds.claims,
        ASSOCIATION,
        {
            "typical": {},
            "heavy tails": {"spread": 1.5},
            "rare and heavy": {"rate": 0.05, "spread": 1.5},
            "weights": {},
            "pairs": {"spread": 1.5},
        },
        baseline=PREDICTIONS,
        sizes=(100, 1000, 3000),
    ),
    *family(
        "binary",
        worlds.evaluations,
        COLUMNS,
        {"typical": {}, "weights that grow with latency": {"weights": "with errors"}, "clusters": {}},
    ),
    *family(
        "binary",
        judges.samples,
        ("pass_at(column=passed, k=2)", "pass_all(column=passed, k=3)"),
        {"clusters": {}, "nearly perfect clusters": {"skill": 3.5}, "weights in clusters": {}},
    ),
    *family(
        "binary",
        judges.transcripts,
        ("sum_ratio(top=errors, bottom=words)",),
        {"typical": {}, "weights": {}, "clusters": {}},
    ),
    *family(
        "regression",
        worlds.forecasts,
        ("mase",),
        {"typical": {}, "weights": {}, "pairs": {}},
        columns={"series": "unit", "time": "step"},
        baseline=PREDICTIONS,
        sizes=GROUPS,
    ),
    *family(
        "ranking",
        worlds.ranking,
        RANKING,
        {
            "typical": {},
            "nearly perfect": {"skill": 3},
            "nearly useless": {"skill": -3.3},
            "weights": {},
            "pairs": {},
        },
        columns={"query": "unit"},
        baseline=SCORES,
        sizes=GROUPS,
    ),
    *family(
        "text",
        worlds.texts,
        TEXT,
        {
            "typical": {},
            "nearly perfect": {"slips": 0.01},
            "mostly wrong": {"slips": 0.8},
            "1% of predictions run on": {"slips": 0.05, "run_on": 0.01},
            "weights": {},
            "clusters": {},
            "pairs": {},
            "pairs that run on": {"slips": 0.05, "run_on": 0.01},
            "pairs with weights in clusters": {},
        },
        baseline=PREDICTIONS,
    ),
    *family(
        "binary",
        worlds.drifting,
        DRIFT,
        {
            "small shift": {"shift": 0.3},
            "large shift": {"shift": 1},
            "whole reference": {"shift": 0.5},
            "weights": {"shift": 0.5},
            "clusters": {"shift": 0.5},
        },
        earlier=worlds.drifting,
    ),
    # These intervals take the reference as given, so it is not sampled.
    *family(
        "binary",
        worlds.drifting,
        ("unseen(column=novel)", "overlap(column=novel)"),
        {"values in the whole reference": {"shift": 0.5}},
        earlier=worlds.drifting,
    ),
]
