import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn import metrics as sk

import modelgate
from benchmarks.simulation import choosing
from modelgate.api.thresholds import threshold
from modelgate.cli import main


def scored(rows=60, seed=0, digits=2, dtype=np.float64):
    random = np.random.default_rng(seed)
    label = random.random(rows) < 0.4
    return pl.DataFrame(
        {
            "label": label,
            "score": (random.normal(size=rows) + 1.5 * label).round(digits).astype(dtype),
            "w": random.integers(1, 9, rows) / 3,
            "amount": random.lognormal(1, 1, rows),
            "group": random.choice(["a", "b"], rows),
            "user": np.arange(rows) // 4,
        }
    )


REFERENCES = {
    "f1": lambda t, y, d, w: sk.f1_score(y, d, sample_weight=w),
    "mcc": lambda t, y, d, w: sk.matthews_corrcoef(y, d, sample_weight=w),
    "kappa": lambda t, y, d, w: sk.cohen_kappa_score(y, d, sample_weight=w),
    "f1(class=0)": lambda t, y, d, w: sk.f1_score(~y, ~d, sample_weight=w),
    "cost(fp=2, fn=amount)": lambda t, y, d, w: -np.average((d > y) * 2 + (d < y) * t["amount"], weights=w),
}


@pytest.mark.parametrize("metric", REFERENCES)
@pytest.mark.parametrize("weight", [None, "w"])
def test_it_is_the_best_of_a_loop_over_every_score(metric, weight):
    data = scored(digits=1)
    y, score, w = data["label"].to_numpy(), data["score"].to_numpy(), weight and data[weight].to_numpy()
    values = {cut: REFERENCES[metric](data, y, score >= cut, w) for cut in set(score)}
    found = threshold(data, metric, weight=weight)
    assert values[found.threshold] == pytest.approx(max(values.values()))
    assert found.value == pytest.approx(abs(max(values.values())))


def rates(data):
    """At every distinct score, by plain counting."""
    y, score, a = data["label"].to_numpy(), data["score"].to_numpy(), (data["group"] == "a").to_numpy()
    cuts = np.unique(score)
    d = score >= cuts[:, None]
    chosen = d[:, a].mean(axis=1), d[:, ~a].mean(axis=1)
    return cuts, {
        "accuracy": (d == y).mean(axis=1),
        "precision": (d & y).sum(axis=1) / d.sum(axis=1),
        "worst recall": np.minimum(d[:, y & a].mean(axis=1), d[:, y & ~a].mean(axis=1)),
        "recall of a": d[:, y & a].mean(axis=1),
        "chosen": d.mean(axis=1),
        "gap": abs(chosen[0] - chosen[1]),
        "ratio": np.minimum(*chosen) / np.maximum(*chosen),
        "cost": ((d < y) * data["amount"].to_numpy()).mean(axis=1),
    }


WAIVER = {"slice": "b", "until": "2999-01-01", "reason": "known"}


@pytest.mark.parametrize(
    ("check", "meets"),
    [
        ("precision >= 0.9", lambda r: r["precision"] >= 0.9),
        ("selection_rate between 0.7 and 0.8", lambda r: (r["chosen"] >= 0.7) & (r["chosen"] <= 0.8)),
        ("cost(fp=0, fn=amount) <= 0.1", lambda r: r["cost"] <= 0.1),
        ({"check": "recall > 0.95", "by": "group"}, lambda r: r["worst recall"] > 0.95),
        ({"check": "recall > 0.95", "where": "\"group\" = 'a'"}, lambda r: r["recall of a"] > 0.95),
        ({"check": "recall > 0.95", "by": "group", "waiver": WAIVER}, lambda r: r["recall of a"] > 0.95),
        ({"check": "gap(selection_rate) <= 0.002", "by": "group"}, lambda r: r["gap"] <= 0.002),
        ({"check": "ratio(selection_rate) >= 0.995", "by": "group"}, lambda r: r["ratio"] >= 0.995),
    ],
)
def test_it_is_the_best_of_those_that_meet_the_rules(check, meets):
    data = scored(2000, digits=6)
    cuts, known = rates(data)
    found = threshold(data, "accuracy", policy=[check])
    assert meets(known)[cuts == found.threshold].all()
    assert found.value == pytest.approx(known["accuracy"][meets(known)].max())


@pytest.mark.parametrize("scale", [1, 1e-7])
def test_the_printed_threshold_gives_the_same_decisions_in_a_policy(tmp_path, scale):
    data = scored(dtype=np.float32).with_columns(pl.col("score") * scale)
    found = threshold(data, "f1")
    (tmp_path / "p.yaml").write_text(f"{str(found).splitlines()[0]}\nchecks: [f1 >= 0]\n")
    assert found.threshold in data["score"].to_list()
    assert modelgate.check(data, tmp_path / "p.yaml").outcomes[0].table["value"][0] == found.value


def test_of_equal_values_the_one_with_the_fewest_mistakes_wins():
    data = {"label": [1, 1, 1, 0, 1, 0, 0], "score": [7, 6, 5, 4, 3, 2, 1], "prediction": [0] * 7}
    assert threshold(data, "precision").threshold == 5
    assert threshold(data, "recall").threshold == 3


@pytest.mark.parametrize("columns", [{}, {"cluster": "user"}])
def test_under_confidence_it_is_the_last_threshold_that_the_gate_passes(columns):
    data, policy = (
        scored(400, digits=6),
        {"columns": columns, "confidence": 0.95, "checks": ["recall >= 0.8"]},
    )
    found = threshold(data, "fpr", policy=policy)
    further = data.filter(pl.col("score") > found.threshold, ~pl.col("label"))["score"].min()
    further = data.filter(pl.col("score") > further)["score"].min()
    verdicts = [
        modelgate.check(data, policy | {"threshold": cut}).verdict for cut in (found.threshold, further)
    ]
    assert verdicts == ["pass", "inconclusive"]


def test_trying_many_thresholds_proves_nothing_of_a_useless_model():
    assert choosing.false_proofs(np.random.default_rng(0), choosing.THRESHOLD_CASES[0], 200, 5) == 0


def test_choosing_flatters_a_useless_model_more_than_a_perfect_one():
    data = scored(300, digits=6)
    assert threshold(data.with_columns(pl.col("score").reverse()), "mcc").optimism > 0.05
    assert threshold(data.with_columns(score=pl.col("label").cast(float)), "mcc").optimism == 0


def test_a_baseline_stays_where_it_is():
    data = {"label": [1, 0, 1, 0, 1], "score": [5, 4, 3, 2, 1], "old": [1, 0, 1, 1, 0]}
    policy = {"baseline": {"prediction": "old"}, "checks": ["recall >= baseline", "auc >= 0.99"]}
    found = threshold(data, "precision", policy=policy)
    assert (found.threshold, found.facts.notes) == (3, ("these checks played no part: auc >= 0.99",))
    with pytest.raises(modelgate.PolicyError, match="would move"):
        threshold(data, "precision", policy=policy | {"baseline": {"score": "old"}})


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["-m", "f1", "-r", "precision >= 0.9", "-r", "recall >= 0.9"], 1),
        (["-m", "f1", "-r", "recall >= 0.9", "--confidence", "0.95"], 1),
        (["-m", "auc"], 2),
        (["-m", "selection_rate"], 2),
        (["-m", "f1", "-r", "auc >= 0.9"], 2),
        (["-m", "f1", "--score", "typo"], 3),
    ],
)
def test_exit_codes(tmp_path, options, code):
    (tmp_path / "p.csv").write_text("label,score\n1,0.9\n0,0.6\n1,0.3\n")
    result = CliRunner().invoke(main, ["threshold", str(tmp_path / "p.csv"), *options, "--format", "json"])
    assert result.exit_code == code, result.output
    assert code != 1 or json.loads(result.stdout)["threshold"] is None
