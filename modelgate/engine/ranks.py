"""Where each row stands among the rows of its slice, for metrics that compare every pair of rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from modelgate.engine.curve import Ordered, rank
from modelgate.engine.kernels.signed_sums import PieceSorter, SignedSums
from modelgate.engine.memory import require_memory
from modelgate.engine.reducer import Plan, ask
from modelgate.engine.sums import Sum, count_rows
from modelgate.engine.terms import Term, apply
from modelgate.engine.view import Selection


def signed_mean(selection: Selection, score: Term, values: Term | None = None) -> Plan[Term]:
    """For each row, the weighted mean over its slice of valueⱼ × sign(score − scoreⱼ).

    Without values, that is the row's rank on a scale from −1 to 1, where ties share their middle rank.
    """
    from modelgate.engine.local import LocalBatches

    every_row = apply(np.isfinite, score)
    total, rows = yield [Sum(selection), count_rows(selection)]
    if not isinstance(selection.table, LocalBatches):
        # Rows have no positions there, so only a curve can bring each its value.
        weight = apply(np.multiply, selection.weight or 1.0, values or 1.0)
        ranked = yield from rank(replace(selection, weight=weight), [(every_row, score)], follow=True)
        whole = ranked.weight[:, 1]
        return ranked.curve.by_row(lambda t: [(t.of(whole) - 2 * t.tp + t.positive) / t.of(total)] * 3)

    (table_rows,) = (yield from ask(count_rows(Selection(selection.table)))).astype(int).tolist()
    # A metric holds two orderings and four of these terms.
    require_memory(80 * table_rows, "ranking the rows")
    unweighted = replace(selection, weight=None)
    pieces = yield from ask(PieceSorter(Ordered(unweighted, ((every_row, score),), False, rows), table_rows))
    found: Term = yield from ask(SignedSums(selection, pieces, values, total, np.zeros(table_rows)))
    return found
