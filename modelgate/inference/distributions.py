"""The normal and Student's t distributions, as far as intervals and tests need them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelgate.engine.terms import Array


def normal_quantile(tail: float) -> float:
    """The z that is exceeded with probability `tail`."""
    from statistics import NormalDist

    return -NormalDist().inv_cdf(tail)


def t_quantile(tail: float, freedom: Array) -> Array:
    """Exact for one and two degrees of freedom, and a Cornish–Fisher series from there."""
    z = normal_quantile(tail)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    series = np.polyval(terms[::-1], 1 / np.maximum(freedom, 1))
    one, two = 1 / math.tan(math.pi * tail), (1 - 2 * tail) / math.sqrt(2 * tail * (1 - tail))
    return np.where(freedom <= 1, one, np.where(freedom == 2, two, series))


def normal_p_value(z: Array) -> Array:
    """Two-sided."""
    return np.array([math.erfc(x) for x in (abs(z) / math.sqrt(2)).tolist()])


def t_p_value(t: Array, freedom: Array) -> Array:
    """Two-sided. Exact for one and two degrees of freedom; then Hill's (1970) normal deviate."""
    a = freedom - 0.5
    b = 48 * a * a
    y: Any = np.minimum(a * np.log1p(t * t / freedom), 1e4)
    z = (((((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3) / b + 1) * np.sqrt(y)
    one, two = 1 - 2 / math.pi * np.arctan(abs(t)), 1 - np.sqrt(1 - 2 / (2 + t * t))
    return np.where(freedom == 1, one, np.where(freedom == 2, two, normal_p_value(z)))
