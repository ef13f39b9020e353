"""Policies that several cases share. Every one passes, so any other exit code is a broken run."""

SIX_RULES = [
    "auc >= 0.6",
    "average_precision >= 0.001",
    "recall >= 0.1",
    "precision >= 0.001",
    "f1 >= 0.001",
    "log_loss <= 10",
]
SIX = {"checks": SIX_RULES}
AUC = {"checks": ["auc >= 0.6"]}
PAIRED = {"baseline": {"score": "champion"}, "checks": ["auc >= baseline - 0.1"]}
JOINED = SIX | {"columns": {"id": "id"}}
REGRESSION = {"checks": ["rmse <= 100", "mae <= 100", "r2 >= 0.5", "rmsle <= 0.3"]}
DRIFTING = [*(f"x{n}" for n in range(15)), *(f"c{n}" for n in range(5))]
DRIFT = {"checks": [f"psi(column={column}) <= 0.2" for column in DRIFTING]}
ALL_DRIFT = {"checks": ['psi(column="*") <= 0.2']}
# A tenth of the wide table's numbers, and of its categories.
FIFTY_DRIFT = {"checks": [f'psi(column="{kind}*0") <= 0.2' for kind in "xc"]}


def sliced(by, *rules):
    return {"checks": [{"check": list(rules or ["auc >= 0.4"]), "by": by}]}


def multiclass(*rules):
    return {"task": "multiclass", "columns": {"scores": "p_*"}, "checks": rules}


def ranking(*rules):
    return {"task": "ranking", "checks": rules}


def forecasts(*rules, **roles):
    return {"columns": {"series": "series", "time": "time", **roles}, "checks": rules}
