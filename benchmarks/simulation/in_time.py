"""Errors that come in runs, at three levels of confidence. Prints that table of docs/confidence.md."""

import argparse

import numpy as np
import polars as pl

import modelgate

LEVELS = (0.9, 0.95, 0.99)
AUTOCORRELATIONS = (0.0, 0.5, 0.8, 0.95)
ROWS = 1000
# Each call, and the side of the true value that its rule asks for. The last has a baseline.
RULES = {
    "regression": ("bias <", "mae <", "rmse <", "median_ae <", "error_quantile(q=0.9) <", "mae < baseline"),
    "binary": ("accuracy >", "recall >", "auc >", "log_loss <", "ks >", "recall_at_fpr(fpr=0.1) >"),
}


def table(random, autocorrelation, samples, rows):
    """Each sample is a slice. Its noise is a first-order autoregression with a variance of 1."""
    noise = random.normal(size=(rows, 2, samples))
    if autocorrelation:
        for row in range(1, rows):
            noise[row] = autocorrelation * noise[row - 1] + np.sqrt(1 - autocorrelation**2) * noise[row]
    own, old = noise.transpose(1, 2, 0).reshape(2, -1)
    label, target = random.random(own.size) < 0.4, random.normal(size=own.size)
    columns = {
        "sample": np.repeat(np.arange(samples), rows),
        "hour": np.tile(np.arange(rows), samples),
        "label": label,
        "score": 1 / (1 + np.exp(-2 * (2 * label - 1) * (1 + own))),
        "target": target,
        "forecast": target + own,
        "old_forecast": target + 0.8 * own + 0.6 * old,
    }
    return pl.DataFrame(columns)


def results(data, task, rules, **settings):
    columns = {"prediction": "forecast"} if task == "regression" else {}
    policy = {"task": task, "checks": [{"check": rules, "by": "sample"}], **settings}
    policy["columns"] = columns | settings.get("columns", {})
    policy |= {"baseline": {"prediction": "old_forecast"}} if columns else {}
    return [outcome.table for outcome in modelgate.check(data, policy).outcomes]


def rules_at_the_truth(task):
    """The two forecasts are equally good, so the comparison needs no margin."""
    population = table(np.random.default_rng(0), 0, 1, 2_000_000)
    fixed = [rule for rule in RULES[task] if "baseline" not in rule]
    truths = results(population, task, [f"{rule} 0" for rule in fixed])
    at_truth = [f"{rule} {found['value'].item():.9f}" for rule, found in zip(fixed, truths, strict=True)]
    return [*at_truth, *RULES[task][len(fixed) :]]


def false_passes(data, task, rules, level, columns):
    found = results(data, task, rules, confidence=level, columns=columns)
    return [(own["status"] == "pass").mean() for own in found]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000)
    samples = parser.parse_args().samples
    rules = {task: rules_at_the_truth(task) for task in RULES}
    names = [name for own in RULES.values() for name in own]
    settings = [(0.95, {}), *((level, {"time": "hour"}) for level in LEVELS)]
    cells = {}
    for autocorrelation in AUTOCORRELATIONS:
        data = table(np.random.default_rng(1), autocorrelation, samples, ROWS)
        for level, columns in settings:
            shares = [s for task in RULES for s in false_passes(data, task, rules[task], level, columns)]
            worst = f"{100 * max(shares):.1f} (`{names[np.argmax(shares)].split()[0].split('(')[0]}`)"
            line = cells.setdefault(f"{level} | {'yes' if columns else 'no'}", [])
            line.append(f"{100 * np.median(shares):.1f}, {worst}")
    print(f"| confidence | `time` | {' | '.join(f'{each:g}' for each in AUTOCORRELATIONS)} |")
    print("|---|---|" + "--:|" * len(AUTOCORRELATIONS))
    for name, line in cells.items():
        print(f"| {name} | {' | '.join(line)} |")


if __name__ == "__main__":
    main()
