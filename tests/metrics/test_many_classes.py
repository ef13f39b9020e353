"""A class costs nothing in a slice that lacks it, and the results do not depend on that."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import f1_score

import modelgate
from modelgate.metrics import confusion_matrix, naive
from modelgate.metrics.slice_classes import SliceClasses


def table(rows, classes, slices, seed=0):
    random = np.random.default_rng(seed)
    label, wrong, other = random.integers(classes, size=(3, rows))
    return pl.DataFrame(
        {
            "label": label,
            "prediction": np.where(random.random(rows) < 0.7, label, wrong),
            "old": np.where(random.random(rows) < 0.6, label, other),
            # Half of the rows are in one slice, which has nearly every class.
            "slice": random.integers(slices, size=rows) * (random.random(rows) < 0.5),
            "w": random.random(rows),
            "user": random.integers(rows // 4, size=rows),
            "category": [f"c{number}" for number in other],
        }
    )


def results(data, rules, roles=None, drift_from=None, **settings):
    policy = {
        "task": "multiclass",
        "columns": {"label": "label", "prediction": "prediction", **(roles or {})},
        "checks": [{"check": rule, "by": "slice", "min_rows": 1} for rule in rules],
        **settings,
    }
    report = modelgate.check(data, policy, drift_from=drift_from)
    assert report.verdict != "invalid"
    return [result for result in report.to_dict()["checks"] if result["slice"]]


def test_values_match_the_references():
    data, before = table(600, 40, 30), table(600, 45, 30, seed=1)
    rules = ["f1(average=macro) >= 0.5", "js_distance(column=category) <= 0.5"]
    found = results(data, rules, drift_from=before)
    for f1, js in zip(found[:30], found[30:], strict=True):
        now, then = (each.filter(slice=int(f1["slice"]["slice"])) for each in (data, before))
        assert f1["value"] == pytest.approx(f1_score(now["label"], now["prediction"], average="macro"))
        counts = [[(each["category"] == f"c{n}").sum() for n in range(45)] for each in (now, then)]
        assert js["value"] == pytest.approx(jensenshannon(*counts, base=2))


@pytest.mark.parametrize("roles", [{}, {"weight": "w", "cluster": "user"}])
def test_listing_every_class_changes_nothing(roles, monkeypatch):
    metrics = ["f1(average=macro)", "specificity(average=micro)", "specificity(average=weighted)"]
    rules = [f"{metric} >= {bar}" for metric in metrics for bar in ("baseline", "naive")]

    rules += ["mcc >= 0.5", "specificity(class=3) >= 0.5"]

    def run():
        found = results(table(600, 40, 30), rules, roles, baseline={"prediction": "old"})
        ends = [each.get(key) or [None] * 2 for each in found for key in ("interval", "difference_interval")]
        return [each[key] for each in found for key in ("status", "value", "bar")] + np.ravel(ends).tolist()

    occurring = run()
    for module in (confusion_matrix, naive):
        monkeypatch.setattr(module, "classes_in", lambda tally: SliceClasses(*tally.shape[:2]))
    assert occurring == pytest.approx(run(), abs=1e-7)


def test_memory_follows_the_cells_that_occur():
    data, before = table(20_000, 4000, 4000), table(20_000, 4000, 4000, seed=1)
    tracemalloc.start()
    try:
        rules = ["f1(average=macro) >= baseline", "psi(column=category) <= 1"]
        results(data, rules, drift_from=before, baseline={"prediction": "old"})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # A single table of every class in every slice would take over 110 MB.
    assert peak < 90e6
