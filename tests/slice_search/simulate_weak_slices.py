"""How often the search reports a slice in noise, and finds a planted one. Usage: RUNS ROWS [since]."""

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
SINCE = ["auc", "missing(column=age)", "mean(column=amount)"]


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


def make_feed(seed, rows, weak=None):
    """A month whose last three days are the later rows. Slices always differ, and their mix shifts.

    In the later `weak` rows, scores carry no signal, a fifth of `age` is missing, and amounts are doubled.
    """
    random = np.random.default_rng([seed, 1])
    day = random.integers(0, 30, rows)
    later = day >= 27
    table = make_table("auc", seed, rows).with_columns(
        at=np.datetime64("2026-09-01") + day.astype("m8[D]"),
        device=np.where(later & (random.random(rows) < 0.2), "p", random.choice(list("pqrs"), rows)),
    )
    broken = select(table, weak) & later if weak else np.full(rows, False)
    unusual = select(table, "region = 'a' or device = 'p'")
    signal = np.where(broken, 0, 2 - unusual) * (table["label"].to_numpy() - 0.5)
    is_missing = random.random(rows) < np.where(broken, 0.2, 0.01 + 0.03 * unusual)
    return table.drop("old_score").with_columns(
        score=1 / (1 + np.exp(-signal - random.normal(size=rows))),
        age=np.where(is_missing, np.nan, 40.0),
        amount=random.lognormal(0, 1, rows) * (1 + unusual) * (1 + broken),
    )


def changes(metric, table):
    columns = ["x0", "x1", "count", "region", "device"]
    return weak_slices(table, metric, time="at", since="2026-09-28", columns=columns).slices


def search(case, table):
    metric, policy = CASES[case]
    return weak_slices(table, metric, policy=policy).slices


def cries_wolf(case, seed, rows):
    return bool(search(case, make_table(case, seed, rows)))


def finds(case, seed, rows, weak):
    """Whether a reported slice and the planted one share over half of their union."""
    table = make_table(case, seed, rows, weak)
    return overlaps(table, weak, search(case, table))


def finds_change_in_noise(metric, seed, rows):
    return bool(changes(metric, make_feed(seed, rows)))


def finds_change(metric, seed, rows, weak):
    table = make_feed(seed, rows, weak)
    return overlaps(table, weak, changes(metric, table))


def overlaps(table, weak, slices):
    planted, reported = select(table, weak), [select(table, each.where) for each in slices]
    return any((planted & found).sum() > (planted | found).sum() / 2 for found in reported)


if __name__ == "__main__":
    runs, rows = map(int, sys.argv[1:3])
    print("| Metric | Reports a slice in noise | Finds one column | Finds a pair |\n|---|---|---|---|")
    is_since = sys.argv[3:] == ["since"]
    noise, planted = (finds_change_in_noise, finds_change) if is_since else (cries_wolf, finds)
    for case in SINCE if is_since else CASES:
        shares = [np.mean([noise(case, seed, rows) for seed in range(runs)])]
        shares += [
            np.mean([planted(case, s, rows, weak) for s in range(runs // 5)]) for weak in PLANTED.values()
        ]
        print(f"| {case} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)
