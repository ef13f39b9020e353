"""A mean's interval from one pass, against the one that a second pass gives."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import modelgate
from modelgate.engine import local, spread
from modelgate.engine.local import LocalBatches
from modelgate.engine.spread import CentralMoments
from modelgate.engine.sums import Extremes
from modelgate.engine.terms import Column
from modelgate.engine.view import Selection

ROWS = 200_000
DRAWS = {
    "normal": lambda random: random.normal(1e6, 1, ROWS),
    "skewed": lambda random: random.normal(size=ROWS) ** 2,
    "heavy-tailed": lambda random: random.lognormal(0, 0.8, ROWS),
    "in order": lambda random: np.sort(random.exponential(size=ROWS)),
}


def test_the_moments_of_parts_merge_into_those_of_the_whole():
    random = np.random.default_rng(0)
    values, slices = np.sort(random.gamma(2, 3, 300)) + 1e6, random.integers(2, size=300)
    table = LocalBatches.of(list(pl.DataFrame({"x": values, "slice": slices}).iter_slices(7)))
    (found,) = table.answer([CentralMoments(Selection(table, None, "slice", 3), Column("x"))])
    for number in (0, 1):
        own = values[slices == number]
        expected = [len(own), own.sum(), *(len(own) * stats.moment(own, [2, 3, 4]))]
        assert np.array(found)[:, number] == pytest.approx(expected, rel=1e-7)
    assert not np.array(found)[:, 2].any()


def reach_and_passes(monkeypatch, values):
    passes, answer = [], LocalBatches.answer
    with monkeypatch.context() as patch:
        patch.setattr(local, "CHUNK_ROWS", 30_000)
        patch.setattr(LocalBatches, "answer", lambda *given: passes.append(1) or answer(*given))
        _, value, low, high, *_ = modelgate.evaluate({"x": values}, "mean(column=x)").row(0)
    return np.array([value - low, high - value]), len(passes)


@pytest.mark.parametrize("draw", DRAWS)
def test_one_pass_gives_an_interval_that_is_no_narrower_and_hardly_wider(monkeypatch, draw):
    values = DRAWS[draw](np.random.default_rng(0))
    quick, one = reach_and_passes(monkeypatch, values)
    monkeypatch.setattr(spread, "FEWEST_ROWS", np.inf)
    exact, two = reach_and_passes(monkeypatch, values)
    assert (one, two) == (1, 2)
    assert (exact <= quick).all()
    assert (quick <= 1.01 * exact).all()


def test_a_mean_that_a_few_rows_dominate_takes_the_second_pass(monkeypatch):
    values = np.append(np.random.default_rng(0).normal(size=ROWS), 1000)
    assert reach_and_passes(monkeypatch, values)[1] == 2


@pytest.mark.parametrize("in_order", [False, True])
def test_extremes_by_slice_see_every_row(in_order):
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"x": random.normal(size=50_000), "slice": random.integers(5, size=50_000)})
    table = LocalBatches.of([frame.sort("slice") if in_order else frame])
    (found,) = table.answer([Extremes(Selection(table, None, "slice", 5), Column("x"))])
    expected = frame.group_by("slice").agg(low=pl.min("x"), high=pl.max("x")).sort("slice")
    assert np.array_equal(found, [expected["low"], expected["high"]])
