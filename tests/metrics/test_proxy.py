"""A judge that is corrected by a few true grades."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import modelgate
from benchmarks.simulation.judges import JUDGES, Study
from tests.helpers import by_slice, each, gate, offences
from tests.metrics.tables import NOW, rows, shrink_batches

MEAN = "mean(column=gold, proxy=judge)"
PROXY = {"proxy": "judge"}
GENEROUS = rows("judge gold", (60, 1, 1), (20, 1, 0), (20, 0, 0), (720, 1, None), (180, 0, None))
# The numerator and the denominator, from the label and the decision.
RATIOS = {
    "accuracy": lambda y, d: (y * d + (1 - y) * (1 - d), 1 + 0 * y),
    "precision": lambda y, d: (y * d, d),
    "recall": lambda y, d: (y * d, y),
    "recall(class=0)": lambda y, d: ((1 - y) * (1 - d), 1 - y),
    "specificity": lambda y, d: ((1 - y) * (1 - d), 1 - y),
    "fpr": lambda y, d: ((1 - y) * d, 1 - y),
    "fnr": lambda y, d: (y * (1 - d), y),
    "f1": lambda y, d: (2 * y * d, y + d),
    "prevalence": lambda y, d: (y, 1 + 0 * y),
}


def judged(size=900, graded=0.2):
    random = np.random.default_rng(0)
    label = random.random(size) < 0.4
    flipped = {name: label ^ (random.random(size) < p) for name, p in (("prediction", 0.2), ("judge", 0.08))}
    data = pl.DataFrame({"label": label, **flipped}).cast(pl.Int64).with_row_index("id")
    return data.with_columns(
        pl.when(pl.Series(random.random(size) < graded)).then("label"),
        w=random.uniform(0.5, 2, size),
        team=pl.col("id") % 2,
    )


def by_hand(data, ratio):
    y, proxy, d, w = (data[name].to_numpy() for name in ("label", "judge", "prediction", "w"))
    graded = ~np.isnan(y)
    p = w[graded] / w[graded].sum()
    true, everywhere = np.array(ratio(y, d))[:, graded], np.array(ratio(proxy, d))
    u, v = ([1, -(p @ true[0]) / (p @ true[1])] @ own for own in (true, everywhere[:, graded]))
    v = v - p @ v
    trust = np.clip((p**2 @ (u * v)) / (p**2 @ v**2), 0, 1)
    top, bottom = true @ p + trust * (everywhere @ w / w.sum() - everywhere[:, graded] @ p)
    return top / bottom


def test_values_by_slice_and_weight(monkeypatch):
    shrink_batches(monkeypatch, rows=200)
    data, check = judged(), {"check": [f"{call} >= 0" for call in RATIOS], "by": "team"}
    expected = [by_hand(data.filter(team=team), ratio) for ratio in RATIOS.values() for team in (0, 1)]
    assert each(gate(data, check, columns=PROXY | {"weight": "w"}), "value") == pytest.approx(expected)


def test_a_generous_judge_does_not_pass_the_model():
    report = gate(GENEROUS, f"{MEAN} >= 0.7")
    (result,) = report["checks"]
    assert (result["status"], result["rows"], result["value"]) == ("fail", 1000, pytest.approx(0.6))
    assert 0.5 < result["interval"][0] < result["interval"][1] < 0.7
    (note,) = report["notes"]
    assert "100 true grades are worth about 1" in note


def test_grades_on_another_scale():
    stars = gate(GENEROUS * 4 + 1, "mean(column=gold, proxy=judge, low=1, high=5) >= 3")
    plain = gate(GENEROUS, f"{MEAN} >= 0.5")
    for key in ("value", "interval"):
        assert np.allclose(each(stars, key), np.array(each(plain, key)) * 4 + 1)
    assert offences(gate(GENEROUS * 4, f"{MEAN} >= 0.5")).keys() == {"gold", "judge"}


def test_only_the_proxy_can_be_missing():
    data = pl.concat([GENEROUS, pl.DataFrame({"judge": [None], "gold": [1]})])
    assert offences(gate(data, f"{MEAN} >= 0.5")) == {"judge": [1001]}
    assert each(gate(data, f"{MEAN} >= 0.5", max_missing=0.01), "rows") == [1000]
    assert offences(gate(GENEROUS, f"{MEAN} >= 0.5", "mean(column=gold) >= 0.5")).keys() == {"gold"}


def test_few_grades_never_pass_on_the_judges_word():
    counted = [(n, name, 1, 1) for name, n in (("few", 5), ("enough", 40))]
    data = rows("team judge gold", *counted, *((300, name, 1, None) for name in ("none", "few", "enough")))
    report = gate(data, {"check": f"{MEAN} >= 0.5", "by": "team"})
    assert by_slice(report, "status") == {"none": "undefined", "few": "undefined", "enough": "pass"}
    rare = rows("label judge prediction", (2, 1, 1, 1), (50, 0, 0, 0), (500, None, 1, 1))
    assert each(gate(rare, "recall >= 0.5", columns=PROXY), "status") == ["undefined"]
    in_three = GENEROUS.with_columns(user=pl.row_index() // 40)
    assert each(gate(in_three, f"{MEAN} >= 0.1", columns={"cluster": "user"}), "status") == ["undefined"]


def test_named_classes_and_a_table_of_the_graded_rows_alone():
    data, rule = judged(), "recall >= 0.5"
    expected = gate(data, rule, columns=PROXY)["checks"]
    named = data.with_columns(pl.col("label", "judge", "prediction").replace_strict({0: "ham", 1: "spam"}))
    assert gate(named, rule, columns=PROXY, positive="spam")["checks"] == expected
    for own, settings in ((data, {}), (named, {"positive": "spam"})):
        settings |= {"columns": PROXY | {"id": "id"}, "given": {"labels": own["id", "label"].drop_nulls()}}
        report = gate(own.drop("label"), rule, **settings)
        assert each(report, "interval")[0] == pytest.approx(expected[0]["interval"])
        assert gate(own.drop("label")[100:], rule, **settings)["verdict"] == "invalid"
    data = GENEROUS.with_row_index("id")
    given = {"labels": data["id", "gold"].drop_nulls()}
    report = gate(data.drop("gold"), f"{MEAN} >= 0.5", columns={"id": "id"}, given=given)
    assert each(report, "value") + each(report, "rows") == pytest.approx([0.6, 1000])


@pytest.mark.parametrize("rule", ["auc >= 0.5", "mcc >= 0", "tp >= 1", "positives >= 1", "accuracy > naive"])
def test_what_needs_every_label_is_refused(rule):
    with pytest.raises(modelgate.PolicyError, match="needs a true label on every row"):
        gate(judged(), rule, columns=PROXY)


def test_a_baseline_and_a_watch():
    data = judged(6000).with_columns(old=pl.col("prediction") ^ (pl.col("id") % 5 == 0).cast(int))
    rules = ["accuracy > baseline", "accuracy > baseline + 0.3"]
    report = gate(data, *rules, columns=PROXY, baseline={"prediction": "old"}, confidence=0.95)
    assert each(report, "status") == ["pass", "fail"]
    data = data.with_columns(time=NOW - timedelta(hours=1) - pl.duration(days=pl.col("id") // 60))
    watch = {"check": ["accuracy >= 0.7", "accuracy >= 0.97"], "watch": "day"}
    report = gate(data, watch, columns=PROXY | {"time": "time"}, given={"now": NOW})
    assert each(report, "status") == ["pass", "fail"]


def test_a_watch_sees_a_model_that_has_stopped_saying_yes():
    days = pl.col("id") // 200
    data = judged(8000).with_columns(
        time=NOW - timedelta(hours=1) - pl.duration(days=days), prediction=pl.col("prediction") * (days > 3)
    )
    watch = {"check": "specificity >= 0.7", "watch": "day"}
    report = gate(data, watch, columns=PROXY | {"time": "time"}, given={"now": NOW})
    assert each(report, "status") == ["undefined"]
    assert "same decision" in each(report, "reason")[0]


def test_the_rows_behind_a_failure_are_graded_ones(cli, tmp_path):
    data, policy, found = judged(), tmp_path / "policy.yaml", tmp_path / "rows.csv"
    data.write_csv(tmp_path / "p.csv")
    policy.write_text("columns: {id: id, proxy: judge}\nchecks: [accuracy >= 0.99]\n")
    cli("check", str(tmp_path / "p.csv"), "-p", str(policy), "--rows", str(found))
    assert set(pl.read_csv(found)["id"]) == set(data.filter(pl.col("label") != pl.col("prediction"))["id"])


@pytest.mark.parametrize("judge", JUDGES)
def test_a_model_at_the_bar_rarely_passes(judge):
    for study in (Study(0.8, judge, 30, rows=200), Study(0.97, judge, 100, "weights", 300)):
        assert study.mistakes(200).max() <= 0.05


def test_a_good_judge_halves_the_labels():
    study = Study(0.8, "good", 300, rows=2500)
    assert study.power(0.05, 100) >= study._replace(labels=600).power(0.05, 100, proxy=False)
