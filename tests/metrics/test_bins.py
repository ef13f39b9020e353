"""The bins of a drifting number: by slice, from a sample, and shared by several of today's slices."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from scipy.spatial.distance import jensenshannon
from scipy.stats import ks_2samp

from modelgate.engine import distinct
from modelgate.engine.local import LocalBatches
from modelgate.engine.reducer import Engine
from modelgate.engine.terms import Column
from modelgate.engine.view import Selection, View
from modelgate.metrics import bins, registry
from modelgate.metrics.definition import Call
from tests.helpers import by_slice, each, gate
from tests.metrics.tables import shrink_batches

RULE = "js_distance(column=x) <= 0.1"
ROWS = 3000
RANDOM = np.random.default_rng(0)
NORMAL, CHANCE = RANDOM.normal(size=ROWS), RANDOM.random(ROWS)
# The sample takes every other row, so it knows nothing of these.
UNSAMPLED = np.arange(ROWS) % 2 == 1
COLUMNS = {
    "normal": NORMAL,
    "sorted": np.sort(NORMAL),
    "gaps": np.where(CHANCE < 0.1, np.nan, NORMAL)[:-7],
    "ties": (NORMAL * 8).round(),
    "mostly zero": np.where(CHANCE < 0.7, 0, NORMAL),
    "two common values": np.where(CHANCE < 0.4, np.sign(NORMAL), NORMAL),
    "codes": NORMAL.round(),
    "a code that the sample lacks": np.append(NORMAL.round()[:-1], 99),
    "deciles far from the sample's": NORMAL + 3 * UNSAMPLED,
    "a common value that the sample lacks": np.where(UNSAMPLED & (CHANCE < 0.25), 0, NORMAL),
    "common only in the sample": np.where(~UNSAMPLED & (CHANCE < 0.15), 0, NORMAL),
}
SAMPLE_MISLEADS = list(COLUMNS)[-4:]


def distance(now, before):
    """The bins as the manual defines them."""
    known = before[~np.isnan(before)]
    values, counts = np.unique(known, return_counts=True)
    singles = edges = values
    if len(values) > 20:
        singles = values[10 * counts >= len(known)]
        rest = known[~np.isin(known, singles)]
        edges = np.percentile(rest, np.arange(10, 100, 10), method="averaged_inverted_cdf")

    def names(column):
        return [str(x) if np.isnan(x) or x in singles else f"bin {np.sum(x > edges)}" for x in column + 0]

    now, before = names(now), names(before)
    return jensenshannon(
        *([own.count(name) for name in sorted({*now, *before})] for own in (now, before)), base=2
    )


@pytest.mark.parametrize("name", COLUMNS)
def test_a_sample_changes_only_whether_the_column_is_sorted(name, monkeypatch):
    shrink_batches(monkeypatch, rows=500, piece=500)
    monkeypatch.setattr(distinct, "SAMPLE_STEP", 2)
    sorts, by_sorting = [], bins._by_sorting
    monkeypatch.setattr(bins, "_by_sorting", lambda *given: sorts.append(1) or by_sorting(*given))
    before = COLUMNS[name]
    now = np.append(before[:300], NORMAL[:200] + 1)
    report = gate({"x": now}, RULE, given={"drift_from": {"x": before}})
    assert each(report, "value") == approx([distance(now, before)])
    assert bool(sorts) == (name in SAMPLE_MISLEADS)


def stacked(columns):
    return pl.concat(pl.DataFrame({"x": own}).with_columns(g=pl.lit(name)) for name, own in columns.items())


def test_each_slice_has_the_bins_of_its_own_reference(monkeypatch):
    shrink_batches(monkeypatch, rows=500, piece=100)
    before = {name: own[:400] for name, own in COLUMNS.items()} | {"empty": np.full(9, np.nan)}
    now = {name: np.append(own[:60], NORMAL[:40] + 1) for name, own in before.items()}
    report = gate(stacked(now), {"check": RULE, "by": "g"}, given={"drift_from": stacked(before)})
    assert by_slice(report) == approx({name: distance(now[name], before[name]) for name in now})


def test_a_small_slice_cannot_hide_within_one_bin_of_the_whole():
    before = {"large": NORMAL, "small": 50 + NORMAL[:100]}
    now = before | {"small": 500 + NORMAL[:100]}
    report = gate(stacked(now), {"check": RULE, "by": "g"}, given={"drift_from": stacked(before)})
    assert by_slice(report, "status") == {"large": "pass", "small": "fail"}


@pytest.mark.parametrize("slices", [1, 3])
@pytest.mark.parametrize("name", ["js_distance", "ks_distance"])
def test_todays_slices_take_the_references_in_turn(name, slices):
    def view(parts):
        frame = pl.concat(pl.DataFrame({"x": own}).with_columns(slice=at) for at, own in enumerate(parts))
        selection = Selection(LocalBatches.of([frame]), slice="slice", slice_count=len(parts))
        return View(selection, {"column": Column("x")})

    before = [NORMAL[:200] + at for at in range(slices)]
    now = [NORMAL[200:300] + at / 3 for at in range(2 * slices)]
    (metric,) = registry.find(name)
    with np.errstate(all="ignore"):
        estimate = Engine().run(metric.measure(replace(view(now), reference=view(before)), Call(metric)))
        assert all(estimate.ends(0.025)[1] > estimate.value)
    expected = distance if name == "js_distance" else lambda *pair: ks_2samp(*pair).statistic
    assert estimate.value == approx([expected(own, before[at % slices]) for at, own in enumerate(now)])
    assert estimate.explain([2 * slices - 1])[0][0].before == approx(0.1, abs=0.006)
