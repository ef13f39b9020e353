import numpy as np
from deepchecks.tabular import Dataset
from deepchecks.tabular.checks import SingleDatasetPerformance, WeakSegmentsPerformance
from with_scikit_learn import read  # noqa: F401

SCORERS = {
    "auc": "roc_auc",
    "average_precision": "average_precision",
    "recall": "recall",
    "precision": "precision",
    "f1": "f1",
    "log_loss": "neg_log_loss",
}


def run(check, table, features):
    categories = [name for name in features if name.startswith("c")]
    dataset = Dataset(table, label="label", features=features, cat_features=categories, label_type="binary")
    score = table["score"].to_numpy()
    return check.run(dataset, y_proba=np.column_stack([1 - score, score]), with_display=False)


def six(table):
    check = SingleDatasetPerformance(scorers=SCORERS, n_samples=len(table))
    found = run(check.add_condition_greater_than(0.5, metrics=["auc"]), table, ["score"]).value
    return dict(zip(found["Metric"], found["Value"].abs(), strict=True))


def weak_slices(table):
    """Deepchecks searches a sample of 10,000 rows, which is drawn here to spare it the rest."""
    sample = table.sample(min(10_000, len(table)), random_state=0)
    found = run(WeakSegmentsPerformance(), sample, list(table.columns.drop(["label", "score"])))
    worst = found.value["weak_segments_list"].iloc[0]
    return {"found the planted slice": "x0" in (worst["Feature1"], worst["Feature2"])}
