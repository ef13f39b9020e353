"""Scores every slice of one column or two from sums over their bins. It proposes, and proves nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from modelgate.gate.weak_slices.bins import Binned
from modelgate.summary.terms import Array
from modelgate.summary.threads import in_parallel

# Pairs grow with the square of this.
MOST_PAIRED = 24
# About what the best slice scores by luck. Each further candidate would only make proof harder.
_LUCK = -4.0


class _Best(NamedTuple):
    score: float
    # A slice of each of these columns.
    columns: tuple[int, ...]
    slices: tuple[int, ...]


class Scan:
    def __init__(self, columns: Sequence[Binned], harm: Array, least: int) -> None:
        self._columns, self._least = columns, least
        self._harm = harm / (abs(harm).max() or 1.0)
        self._squares = self._harm**2
        # For each column and pair: the rows, their harm and its squares, by bin.
        self._sums = self._add_up([(i,) for i in range(len(columns))], slice(None))
        ranked = sorted(map(self._best, self._sums), key=lambda best: -best.score)
        paired = sorted(best.columns[0] for best in ranked[:MOST_PAIRED])
        self._sums |= self._add_up(list(combinations(paired, 2)), slice(None))
        limit = f"pairs come from the {MOST_PAIRED} columns that look weakest alone; --column chooses others"
        self.notes = (limit,) if len(columns) > MOST_PAIRED else ()

    def candidates(self, most: int) -> list[str]:
        """The SQL of the best slice, then of the best among the other rows, so that none is an echo."""
        found: list[str] = []
        left = np.full(len(self._harm), True)
        while self._sums and len(found) < most:
            best = max(in_parallel(self._best, self._sums), key=lambda best: best.score)
            if best.score <= (_LUCK if found else -math.inf):
                break
            chosen = [(self._columns[c], s) for c, s in zip(best.columns, best.slices, strict=True)]
            found.append(" and ".join(column.clauses[s] for column, s in chosen))
            inside = np.all([(column.members[s] > 0)[column.codes] for column, s in chosen], axis=0)
            for key, sums in self._add_up(list(self._sums), np.flatnonzero(inside & left)).items():
                self._sums[key] -= sums
            left &= ~inside
        return found

    def _add_up(self, keys: Sequence[tuple[int, ...]], rows: Any) -> dict[tuple[int, ...], Array]:
        codes = [column.codes[rows] for column in self._columns]
        weights = (None, self._harm[rows], self._squares[rows])

        def add_up(key: tuple[int, ...]) -> Array:
            shape = [self._columns[i].members.shape[1] for i in key]
            cell = codes[key[0]] if len(key) == 1 else codes[key[0]] * np.uint16(shape[1]) + codes[key[1]]
            cell = cell.astype(np.intp)
            return np.array([np.bincount(cell, w, math.prod(shape)) for w in weights]).reshape(3, *shape)

        return dict(zip(keys, in_parallel(add_up, keys), strict=True))

    def _best(self, key: tuple[int, ...]) -> _Best:
        sums, members = self._sums[key], [self._columns[i].members for i in key]
        all_rows, all_harm, all_squares = sums.reshape(3, -1).sum(axis=1)
        rows, harm, squares = (sums if len(key) == 1 else members[0] @ sums) @ members[-1].T
        with np.errstate(all="ignore"):
            # By squares, not rows: rows that the metric ignores, as recall does negatives, have none.
            share = squares / all_squares
            excess, variance = harm - share * all_harm, squares * (1 - share)
            allowed = (rows >= self._least) & (rows <= all_rows - self._least) & (variance > 1e-9)
            evidence = np.where(allowed & (excess > 0), excess * excess / variance, -np.inf)
        slices = np.unravel_index(evidence.argmax(), evidence.shape)
        # What the best of so many would score by luck. It keeps a second column out unless it matters.
        tried = math.prod(len(each) * len(self._columns) for each in members)
        return _Best(float(evidence[slices]) - 2 * math.log(tried), key, tuple(map(int, slices)))
