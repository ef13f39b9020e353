"""Choosing among many models or thresholds. Prints the tables of docs/choosing.md."""

import argparse

import numpy as np

from modelgate.api.comparison import compare
from modelgate.api.thresholds import threshold

ROWS = 1000
# A standard normal number is below this 80% of the time.
ACCURACY, QUANTILE = 0.8, 0.8416212335729143


def equal_models(random, count, correlation, rows=ROWS):
    """Each is right on 80% of the rows. Their mistakes share a cause."""
    noise = np.sqrt(1 - correlation) * random.normal(size=(count, rows))
    right = np.sqrt(correlation) * random.normal(size=rows) + noise < QUANTILE
    label = random.random(rows) < 0.5
    return {"label": label} | {f"model_{n}": own == label for n, own in enumerate(right)}


def best_of(random, count, correlation, samples):
    """How often one passes at its true value; the first, which is as good as any, is tied; and all are."""
    policy = {"confidence": 0.95, "checks": [f"accuracy > {ACCURACY}"]}
    outcomes = []
    for _ in range(samples):
        data = equal_models(random, count, correlation)
        found = compare(data, "accuracy", candidates="model_*", policy=policy)
        tied = {each.name: each.tied for each in found.candidates}
        outcomes.append((bool(found), tied["model_0"], all(tied.values())))
    return np.mean(outcomes, axis=0)


def useless(random, rows):
    """At every threshold the precision is 0.5 and the correlation is 0, which gives luck the most tries."""
    return {"label": random.random(rows) < 0.5, "score": random.random(rows)}


# What is made best, the rule, and whether a threshold truly breaks it. Recall is 1 − the threshold.
THRESHOLD_CASES = [
    ("recall", "precision > 0.5", lambda _: True),
    ("recall", "mcc > 0", lambda _: True),
    ("fpr", "recall > 0.8", lambda cut: cut >= 0.2),
]


def false_proofs(random, case, rows, samples):
    metric, rule, breaks = case
    found = (threshold(useless(random, rows), metric, rules=rule, confidence=0.95) for _ in range(samples))
    return np.mean([bool(each) and breaks(each.threshold) for each in found])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["models", "thresholds"], help="default: both")
    parser.add_argument("--samples", type=int, default=1000)
    options, random = parser.parse_args(), np.random.default_rng(0)
    if options.part != "thresholds":
        print("| Equal models | Correlation | One passes | A given one is tied | All are tied |")
        print("|--:|--:|--:|--:|--:|")
        for count, correlation in ((20, 0.3), (5, 0.9)):
            shares = " | ".join(
                f"{share:.1%}" for share in best_of(random, count, correlation, options.samples)
            )
            print(f"| {count} | {correlation} | {shares} |", flush=True)
    if options.part != "models":
        print("| Rule | 300 rows | 10,000 rows |\n|---|--:|--:|")
        for case in THRESHOLD_CASES:
            shares = (false_proofs(random, case, rows, options.samples) for rows in (300, 10_000))
            print(f"| `{case[1]}` | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
