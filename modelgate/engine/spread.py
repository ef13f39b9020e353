"""A mean and the moments about it from one pass, which can spare its interval a second one."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from modelgate.engine.kernels.counting import add_products, add_up
from modelgate.engine.rows import Batch, Rows
from modelgate.engine.sums import BySlice, Powers
from modelgate.engine.terms import Array, Term
from modelgate.engine.view import Selection

# Σ|u|³ does not merge, but it is at most √(Σu²·Σu⁴). That bound stands in for it only in slices with so many
# rows, and so little of their variance in a few of them, that it widens an interval by about 1% at most.
FEWEST_ROWS = 100_000
MOST_CONCENTRATION = 0.02


class Central(NamedTuple):
    """By slice: the rows, their total, and the sums of powers of their distances from the mean."""

    rows: Array
    total: Array
    second: Array
    third: Array
    fourth: Array

    def powers(self, *, cubed: bool) -> Powers | None:
        """What `Moments` gives for the mean's gradient, if that is known well enough."""
        concentration = np.sqrt(self.fourth) / self.second
        is_close = (self.rows >= FEWEST_ROWS) & (concentration > 0) & (concentration <= MOST_CONCENTRATION)
        if not np.isfinite(self).all() or (cubed and not (is_close | (self.rows == 0)).all()):
            return None
        rows, bound = self.rows.clip(1), np.sqrt(self.second) * np.sqrt(self.fourth)
        sums = self.rows, 0 * rows, self.second / rows**2, self.third / rows**3, bound / rows**3
        return Powers(*(own[:, None] for own in sums))


@dataclass(frozen=True)
class CentralMoments(BySlice):
    """The mean and moments of unweighted rows. Parts merge exactly, by the binomial theorem (Pébay, 2008)."""

    term: Term

    def partial(self, batch: Batch) -> Central:
        rows = batch.rows(self.selection)
        values, add = rows.array(self.term), partial(add_products, rows.slice, self.width)
        total = add_up(rows.slice, self.width, values, rows.count)
        distance = values - (total / rows.sizes.clip(1)).take(rows.slice)
        square = distance * distance
        second = add_up(rows.slice, self.width, square, rows.count)
        return Central(rows.sizes, total, second, add(square, distance), add(square, square))

    def merge(self, parts: list[Central]) -> Central:
        rows, total, second, third, fourth = np.array(parts).swapaxes(0, 1)
        mean = total.sum(axis=0) / rows.sum(axis=0).clip(1)
        shift = np.where(rows > 0, total / rows.clip(1) - mean, 0.0)
        fourth = fourth + shift * (4 * third + shift * (6 * second + rows * shift**2))
        third = third + shift * (3 * second + rows * shift**2)
        second = second + rows * shift**2
        return Central(*np.sum([rows, total, second, third, fourth], axis=1))


@dataclass(frozen=True)
class MeanGradient(Term):
    """The gradient of a mean, with the moments that were found along with that mean."""

    term: Term
    selection: Selection
    central: Central = field(compare=False)

    def values(self, rows: Rows) -> Any:
        return rows[self.term]
