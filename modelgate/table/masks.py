"""Which rows each check reads, as Boolean columns. No row is dropped for one check's sake."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

import polars as pl

from modelgate.table.inputs import BASELINE, CLASSES, LABEL_ROW, ROW, UNJUDGED, Input, has_row, kept_by
from modelgate.table.plan import TablePlan
from modelgate.table.reading import Reading, Scope

# The name of a Boolean column with no nulls. None stands for all rows.
Mask = str | None
# Why a row is missing: it has no value for an input, or no partner in another table.
Partner = Literal["no label", "no prediction", "no baseline", "only baseline"]
Gap = Input | Partner


class CheckMasks(NamedTuple):
    # The rows that the check's filters select, or are NULL on.
    selected: Mask
    # The selected rows whose slice is known.
    placed: Mask
    # The rows that its metric is computed on.
    used: Mask
    # The rows that lack a value, and the used rows together with those. Both None without `max_missing`.
    missing: Mask
    wanted: Mask
    # The missing rows whose class is known: by the role "label", and by "decision".
    missing_by_class: Mapping[str, Mask]
    # The rows that it would use without its own `where` and `last`.
    unfiltered: Mask
    # The rows that would be placed without its `last`.
    at_any_time: Mask
    # For a metric that `compares`: the rows that only one model has, which it uses too, as "unpaired"; and
    # those of them that lack something else as well, as "uncounted".
    one_sided: Mapping[str, Mask]


class Masks:
    """Checks that read the same rows share a mask."""

    def __init__(self, plan: TablePlan) -> None:
        self._plan, self._policy = plan, plan.policy
        self._keys: dict[Hashable, Mask] = {}
        self.columns: dict[str, pl.Expr] = {}
        self.kept = self.selected(Scope())
        # For each gap, the rows on which it counts.
        self.gaps: dict[Gap, set[Mask]] = {gap: {self.kept} for gap in self._table_gaps()}
        for reading in plan.readings.values():
            for gap in self._gaps_of(reading):
                self.gaps.setdefault(gap, set()).add(self.selected(reading.scope))
        # With no budget, a missing row ends the run, so no mask needs to know of one.
        self._allows_missing = bool(self._policy.max_missing)
        self.missing = self._define("missing", [self._any_missing()]) if self._allows_missing else None
        # The rows that surely belong to the table, and have all of an id.
        known = [read.col.is_not_null() for read in (*plan.ids, *plan.keys)] if self._allows_missing else []
        where = [plan.model.where.col == 1] if plan.model.where and (plan.ids or plan.keys) else []
        self.identified = self._define("identified", [*known, *where])
        self.of = {check: self._masks_of(reading) for check, reading in plan.readings.items()}

    def selected(self, scope: Scope) -> Mask:
        return self._define(scope, self._selects(scope))

    def young(self) -> pl.Expr:
        """Whether a row's label is not due yet."""
        delay = self._policy.label_delay
        return self._within(delay).fill_null(False) if delay else pl.lit(False)

    def has_gap(self, gap: Gap) -> pl.Expr:
        """A row that one table lacks has that one gap, and not one for each of the table's columns."""
        plan = self._plan
        if not isinstance(gap, Input):
            return self._lacks_partner(gap)
        absent = gap.col.is_null()
        if gap == plan.model.where and plan.where_waits:
            absent &= ~self.young()
        if plan.query and gap.part not in ("truth", "output") and not gap.side:
            return absent & ~pl.col(UNJUDGED)
        if not plan.is_joined:
            return absent
        if plan.query:
            rows = [plan.origin(gap)[1]]
        else:
            rows = [gap.side + row for row in plan.side_of(gap).rows_of(gap)]
        # A young row may lack its label, so it has no "no label" gap. Its absent values count instead.
        is_young = (
            has_row(ROW) & self.young() if plan.model.labels and not plan.query and not gap.side else False
        )
        return absent & (pl.all_horizontal(map(has_row, rows)) | is_young)

    def _lacks_partner(self, gap: Partner) -> pl.Expr:
        plan = self._plan
        own = has_row(ROW, LABEL_ROW) if plan.model.labels or plan.query else has_row(ROW)
        # A ranking's `where` can leave a baseline's row as a judgement alone.
        other = (
            has_row(BASELINE + ROW, BASELINE + LABEL_ROW)
            if plan.query and not plan.model.labels
            else has_row(BASELINE + ROW)
        )
        if gap == "no label":
            return has_row(ROW) & ~has_row(LABEL_ROW) & ~self.young()
        if gap == "no prediction":
            return has_row(LABEL_ROW) & ~has_row(ROW)
        return has_row(ROW) & ~other if gap == "no baseline" else has_row(BASELINE + ROW) & ~own

    def _table_gaps(self) -> list[Gap]:
        """These count against `max_missing` whichever checks there are."""
        plan = self._plan
        gaps: list[Gap] = [*plan.ids, *plan.keys, *filter(None, [plan.model.where])]
        if not (plan.query and plan.model.labels):
            # Labels that hold the true grades of a sample are not meant to have every row.
            sampled = (
                read for reading in plan.readings.values() for read in reading.sampled if not read.side
            )
            is_sample = any(LABEL_ROW in plan.model.rows_of(read) for read in sampled)
            if plan.model.labels:
                gaps += ["no prediction"] if is_sample else ["no label", "no prediction"]
            gaps += ["no baseline", "only baseline"] if plan.baseline else []
        return gaps

    def _gaps_of(self, reading: Reading) -> list[Gap]:
        plan = self._plan
        gaps: list[Gap] = [read for read in reading.required if read not in reading.sampled]
        gaps += filter(None, [plan.model.where])
        # Judgements and two runs need not hold the same items.
        is_pooled = plan.query and plan.model.labels
        if plan.model.labels and not is_pooled:
            own = (read for read in reading.inputs if not read.side and read is not reading.order)
            own = (read for read in own if read not in reading.sampled)
            reads_labels = plan.where_waits or any(LABEL_ROW in plan.model.rows_of(read) for read in own)
            gaps += ["no prediction", "no label"] if reads_labels else ["no prediction"]
        if plan.baseline and reading.baseline:
            gaps += [] if is_pooled and reading.model.is_grouped else ["no baseline", "only baseline"]
            gaps += filter(None, [plan.baseline.where])
        return gaps

    def _define(self, identity: Hashable, conditions: Sequence[pl.Expr]) -> Mask:
        """The mask of the rows that meet all conditions. It is made only once for each identity."""
        if identity not in self._keys:
            key = self._keys[identity] = f"mask\x1f{len(self._keys)}" if conditions else None
            if key:
                self.columns[key] = pl.all_horizontal(conditions).fill_null(False)
        return self._keys[identity]

    def _within(self, period: timedelta, *, whole_queries: bool = False) -> pl.Expr:
        time, query = Input(self._policy.columns["time"], "time").col, self._plan.query
        if query and whole_queries:
            where = self._plan.model.where
            kept = pl.when(kept_by(where)).then(time) if where else time
            time = pl.coalesce(pl.when(has_row(ROW)).then(kept).max(), kept.max()).over(query.key)
        return time >= self._plan.now.timestamp() - period.total_seconds()

    def _selects(self, scope: Scope) -> list[pl.Expr]:
        """A row that a filter has no answer for is selected, so that it is counted as missing."""
        answers = [where.col == 1 for where in (self._plan.model.where, scope.where) if where]
        delay = self._policy.label_delay if scope.waits else None
        if delay:
            answers.append(~self._within(delay, whole_queries=scope.whole_queries))
        if scope.last:
            answers.append(
                self._within(scope.last + (delay or timedelta()), whole_queries=scope.whole_queries)
            )
        return [
            *(answer.fill_null(True) for answer in answers),
            *([has_row(*scope.tables)] if scope.tables else []),
        ]

    def _any(self, gaps: Iterable[Gap]) -> pl.Expr:
        return pl.any_horizontal(False, *map(self.has_gap, gaps))

    def _is_unusable(self, reading: Reading) -> pl.Expr:
        """Whether the metric must do without the row."""
        keeps_row = {read for binding in reading.bindings for read in binding.keeps_row} | reading.sampled
        gaps = [gap for gap in self._gaps_of(reading) if gap not in keeps_row]
        # A query with no judgements lacks the labels' columns. That is not a gap, but the row is unusable.
        absent = [read.col.is_null() for read in reading.required if read not in keeps_row]
        unusable = pl.any_horizontal(self._any(gaps), *absent)
        if self._plan.query and reading.model.is_grouped:
            # Without one of its results, the others would move up. So the whole query goes.
            return pl.all_horizontal(unusable, *self._selects(reading.scope)).any().over(self._plan.query.key)
        return unusable

    def _is_missing(self, reading: Reading) -> pl.Expr:
        missing = self._any(self._gaps_of(reading))
        if self._plan.query and reading.model.is_grouped:
            return missing | (self._is_unusable(reading) & ~pl.col(UNJUDGED))
        return missing

    def _any_missing(self) -> pl.Expr:
        distinct = {self._mask_identity(reading): reading for reading in self._plan.readings.values()}
        return pl.any_horizontal(
            pl.all_horizontal(self._any(self._table_gaps()), *self._selects(Scope())),
            *(pl.all_horizontal(self._is_missing(r), *self._selects(r.scope)) for r in distinct.values()),
        )

    def _mask_identity(self, reading: Reading) -> Hashable:
        """Checks for which this is equal have the same masks."""
        return reading.scope, frozenset(self._gaps_of(reading)), reading.model.is_grouped, reading.weight

    def _has_slice(self, reading: Reading) -> list[pl.Expr]:
        """A null is a slice of its own. But the slice is unknown if its column's table lacks the row."""
        plan, conditions = self._plan, []
        for read in reading.slicing.inputs if reading.slicing and plan.is_joined else ():
            rows = plan.model.rows_of(read)
            if not plan.query:
                is_pending = has_row(ROW) & self.young()
                conditions.append(read.col.is_not_null() | pl.all_horizontal(map(has_row, rows)) | is_pending)
            else:
                conditions.append(read.col.is_not_null() | ~pl.col(UNJUDGED))
        return conditions

    def _masks_of(self, reading: Reading) -> CheckMasks:
        scope, has_slice = reading.scope, self._has_slice(reading)
        placed = [*self._selects(scope), *has_slice]
        of_all = reading.check.rule.call.metric.complete_rows and self._allows_missing
        compares = reading.check.rule.call.metric.compares and bool(self._allows_missing or self._plan.query)
        identity = self._mask_identity(reading), reading.check.by if has_slice else (), of_all, compares
        # A weight of 0 removes a row, but not from its query or series, which that would change.
        weight = None if reading.model.is_grouped else reading.weight
        counts = [(weight.col > 0).fill_null(True)] if weight else []
        # With no budget, only a query with no judgements can lack a value, and only one that describes it.
        is_plain = reading.model.is_grouped and not (reading.describing or self._plan.model.where)
        may_lack = self._allows_missing or (self._plan.query and not is_plain)
        usable = [~self._is_unusable(reading)] if may_lack else []
        missing = wanted = None
        by_class, one_sided = {}, {}
        if compares:
            unpaired, has_rest = _unpaired(reading)
            usable = [pl.all_horizontal(usable) | (unpaired & has_rest)]
            uncounted = [*self._selects(scope), *counts, unpaired, ~pl.all_horizontal(has_rest, *has_slice)]
            one_sided["unpaired"] = self._define(("unpaired", identity), [unpaired])
            one_sided["uncounted"] = self._define(("uncounted", identity), uncounted)
        if self._allows_missing:
            is_missing = self._any_missing() if of_all else self._is_missing(reading)
            usable += [~is_missing] if of_all else []
            missing = self._define(("missing", identity), [*placed, is_missing])
            wanted = self._define(
                ("wanted", identity), [*placed, is_missing | pl.all_horizontal(*usable, *counts)]
            )
            has_classes = _has_classes(reading) and not compares
            for role, part in (("label", "truth"), ("decision", "output")) if has_classes else ():
                known = [read.col.is_not_null() for read in reading.model.required if read.part == part]
                by_class[role] = self._define((role, identity), [*placed, is_missing, *known])
        used = unfiltered = self._define(("used", identity), [*placed, *usable, *counts])
        if scope.where or scope.last:
            everywhere = scope._replace(where=None, last=None)
            present = [read.col.is_not_null() for read in reading.model.required]
            unfiltered = self._define(("unfiltered", identity), [*self._selects(everywhere), *present])
        ever = scope._replace(last=None)
        key, ever_key = ((own, reading.check.by) if has_slice else own for own in (scope, ever))
        at_any_time = self._define(ever_key, [*self._selects(ever), *has_slice]) if reading.slicing else None
        return CheckMasks(
            self.selected(scope),
            self._define(key, placed),
            used,
            missing,
            wanted,
            by_class,
            unfiltered,
            at_any_time,
            one_sided,
        )


def _unpaired(reading: Reading) -> tuple[pl.Expr, pl.Expr]:
    """Whether just one of the two models has its outputs; and whether the row has all else that is read."""

    def has(reads: Iterable[Input]) -> pl.Expr:
        return pl.all_horizontal(True, *(read.col.is_not_null() for read in reads))

    own, other = ([r for r in binding.required if r.part != "truth"] for binding in reading.bindings)
    return has(own) != has(other), has(read for read in reading.required if read not in (*own, *other))


def _has_classes(reading: Reading) -> bool:
    return any(read.type in CLASSES for read in reading.model.truths)


def among(masks: Iterable[Mask]) -> pl.Expr:
    """Whether a row is in any of these masks."""
    keys = set(masks)
    return (
        pl.lit(True) if None in keys else pl.any_horizontal(pl.col(key) for key in sorted(filter(None, keys)))
    )
