"""`class=` with two classes."""

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from sklearn import metrics as sk

from tests.helpers import by_slice, confusion, each, gate

RANDOM = np.random.default_rng(0)
SCORE, OLD = RANDOM.random((2, 200))
LABEL = RANDOM.random(200) < SCORE**2
DATA = pl.DataFrame({"label": LABEL, "score": SCORE, "old": OLD})
NAMED = DATA.with_columns(label=pl.Series(np.where(LABEL, "bad", "good")))
EXPECTED = {
    "precision": sk.precision_score(~LABEL, SCORE < 0.5),
    "f1": sk.f1_score(~LABEL, SCORE < 0.5),
    "hamming_loss": sk.hamming_loss(~LABEL, SCORE < 0.5),
    "accuracy": sk.accuracy_score(~LABEL, SCORE < 0.5),
    "selection_rate": np.mean(SCORE < 0.5),
    "prevalence": np.mean(~LABEL),
    "fp": np.sum(LABEL & (SCORE < 0.5)),
    "auc": sk.roc_auc_score(~LABEL, -SCORE),
    "average_precision": sk.average_precision_score(~LABEL, -SCORE),
    "log_loss": sk.log_loss(~LABEL, 1 - SCORE),
    "calibration_ratio": np.sum(1 - SCORE) / np.sum(~LABEL),
}


@pytest.mark.parametrize("name", ["0", "false", "0.0", "good", '"not bad"'])
def test_the_other_class_agrees_with_scikit_learn(name):
    data, settings = (DATA, {}) if name[0] in "0f" else (NAMED, {"positive": "bad"})
    report = gate(data, *(f"{metric}(class={name}) > 0" for metric in EXPECTED), **settings)
    assert each(report, "value") == approx(list(EXPECTED.values()))


def test_each_class_is_a_slice():
    data = confusion(tp=3, fn=1, fp=4, tn=1)
    assert by_slice(gate(data, "recall(class=each) > 0")) == approx({"0": 0.2, "1": 0.75})
    assert each(gate(data, "recall(class=true) > 0"), "value") == approx([0.75])


def test_a_misspelt_class_is_undefined():
    assert each(gate(DATA, "recall(class=2) > 0"), "status") == ["undefined"]
    assert each(gate(NAMED, "selection_rate(class=god) > 0", positive="bad"), "status") == ["undefined"]


def test_references_are_of_the_same_class():
    rules = "precision(class=0) >= baseline", "precision(class=0) >= naive"
    expected = [sk.precision_score(~LABEL, OLD < 0.5), np.mean(~LABEL)]
    assert each(gate(DATA, *rules, baseline={"score": "old"}), "reference") == approx(expected)


def test_tiny_scores_keep_their_order_and_the_threshold_is_a_score():
    data = {"label": [0, 0, 1, 0], "score": [1e-30, 2e-30, 3e-30, 4e-30]}
    report = gate(data, "recall_at_precision(precision=1, class=0) > 0")
    assert (each(report, "value"), each(report, "threshold")) == (approx([2 / 3]), [2e-30])


def test_the_four_fifths_rule_on_the_favourable_outcome():
    data = pl.concat([confusion(tp=80, tn=20, sex="m"), confusion(tp=95, tn=5, sex="f")])
    report = gate(data, {"check": "ratio(selection_rate(class=0)) >= 0.8", "by": "sex"})
    assert each(report, "value") == approx([0.25])
