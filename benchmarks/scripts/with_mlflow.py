import os
from functools import partial

import mlflow
from mlflow.models import MetricThreshold, make_metric
from sklearn import metrics
from with_scikit_learn import read  # noqa: F401

# On stored predictions, MLflow's classifier metrics see only the decisions.
OF_SCORES = {
    "auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "log_loss": partial(metrics.log_loss, labels=[0, 1]),
}


def of_scores(name, function):
    def measure(predictions, targets, score):
        return function(targets, score)

    return make_metric(eval_fn=measure, name=name, greater_is_better=name != "log_loss")


def six(table):
    # A folder, since a new SQLite store would spend seconds on its tables.
    os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
    mlflow.set_tracking_uri("mlruns")
    result = mlflow.models.evaluate(
        data=table.assign(decision=(table["score"] >= 0.5).astype(int)),
        targets="label",
        predictions="decision",
        model_type="classifier",
        evaluators="default",
        extra_metrics=[of_scores(name, function) for name, function in OF_SCORES.items()],
        evaluator_config={"log_model_explainability": False},
    )
    mlflow.validate_evaluation_results(
        {"auc": MetricThreshold(threshold=0.5, greater_is_better=True)}, result
    )
    values = {name: result.metrics[f"{name}_score"] for name in ("recall", "precision", "f1")}
    return values | {name: result.metrics[name] for name in OF_SCORES}
