"""The evaluated rows, held in memory so that the metric can be measured on any of them."""

from __future__ import annotations

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from modelgate.engine.local import LocalBatches
from modelgate.engine.reducer import Batches, Engine
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array
from modelgate.gate.measure import Measured, measure
from modelgate.table.dataset import Dataset
from modelgate.table.inputs import Input
from modelgate.table.load import load
from modelgate.table.shaping import Shaping
from modelgate.table.tables import Tables

# Fixed, so that a search repeats; and odd, so that the data was not made with the same one.
_SEED = 0x5EED_511CE
_PLACE = Input("\x1fplace", "number")
_PLURALS = {"cluster": "clusters", "query": "queries", "series": "series"}


class _Placed(Shaping):
    """Carries each row's place in the shaped table through joins and filters."""

    def batches(self, inputs: Collection[Input], *, numbered: bool = False) -> Batches:
        stored = [read for read in inputs if read != _PLACE]
        return super().batches(stored, numbered=numbered).numbered(_PLACE.raw)


def collect(table: Batches) -> pl.DataFrame:
    assert isinstance(table, LocalBatches)
    return table.collect("searching for weak slices")


class Sample:
    def __init__(self, dataset: Dataset) -> None:
        (self._check,) = dataset.demand.readings
        self._dataset, self.call = dataset, self._check.rule.call
        # The sign of a change for the worse.
        self.worse = 1 if self.call.metric.direction == "lower" else -1
        view, frame = dataset.view(self._check), collect(dataset.table)
        frame = frame.filter(view.selection.keep) if view.selection.keep else frame
        # Where each row is in the shaped table, from 0.
        self.places = frame[_PLACE.key].cast(pl.Int64) - 1
        self._frame = frame.drop(_PLACE.key).rechunk()

        rows = Batch(self._frame).rows(view.selection)
        roles = [role for role in _PLURALS if role in dataset.sizes or role in self.call.reads]
        numbers = {role: rows.array(view[role]) for role in roles}
        # Rows that are not independent go to one half together.
        self.unit = _PLURALS[roles[0]] if roles else "rows"
        self._units = next(iter(numbers.values()), None)
        # Each row's query or series, if the metric is defined on whole ones.
        self.groups = numbers.get("query", numbers.get("series"))

    @classmethod
    def load(cls, tables: Tables, now: datetime) -> Sample:
        tables.demand.optional.add(_PLACE)
        return cls(load(replace(tables, model=_Placed(**vars(tables.model))), now))

    def first_half(self) -> Array:
        units = np.arange(self._frame.height) if self._units is None else self._units
        return np.asarray(np.random.default_rng(_SEED).random(units.max(initial=0) + 1)[units] < 0.5)

    def units(self, rows: Array) -> int:
        return int(np.count_nonzero(rows if self._units is None else np.bincount(self._units[rows])))

    def measure(self, rows: Array | None = None, *, follow: bool = False) -> Measured:
        dataset = copy(self._dataset)
        dataset.table = LocalBatches.of([self._frame if rows is None else self._frame.filter(rows)])
        view = dataset.view(self._check)
        with np.errstate(all="ignore"):
            return Engine().run(measure(self._check, dataset, replace(view, paired=view.paired or follow)))

    def harm(self, rows: Array) -> Array:
        """How much each of these rows worsens the metric, or its difference from the baseline's."""
        measured = self.measure(rows, follow=True)
        influence = (measured.difference or measured.model).estimate.influence
        assert influence is not None
        selection = influence.selection
        units = collect(selection.table)
        own = Batch(units).rows(selection)
        harm = (
            self.worse * own.array(influence.gradient()) * (own[selection.weight] if selection.weight else 1)
        )
        if self.groups is not None:
            # A query or a series counts once, on its first row.
            groups, first = np.unique(self.groups[rows], return_index=True)
            by_group, harm = harm, np.zeros(np.count_nonzero(rows))
            harm[first[groups.searchsorted(units["group"].to_numpy())]] = by_group
        return np.asarray(np.nan_to_num(harm, posinf=0, neginf=0))
