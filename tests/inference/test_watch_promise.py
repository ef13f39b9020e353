"""A quick run of the simulation of watches: a model at its bar rarely alarms, and a harmed one soon does."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulation import feeds
from benchmarks.simulation.watches import FALSE_ALARMS, Simulation

YEARS = 30
FEEDS = {feed.name: feed for feed in feeds.FEEDS}
# Where a normal deviate, or a bar that trusts its reference, alarms in many years.
HARDEST = (
    "accuracy 0.99",
    "AUC, rare positives",
    "skewed mean, at least, uneven",
    "PSI of a flag, small reference",
)


@pytest.fixture(autouse=True)
def small_populations(monkeypatch):
    monkeypatch.setattr(feeds, "ROWS", 20_000)


@pytest.mark.parametrize("name", HARDEST)
def test_a_model_at_the_bar_rarely_alarms(name):
    (share,) = Simulation(FEEDS[name]).false_alarms(YEARS, length=1)
    assert round(share * YEARS) <= stats.binom.ppf(0.95, YEARS, FALSE_ALARMS)


def test_a_harmed_model_alarms_within_two_weeks_and_clears_within_one():
    delays = Simulation(FEEDS["accuracy 0.9"]).delays(15)
    assert np.isfinite(delays).all()
    assert delays.watch <= 14
    assert delays.clearing <= 7
