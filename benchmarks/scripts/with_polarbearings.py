import polarbearings as pb
import polars as pl
from reading import read  # noqa: F401

SIX = {
    "auc": pb.roc_auc,
    "average_precision": pb.average_precision,
    "recall": pb.recall,
    "precision": pb.precision,
    "f1": pb.f1_score,
    "log_loss": pb.log_loss,
}


def row(table, engine="in-memory", **metrics):
    """The in-memory engine is the faster one for metrics that sort."""
    return table.select(**metrics).collect(engine=engine).row(0, named=True)


def six(table, weight=None):
    return row(table, **{name: metric("label", "score", weight=weight) for name, metric in SIX.items()})


def auc(table):
    return row(table, auc=pb.roc_auc("label", "score"))


def sliced_auc(table, by):
    return {"auc": table.group_by(by).agg(pb.roc_auc("label", "score")).collect(engine="in-memory")}


def two_aucs(table):
    return row(table, auc=pb.roc_auc("label", "score"), baseline=pb.roc_auc("label", "champion"))


def regression(table):
    metrics = {"rmse": pb.rmse, "mae": pb.mae, "r2": pb.r2_score, "rmsle": pb.root_mean_squared_log_error}
    return row(
        table, "streaming", **{name: metric("target", "prediction") for name, metric in metrics.items()}
    )


def ndcg(table):
    queries = table.group_by("query").agg(ndcg=pb.ndcg_score("label", "score", k=10))
    return row(queries, **{"ndcg(k=10)": pl.mean("ndcg")})
