"""Gives each row the value of its cell on a curve, to within 1% of a typical value, from its score alone.

Following millions of rows through a sort takes three times the memory of a plain sort, and twice as long.
Here scores are put in narrow buckets, and a table holds one value for each bucket and class. Only the rows
of a bucket whose values differ too much are searched for among the steps.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from modelgate.engine.curve import Curve, Steps, StepTerms
from modelgate.engine.rows import Rows
from modelgate.engine.terms import Array, Term

# How far the values in a bucket may differ, as a share of the root mean square of all rows' values.
TOLERANCE = 0.01
# A bucket is a Float32's sign, its exponent, and the first 10 bits of its digits.
_BITS = 19


def _bucket(scores: Array) -> Array:
    """Buckets count up as scores fall."""
    bits: Array = np.subtract(0.0, scores, dtype=np.float32).view(np.int32)
    bits ^= (bits >> 31) & 0x7FFFFFFF
    bits >>= 32 - _BITS
    bits += 1 << (_BITS - 1)
    return bits


@dataclass(frozen=True, eq=False)
class StepTable(Term):
    positive: Term
    score: Term
    # By bucket and class. NaN where the row must be searched for.
    table: Array
    # The steps that such rows can have: minus their scores, and the values of their three cells.
    keys: Array
    cells: Array

    @classmethod
    def of(cls, curve: Curve, cells: StepTerms, positive: Term, score: Term, rows: float) -> StepTable:
        """The curve is that of one slice, with so many unweighted rows."""

        def describe(steps: Steps) -> tuple[Array, Array, Array]:
            values = cells(steps)
            return steps.score(), np.array(values, dtype=np.float32), steps.sum_squares(values)

        scores, values, squares = (
            np.concatenate(own, axis=-1) for own in zip(*curve.map(describe), strict=True)
        )
        buckets = _bucket(scores)
        starts = np.flatnonzero(np.append(True, buckets[1:] != buckets[:-1]))
        own = buckets[starts]
        # A negative that is below all the steps of its bucket belongs to the first step of the next.
        following = values[2, np.append(starts[1:], len(scores) - 1)]
        low, high = (_by_class(extreme, values, starts, following) for extreme in (np.minimum, np.maximum))
        is_rough = ~(high - low <= TOLERANCE * math.sqrt(squares.sum() / rows))

        table = np.zeros((1 << _BITS, 2), dtype=np.float32)
        table[: own[-1], 0] = values[2, starts].repeat(np.diff(own, prepend=0))
        table[own] = np.where(is_rough, np.nan, (low + high) / 2)
        needed = is_rough.any(axis=1).repeat(np.diff(starts, append=len(scores)))
        needed |= np.roll(needed, 1)
        return cls(positive, score, table.ravel(), -scores[needed], values[:, needed])

    def values(self, rows: Rows) -> Array:
        scores, positive = rows.array(self.score), rows.array(self.positive)
        values: Array = self.table.take(2 * _bucket(scores) + positive).astype(float)
        if len(rough := np.flatnonzero(np.isnan(values))):
            keys = -scores[rough]
            step = self.keys.searchsorted(keys)
            values[rough] = self.cells[np.where(positive[rough], 0, 1 + (self.keys[step] != keys)), step]
        return values


def _by_class(extreme: np.ufunc, values: Array, starts: Array, following: Array) -> Array:
    """The extreme value that a negative can have in each bucket, and a positive."""
    positive, tied, between = extreme.reduceat(values, starts, axis=1)
    return np.stack([extreme.reduce([tied, between, following]), positive], axis=1)
