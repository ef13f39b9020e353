"""How often the search reports a slice in noise, and finds a planted one. Usage: RUNS ROWS."""

import sys

import numpy as np
import polars as pl

from modelgate import weak_slices

PLANTED = {"single": "region = 'b'", "pair": "device = 'q' and x0 >= 0.25"}
# A metric, and the policy that it needs.
CASES = {
    "accuracy": ("accuracy", None),
    "recall": ("recall", None),
    "auc": ("auc", None),
    "mae": ("mae", None),
    "auc, baseline": ("auc", {"baseline": {"score": "old_score"}}),
    "mae, clusters": ("mae", {"columns": {"cluster": "user"}}),
}


def select(table, where):
    return table.select(pl.sql_expr(where).fill_null(False)).to_series().to_numpy()


def make_table(case, seed, rows, weak=None):
    """Scores carry no signal in the `weak` rows, and errors are twice as large there."""
    random = np.random.default_rng(seed)
    user = random.integers(0, rows // 10, rows) if "clusters" in case else np.arange(rows)
    table = pl.DataFrame(
        {
            "x0": random.normal(size=rows),
            "x1": random.exponential(size=rows)[user],
            "count": random.poisson(3, rows),
            "region": random.choice(list("abcdefgh"), rows)[user],
            "device": random.choice(list("pqrs"), rows),
        }
    )
    inside = select(table, weak) if weak else np.full(rows, False)
    if case.startswith("mae"):
        target, error = random.normal(size=rows), random.standard_t(5, rows)
        if "clusters" in case:
            table, error = table.with_columns(user=user), error * random.lognormal(0, 0.5, rows)[user]
        return table.with_columns(target=target, prediction=target + error * (1 + inside))
    label = random.random(rows) < 0.3
    new, old = (random.normal(size=rows) + gain * (label - 0.5) for gain in (2.0 * ~inside, 2.0))
    return table.with_columns(label=label, score=1 / (1 + np.exp(-new)), old_score=old)


def search(case, table):
    metric, policy = CASES[case]
    return weak_slices(table, metric, policy=policy).slices


def cries_wolf(case, seed, rows):
    return bool(search(case, make_table(case, seed, rows)))


def finds(case, seed, rows, weak):
    """Whether a reported slice and the planted one share over half of their union."""
    table = make_table(case, seed, rows, weak)
    planted, reported = select(table, weak), [select(table, each.where) for each in search(case, table)]
    return any((planted & found).sum() > (planted | found).sum() / 2 for found in reported)


if __name__ == "__main__":
    runs, rows = map(int, sys.argv[1:])
    print("| Metric | Reports a slice in noise | Finds one column | Finds a pair |\n|---|---|---|---|")
    for case in CASES:
        shares = [np.mean([cries_wolf(case, seed, rows) for seed in range(runs)])]
        shares += [
            np.mean([finds(case, s, rows, weak) for s in range(runs // 5)]) for weak in PLANTED.values()
        ]
        print(f"| {case} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)
