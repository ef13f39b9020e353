import scors
from reading import read  # noqa: F401


def auc(table):
    label, score = table.collect()["label", "score"]
    return {"auc": scors.roc_auc(label.cast(bool).to_numpy(), score.to_numpy())}
