"""Which results lost too much to `max_missing`: rows, a class's rows, or whole queries or series."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Plan
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Array, apply
from modelgate.engine.view import Selection, View
from modelgate.inference.estimate import Reason
from modelgate.inference.interval import rate_interval
from modelgate.table.table import CheckRows

# The chance, over all of a check's slices, that luck alone makes one seem to have lost too much.
TAIL = 0.025
_CLASS_WORDS = {"label": "true", "decision": "predicted"}


class Losses(NamedTuple):
    """For each slice: its missing rows, and the rows that it would have if none were missing."""

    missing: Array
    wanted: Array
    reasons: list[Reason]
    # More reasons, for a rule on one class.
    of_class: dict[str, list[Reason]]


def find_losses(rows: CheckRows, budget: float, classes: Sequence[str] = ()) -> Plan[Losses | None]:
    """`classes` are those that the rule measures one by one."""
    if rows.missing is None:
        return None
    view, allowed = rows.model, f"are missing than max_missing allows ({budget * 100:g}%)"
    missing, wanted = yield [count_rows(selection) for selection in rows.missing]
    reasons = [Reason(exceeds(missing, wanted, budget), f"more of its rows {allowed}")]
    if rows.groups:
        # The metric is a mean over queries or series, and many short ones can be lost with few rows.
        term, count = rows.groups
        tallies = yield [
            Counts(selection, (term,), (count,)) for selection in (rows.missing[1], view.selection)
        ]
        groups, left = (np.bincount(tally.index[0], minlength=len(missing)) for tally in tallies)
        reasons.append(
            Reason(exceeds(groups - left, groups, budget), f"more of its queries or series {allowed}")
        )

    # A rare class can vanish within the budget of the whole, and leave a recall of 1 on what is left.
    of_class: dict[str, list[Reason]] = {name: [] for name in classes}
    for role, selection in rows.missing_by_class.items():
        if role not in (next(iter(view.classes.values())) if view.multilabel else view.inputs):
            continue
        (slices, numbers), lost, used = yield from _by_class(view, role, selection)
        share = budget if classes else max(budget, 0.5)
        # Only the cells that lost rows are tested, but any of the others might have.
        cells = len(missing) * (len(view.classes) or 2)
        too_many = exceeds(lost, lost + used, share, TAIL * len(lost) / cells)
        for name in classes:
            chosen = too_many & (numbers == list(view.classes).index(name))
            text = f"more rows of the {_CLASS_WORDS[role]} class {allowed}"
            of_class[name].append(Reason(np.bincount(slices[chosen], minlength=len(missing)) > 0, text))
        if not classes:
            text = f"most rows of one {_CLASS_WORDS[role]} class are missing"
            reasons.append(Reason(np.bincount(slices[too_many], minlength=len(missing)) > 0, text))
    return Losses(missing, wanted, reasons, of_class)


def _by_class(view: View, role: str, missing: Selection) -> Plan[tuple[tuple[Array, ...], Array, Array]]:
    """The slice and class of each cell that has missing rows, how many, and how many rows it has left."""
    if view.multilabel:
        flags = [apply(np.equal, term, 1) for term in view.each_class(role)]
        counts = yield [
            count_rows(selection, flag) for selection in (missing, view.selection) for flag in flags
        ]
        lost, used = (each.T for each in np.reshape(counts, (2, len(flags), -1)))
        return lost.nonzero(), lost[lost > 0], used[lost > 0]
    lost, used = yield [
        Counts(own, (view[role],), (len(view.classes) or 2,)) for own in (missing, view.selection)
    ]
    wanted, known = (np.ravel_multi_index(own.index, own.shape) for own in (lost, used))
    at = known.searchsorted(wanted)
    return lost.index, lost.rows, np.append(used.rows, 0)[at] * (np.append(known, -1)[at] == wanted)


def exceeds(missing: Array, wanted: Array, share: float, tail: float = TAIL) -> Array:
    """Whether more than that share is missing, beyond what chance explains."""
    if not missing.size:
        return missing > 0
    least, _ = rate_interval(missing / wanted, 1 / wanted, tail / missing.size)
    return least > share
