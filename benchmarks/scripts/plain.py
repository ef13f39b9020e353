"""What a user would write by hand: the same imports as modelgate, and one lazy query for the bare values."""

import numpy as np  # noqa: F401
import pandera.polars  # noqa: F401
import polars as pl
from reading import read  # noqa: F401

POSITIVE, DECIDED = pl.col("label") == 1, pl.col("score") >= 0.5
HITS = (POSITIVE & DECIDED).sum()
RECALL = HITS / POSITIVE.sum()
LOG_LOSS = -pl.when(POSITIVE).then("score").otherwise(1 - pl.col("score")).clip(1e-15).log().mean()


def grouped(table, keys, **metrics):
    found = table.group_by(keys).agg(**metrics).collect()
    names = pl.concat_str(pl.nth(range(len(keys))), separator="][")
    return {metric: found.select(names, metric) for metric in metrics}


def by_region(table):
    return grouped(table, ["region"], recall=RECALL, log_loss=LOG_LOSS)


def by_day_and_region(table):
    return grouped(table, [pl.col("time").dt.date(), "region"], recall=RECALL)


def regression_by_region(table):
    target, prediction = pl.col("target"), pl.col("prediction")
    mse = ((prediction - target) ** 2).mean()
    return grouped(
        table,
        ["region"],
        rmse=mse.sqrt(),
        mae=(prediction - target).abs().mean(),
        r2=1 - mse / target.var(ddof=0),
        rmsle=((prediction.log1p() - target.log1p()) ** 2).mean().sqrt(),
    )


def means_and_shares(table):
    names = table.collect_schema().names()
    means = {f"mean(column={name})": pl.mean(name) for name in names}
    shares = {f'share(where="{name} > 1")': (pl.col(name) > 1).mean() for name in names}
    return table.select(**means, **shares).collect().row(0, named=True)


def clustered_recall(table):
    """The totals of each cluster are what any interval that allows for clusters starts from."""
    totals = table.group_by("customer").agg(hits=HITS, positives=POSITIVE.sum())
    return totals.select(recall=pl.sum("hits") / pl.sum("positives")).collect().row(0, named=True)
