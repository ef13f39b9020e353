import rapidstats
from reading import read  # noqa: F401


def auc(table):
    return {"auc": rapidstats.metrics.roc_auc(*table.collect()["label", "score"])}


def auc_interval(table):
    # Poisson sampling does less work, but crashes on more than one thread.
    bootstrap = rapidstats.Bootstrap(iterations=1000, seed=0)
    low, value, high = bootstrap.roc_auc(*table.collect()["label", "score"])
    return {"low": low, "auc": value, "high": high}
