from reading import read  # noqa: F401
from scipy import stats


def spearman(table):
    table = table.collect()
    return {"spearman": stats.spearmanr(table["target"].to_numpy(), table["prediction"].to_numpy()).statistic}
