"""How much one more unit, which is a row or a cluster, might weigh.

Intervals leave room for such a unit, so that a small sample cannot prove too much.
"""

from typing import Any

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Plan, ask, both
from modelgate.engine.sums import Moments, Sum
from modelgate.engine.terms import Array, Term
from modelgate.engine.view import Selection


def typical_weight(
    selection: Selection, where: Term | None = None, group: Term | None = None, groups: int = 1
) -> Plan[Array]:
    """The weight of a typical unit, ΣW²/ΣW, by slice and group."""
    if selection.weight is None and selection.cluster is None:
        return np.ones((selection.slice_count, groups))
    (powers,) = yield [Moments(selection, where, group, groups, highest=2)]
    return np.nan_to_num(powers.squares / powers.total)  # type: ignore[no-any-return]


def heavy_weight(rows: Array, weight: Array, squares: Array) -> Any:
    """A typical row's weight, or up to twice that if weights are uneven, as the heavy rows may go wrong."""
    typical = squares / weight
    squared_variation = typical * rows / weight - 1
    return typical * np.clip(1 + 25 * squared_variation, 1, 2)


def heavy_share(selection: Selection) -> Plan[Array]:
    """A heavy unit's share of each slice's weight. Without weights or clusters, it is 1/n."""
    if selection.weight is None:
        return (yield from _typical_share(selection))
    typical, tally = yield from both(_typical_share(selection), ask(Counts(selection, (), ())))
    rows, weight, squares = tally.tables()
    return np.maximum(typical, heavy_weight(rows, weight, squares) / weight)  # type: ignore[no-any-return]


def _typical_share(selection: Selection) -> Plan[Array]:
    typical, total = yield from both(typical_weight(selection), ask(Sum(selection)))
    return typical[:, 0] / total  # type: ignore[no-any-return]
