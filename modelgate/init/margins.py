"""How far a second sample of the same data may stray from a trusted one.

Each bar leaves room for a second sample of half the size, and for values too rare to be in the first.
"""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from modelgate.engine.terms import Array
from modelgate.init.profile import END_VALUES, Profile
from modelgate.metrics.bins import MOST_CODES
from modelgate.metrics.drift import EMPTY_SHARE
from modelgate.tasks.column_names import with_word

# The variance of the gap between the two samples, over that of the trusted sample alone.
_VARIANCE = 3
_DEVIATIONS = 4
# If the trusted table lacks a value, another table of its size very seldom has it on this many rows.
_UNLUCKY_ROWS = 10
_LEAST_SHARE, _LEAST_PSI = 0.005, 0.2
# A column whose rows all moved into one decile has a PSI of about 8. Chance seldom gives over 6.
_MOST_PSI = 6.0
_RARE_BIN, _SMALL_BIN = 4, 20
_FEWEST_FOR_A_RANGE = 50
_FLAG_WORDS = ("is", "has", "flag", "label", "target", "truth", "prediction", "class", "y")


def rounded_up(value: float) -> float:
    """To two digits."""
    step = 10.0 ** (math.floor(math.log10(abs(value))) - 1) if value else 1
    return float(f"{math.ceil(value / step - 1e-9) * step:.2g}")


def _noise(count: int, rows: int) -> float:
    """How much the share of `count` rows may grow."""
    spread = math.sqrt(_VARIANCE * count * (1 - count / rows))
    return (_DEVIATIONS * spread + _UNLUCKY_ROWS) / rows


def missing_margin(column: Profile) -> float | None:
    """How much the share of missing values may grow. None if no table could exceed that."""
    missing = column.rows - column.summary.present
    margin = rounded_up(max(_noise(missing, column.rows), _LEAST_SHARE))
    present = column.summary.present
    if margin < present / column.rows:
        return margin
    # A column that has lost every value must still fail, unless chance could do that.
    return rounded_up(0.9 * present / column.rows) if not missing or present >= 2 * _UNLUCKY_ROWS else None


def unseen_bar(column: Profile) -> float | None:
    """As Good and Turing showed, new values are about as common as those that were seen just once."""
    if (counts := column.summary.counts) is None or counts.is_empty():
        return None
    once = int((counts["count"] == 1).sum())
    bar = rounded_up(max(once / column.rows + _noise(once, column.rows), _LEAST_SHARE))
    return bar if bar < 0.8 and 2 * once < column.summary.present else None


def psi_bar(column: Profile) -> float | None:
    """Noise alone gives PSI a chi-squared distribution, and more where a bin is empty in one table."""
    rows, counts = column.rows, column.summary.counts
    if column.has_long_integers:
        return None
    if counts is not None and (column.summary.ends is None or counts.height <= MOST_CODES):
        sizes, has_deciles = np.sort(counts["count"].to_numpy()), False
    else:
        sizes, has_deciles = np.full(10, column.summary.present / 10), True
    bins = len(sizes) + 1
    chance = _VARIANCE * (bins + _DEVIATIONS * math.sqrt(2 * bins)) / rows
    # The second sample may lack all of the rarest bins, and two of the small ones.
    small = sizes[(sizes >= _RARE_BIN) & (sizes < _SMALL_BIN)]
    in_empty_bins = (sizes[sizes < _RARE_BIN].sum() + small[-2:].sum() + _UNLUCKY_ROWS) / rows
    empty = in_empty_bins * max(math.log(_VARIANCE / rows / EMPTY_SHARE), 1)
    bar = rounded_up(max(chance + empty, _LEAST_PSI))
    if has_deciles:
        return min(bar, _MOST_PSI)
    return bar if bar < _MOST_PSI else None


def value_range(column: Profile, columns: int) -> tuple[float | None, float | None]:
    """The lowest and highest values to allow, or None for an end at which the table shows no limit.

    The range widens with the number of `columns`, since each is another chance of a false alarm.
    """
    ends = column.summary.ends
    if ends is None or len(column.sample) < _FEWEST_FOR_A_RANGE:
        return None, None
    values, extremes = column.sample.cast(float).to_numpy(), ends.to_numpy()
    is_whole, is_signed = column.summary.is_whole, extremes[0] < 0
    if not is_signed and extremes[-1] <= 1:
        return 0, (1 if not is_whole or _is_flag(column, float(values.mean())) else None)
    depth = _upper_end(-values, -extremes[END_VALUES - 1 :: -1], (0,), columns)
    low = None if depth is None else 0 - depth
    if not is_signed and (low is None or low < 0):
        low = 0 if is_whole or not _may_dip_below_zero(values) else None
    return low, _upper_end(values, extremes[-END_VALUES:], () if is_whole else (1, 100), columns)


def _is_flag(column: Profile, share_of_ones: float) -> bool:
    """A count of rare events may be only 0 or 1 so far. A count of common ones would have shown a 2."""
    expected_twos = column.summary.present * share_of_ones**2 / 2
    return bool(with_word([column.name], _FLAG_WORDS)) or (share_of_ones < 1 and expected_twos >= 5)


def _may_dip_below_zero(values: Array) -> bool:
    """Whether they look like a bell curve whose tail reaches 0. Amounts and durations stop short."""
    values = values / values.max()
    bell = NormalDist(values.mean(), values.std())
    # A bell curve would seldom lack five values that are expected below the lowest.
    return bell.mean < 6 * bell.stdev and len(values) * bell.cdf(values.min()) < 5


def _upper_end(values: Array, highest: Array, limits: tuple[int, ...], columns: int) -> float | None:
    """One of the natural `limits` if the values respect it, and otherwise a point far beyond their tail."""
    middle = float(np.median(values))
    limit = next((limit for limit in limits if highest[-1] <= limit), math.inf)
    # Values that crowd against a limit would have crossed it, if they could.
    crowding = np.count_nonzero(limit - values <= (limit - middle) / 3)
    if limit < math.inf and crowding >= max(20, len(values) / 10):
        return limit
    distances = highest - middle
    if distances[0] <= 0:
        return None
    # Hill's estimate of how heavy the tail is. Ties hide a tail, so there is a least factor too.
    heaviness = float(np.log(distances[1:] / distances[0]).mean())
    reach = (10 + 2 * math.log(columns)) * heaviness
    if reach > math.log(1000):
        return None
    if middle + distances[-1] * math.exp(reach) <= limit <= middle + 3 * distances[-1]:
        return limit
    end = middle + float(distances[-1]) * max(math.exp(reach), 3)
    return rounded_up(end) if abs(end) < 1e300 else None
