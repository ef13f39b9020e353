"""Every seed, and every repeat of a cross-validation, must have the same rows with the same truth."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Engine, Plan, together
from modelgate.engine.sums import Extremes
from modelgate.engine.view import Selection
from modelgate.errors import BadData, DataError, Example
from modelgate.table.table import CheckRows, Table


def require_whole_seeds(table: Table) -> None:
    seeded = {rows.unfiltered: rows for rows in table.checks.values() if "seed" in rows.numbered}
    Engine().run(together(_require_all_rows(rows, table.policy.columns["seed"]) for rows in seeded.values()))
    folded = (rows for rows in table.checks.values() if "id" in rows.numbered and not seeded)
    if rows := next(folded, None):
        Engine().run(_require_equal_folds(table, rows))
    repeated = (rows for rows in table.checks.values() if "id" in rows.numbered)
    Engine().run(together(_require_one_truth(table, rows) for rows in repeated))


def _require_one_truth(table: Table, rows: CheckRows) -> Plan[None]:
    """Copies of an id that differ in their truth are different rows, as when each seed numbers its own."""
    ids, view = rows.numbered["id"], rows.model
    # With a proxy, the true label is read as "grade".
    roles = [*table.policy.task.truths_read(rows.reading.model.call), "grade"]
    inputs = view.classes.values() if view.multilabel else [view.inputs]
    truths = [own[role] for own in inputs for role in roles if role in own]
    by_id = replace(rows.unfiltered, slice=ids.term.key, slice_count=max(ids.count, 1))
    extremes = yield [Extremes(by_id, truth) for truth in truths]
    # One copy may have been saved as Float32.
    is_different = [(low < high) & ~np.isclose(low, high, rtol=1e-7, atol=0) for low, high in extremes]
    if (differing := np.flatnonzero(np.any(is_different, axis=0))).size:
        examples = tuple(Example(None, ", ".join(map(str, row))) for row in ids.names[differing[:3]].rows())
        problem = f"has ids whose truth differs between seeds or folds ({differing.size:,})"
        hint = (
            "An id must name the same row each time. Take the ids from the source table, before any shuffle."
        )
        raise BadData(DataError(problem, ", ".join(table.policy.columns.names("id")), None, examples, hint))


def _require_equal_folds(table: Table, rows: CheckRows) -> Plan[None]:
    """A row that is there more often than others would count for more."""
    ids = rows.numbered["id"]
    (copies,) = yield [Counts(Selection(table.batches), (ids.term,), (ids.count,))]
    is_known = ids.names.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    counts = copies.rows[is_known[copies.index[1]]]
    if counts.size and counts.min() < counts.max():
        problem = f"holds some ids in {counts.max():,.0f} folds, and others in only {counts.min():,.0f}"
        hint = "Each repeat of a cross-validation must predict every row once."
        raise BadData(DataError(problem, table.policy.columns["fold"], hint=hint))


def _require_all_rows(rows: CheckRows, column: str) -> Plan[None]:
    """Ids are unique within a seed already. Without ids, only the numbers of rows can be compared."""
    selection = replace(rows.unfiltered, weight=None)
    numbered = [rows.numbered[role] for role in ("seed", "id") if role in rows.numbered]
    seeds, *ids = yield [Counts(selection, (own.term,), (own.count,)) for own in numbered]
    wanted = len(ids[0].rows) if ids else int(seeds.rows.max(initial=0))
    if (short := np.flatnonzero(seeds.rows < wanted)).size:
        names = numbered[0].names.to_series()
        examples = tuple(
            Example(None, f"{names[int(seeds.index[1][at])]} has {seeds.rows[at]:,.0f}") for at in short[:3]
        )
        hint = "Each seed must predict the same rows. Complete these seeds, or leave them out with `where`."
        raise BadData(
            DataError(f"has seeds that lack some of the {wanted:,} rows", column, None, examples, hint)
        )
