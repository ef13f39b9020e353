import polars as pl
import polars_ds as pds
from reading import read  # noqa: F401


def six(table, positive=None):
    label = pl.col("label") if positive is None else pl.col("label") == positive
    metrics = pds.query_binary_metrics(label, pl.col("score").cast(pl.Float64), threshold=0.5).alias(
        "metrics"
    )
    found = table.select(metrics, log_loss=pds.query_log_loss(label, "score")).unnest("metrics").collect()
    names = {"roc_auc": "auc", "avg_precision": "average_precision", "f": "f1"}
    return found.rename(names, strict=False).row(0, named=True)


def auc(table):
    return {"auc": table.select(pds.query_roc_auc("label", "score")).collect().item()}


def sliced_auc(table, by):
    return {"auc": table.group_by(by).agg(auc=pds.query_roc_auc("label", "score")).collect()}


def macro_auc(table):
    each = [pds.query_roc_auc(pl.col("label") == n, f"p_{n}") for n in range(10)]
    return {"auc(average=macro)": table.select(pl.mean_horizontal(each)).collect().item()}
