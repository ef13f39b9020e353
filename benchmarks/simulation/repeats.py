"""False passes on folds and seeds: python -m benchmarks.simulation.repeats

Each trial is one slice of a table. The bar is the mean over all trials, which is what the procedure
achieves on average.
"""

import numpy as np
import polars as pl

import modelgate

FEATURES, FOLDS = 10, 10


def ridge(train, labels, test):
    design, new = (np.column_stack([rows, np.ones(len(rows))]) for rows in (train, test))
    return new @ np.linalg.solve(design.T @ design + np.eye(FEATURES + 1), design.T @ (2 * labels - 1))


def neighbours(train, labels, test):
    distances = (train**2).sum(axis=1) - 2 * test @ train.T
    return labels[np.argpartition(distances, 5, axis=1)[:, :5]].mean(axis=1) - 0.5


def cross_validated(random, rows, repeats):
    """Out-of-fold scores of two real learners."""
    labels = random.integers(2, size=rows)
    features = random.normal(size=(rows, FEATURES)) + 0.4 * labels[:, None]
    for repeat in range(repeats):
        fold = random.permutation(rows) % FOLDS
        scores = np.zeros((2, rows))
        for held in (fold == number for number in range(FOLDS)):
            scores[:, held] = [
                learn(features[~held], labels[~held], features[held]) for learn in (ridge, neighbours)
            ]
        yield {"label": labels, "score": scores[0], "other": scores[1], "fold": fold + FOLDS * repeat}


def trained(random, rows, seeds):
    """Rows differ in how hard they are, and trainings in how good they are."""
    labels, hardness = random.integers(2, size=rows), random.normal(size=rows)
    for seed in range(seeds):
        quality = random.normal(1.2, 0.25, size=(2, 1))
        scores = (2 * labels - 1) * (quality + hardness + random.normal(0, 0.5, (2, rows)))
        yield {"label": labels, "score": scores[0], "other": scores[1], "seed": np.full(rows, seed)}


def trials(draw, rows, repeats, count):
    random = np.random.default_rng(rows + repeats)
    return pl.concat(
        pl.DataFrame(part | {"id": trial * rows + np.arange(rows), "trial": trial})
        for trial in range(count)
        for part in draw(random, rows, repeats)
    )


def false_passes(table, role):
    """The share of trials that prove each rule, with the role mapped and without."""
    shares = {}
    for roles in ({"id": "id", role: role}, {}):
        policy = {"columns": roles, "threshold": 0, "baseline": {"score": "other"}, "confidence": 0.95}

        def results(rules, policy=policy):
            checks = [{"check": rules, "by": "trial"}]
            return [outcome.table for outcome in modelgate.check(table, policy | {"checks": checks}).outcomes]

        rules = {}
        for metric, found in zip(
            ("accuracy", "auc"), results(["accuracy > baseline", "auc > baseline"]), strict=True
        ):
            rules[metric] = f"{metric} > {found['value'].mean()}"
            rules[f"paired {metric}"] = (
                f"{metric} > baseline {(found['value'] - found['reference']).mean():+.9f}"
            )
        for name, found in zip(rules, results(list(rules.values())), strict=True):
            shares[name, bool(roles)] = (found["status"] == "pass").mean()
    return shares


def main():
    designs = [
        *(
            (f"{n} × 10 folds, {rows} rows", cross_validated, rows, n, "fold")
            for n in (1, 5)
            for rows in (100, 400)
        ),
        *((f"{n} seeds, {rows:,} rows", trained, rows, n, "seed") for n in (3, 10) for rows in (100, 1000)),
    ]
    print("| Design | With the role | As plain rows |\n|---|--:|--:|")
    for name, draw, rows, repeats, role in designs:
        shares = false_passes(trials(draw, rows, repeats, 600), role)
        worst = (
            max(share for (_, mapped), share in shares.items() if mapped == own) for own in (True, False)
        )
        print(f"| {name} | {' | '.join(f'{100 * share:.1f}' for share in worst)} |", flush=True)


if __name__ == "__main__":
    main()
