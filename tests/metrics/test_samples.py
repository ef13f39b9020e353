"""Several samples of a prompt, declared bounds, and ratios of sums."""

from datetime import timedelta
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import modelgate
from tests.helpers import by_slice, complaint, each, gate, offences, table
from tests.metrics.tables import NOW, shrink_batches

CLUSTER = {"cluster": "q"}
ANY, ALL = "pass_at(column=ok, k=2)", "pass_all(column=ok, k=2)"


def samples(**prompts):
    """Each prompt's samples as text: 1 passed, 0 failed, and ? has no grade."""
    grades = {"1": 1, "0": 0, "?": None}
    return table("q ok", *((q, grades[c]) for q, own in prompts.items() for c in own)).with_row_index("id")


def prompts(count, seed=0, size=4, rate=0.6):
    random = np.random.default_rng(seed)
    q = np.repeat(np.arange(count), size)
    columns = {"q": q, "ok": random.random(len(q)) < rate, "w": 1.0 + q % 3, "topic": q % 2}
    return pl.DataFrame(columns).with_row_index("id")


@pytest.mark.parametrize(("name", "outcome"), [("pass_at", any), ("pass_all", all)])
def test_the_value_is_the_mean_over_every_choice_of_k_samples(name, outcome, monkeypatch):
    shrink_batches(monkeypatch)
    data = prompts(30, size=6).filter(pl.col("id") % 7 > 0).sample(fraction=1, shuffle=True, seed=0)
    rule = {"check": f"{name}@3(column=ok) >= 0", "by": "topic"}
    found = by_slice(gate(data, rule, columns=CLUSTER | {"weight": "w"}))
    for topic in (0, 1):
        own = data.filter(topic=topic).partition_by("q")
        chances = [np.mean([outcome(drawn) for drawn in combinations(rows["ok"], 3)]) for rows in own]
        assert found[str(topic)] == pytest.approx(np.average(chances, weights=[rows["w"][0] for rows in own]))


def test_a_short_cluster_makes_only_its_own_slice_undefined():
    data = samples(a="110", b="1", c="10").with_columns(topic=pl.col("q") == "c")
    report = gate(data, {"check": f"{ANY} >= 0.5", "by": "topic"}, columns=CLUSTER)
    assert by_slice(report, "status") == {"false": "undefined", "true": "pass"}
    assert by_slice(report, "reason")["false"] == "a cluster has fewer than 2 samples"


def test_they_need_a_cluster_and_grades_that_pass_or_fail():
    with pytest.raises(modelgate.PolicyError, match='needs the role "cluster"'):
        gate(samples(a="11"), f"{ANY} >= 0.5")
    report = gate(table("q ok", ("a", 1.0), ("a", 0.5)), f"{ANY} >= 0.5", columns=CLUSTER)
    assert "must be 0 or 1 Say what counts as a pass" in complaint(report)


def test_more_samples_of_the_same_prompts_prove_no_more():
    rule = f"{ANY} >= 0.5"
    few, many = (gate(prompts(25, size=size, rate=1), rule, columns=CLUSTER) for size in (2, 40))
    assert each(few, "interval") == each(many, "interval")
    assert each(gate(prompts(5, size=99), rule, columns=CLUSTER, confidence=0.95), "status") == [
        "inconclusive"
    ]


def test_a_sample_with_no_grade_counts_against_the_rule():
    data = samples(a="11?", b="00?", c="11111111")
    report = gate(data, f"{ALL} >= 0", f"{ANY} <= 1", columns=CLUSTER, max_missing=0.2)
    assert each(report, "value") == pytest.approx([(1 / 3 + 0 + 1) / 3, (1 + 2 / 3 + 1) / 3])


@pytest.mark.parametrize("match", ["id", "cluster"])
def test_the_baselines_lost_sample_does_not_lower_the_bar(match):
    new, old = samples(a="110", b="111"), samples(a="11?", b="100")
    settings = {"columns": CLUSTER | {"id": "id"}, "match": match, "max_missing": 0.2}
    report = gate(new, f"{ALL} > baseline", given={"baseline": old}, **settings)
    assert each(report, "value") + each(report, "reference") == pytest.approx([2 / 3, 1 / 2])


@pytest.mark.parametrize(("match", "size"), [("id", 4), ("cluster", 3)])
def test_a_comparison_is_the_paired_t_test_of_the_prompts(match, size):
    from scipy import stats

    new, old = prompts(40), prompts(40, seed=1, size=size, rate=0.4)
    settings = {"columns": CLUSTER | {"id": "id"}, "match": match}
    report = gate(new, f"{ALL} > baseline", given={"baseline": old.reverse()}, **settings)
    passes = [own.group_by("q").agg(pl.col("ok").sum()).sort("q")["ok"].to_numpy() for own in (new, old)]
    chances = [c * (c - 1) / (n * (n - 1)) for c, n in zip(passes, (4, size), strict=True)]
    assert each(report, "p_value") == pytest.approx([stats.ttest_rel(*chances).pvalue])


def test_in_time_a_prompt_is_kept_whole():
    """Each prompt's samples lie on both sides of a midnight."""
    time = (
        NOW
        - timedelta(2)
        - pl.duration(days=pl.col("q") // 30)
        + pl.duration(hours=pl.col("id").cast(int) % 4 - 1)
    )
    data = prompts(600).with_columns(time=time)
    settings = {"columns": CLUSTER | {"time": "time"}, "given": {"now": NOW - timedelta(1)}}
    rules = [f"{ANY} >= 0.7", f"{ANY} >= 0.97"]
    for options in ({"watch": "day"}, {"confidence": 0.95}):
        assert each(gate(data, {"check": rules, **options}, **settings), "status") == ["pass", "fail"]


def test_bounds_let_equal_ratings_prove_a_mean():
    rules = ["mean(column=r) >= 4", *(f"mean(column=r, low=1, high=5) >= {bar}" for bar in (4, 4.9))]
    report = gate(pl.DataFrame({"r": [5] * 30}), *rules, confidence=0.95)
    assert each(report, "status") == ["inconclusive", "pass", "inconclusive"]


def test_a_column_of_zeros_keeps_its_declared_range():
    report = gate(pl.DataFrame({"r": [0] * 30}), "mean(column=r, low=0, high=10) <= 0.5", confidence=0.95)
    assert each(report, "status") == ["inconclusive"]


def test_the_contract_holds_a_column_to_its_bounds():
    data = pl.DataFrame({"r": [1, 5, 50, -1]})
    assert offences(gate(data, "mean(column=r, low=1, high=5) >= 4")) == {"r": [3, 4]}
    assert offences(gate(data, "mean(column=r, low=0) >= 4")) == {"r": [4]}
    with pytest.raises(modelgate.PolicyError, match="low= must be below high="):
        gate(data, "mean(column=r, low=5, high=1) >= 4")


def test_the_denominators_of_a_ratio_of_sums():
    rule = "sum_ratio(top=e, bottom=n) <= 0.15"
    assert each(gate(table("e n", (2, 20), (30, 0)), rule), "value") == [1.6]
    assert each(gate(table("e n", (0, 0), (0, 0)), rule), "reason") == ['"n" adds up to 0']
    assert offences(gate(table("e n", (2, 20), (1, -40)), rule)) == {"n": [2]}
    mostly_empty = table("e n", (1, 100), (2, 100), *[(0, 0)] * 50)
    assert each(gate(mostly_empty, rule, confidence=0.95), "status") == ["inconclusive"]
