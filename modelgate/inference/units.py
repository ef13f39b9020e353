"""How heavy one more row or cluster might be. That keeps a small sample from proving too much."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Plan, ask, both
from modelgate.engine.sums import unit_share
from modelgate.engine.terms import Array
from modelgate.engine.view import Selection


def heavy_row(rows: Array, weight: Array, squares: Array) -> Any:
    """ΣW²/ΣW, and up to twice that where weights are uneven: the rows that go wrong may be the heavy ones."""
    typical = squares / weight
    squared_variation = typical * rows / weight - 1
    return typical * np.clip(1 + 25 * squared_variation, 1, 2)


def heavy_share(selection: Selection) -> Plan[Array]:
    """A heavy unit's share of each slice's weight: 1/n without weights or clusters."""
    if selection.weight is None:
        return (yield from unit_share(selection))
    typical, tally = yield from both(unit_share(selection), ask(Counts(selection, (), ())))
    rows, weight, squares = (tally.dense(sums) for sums in (tally.rows, tally.weight, tally.squares))
    share: Array = np.maximum(typical, heavy_row(rows, weight, squares) / weight)
    return share
