"""The detector's arithmetic, worked by hand."""

import math

import numpy as np
import pytest
from scipy import stats

from modelgate.inference import detector


def column(*values):
    return np.array(values, dtype=float)[:, None]


def detect(ratios, needed, counted=None):
    """Every size of miss gets the same e-values."""
    evidence = np.repeat(np.log(column(*ratios))[..., None], len(detector.SHIFTS), axis=2)
    alarms = detector.detect(evidence, column(*(counted or [1] * len(ratios))) > 0, needed)
    return alarms.raised[:, 0].tolist(), alarms.onset[0]


def test_the_evidence_of_a_rate_is_a_likelihood_ratio():
    # The standard error of 0.1 on 100 rows is 0.03, so the third size of miss is a rate of 0.13.
    evidence = detector.rate_evidence(column(20), column(100), column(0.1))
    assert evidence[0, 0, 2] == pytest.approx(20 * math.log(1.3) + 80 * math.log(0.87 / 0.9))


@pytest.mark.parametrize(("rows", "allowed"), [(1, 0.5), (50, 0.01), (200, 0.1), (30, 0.97)])
def test_the_evidence_of_a_rate_is_fair_at_the_bar_and_less_within_it(rows, allowed):
    bad = np.arange(rows + 1.0)
    ratios = np.exp(detector.rate_evidence(bad, np.array(rows), np.array(allowed)))
    assert stats.binom.pmf(bad, rows, allowed) @ ratios == pytest.approx(np.ones(5))
    assert (stats.binom.pmf(bad, rows, allowed * 0.9) @ ratios < 1).all()


def test_the_evidence_of_a_deviate():
    assert detector.normal_evidence(np.array(2.0)) == pytest.approx([0.46875, 0.875, 1.5, 2, 0])


def test_evidence_grows_by_one_and_is_then_multiplied():
    # 0.5, then 1.5 × 2 = 3, then 4 × 3 = 12, then 13 × 0.5 = 6.5.
    assert detect([0.5, 2, 3, 0.5], 11.9) == ([False, False, True, False], 1)
    assert detect([0.5, 2, 3, 0.5], 12.1)[0] == [False] * 4


def test_a_period_that_does_not_count_changes_nothing():
    assert detect([3, 1e-9, 3, 1e-9], 11.9, counted=[1, 0, 1, 0])[0] == [False, False, True, True]


def test_evidence_is_capped_so_that_an_alarm_ends():
    # The cap is 100. Then come 101 × 0.2 = 20.2, and 21.2 × 0.2 = 4.24.
    assert detect([1e9, 1e9, 0.2, 0.2], 10)[0] == [True, True, True, False]


def test_a_second_alarm_has_its_own_onset():
    assert detect([99, 1e-9, 0.5, 4, 4], 10) == ([True, False, False, False, True], 3)


def test_a_deviate_is_the_smaller_of_two():
    deviates = detector.deviate_from_variance(column(2, 2), column(7, 1), column(21, 21), column(1, 1) > 0)
    # First its own variance of 7 decides, and then the usual one, which is 4.
    assert deviates[:, 0] == pytest.approx([math.sqrt(20 * math.log(1 + 4 / 140)), 1])


def test_a_normal_interval_gives_the_usual_deviate():
    shortfall = column(-9, -1, 0.5, 5, 14, 99)
    found = detector.deviate_from_interval(lambda tail: shortfall - 2 * stats.norm.isf(tail))
    assert found[:, 0] == pytest.approx([-3, -0.5, 0.25, 2.5, 7, 8], abs=0.01)
