import pandas as pd
from sklearn import metrics


def read(path, columns):
    return pd.read_parquet(path, columns=columns or None)


def six(table):
    label, score = table["label"].to_numpy(), table["score"].to_numpy()
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(label, score >= 0.5, average="binary")
    return {
        "auc": metrics.roc_auc_score(label, score),
        "average_precision": metrics.average_precision_score(label, score),
        "recall": recall,
        "precision": precision,
        "f1": f1,
        "log_loss": metrics.log_loss(label, score),
    }


def macro_auc(table):
    scores = table.drop(columns="label").to_numpy()
    return {"auc(average=macro)": metrics.roc_auc_score(table["label"], scores, multi_class="ovr")}


def loop(table):
    label, score = table["label"].to_numpy(), table["score"].to_numpy()
    for _ in range(200):
        found = {
            "auc": metrics.roc_auc_score(label, score),
            "recall": metrics.recall_score(label, score >= 0.5),
        }
    return found
