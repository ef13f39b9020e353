"""Rough measures of how well a column predicts the truth, to test a guess with."""

from __future__ import annotations

from typing import Any

import polars as pl

from modelgate.table.convert import as_number
from modelgate.table.spelling import binary_class


def r2(actual: pl.Series, predicted: pl.Series) -> float:
    truth = pl.lit(rough_numbers(actual))
    return value_or_zero(1 - ((truth - pl.lit(predicted)) ** 2).mean() / truth.var())


def rank_correlation(actual: pl.Series, output: pl.Series) -> float:
    """It is negative if the output ranks backwards: for two classes, exactly when AUC is below 0.5."""
    pair = pl.DataFrame({"a": rough_numbers(actual), "b": output}).fill_nan(None).drop_nulls()
    return value_or_zero(pl.corr(pl.lit(pair["a"]), pl.lit(pair["b"]), method="spearman"))


def correlation_within(groups: pl.Series, actual: pl.Series, output: pl.Series) -> float:
    """It is negative if the output ranks the rows of each group backwards, whatever its level there."""
    frame = (
        pl.DataFrame({"group": groups, "a": rough_numbers(actual), "b": output}).fill_nan(None).drop_nulls()
    )
    varied = frame.filter(pl.col("a").n_unique().over("group") > 1)
    # A sample of very many groups holds few pairs from one group.
    if 50 * varied.height < frame.height:
        return rank_correlation(actual, output)
    ranks = varied.select((pl.col("a", "b").rank() - (pl.len() + 1) / 2).over("group"))
    return value_or_zero(pl.corr(pl.lit(ranks["a"]), pl.lit(ranks["b"])))


def gain_on_chance(actual: pl.Series, predicted: pl.Series) -> float:
    """Accuracy, less that of the same predictions in a random order. It has the sign of Cohen's kappa."""
    pair = pl.DataFrame({"a": binary_class(actual), "b": binary_class(predicted)}).drop_nulls()
    counts = pair["a"].value_counts().join(pair["b"].value_counts(), left_on="a", right_on="b")
    by_chance = (counts["count"].cast(pl.Int64) * counts["count_right"]).sum() / max(pair.height, 1) ** 2
    return share_true(pair["a"] == pair["b"]) - float(by_chance)


def rough_numbers(column: pl.Series) -> pl.Series:
    """Any comma is read as a decimal mark. That is good enough for a guess, and the gate is stricter."""
    return as_number(column.str.replace(",", ".") if column.dtype == pl.String else column)


def value_or_zero(statistic: pl.Expr) -> float:
    """A statistic that is undefined, as on a constant column, counts as 0."""
    return float(pl.select(statistic.fill_nan(0).fill_null(0)).item())


def share_true(holds: pl.Series) -> float:
    share: Any = holds.mean()
    return float(share or 0)
