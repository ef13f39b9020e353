"""The rows since some time, measured against the earlier ones as a model is against its baseline."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from modelgate.engine.terms import Array
from modelgate.errors import BadData, DataError
from modelgate.gate.measured import Measured
from modelgate.inference.interval import FEWEST_UNITS
from modelgate.inference.paired import unpaired_difference
from modelgate.slice_search.evaluated import EvaluatedRows
from modelgate.table.plan import TablePlan


class RowsSince(EvaluatedRows):
    def __init__(self, plan: TablePlan, since: datetime) -> None:
        super().__init__(plan)
        self.since, self._held_out = since, ~self.first_half()
        assert self._rows.reading.time is not None
        time = pl.col(self._rows.reading.time.key)
        # A query is as late as its last row.
        time = time.max().over(pl.Series(self.groups)) if plan.query and self.groups is not None else time
        self._is_later = self._frame.select(time >= since.timestamp()).to_series().fill_null(False).to_numpy()
        for side, rows in (("since", self._is_later), ("before", ~self._is_later)):
            if (count := super().units(rows)) < 4 * FEWEST_UNITS:
                problem = f"has too few {self.unit} {side} {since:%Y-%m-%d %H:%M} UTC: {count}"
                hint = "It takes about 100 on each side of --since. Rows that wait for a label do not count."
                raise BadData(DataError(problem, hint=hint))

    def units(self, rows: Array) -> int:
        return min(map(super().units, self._sides(rows)))

    def measure(self, rows: Array | None = None) -> Measured:
        later, earlier = map(
            super().measure, self._sides(np.ones_like(self._is_later) if rows is None else rows)
        )
        change = unpaired_difference(later.model, earlier.model, np.ones(1))
        return replace(later, reference=earlier.model, difference=change)

    def influence(self, rows: Array) -> Array:
        """The change is the later value minus the earlier one, so an earlier row counts against it."""
        influence = np.zeros(len(rows))
        for sign, side in ((1, rows & self._is_later), (-1, rows & ~self._is_later)):
            if side.any():
                influence[side] = sign * super().influence(side)
        return np.asarray(influence[rows])

    def _sides(self, rows: Array) -> tuple[Array, Array]:
        """The later rows, and those to compare them with."""
        later, earlier = rows & self._is_later, rows & ~self._is_later
        expected = later.sum() * (~self._is_later).sum() / self._is_later.sum()
        # A slice that is new, as an app's latest version is, has no past but that of the other rows.
        is_new = not earlier.any() and expected >= FEWEST_UNITS
        return later, self._held_out & ~self._is_later if is_new else earlier
