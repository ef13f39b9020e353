"""The evaluated rows, held in memory so that the metric can be measured on any of them."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from modelgate.contract.validate import validate
from modelgate.engine.local import LocalBatches
from modelgate.engine.reducer import Batches, Engine
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array
from modelgate.gate.measure import measure
from modelgate.gate.measured import Measured
from modelgate.metrics.means import whole_group
from modelgate.table.inputs import LABEL_ROW, ROW
from modelgate.table.plan import TablePlan

# The seed is fixed, so that a search repeats. It is unusual, so that the data was not made with it too.
_SEED = 0x5EED_511CE
ROW_NUMBERS = (ROW, LABEL_ROW)
_PLURALS = {"cluster": "clusters", "query": "queries", "series": "series"}


def collect(batches: Batches) -> pl.DataFrame:
    assert isinstance(batches, LocalBatches)
    return batches.collect("searching for weak slices")


class EvaluatedRows:
    # If it is set, a measurement's reference is the rows before this time.
    since: datetime | None = None

    def __init__(self, plan: TablePlan) -> None:
        table = validate(plan, carried=ROW_NUMBERS)
        (self._rows,) = table.checks.values()
        view, self.call = self._rows.model, self._rows.reading.model.call
        # 1 if a rise is a change for the worse, and -1 if a fall is. With no better direction, both are.
        self.worse = {"lower": (1,), "higher": (-1,), None: (1, -1)}[self.call.metric.direction]
        frame = collect(table.batches)
        frame = frame.filter(view.selection.keep) if view.selection.keep else frame
        self.row_numbers = frame.select(pl.selectors.by_name(*ROW_NUMBERS, require_all=False))
        self._frame = frame.drop(ROW_NUMBERS, strict=False).rechunk()

        rows = Batch(self._frame).rows(view.selection)
        terms = {**view.inputs, "cluster": view.selection.cluster}
        numbers = {role: rows.array(term) for role in _PLURALS if (term := terms.get(role))}
        # Rows that are not independent go to one half together.
        self.unit = next((_PLURALS[role] for role in numbers), "rows")
        self._units = next(iter(numbers.values()), None)
        # Each row's query, series or cluster, if the metric is defined on whole ones.
        group = whole_group(view, self.call)
        self.groups = rows.array(group) if group else numbers.get("query", numbers.get("series"))

    def first_half(self) -> Array:
        """A mask of the random half that is searched. The other half is held out."""
        units = np.arange(self._frame.height) if self._units is None else self._units
        return np.asarray(np.random.default_rng(_SEED).random(units.max(initial=0) + 1)[units] < 0.5)

    def units(self, rows: Array) -> int:
        """How many independent rows, clusters, queries or series this mask has."""
        return int(np.count_nonzero(rows if self._units is None else np.bincount(self._units[rows])))

    def measure(self, rows: Array | None = None) -> Measured:
        """The metric on the rows of this mask, or on all."""
        return self._measure(rows, paired=False)

    def _measure(self, rows: Array | None, *, paired: bool) -> Measured:
        own = self._rows.on(LocalBatches.of([self._frame if rows is None else self._frame.filter(rows)]))
        with np.errstate(all="ignore"):
            return Engine().run(
                measure(replace(own, model=replace(own.model, paired=own.model.paired or paired)))
            )

    def influence(self, rows: Array) -> Array:
        """How much each of these rows raises the metric, or its difference from the baseline's."""
        measured = self._measure(rows, paired=True)
        influence = (measured.difference or measured.model).estimate.influence
        assert influence is not None
        selection = influence.selection
        units = collect(selection.table)
        own = Batch(units).rows(selection)
        added = own.array(influence.gradient()) * (own[selection.weight] if selection.weight else 1)
        if self.groups is not None:
            # A query or a series counts once, on its first row.
            groups, first = np.unique(self.groups[rows], return_index=True)
            by_group, added = added, np.zeros(np.count_nonzero(rows))
            added[first[groups.searchsorted(units["group"].to_numpy())]] = by_group
        return np.asarray(np.nan_to_num(added, posinf=0, neginf=0))
