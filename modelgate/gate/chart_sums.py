"""The mergeable summaries that charts are made from."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array, Term
from modelgate.engine.view import Selection

QUANTILES = 4096


@dataclass(frozen=True)
class RoughQuantiles(Reducer):
    """Rough quantiles of `values`, evenly spaced, on the rows where `among` holds."""

    selection: Selection
    values: Term
    among: Term | None = None

    def partial(self, batch: Batch) -> tuple[Array, Array]:
        """Some values, and how many rows each stands for."""
        rows = batch.rows(self.selection)
        values = rows.array(self.values)
        if self.among is not None:
            values = values.compress(rows.array(self.among))
        if len(values) <= QUANTILES:
            return values, np.ones(len(values))
        # Rows are taken at random, since every nth row could always fall on the same day of the week.
        chosen = np.random.default_rng(0).integers(len(values), size=QUANTILES)
        return values[chosen], np.full(QUANTILES, len(values) / QUANTILES)

    def merge(self, parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        values, rows = map(np.concatenate, zip(*parts, strict=True))
        if len(values) <= QUANTILES:
            return values, rows
        order = values.argsort()
        reached, each = rows[order].cumsum(), rows.sum() / QUANTILES
        middles = reached.searchsorted((np.arange(QUANTILES) + 0.5) * each)
        return values[order[middles]], np.full(QUANTILES, each)

    def finish(self, state: tuple[Array, Array]) -> Array:
        return state[0]


@dataclass(frozen=True)
class ScoreBins(Reducer):
    """The weight and the weighted sum of scores from each edge up to the next, and below the first."""

    selection: Selection
    score: Term
    among: Term
    edges: tuple[float, ...]

    def partial(self, batch: Batch) -> Array:
        # Sorting a batch is several times quicker than searching the edges for each of its rows.
        rows = batch.rows(self.selection)
        among = rows.array(self.among)
        score = rows.array(self.score).compress(among)
        if self.selection.weight is None:
            score.sort()
        else:
            order = score.argsort()
            score, weight = score[order], rows.array(self.selection.weight).compress(among)[order]
        starts = np.append(0, score.searchsorted(self.edges))
        sizes = np.diff(starts, append=len(score))
        sums, filled = np.array([sizes, sizes], dtype=float), sizes > 0
        if self.selection.weight is not None:
            sums[0, filled] = np.add.reduceat(weight, starts[filled])
            score = score * weight
        sums[1, filled] = np.add.reduceat(score, starts[filled])
        return sums

    def merge(self, parts: list[Array]) -> Array:
        return reduce(np.add, parts)


@dataclass(frozen=True)
class BandSums(Reducer):
    """The weighted sum of `values` in each band."""

    selection: Selection
    band: Term
    bands: int
    values: Term

    def partial(self, batch: Batch) -> Array:
        rows, weight = batch.rows(self.selection), self.selection.weight
        values = rows.array(self.values) if weight is None else rows.array(self.values) * rows[weight]
        return np.bincount(rows.array(self.band), values, self.bands)

    def merge(self, parts: list[Array]) -> Array:
        return reduce(np.add, parts)
