"""A quick run of the simulation: a model exactly at the bar rarely passes, and a clearly good one does."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulation import worlds
from benchmarks.simulation.groups import simulate_groups
from benchmarks.simulation.scenarios import SCENARIOS
from benchmarks.simulation.trial import metric_of, simulate
from modelgate.metrics import registry

# Where the textbook interval, or a simpler one than ours, breaks the promise.
HARDEST = {
    "binary, nearly perfect": 30,
    "binary, weights that grow with errors": 30,
    "binary, pairs in clusters": 20,
    "multiclass, 30 classes": 400,
    "many_classes, 300 classes": 300,
    "regression, t(5) errors": 30,
    "evaluations, weights that grow with latency": 300,
    "ranking, nearly useless": 30,
    "drifting, whole reference": 100,
}


@pytest.fixture(autouse=True)
def small_populations(monkeypatch):
    monkeypatch.setattr(worlds, "ROWS", 20_000)


def assert_promise(cells):
    broken = [c for c in cells if c.false_pass * c.samples > stats.binom.ppf(0.95, c.samples, 0.05)]
    assert cells
    assert not broken


def cells_of(name, size, samples):
    return list(simulate(next(s for s in SCENARIOS if s.name == name), samples, [size]))


@pytest.mark.parametrize("name", HARDEST)
def test_a_model_at_the_bar_rarely_passes(name):
    assert_promise(cells_of(name, HARDEST[name], 100 if HARDEST[name] > 100 else 200))


def test_a_gap_or_ratio_at_the_bar_rarely_passes():
    assert_promise(list(simulate_groups("groups, two slices", 100, [30])))


def test_a_clearly_good_model_mostly_passes():
    shares = {cell.call: cell.good_pass for cell in cells_of("binary, typical", 1000, 50)}
    assert np.median(list(shares.values())) > 0.9
    assert min(shares.values()) > 0.2


def test_every_metric_with_an_interval_is_simulated():
    simulated = [metric_of(scenario, call) for scenario in SCENARIOS for call in scenario.calls]
    built_in = [metric for family in registry.FAMILIES.values() for metric in family]
    assert [metric.name for metric in built_in if not metric.exact and metric not in simulated] == []
