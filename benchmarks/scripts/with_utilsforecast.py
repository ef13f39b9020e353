from reading import read  # noqa: F401
from utilsforecast import losses


def forecasts(table):
    table = table.rename({"series": "unique_id", "time": "ds", "target": "y"}).collect()
    each = {
        "mase": losses.mase(table, ["prediction"], seasonality=1, train_df=table),
        "mae": losses.mae(table, ["prediction"]),
        "pinball(q=0.5)": losses.quantile_loss(table, {"prediction": "prediction"}, q=0.5),
    }
    return {name: series["prediction"].mean() for name, series in each.items()}
