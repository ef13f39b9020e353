"""Weighted kappa, and the list of classes that it needs."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

from modelgate import PolicyError
from modelgate.policy.load import load_policy
from tests.helpers import by_slice, complaint, each, gate, offences, table

ORDER = ["low", "mid", "never", "high"]
RULE = "kappa(weights=linear) >= 0"


def grades(rows=200):
    random = np.random.default_rng(0)
    label, guess = random.choice(["low", "mid", "high"], (2, rows))
    prediction = np.where(random.random(rows) < 0.6, label, guess)
    columns = {"g": np.arange(rows) % 2, "w": random.uniform(0.5, 2, rows)}
    return pl.DataFrame({"label": label, "prediction": prediction, **columns})


def by_scikit_learn(rows, weights="linear"):
    return cohen_kappa_score(
        rows["label"], rows["prediction"], labels=ORDER, weights=weights, sample_weight=rows["w"]
    )


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_a_class_that_never_occurs_keeps_its_place(weights):
    data, check = grades(), {"check": f"kappa(weights={weights}) >= 0", "by": "g", "weight": "w"}
    expected = {str(g): by_scikit_learn(data.filter(g=g), weights) for g in (0, 1)}
    assert by_slice(gate(data, check, task="multiclass", classes=ORDER)) == pytest.approx(expected)


def test_the_interval_has_the_width_of_the_jackknife():
    data = grades(100_000)
    report = gate(data, RULE, task="multiclass", classes=ORDER)
    cells = data.group_by("label", "prediction").agg(w=pl.len())
    moves = [by_scikit_learn(cells.with_columns(w=cells["w"] - np.eye(9)[at])) for at in range(9)]
    error = np.sqrt(cells["w"].to_numpy() @ (np.array(moves) - by_scikit_learn(cells)) ** 2)
    ((low, high),) = each(report, "interval")
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.02)


def test_a_class_that_the_list_lacks_is_invalid():
    data = table("label prediction", ("low", "low"), ("top", "mid"), ("mid", "Mid"))
    report = gate(data, RULE, task="multiclass", classes=ORDER)
    assert offences(report) == {"label": [2], "prediction": [3]}
    scored = table("label p_low p_mid p_top", ("low", 0.1, 0.2, 0.7), ("mid", 0.1, 0.8, 0.1))
    assert "lacks: top" in complaint(
        gate(scored, RULE, task="multiclass", classes=ORDER, columns={"scores": "p_*"})
    )


@pytest.mark.parametrize(
    ("classes", "rule", "message"),
    [
        (None, RULE, "needs the order"),
        (["low", "mid", "low"], RULE, "twice"),
        (ORDER, "kappa(weights=linear, class=low) >= 0", "Leave out class="),
    ],
)
def test_policy_errors(classes, rule, message):
    with pytest.raises(PolicyError, match=message):
        load_policy({"task": "multiclass", "checks": [rule]} | ({"classes": classes} if classes else {}))
