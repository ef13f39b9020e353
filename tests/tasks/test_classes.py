"""Which classes count, in which order, and what the report says of the others."""

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from sklearn import metrics

from tests.helpers import by_slice, complaint, each, gate, offences, table


def against_old(data, *checks, **settings):
    return gate(data, *checks, task="multiclass", baseline={"prediction": "old"}, **settings)


@pytest.mark.parametrize("name", ["recall", "precision", "f1", "jaccard"])
def test_a_stray_class_of_the_baseline_does_not_lower_the_bar(name):
    truth = list("aabb") * 250
    new, old = list("aabb") * 200 + list("baab") * 50, list("aabb") * 249 + list("aabz")
    data = {"label": truth, "prediction": new, "old": old}
    report = against_old(data, f"{name}(average=macro) > baseline", confidence=0.95)
    score = getattr(metrics, f"{name}_score")
    assert each(report, "value") == approx([score(truth, new, average="macro")])
    assert each(report, "reference") == approx([score(truth, old, average="macro", labels=["a", "b"])])
    assert report["verdict"] == "fail"
    assert report["notes"][:1] == [
        f"for the baseline, {name}(average=macro) leaves a class out where it is never true: z"
    ]


def test_a_stray_class_counts_for_the_baseline_only_in_slices_where_the_model_has_it_too():
    rows = [("a", "a", "a"), ("b", "b", "b")]
    data = table(
        "g label prediction old",
        *((g, *row) for g in ("both", "model", "old") for row in rows),
        ("both", "b", "z", "z"),
        ("model", "b", "z", "b"),
        ("old", "b", "b", "z"),
    )
    report = against_old(data, {"check": "recall(average=macro) >= baseline", "by": "g"})
    assert by_slice(report) == approx({"both": 1.5 / 3, "model": 1.5 / 3, "old": 1})
    assert by_slice(report, "reference") == approx({"both": 1.5 / 3, "model": 1, "old": 1.5 / 2})


def test_the_baselines_undefined_classes_are_noted():
    data = {"label": list("abc"), "prediction": list("abc"), "old": list("abb")}
    assert against_old(data, "precision(average=macro) > baseline")["notes"][:1] == [
        "for the baseline, precision(average=macro) counts a class as 0 where it is undefined: c"
    ]


def test_a_label_that_is_never_true_is_left_out_for_both_models_with_a_note():
    data = table("y_a y_b p_a p_b q_a q_b", (1, 0, 1, 0, 1, 1), (1, 0, 0, 0, 1, 0), (0, 0, 0, 0, 0, 0))
    settings = {"columns": {"labels": "y_*", "scores": "p_*"}, "baseline": {"scores": "q_*"}}
    report = gate(data, "f1(average=macro) >= baseline", task="multilabel", **settings)
    assert (each(report, "value"), each(report, "reference")) == (approx([2 / 3]), [1])
    assert report["notes"][:1] == ["f1(average=macro) leaves a class out where it is never true: b"]


def test_macro_auc_names_the_class_that_it_leaves_out():
    data = table("label p_a p_b p_c", ("a", 0.7, 0.2, 0.1), ("b", 0.1, 0.3, 0.6))
    report = gate(data, "auc(average=macro) >= 0.9", task="multiclass", columns={"scores": "p_*"})
    assert report["notes"] == ["auc(average=macro) leaves a class out where it is never true: c"]


@pytest.mark.parametrize("coded", [[0, 1, 2, 0], ["Cat", "Dog", "Fox", "Cat"], [0.9, 0.4, 0.7, 0.6]])
def test_predictions_in_another_coding_are_invalid(coded):
    data = {"label": ["cat", "dog", "fox", "cat"], "prediction": ["dog", "dog", "cat", "fox"], "old": coded}
    report = against_old(data, "accuracy >= baseline")
    assert offences(report) == {"old": [1, 2, 3, 4]}
    assert "The classes are: cat, dog, fox." in complaint(report)
    own = gate(data, "fp(class=cat) <= 0", task="multiclass", columns={"prediction": "old"})
    assert "shares no class with the truth" in complaint(own)


@pytest.mark.parametrize(("truth", "decided"), [("abc", "bxy"), ("aaa", "bcb")])
def test_a_model_that_is_only_wrong_fails(truth, decided):
    report = gate({"label": list(truth), "prediction": list(decided)}, "accuracy >= 0.5", task="multiclass")
    assert (report["verdict"], each(report, "value")) == ("fail", [0])


def test_ties_among_numbered_classes_go_as_in_scikit_learn():
    random = np.random.default_rng(0)
    truth, scores = random.integers(12, size=300), random.integers(3, size=(300, 12)) * 1.0
    data = {"label": truth} | {f"p_{number}": column for number, column in enumerate(scores.T)}
    rules = "f1(average=macro) >= 0", "top_k_accuracy(k=2) >= 0"
    expected = [
        metrics.f1_score(truth, scores.argmax(axis=1), average="macro"),
        metrics.top_k_accuracy_score(truth, scores, k=2),
    ]
    assert each(gate(data, *rules, task="multiclass", columns={"scores": "p_*"}), "value") == approx(expected)


@pytest.mark.parametrize("width", [pl.Float32, pl.Float64])
def test_a_score_on_a_bins_edge_is_in_the_lower_bin_at_any_width(width):
    data = table("label score", (1, 0.6), (0, 0.65), (0, 0.1)).cast({"score": width})
    assert each(gate(data, "ece <= 1"), "value") == approx([(0.4 + 0.65 + 0.1) / 3])
    data = table("label p_a p_b", ("a", 0.6, 0.4), ("a", 0.35, 0.65)).cast({pl.Float64: width})
    report = gate(data, "ece <= 1", task="multiclass", columns={"scores": "p_*"})
    assert each(report, "value") == approx([(0.4 + 0.65) / 2])


def test_a_sum_of_probabilities_is_quoted_without_rounding_dust():
    data = table("label p_a p_b", ("a", 0.1, 0.2), ("b", 0.4, 0.6))
    (error,) = gate(data, "log_loss <= 1", task="multiclass", columns={"scores": "p_*"})["data_errors"]
    assert error["examples"] == [{"row": 1, "value": "0.3"}]


@pytest.mark.parametrize("rule", ["accuracy >= 0.9", "top_k_accuracy(k=1) >= 0.9"])
def test_rows_that_an_unmapped_class_could_have_won_are_refused(rule):
    data = table("label p_a p_b", ("a", 0.3, 0.1), ("b", 0.1, 0.3), ("a", 0.6, 0.1), ("b", 0.1, 0.9))
    (error,) = gate(data, rule, task="multiclass", columns={"scores": "p_*"})["data_errors"]
    assert error["count"] == 2
    assert "a class with no column could have won" in error["problem"]


@pytest.mark.parametrize("other", [(0.7, 0.9), (-3, -1)], ids=["one against the rest", "logits"])
def test_scores_that_are_no_probabilities_need_not_add_up(other):
    data = table("label p_a p_b", ("a", 0.3, 0.1), ("b", *other))
    report = gate(data, "accuracy >= 0.9", task="multiclass", columns={"scores": "p_*"})
    assert (report["verdict"], report["notes"]) == ("pass", [])
