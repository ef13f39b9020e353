"""Gaps and ratios between slices."""

import numpy as np
import polars as pl
import pytest
from fairlearn import metrics as fair

from modelgate.inference import across
from tests.metrics.tables import measure, result, rows, table

RATES = {
    "selection_rate": fair.selection_rate,
    "recall": fair.true_positive_rate,
    "fpr": fair.false_positive_rate,
    "fnr": fair.false_negative_rate,
    "specificity": fair.true_negative_rate,
}


@pytest.mark.parametrize("weighted", [False, True])
def test_group_rates_gaps_and_ratios_agree_with_fairlearn(weighted):
    data = table("binary")
    weights = {name: {"sample_weight": data["weight"].to_numpy()} for name in RATES if weighted}
    expected = fair.MetricFrame(
        metrics=RATES,
        y_true=data["label"].to_numpy(),
        y_pred=(data["score"] >= 0.5).cast(int).to_numpy(),
        sensitive_features=data["region"].to_list(),
        sample_params=weights,
    )
    forms = ("{}", "gap({})", "ratio({})", "ratio({}, to=east)")
    calls = [form.format(name) for name in RATES for form in forms]
    found = measure("binary", calls, data, by="region", columns={"weight": "weight"} if weighted else {})
    for name in RATES:
        east, *others = groups = expected.by_group[name].to_list()
        references = (
            groups,
            [expected.difference()[name]],
            [expected.ratio()[name]],
            np.divide(others, east),
        )
        for form, reference in zip(forms, references, strict=True):
            frame = found[form.format(name)]
            assert frame["value"].to_list() == pytest.approx(reference)
            assert (
                (frame["low"] <= frame["value"]) & (frame["value"] <= frame["high"].fill_null(np.inf))
            ).all()


def test_the_gap_of_two_rates_has_newcombes_upper_end():
    data = rows("prediction group", (56, 1, "a"), (14, 0, "a"), (48, 1, "b"), (32, 0, "b"))
    a, b = measure("binary", ["selection_rate"], data.with_columns(time=None), by="group")[
        "selection_rate"
    ].to_dicts()
    found = result({"check": "gap(selection_rate) <= 0.1", "by": "group"}, data)
    assert found.high == pytest.approx(0.2 + np.hypot(a["high"] - 0.8, 0.6 - b["low"]))


def test_many_slices_give_nearly_the_ends_that_all_pairs_do(monkeypatch):
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(300), random.integers(20, 400, 300))
    data = pl.DataFrame({"group": group, "prediction": random.random(len(group)) < 0.3 + group / 600})

    def ends():
        checks = ({"check": f"{how}(selection_rate) >= 0", "by": "group"} for how in ("gap", "ratio"))
        return [end for check in checks for found in [result(check, data)] for end in (found.low, found.high)]

    few = ends()
    monkeypatch.setattr(across, "ALL_PAIRS", 1000)
    assert few == pytest.approx(ends(), abs=1e-3)


def test_a_ratio_of_nothing_is_undefined():
    data = rows("prediction group", (5, 0, "a"), (5, 0, "b"))
    for rule in ("ratio(selection_rate) >= 0.8", "ratio(selection_rate, to=a) >= 0.8"):
        assert result({"check": rule, "by": "group"}, data).status == "undefined"
