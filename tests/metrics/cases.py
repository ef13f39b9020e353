"""One case for each metric: a call, and an independent way to compute it from a table and its weights."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import spatial, stats
from sklearn import metrics as sk

from modelgate.metrics import registry
from modelgate.metrics.definition import Metric
from tests.metrics.tables import CLASSES, EARLIER, NOW
from tests.metrics.text_references import TEXT

# One of its docstrings has an invalid escape.
with warnings.catch_warnings(action="ignore"):
    from utilsforecast import losses


class Case(NamedTuple):
    task: str
    call: str
    reference: Callable

    @property
    def metric(self) -> Metric:
        return next(m for m in registry.find(self.call.partition("(")[0]) if m.fits(self.task))

    def __str__(self):
        return f"{self.task}-{self.call}"


def mean(values, weight):
    return np.average(np.asarray(values, dtype=float), weights=weight)


def quantile(values, q, weight):
    """The midpoint matters only where q falls exactly between two values."""
    return np.quantile(values, [q - 1e-9, q + 1e-9], weights=weight, method="inverted_cdf").mean()


def decided(function, **options):
    return lambda y, s, d, w: function(y, d, sample_weight=w, **options)


def scored(function):
    return lambda y, s, d, w: function(y, s, sample_weight=w)


def ks(y, s, d, w):
    fpr, tpr, _ = sk.roc_curve(y, s, sample_weight=w)
    return max(tpr - fpr)


def recall_at_fpr(y, s, d, w):
    fpr, tpr, _ = sk.roc_curve(y, s, sample_weight=w, drop_intermediate=False)
    return tpr[fpr <= 0.2 + 1e-12].max()


def best_on_curve(y, s, w, goal, least):
    curve = sk.precision_recall_curve(y, s, sample_weight=w)
    return curve[goal][curve[1 - goal] >= least - 1e-12].max()


def lift(y, s, d, w):
    """Read off the gains chart."""
    fpr, tpr, _ = sk.roc_curve(y, s, sample_weight=w)
    return np.interp(0.25, mean(y, w) * tpr + mean(~y, w) * fpr, tpr) / 0.25


def ece(y, s, d, w):
    bins = pd.cut(s, np.arange(11) / 10, labels=False, include_lowest=True)
    return sum(abs(np.sum((w * (y - s))[bins == b])) for b in range(10)) / w.sum()


# Of labels, scores, decisions and weights. Each also serves every class and average that its metric takes.
BINARY = {
    "accuracy": decided(sk.accuracy_score),
    "error_rate": decided(sk.zero_one_loss),
    "hamming_loss": decided(sk.hamming_loss),
    "balanced_accuracy": decided(sk.balanced_accuracy_score),
    "precision": decided(sk.precision_score),
    "recall": decided(sk.recall_score),
    "specificity": lambda y, s, d, w: mean(~d[~y], w[~y]),
    "npv": lambda y, s, d, w: mean(~y[~d], w[~d]),
    "fpr": lambda y, s, d, w: mean(d[~y], w[~y]),
    "fnr": lambda y, s, d, w: mean(~d[y], w[y]),
    "f1": decided(sk.f1_score),
    "fbeta(beta=2)": decided(sk.fbeta_score, beta=2),
    "jaccard": decided(sk.jaccard_score),
    "mcc": decided(sk.matthews_corrcoef),
    "kappa": decided(sk.cohen_kappa_score),
    "selection_rate": lambda y, s, d, w: mean(d, w),
    "tp": lambda y, s, d, w: w[y & d].sum(),
    "fp": lambda y, s, d, w: w[~y & d].sum(),
    "fn": lambda y, s, d, w: w[y & ~d].sum(),
    "tn": lambda y, s, d, w: w[~y & ~d].sum(),
    "cost(fp=1, fn=4)": lambda y, s, d, w: mean((~y & d) + 4 * (y & ~d), w),
    "auc": scored(sk.roc_auc_score),
    "gini": lambda y, s, d, w: 2 * sk.roc_auc_score(y, s, sample_weight=w) - 1,
    "ks": ks,
    "average_precision": scored(sk.average_precision_score),
    "log_loss": scored(sk.log_loss),
    "brier": scored(sk.brier_score_loss),
    "ece": ece,
    "calibration_ratio": lambda y, s, d, w: mean(s, w) / mean(y, w),
    "recall_at_precision(precision=0.7)": lambda y, s, d, w: best_on_curve(y, s, w, 1, 0.7),
    "precision_at_recall(recall=0.6)": lambda y, s, d, w: best_on_curve(y, s, w, 0, 0.6),
    "recall_at_fpr(fpr=0.2)": recall_at_fpr,
    "lift(top=0.25)": lift,
    "positives": lambda y, s, d, w: y.sum(),
    "prevalence": lambda y, s, d, w: mean(y, w),
}


def matrices(t):
    """Labels, scores and decisions, with a column for each class."""
    if "score" in t:
        return t["label"][:, None] == 1, t["score"][:, None], t["score"][:, None] >= 0.5
    scores = np.column_stack([t[f"p_{c}"] for c in CLASSES])
    if "label" in t:
        return t["label"][:, None] == CLASSES, scores, scores == scores.max(axis=1, keepdims=True)
    return np.column_stack([t[f"is_{c}"] == 1 for c in CLASSES]), scores, scores >= 0.5


def of_class(binary, number, t, w):
    return binary(*(matrix[:, number] for matrix in matrices(t)), w)


def averaged(binary, how, t, w):
    if how == "micro":
        return binary(*(matrix.ravel() for matrix in matrices(t)), w.repeat(len(CLASSES)))
    values = [of_class(binary, number, t, w) for number in range(len(CLASSES))]
    return mean(values, w @ matrices(t)[0] if how == "weighted" else None)


def lifted(call, binary):
    def given(argument):
        return f"{call[:-1]}, {argument})" if "(" in call else f"{call}({argument})"

    yield Case("binary", call, partial(of_class, binary, 0))
    for task in ("multiclass", "multilabel"):
        yield Case(task, given("class=bee"), partial(of_class, binary, 1))
        for how in Case(task, call, binary).metric.averages:
            if how != "ovo":
                yield Case(task, given(f"average={how}"), partial(averaged, binary, how))


def on_winners(function, **options):
    return lambda t, w: function(*(m.argmax(axis=1) for m in matrices(t)[::2]), sample_weight=w, **options)


def on_scores(function, **options):
    return lambda t, w: function(t["label"], matrices(t)[1], sample_weight=w, **options)


def one_against_one(t, w):
    """Hand and Till's. scikit-learn's own takes no weights."""
    y, s, _ = matrices(t)
    pairs = [(i, y[:, i] | y[:, j]) for i in range(3) for j in range(3) if i != j]
    return np.mean([sk.roc_auc_score(y[rows, i], s[rows, i], sample_weight=w[rows]) for i, rows in pairs])


def top_label_ece(t, w):
    y, s, d = matrices(t)
    return ece((y & d).any(axis=1), s.max(axis=1), None, w)


MULTICLASS = {
    "accuracy": on_winners(sk.accuracy_score),
    "error_rate": on_winners(sk.zero_one_loss),
    "hamming_loss": on_winners(sk.hamming_loss),
    "balanced_accuracy": on_winners(sk.balanced_accuracy_score),
    "mcc": on_winners(sk.matthews_corrcoef),
    "kappa": on_winners(sk.cohen_kappa_score),
    "fbeta(beta=0.5, average=macro)": on_winners(sk.fbeta_score, beta=0.5, average="macro"),
    "fbeta(beta=0.5, average=weighted)": on_winners(sk.fbeta_score, beta=0.5, average="weighted"),
    "auc(average=ovo)": one_against_one,
    "gini(average=ovo)": lambda t, w: 2 * one_against_one(t, w) - 1,
    "top_k_accuracy(k=2)": on_scores(sk.top_k_accuracy_score, k=2),
    "log_loss": on_scores(sk.log_loss),
    "brier": on_scores(sk.brier_score_loss),
    "ece": top_label_ece,
}
MULTILABEL = {
    "accuracy": lambda t, w: sk.accuracy_score(*matrices(t)[::2], sample_weight=w),
    "error_rate": lambda t, w: sk.zero_one_loss(*matrices(t)[::2], sample_weight=w),
    "hamming_loss": lambda t, w: sk.hamming_loss(*matrices(t)[::2], sample_weight=w),
    "log_loss": partial(averaged, BINARY["log_loss"], "macro"),
    "brier": partial(averaged, BINARY["brier"], "macro"),
}


def fitted(function, **options):
    return lambda t, w: function(t["target"], t["prediction"], sample_weight=w, **options)


def errors(t):
    return abs(t["prediction"] - t["target"])


def by_series(loss, t, w, **options):
    """utilsforecast gives a value for each series. They are all of one length."""
    frame = pd.DataFrame({"unique_id": t["unit"], "ds": t["step"], "y": t["target"], "m": t["prediction"]})
    frame = frame.assign(**{"m-lo-80": t["lower"], "m-hi-80": t["upper"]})
    options |= {"train_df": frame} if loss is losses.mase else {}
    return mean(loss(frame, ["m"], **options)["m"], w[t["step"] == 0])


def correlation(x, y, w):
    covariance = np.cov(x, y, aweights=w)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def order(values):
    """The sign of the difference within every pair of rows."""
    return np.sign(np.subtract.outer(values, values))


def spearman(t, w):
    if (w == 1).all():
        return stats.spearmanr(t["target"], t["prediction"]).statistic
    return correlation(order(t["target"]) @ w, order(t["prediction"]) @ w, w)


def gini(t, w):
    achieved, best = ((w * t["target"]) @ order(t[role]) @ w for role in ("prediction", "target"))
    return achieved / best


REGRESSION = {
    "mse": fitted(sk.mean_squared_error),
    "rmse": fitted(sk.root_mean_squared_error),
    "mae": fitted(sk.mean_absolute_error),
    "msle": fitted(sk.mean_squared_log_error),
    "rmsle": fitted(sk.root_mean_squared_log_error),
    "r2": fitted(sk.r2_score),
    "explained_variance": fitted(sk.explained_variance_score),
    "mape": fitted(sk.mean_absolute_percentage_error),
    "smape": lambda t, w: 2 * by_series(losses.smape, t, w),
    "wape": lambda t, w: w @ errors(t) / (w @ t["target"]),
    "bias": partial(by_series, losses.bias),
    "calibration_ratio": lambda t, w: mean(t["prediction"], w) / mean(t["target"], w),
    "pearson": lambda t, w: correlation(t["target"], t["prediction"], w),
    "spearman": spearman,
    "gini": gini,
    "max_error": lambda t, w: sk.max_error(t["target"], t["prediction"]),
    "median_ae": fitted(sk.median_absolute_error),
    "error_quantile(q=0.9)": lambda t, w: quantile(errors(t), 0.9, w),
    "within(tolerance=2)": lambda t, w: mean(errors(t).round(6) <= 2, w),
    "poisson_deviance": fitted(sk.mean_poisson_deviance),
    "gamma_deviance": fitted(sk.mean_gamma_deviance),
    **{f"tweedie_deviance(power={p})": fitted(sk.mean_tweedie_deviance, power=p) for p in (-1, 0, 1.5, 3)},
    "mase": partial(by_series, losses.mase, seasonality=1),
    "mase(season=2)": partial(by_series, losses.mase, seasonality=2),
    "pinball(q=0.9)": fitted(sk.mean_pinball_loss, alpha=0.9),
    "coverage": partial(by_series, losses.coverage, level=80),
    "interval_width": lambda t, w: mean(t["upper"] - t["lower"], w),
}


def trec_eval(name, t, w):
    pytrec_eval = pytest.importorskip("pytrec_eval", reason="pytrec_eval-terrier is not installed")
    judged, run, weights = {}, {}, {}
    for query, item, label, score, weight in zip(
        t["unit"].astype(str), t["item"], t["label"].tolist(), t["score"].tolist(), w, strict=True
    ):
        judged.setdefault(query, {})[item], run.setdefault(query, {})[item] = label, score
        weights[query] = weight
    found = pytrec_eval.RelevanceEvaluator(judged, {name}).evaluate(run)
    return mean([found[query][name] for query in weights], list(weights.values()))


TREC_NAMES = {
    "ndcg": "ndcg",
    "ndcg(k=3)": "ndcg_cut_3",
    "map": "map",
    "map(k=3)": "map_cut_3",
    "mrr": "recip_rank",
    "mrr(k=1)": "success_1",
    "hit_rate(k=2)": "success_2",
    "precision": "set_P",
    "precision(k=10)": "P_10",
    "recall(k=3)": "recall_3",
}
RANKING = {call: partial(trec_eval, name) for call, name in TREC_NAMES.items()}


def shares(column, t, w):
    """Today's and the earlier table's, by category or by the earlier table's deciles."""
    samples = (t[column], EARLIER[column].to_numpy())
    weights = (w, np.ones(EARLIER.height) if (w == 1).all() else EARLIER["weight"].to_numpy())
    if column == "size":
        edges = [quantile(samples[1], decile / 10, weights[1]) for decile in range(1, 10)]
        samples = [np.digitize(sample, edges, right=True) for sample in samples]
    return [
        np.array([mean(sample == value, weight) for value in np.unique(samples[1])])
        for sample, weight in zip(samples, weights, strict=True)
    ]


def psi(column, t, w):
    now, before = shares(column, t, w)
    return stats.entropy(now, before) + stats.entropy(before, now)


def js_distance(column, t, w):
    return spatial.distance.jensenshannon(*shares(column, t, w), base=2)


def ks_distance(t, w):
    now, before = t["size"], EARLIER["size"].to_numpy()
    if (w == 1).all():
        return stats.ks_2samp(now, before, method="asymp").statistic
    return max(abs(mean(now <= x, w) - mean(before <= x, EARLIER["weight"])) for x in {*now, *before})


def cost_by_column(t, w):
    y, _, d = (matrix[:, 0] for matrix in matrices(t))
    return mean(2 * (~y & d) + t["amount"] * (y & ~d), w)


ON_THE_BINARY_TABLE = {
    "recall(threshold=0.3)": lambda t, w: sk.recall_score(t["label"], t["score"] >= 0.3, sample_weight=w),
    "cost(fp=2, fn=amount)": cost_by_column,
    "rows": lambda t, w: len(w),
    "count": lambda t, w: len(w),
    'count(where="latency > 25")': lambda t, w: np.sum(t["latency"] > 25),
    "min(column=latency)": lambda t, w: min(t["latency"]),
    "max(column=latency)": lambda t, w: max(t["latency"]),
    "sum(column=latency)": lambda t, w: sum(t["latency"]),
    "distinct(column=latency)": lambda t, w: len(set(t["latency"])),
    "duplicates(column=latency)": lambda t, w: pd.Series(t["latency"]).duplicated().sum(),
    "missing(column=remark)": lambda t, w: mean(pd.isna(t["remark"]), w),
    "unseen(column=size)": lambda t, w: mean(~np.isin(t["size"], EARLIER["size"]), w),
    "overlap(column=size)": lambda t, w: mean(np.isin(t["size"], EARLIER["size"]), w),
    "mean(column=latency)": lambda t, w: mean(t["latency"], w),
    "mean(column=correct)": lambda t, w: mean(t["correct"], w),
    "mean(column=score, high=1, low=0)": lambda t, w: mean(t["score"], w),
    "sum_ratio(bottom=amount, top=latency)": lambda t, w: (w @ t["latency"]) / (w @ t["amount"]),
    "quantile(column=latency, q=0.75)": lambda t, w: quantile(t["latency"], 0.75, w),
    'share(where="latency > 25")': lambda t, w: mean(t["latency"] > 25, w),
    "staleness": lambda t, w: NOW.timestamp() - t["time"].max().astype("datetime64[s]").astype(int),
    "psi(column=size)": partial(psi, "size"),
    "psi(column=colour)": partial(psi, "colour"),
    "js_distance(column=size)": partial(js_distance, "size"),
    "js_distance(column=colour)": partial(js_distance, "colour"),
    "ks_distance(column=size)": ks_distance,
}

CASES = [case for call, binary in BINARY.items() for case in lifted(call, binary)] + [
    Case(task, call, reference)
    for task, references in {
        "binary": ON_THE_BINARY_TABLE,
        "multiclass": MULTICLASS,
        "multilabel": MULTILABEL,
        "regression": REGRESSION,
        "ranking": RANKING,
        "text": TEXT,
    }.items()
    for call, reference in references.items()
]


@cache
def cases(task):
    return [case for case in CASES if case.task == task]


def calls(task, where=lambda metric: True):
    return [case.call for case in cases(task) if where(case.metric)]
