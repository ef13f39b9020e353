"""Which rows each check reads, and which table each of its columns comes from."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from modelgate.errors import DataError
from modelgate.table.demand import Demand, Slicing
from modelgate.table.inputs import BASELINE, LABEL_ROW, MISSING, PENDING, ROW, UNJUDGED, WHERE, Input, Scope
from modelgate.table.shaping import Shaping
from modelgate.table.survey import Requirement


class Usage(NamedTuple):
    demand: Demand
    model: Shaping
    # The baseline's table, if it has rows of its own.
    baseline: Shaping | None
    now: datetime

    @property
    def drops_missing(self) -> bool:
        return self.demand.policy.max_missing > 0

    @property
    def has_pending(self) -> bool:
        return bool(self.demand.policy.label_delay and self.demand.truths)

    @property
    def pools_results(self) -> bool:
        """In ranking, an item may be retrieved and not judged, or judged and not retrieved."""
        return self.demand.policy.task == "ranking" and self.model.labels is not None

    @property
    def results(self) -> list[Input]:
        """In ranking: the scores and the labels."""
        scores = [
            read for read in self.demand.required if read.kind == "number" and read != self.demand.weight
        ]
        return [*scores, *self.demand.truths]

    def marks(self) -> list[dict[str, pl.Expr]]:
        """The columns that say which rows are used, in the order that they can be computed."""
        pending = {}
        if delay := self.demand.policy.label_delay:
            unlabelled = pl.any_horizontal(
                False, *(pl.col(read.key).is_null() for read in self.demand.truths)
            )
            pending[PENDING] = (unlabelled & self.is_within(delay)).fill_null(False)
        scopes = {scope.key: self._scope(scope) for scope in self.demand.scopes if scope.key}
        return [marks for marks in (self._pooled(), pending, scopes) if marks]

    def _pooled(self) -> dict[str, pl.Expr]:
        if not self.pools_results:
            return {}
        # An item that a model did not return has no score, whatever `derive` makes of the gap.
        marks: dict[str, pl.Expr] = {
            read.key: pl.when(pl.col(self.origin(read)[1]).is_not_null()).then(pl.col(read.key))
            for read in self.results
            if read not in self.demand.truths
        }
        if weight := self.demand.weight:
            marks[weight.key] = pl.coalesce(pl.col(weight.key), pl.when(UNJUDGED).then(0))
        return marks

    def is_within(self, period: timedelta) -> pl.Expr:
        assert self.demand.time is not None
        return pl.col(self.demand.time.key) >= self.now.timestamp() - period.total_seconds()

    def _scope(self, scope: Scope) -> pl.Expr:
        parts = [pl.col(Input(scope.where, "condition").key) == 1] if scope.where else []
        parts += [self.is_within(scope.last)] if scope.last and self.demand.time else []
        return pl.all_horizontal(True, *parts, *[~pl.col(PENDING)] * scope.labelled).fill_null(False)

    def used(self, scopes: Collection[Scope] = (Scope(),), *, complete: bool = True) -> pl.Expr | None:
        """The rows that checks with these scopes read; None for all. `complete` leaves out missing rows."""
        parts = [pl.col(WHERE).fill_null(True)] if self.model.where else []
        if Scope() not in scopes:
            parts.append(pl.any_horizontal(pl.col(key) for scope in scopes if (key := scope.key)))
        if complete and self.drops_missing:
            parts.append(~pl.col(MISSING))
        return pl.all_horizontal(parts) if parts else None

    def sliced(self, slicing: Slicing) -> pl.Expr | None:
        """The rows that name a slice. One whose rows are all missing is still there, and undefined."""
        rows = self.used([slicing.scope], complete=False)
        parts = [] if rows is None else [rows]
        named = [pl.col(read.key).is_not_null() for read in slicing.inputs]
        if self.pools_results:
            parts.append(~pl.col(UNJUDGED) | pl.all_horizontal(named))
        if self.drops_missing:
            named += [pl.col(WHERE).fill_null(False)] if self.model.where else []
            parts.append(~pl.col(MISSING) | pl.all_horizontal(named))
        return pl.all_horizontal(parts) if parts else None

    def at_any_time(self, scope: Scope) -> pl.Expr | None:
        """The rows that a check with this scope would read if their age did not matter; None for all."""
        used = self.used()
        if not scope.where:
            return used
        rows = self._scope(Scope(scope.where))
        return rows if used is None else rows & used

    def origin(self, read: Input) -> tuple[str, str]:
        """The table that an input comes from, and the column of its row numbers."""
        if read.side and self.baseline:
            return self.baseline.source.name, BASELINE + ROW
        if self.model.labels and self.model.is_from_labels(read.name):
            return self.model.labels.name, LABEL_ROW
        return self.model.source.name, ROW

    def clause(
        self, read: Input, rows: pl.Expr | None, holds: pl.Expr, problem: str, hint: str | None = None
    ) -> Requirement:
        source, row = self.origin(read)
        error = DataError(problem, read.name, hint=hint, source=source)
        return Requirement(holds if rows is None else holds | ~rows, error, pl.col(read.raw), row)
