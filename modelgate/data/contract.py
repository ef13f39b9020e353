"""The contract: what must be true of the rows that each check reads."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

import polars as pl

from modelgate.data.demand import Demand, Slicing
from modelgate.data.inputs import AGREES, BASELINE, LABEL_ROW, MISSING, PENDING, ROW, WHERE, Input, Scope
from modelgate.data.pairing import MODEL_ROW
from modelgate.data.shaping import Shaping
from modelgate.data.survey import Requirement
from modelgate.errors import DataError
from modelgate.metrics.definition import FINITE, Domain
from modelgate.policy.values import spell_seconds

# More than any mix-up of time zones explains.
FUTURE_SLACK = timedelta(hours=24)

BUDGET_HINT = "Mend them at the source, or allow some to be dropped with `max_missing: 1%`."
CLASSES_HINT = (
    "If the classes have names, say which is positive: `positive: NAME`; or set `task: multiclass`."
)
TIME_HINT = 'Day and month are never guessed. Give the spelling, as in `read: {time_format: "%d/%m/%Y"}`.'


def value_clauses(read: Input, domain: Domain) -> Iterator[tuple[pl.Expr, str, str | None]]:
    """What a converted column's values must satisfy: the test, the problem, and a hint."""
    value = pl.col(read.key)
    if read.kind == "flag":
        yield value <= 1, "must be 0 or 1", CLASSES_HINT
    elif read.kind in ("time", "day", "order"):
        yield value.is_finite(), "must be a time, such as 2026-01-31 or 2026-01-31T09:30:00Z", TIME_HINT
    elif read.kind == "any":
        numbers = pl.selectors.by_name(read.key) & pl.selectors.float()
        yield pl.all_horizontal(True, numbers.is_finite()), "must be a finite number", None
    elif read.kind in ("number", "amount") and domain == FINITE:
        yield value.is_finite(), "must be a finite number", None
    elif read.kind in ("number", "amount"):
        yield (
            domain.holds(value) | ~value.is_finite(),
            f"must be {domain}",
            domain.hint and domain.hint.replace("COLUMN", read.name),
        )


@dataclass(frozen=True)
class Contract:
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
    def _pools_results(self) -> bool:
        """In ranking, an item may be retrieved and not judged, or judged and not retrieved."""
        return self.demand.policy.task == "ranking" and self.model.labels is not None

    @property
    def _results(self) -> list[Input]:
        """In ranking: the scores and the labels."""
        return [read for read in self.demand.required if read.kind == "number" and read != self.demand.weight]

    def marks(self) -> list[dict[str, pl.Expr]]:
        """The columns that say which rows are used, in the order that they can be computed."""
        pending = {}
        if delay := self.demand.policy.label_delay:
            unlabelled = pl.any_horizontal(
                False, *(pl.col(read.key).is_null() for read in self.demand.truths)
            )
            pending[PENDING] = (unlabelled & self._is_within(delay)).fill_null(False)
        scopes = {scope.key: self._scope(scope) for scope in self.demand.scopes if scope.key}
        missing = {MISSING: ~pl.all_horizontal(True, *(r.holds.fill_null(True) for r in self.presence()))}
        return [
            marks
            for marks in (self._unretrieved(), pending, scopes, missing if self.drops_missing else {})
            if marks
        ]

    def _unretrieved(self) -> dict[str, pl.Expr]:
        """An item that a model did not return has no score, whatever `derive` makes of the gap."""
        if not self._pools_results:
            return {}
        return {
            read.key: pl.when(pl.col(self._origin(read)[1]).is_not_null()).then(pl.col(read.key))
            for read in self._results
            if read not in self.demand.truths
        }

    def _is_within(self, period: timedelta) -> pl.Expr:
        assert self.demand.time is not None
        return pl.col(self.demand.time.key) >= self.now.timestamp() - period.total_seconds()

    def _scope(self, scope: Scope) -> pl.Expr:
        parts = [pl.col(Input(scope.where, "condition").key) == 1] if scope.where else []
        parts += [self._is_within(scope.last)] if scope.last and self.demand.time else []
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
        if not self.drops_missing:
            return self.used([slicing.scope])
        named = [pl.col(read.key).is_not_null() for read in slicing.inputs]
        named += [pl.col(WHERE).fill_null(False)] if self.model.where else []
        rows = self.used([slicing.scope], complete=False)
        return (~pl.col(MISSING) | pl.all_horizontal(named)) & (True if rows is None else rows)

    def _origin(self, read: Input) -> tuple[str, str]:
        """The table that an input comes from, and the column of its row numbers."""
        if read.side and self.baseline:
            return self.baseline.source.name, BASELINE + ROW
        if self.model.labels and self.model.is_from_labels(read.name):
            return self.model.labels.name, LABEL_ROW
        return self.model.source.name, ROW

    def on(
        self, read: Input, rows: pl.Expr | None, holds: pl.Expr, problem: str, hint: str | None = None
    ) -> Requirement:
        source, row = self._origin(read)
        error = DataError(problem, read.name, hint=hint, source=source)
        return Requirement(holds if rows is None else holds | ~rows, error, pl.col(read.raw), row)

    def presence(self) -> list[Requirement]:
        """The clauses that `max_missing` relaxes."""
        is_joined = self.model.labels or self.baseline
        clauses = list(self._matches())
        # A filter on the truth cannot be decided while the truth is still to come.
        waiting = pl.col(PENDING) if self.has_pending else pl.lit(False)
        if self.model.where:
            hint = _UNRETRIEVED_HINT if self._pools_results else _NULL_HINT
            error = DataError(
                f"`where: {self.model.where}` is NULL", hint=hint, source=self.model.source.name
            )
            clauses.append(Requirement(pl.col(WHERE).is_not_null() | waiting, error, pl.lit(None)))
        for read in self.demand.required:
            present = pl.col(read.key).is_not_null()
            if read.kind == "condition" and read.name in {scope.where for scope in self.demand.scopes}:
                present |= waiting
            if is_joined and (not self._pools_results or read.side or read in self._results):
                # A row that one table lacks is reported once, and not for each of its columns.
                present |= pl.col(self._origin(read)[1]).is_null()
            rows = self.used(self.demand.scopes_of(read), complete=False)
            clauses.append(self.on(read, rows, present, *self._absence(read)))
        return clauses

    def _absence(self, read: Input) -> tuple[str, str]:
        if read.kind == "condition":
            return "is NULL", _NULL_HINT
        if (delay := self.demand.policy.label_delay) and read in self.demand.truths:
            return (
                f"is still missing after the label_delay of {spell_seconds(delay.total_seconds())}",
                BUDGET_HINT,
            )
        return "has missing values", BUDGET_HINT

    def _matches(self) -> Iterator[Requirement]:
        model, baseline = self.model, self.baseline
        if self._pools_results:
            return
        rows = self.used(complete=False)
        ids = [pl.col(Input(name, "id").raw) for name in model.ids]
        shown = pl.concat_str(ids, separator=", ") if ids else pl.lit(None)

        def clause(holds: pl.Expr, has: str, row: str, lacks: str) -> Requirement:
            hint = "Both must hold the same rows." + (f" {BUDGET_HINT}" if ids else "")
            error = DataError(
                f"has rows that {lacks} lacks", ", ".join(model.ids) or None, hint=hint, source=has
            )
            return Requirement(holds if rows is None else holds | ~rows, error, shown, row)

        if model.labels:
            unlabelled = pl.col(LABEL_ROW).is_null() & pl.col(ROW).is_not_null()
            unpredicted = pl.col(ROW).is_null() & pl.col(LABEL_ROW).is_not_null()
            delay = self.demand.policy.label_delay
            waiting = self._is_within(delay).fill_null(False) if delay else pl.lit(False)
            yield clause(~unlabelled | waiting, model.source.name, ROW, model.labels.name)
            yield clause(~unpredicted, model.labels.name, LABEL_ROW, model.source.name)
        if baseline:
            stacked = baseline.where if baseline.source is model.source else None
            other = f"the baseline ({stacked or baseline.source.name})"
            matched = pl.col(BASELINE + (WHERE if baseline.where else ROW)).is_not_null()
            yield clause(matched, model.source.name, ROW, other)
            yield clause(pl.col(MODEL_ROW).is_not_null(), other, BASELINE + ROW, model.source.name)

    def validity(self) -> list[Requirement]:
        return [*self._values(), *self._not_future(), *self._across_columns()]

    def _values(self) -> Iterator[Requirement]:
        demand = self.demand
        wanted = [(read, FINITE, self.used(demand.scopes_of(read))) for read in demand.required]
        wanted += [(read, FINITE, self.used(complete=False)) for read in sorted(demand.optional)]
        for read, domains in demand.required.items():
            wanted += [(read, d, self.used(scopes)) for d, scopes in domains.items() if d != FINITE]
        for read, domain, rows in wanted:
            yield from (self.on(read, rows, *clause) for clause in value_clauses(read, domain))

    def _not_future(self) -> Iterator[Requirement]:
        if time := self.demand.time:
            seconds = pl.col(time.key)
            holds = (seconds <= (self.now + FUTURE_SLACK).timestamp()) | seconds.is_nan()
            problem = f"is more than a day after now, {self.now:%Y-%m-%d %H:%M} UTC"
            hint = "One such row would make a stalled feed look fresh. Mend it, or set --now."
            yield self.on(time, self.used(), holds, problem, hint)

    def _across_columns(self) -> Iterator[Requirement]:
        for reads, scopes in self.demand.shares.items():
            total = pl.sum_horizontal(
                (pl.col(read.key).cast(pl.Float64) for read in reads), ignore_nulls=False
            )
            # Exports round each probability, some to two decimals.
            slack = min(0.005 * len(reads), 0.05) + 1e-6
            hint = "Map a column for every class; scores that are not probabilities suit auc and accuracy."
            clause = self.on(
                reads[0], self.used(scopes), (total - 1).abs() <= slack, "must add up to 1", hint
            )
            names = ", ".join(read.name for read in reads[:3]) + ", …" * (len(reads) > 3)
            yield replace(clause, error=replace(clause.error, column=names), shown=total)
        for reads, scopes in self.demand.rising.items():
            for low, high in pairwise(reads):
                holds = pl.col(low.key) <= pl.col(high.key)
                yield self.on(
                    low, self.used(scopes), holds, f'crosses "{high.name}", and must not be above it'
                )
        for copy in self.demand.copies.values():
            hint = "Both models must be measured on the same rows with the same truth."
            yield self.on(
                copy,
                self.used(),
                pl.col(AGREES + copy.key),
                f"differs from the truth in {self.model.source.name}",
                hint,
            )


_UNRETRIEVED_HINT = "A judged item that was not retrieved has no such value. For a cut-off, use ndcg@10."
_NULL_HINT = (
    "Say what a missing value means, with `is not null` or `coalesce`; or allow some with `max_missing`."
)
