import numpy as np
import pytest
from scipy import stats

from modelgate.inference.distributions import normal_p_value, normal_quantile, t_p_value, t_quantile
from modelgate.inference.interval import FEWEST_UNITS

TAILS = [0.25, 0.05, 0.025, 0.005, 1e-4, 1e-8]


@pytest.mark.parametrize("tail", TAILS)
def test_quantiles(tail):
    assert normal_quantile(tail) == pytest.approx(stats.norm.isf(tail))
    freedom = np.array([1, 2, FEWEST_UNITS - 1, 50, 1e3, 1e7])
    assert t_quantile(tail, freedom) == pytest.approx(stats.t.isf(tail, freedom), rel=1e-3)


def test_the_t_quantile_is_close_with_few_degrees_of_freedom():
    freedom = np.arange(3, 20)
    assert t_quantile(0.025, freedom) == pytest.approx(stats.t.isf(0.025, freedom), rel=2e-3)


def test_p_values():
    statistic = np.array([0, 0.1, 1, 2, 3, 6])
    assert normal_p_value(statistic) == pytest.approx(2 * stats.norm.sf(statistic))
    for freedom, tolerance in ((1, 1e-9), (2, 1e-9), (3, 0.01), (5, 1e-3), (19, 1e-5), (1e6, 1e-6)):
        found = t_p_value(statistic, np.full(len(statistic), freedom))
        assert found == pytest.approx(2 * stats.t.sf(statistic, freedom), rel=tolerance)
