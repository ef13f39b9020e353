"""A seeded table for each task, with every column that its metrics read, and the means to measure it."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import modelgate
from modelgate.engine import grouped, local
from modelgate.engine.kernels import sorted_rows, sorted_values, sorting

ROWS = 120
CLASSES = ("ant", "bee", "cat")
NOW = datetime(2026, 6, 1, tzinfo=UTC)
COLUMNS = {
    "binary": {"time": "time"},
    "multiclass": {"scores": "p_*"},
    "multilabel": {"labels": "is_*", "scores": "p_*"},
    "regression": {"series": "unit", "time": "step", "lower": "lower", "upper": "upper"},
    "ranking": {"query": "unit"},
    "text": {},
}


def table(task, seed=0, model=0):
    """The truth depends on `seed` alone, and the outputs on `model` too.

    A `unit` is a query, a series or else a row. It lies in one region and has one weight.
    """
    truth, noise = np.random.default_rng(seed), np.random.default_rng([seed, model, 1])
    unit = np.arange(ROWS) // {"regression": 5, "ranking": 6}.get(task, 1)
    shared = {
        "id": np.arange(ROWS),
        "unit": unit,
        "region": np.array(["east", "north", "west"])[unit % 3],
        "weight": truth.uniform(0.2, 3, ROWS)[unit],
    }
    return pl.DataFrame(shared | BUILDERS[task](truth, noise))


def _binary(truth, noise):
    label = truth.random(ROWS) < 0.4
    return {
        "label": label.astype(int),
        "score": _probability(noise.normal(1.5 * label - 0.75)),
        "time": [NOW - timedelta(hours=int(hours)) for hours in truth.integers(5, 500, ROWS)],
        "amount": truth.gamma(2, 20, ROWS).round(),
        "latency": noise.lognormal(3, 0.5, ROWS).round(),
        "correct": noise.random(ROWS) < 0.8,
        "size": noise.normal(noise.normal(0, 0.5), 1, ROWS).round(1),
        "colour": noise.choice(["red", "green", "blue", "grey"], ROWS, p=noise.dirichlet([9] * 4)),
        "remark": [None if draw < 0.3 else "fine" for draw in noise.random(ROWS)],
    }


def _multiclass(truth, noise):
    label = truth.choice(3, ROWS, p=[0.45, 0.33, 0.22])
    odds = np.exp(noise.normal(1.2 * (label[:, None] == np.arange(3))))
    scores = odds / odds.sum(axis=1, keepdims=True)
    return {"label": np.array(CLASSES)[label]} | {f"p_{c}": scores[:, i] for i, c in enumerate(CLASSES)}


def _multilabel(truth, noise):
    labels = {c: truth.random(ROWS) < rate for c, rate in zip(CLASSES, (0.55, 0.42, 0.2), strict=True)}
    labels["bee"] = np.where(truth.random(ROWS) < 0.6, labels["ant"], labels["bee"] & ~labels["cat"])
    scores = {f"p_{c}": _probability(noise.normal(1.5 * flags - 0.75)) for c, flags in labels.items()}
    return {f"is_{c}": flags.astype(int) for c, flags in labels.items()} | scores


def _regression(truth, noise):
    target = truth.gamma(3, 4, ROWS).round(1) + 0.5
    prediction = (target * noise.lognormal(0.05, 0.3, ROWS)).round(2)
    ends = {"lower": prediction * 0.7, "upper": prediction * 1.3}
    return {"target": target, "prediction": prediction, "step": np.arange(ROWS) % 5, **ends}


def _ranking(truth, noise):
    label = truth.choice(4, ROWS, p=[0.6, 0.2, 0.1, 0.1])
    items = [f"d{number}" for number in truth.permutation(ROWS)]
    return {"item": items, "label": label, "score": noise.normal(label / 2).round()}


def _text(truth, noise):
    words = ["The", "a", "cat", "dog,", "sat", "ran", "on", "mat.", "(twice)", "1.5", "né", "far-off"]
    targets = [truth.choice(words, truth.integers(4, 10)) for _ in range(ROWS)]
    predictions = [
        [noise.choice(words) if draw < 0.1 else word for word in target if (draw := noise.random()) < 0.93]
        for target in targets
    ]
    return {"target": list(map(" ".join, targets)), "prediction": list(map(" ".join, predictions))}


def _probability(logit):
    """Rounded, so that some scores tie."""
    return (1 / (1 + np.exp(-logit))).round(2).clip(0.01, 0.99)


BUILDERS = {
    "binary": _binary,
    "multiclass": _multiclass,
    "multilabel": _multilabel,
    "regression": _regression,
    "ranking": _ranking,
    "text": _text,
}
# What drift is measured from.
EARLIER = table("binary", seed=7)


def policy(task, calls, *, bar=">= 0", by=None, where=None, columns=(), **settings):
    rules = [f"{call} {bar}{'s' * (call == 'staleness')}" for call in calls]
    checks = [{key: value for key, value in {"check": rules, "by": by, "where": where}.items() if value}]
    roles = COLUMNS[task] | dict(columns)
    return {"task": task, "columns": roles, "allow_constant": True, "checks": checks, **settings}


def measure(task, calls, data, *, baseline=None, earlier=EARLIER, **settings):
    """For each call, its results as a frame with a row for each slice."""
    drift_from = earlier if any("column=size" in call or "column=colour" in call for call in calls) else None
    rules = policy(task, calls, **settings)
    # A gate that passes goes on to try naive models, which takes as long again.
    rules["checks"].append("rows < 1")
    report = modelgate.check(data, rules, baseline=baseline, drift_from=drift_from, now=NOW)
    assert not report.data_errors
    return {call: outcome.table for call, outcome in zip(calls, report.outcomes[:-1], strict=True)}


def result(rule, data, **settings):
    """The one result of one rule, on columns that are named for their roles."""
    report = modelgate.check(data, {"allow_constant": True, "checks": [rule], **settings})
    assert not report.data_errors
    (only,) = report.outcomes[0].results()
    return only


def rows(names, *counted):
    """A table from (count, value, ...) tuples."""
    return pl.DataFrame([row for count, *row in counted for _ in range(count)], names.split(), orient="row")


def shrink_batches(monkeypatch, rows=32, piece=8):
    """Makes a tiny table span several batches, and its curves many pieces."""
    monkeypatch.setattr(local, "CHUNK_ROWS", rows)
    monkeypatch.setattr(local, "FRAME_ROWS", 2 * rows)
    monkeypatch.setattr(sorted_values, "FEWEST_ROWS_A_SLICE", 1)
    for module in (grouped, sorted_rows, sorting):
        monkeypatch.setattr(module, "PIECE", piece)
