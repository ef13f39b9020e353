"""Scores every slice of one column or two from sums over their bins. This only proposes candidates."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from modelgate.engine.terms import Array
from modelgate.engine.threads import in_parallel
from modelgate.slice_search.bins import Binned

# Only this many columns are paired, since the number of pairs grows with the square.
MOST_PAIRED = 24
# About what the best slice scores by luck. Weaker candidates would only make the others harder to prove.
_LUCK = -4.0


class _Best(NamedTuple):
    score: float
    # A slice of each of these columns.
    columns: tuple[int, ...]
    slices: tuple[int, ...]


def candidates(columns: Sequence[Binned], harm: Callable[[Array], Array], least: int, most: int) -> list[str]:
    """The SQL of the best slice, then of the best among the other rows, so that no two say the same.

    `harm` takes a mask of rows, and gives how much each of them worsens the metric over those rows.
    """
    found: list[str] = []
    left = np.full(len(columns[0].codes) if columns else 0, True)
    while len(found) < most and np.count_nonzero(left) >= 2 * least:
        best = _best(columns, np.flatnonzero(left), harm(left), least)
        if best.score <= (_LUCK if found else -math.inf):
            break
        chosen = [(columns[c], s) for c, s in zip(best.columns, best.slices, strict=True)]
        found.append(" and ".join(column.clauses[s] for column, s in chosen))
        left &= ~np.all([(column.members[s] > 0)[column.codes] for column, s in chosen], axis=0)
    return found


def _best(columns: Sequence[Binned], rows: Array, harm: Array, least: int) -> _Best:
    codes = [column.codes[rows] for column in columns]
    harm = harm / (abs(harm).max() or 1.0)
    weights = (None, harm, harm**2)

    def best_of(key: tuple[int, ...]) -> _Best:
        members = [columns[i].members for i in key]
        shape = [each.shape[1] for each in members]
        cell = codes[key[0]] if len(key) == 1 else codes[key[0]] * np.uint16(shape[1]) + codes[key[1]]
        cell = cell.astype(np.intp)
        by_bin = np.array([np.bincount(cell, w, math.prod(shape)) for w in weights]).reshape(3, *shape)
        by_slice = (by_bin if len(key) == 1 else members[0] @ by_bin) @ members[-1].T
        evidence = _evidence(by_slice, by_bin.reshape(3, -1).sum(axis=1), least)
        slices = np.unravel_index(evidence.argmax(), evidence.shape)
        # What the best of so many would score by luck. It keeps a second column out unless it matters.
        tried = math.prod(len(each) * len(columns) for each in members)
        return _Best(float(evidence[slices]) - 2 * math.log(tried), key, tuple(map(int, slices)))

    alone = sorted(in_parallel(best_of, [(i,) for i in range(len(columns))]), key=lambda best: -best.score)
    pairs = combinations(sorted(best.columns[0] for best in alone[:MOST_PAIRED]), 2)
    return max([alone[0], *in_parallel(best_of, pairs)], key=lambda best: best.score)


def _evidence(by_slice: Array, totals: Array, least: int) -> Array:
    """z² for each slice that does more harm than the rest. Harm adds up to 0 over all rows."""
    (rows, harm, squares), (all_rows, _, all_squares) = by_slice, totals
    own = squares * (1 - squares / all_squares)
    pooled = all_squares * rows / all_rows * (1 - rows / all_rows)
    # With the slice's own variance, taking in harmless rows would cost it nothing. With the whole table's,
    # a single outlier would make a slice look weak. Their geometric mean has neither fault.
    variance = np.sqrt(own * pooled)
    allowed = (rows >= least) & (rows <= all_rows - least) & (harm > 0) & (own > 1e-9)
    return np.where(allowed, harm * harm / variance, -np.inf)
