"""Makes the plan of a run, from the policy and the tables' headers alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from modelgate.errors import BadData, DataError, PolicyError
from modelgate.metrics.estimated import EstimatedCall
from modelgate.policy.model import Check, Policy
from modelgate.policy.rules import has_pattern, reads_baseline
from modelgate.policy.sql import with_sources
from modelgate.readers.open import same_source
from modelgate.readers.source import Source, no_such_column
from modelgate.table.binding import Binding
from modelgate.table.columns import DATA, LABELS, tables_of
from modelgate.table.given import Given
from modelgate.table.inputs import BASELINE, LABEL_ROW, ROW, Input
from modelgate.table.origins import Origins
from modelgate.table.patterns import matching_columns
from modelgate.table.plan import MATCH_HINT, Side, TablePlan
from modelgate.table.reading import Reading, Scope, slice_inputs
from modelgate.table.roles import Model, baseline_model, model_of


def open_model(policy: Policy, given: Given) -> tuple[Model, Source, Source | None]:
    data = given.open(given.data, policy)
    labels = None if given.labels is None else given.open(given.labels, policy)
    if labels and labels.name == data.name and not labels.files:
        labels = labels._replace(name=f"the labels' {labels.name}")
    model = model_of(policy, data, labels)
    if labels and (same_source(given.data, given.labels) or set(data.files) & set(labels.files)):
        truths, outputs = (
            with_sources(model.names(roles), policy.derive)
            for roles in (policy.task.truths, policy.task.outputs)
        )
        if truths & outputs:
            raise PolicyError("The labels are the data itself. Give the table that holds the truth.")
    return model, data, labels


def make_plan(policy: Policy, checks: Sequence[Check], given: Given, now: datetime) -> TablePlan:
    if policy.match == "cluster" and any(reads_baseline(check.rule) for check in checks):
        raise PolicyError(
            "This needs a baseline that is paired row by row, and the policy has match: cluster."
        )
    model, data, labels = open_model(policy, given)
    return plan_opened(model, checks, given, now, data, labels)


def plan_opened(
    model: Model, checks: Sequence[Check], given: Given, now: datetime, data: Source, labels: Source | None
) -> TablePlan:
    """As `make_plan`, once the data and the labels are open. It opens the baseline if a check needs it."""
    policy = model.policy
    compares = any(_pairs_rows(policy, check) for check in checks)
    other = given.open(given.baseline, policy) if compares and given.baseline is not None else None
    if other and other.name == data.name and not other.files:
        other = other._replace(name=f"the baseline's {other.name}")
    return plan_for(model, checks, now, data, labels, other)


def plan_for(
    model: Model,
    checks: Sequence[Check],
    now: datetime,
    data: Source,
    labels: Source | None = None,
    baseline_data: Source | None = None,
) -> TablePlan:
    """As `make_plan`, once all the tables are open."""
    return _Planner(model, checks, data, labels, baseline_data).plan(now)


def _pairs_rows(policy: Policy, check: Check) -> bool:
    return reads_baseline(check.rule) and policy.match != "cluster"


def _sharing_a_column(binding: Binding, side: Side) -> list[tuple[Input, Input]]:
    return [
        (output, truth)
        for truth in binding.truths
        for output in binding.required
        if (output.part, output.type) == ("output", truth.type)
        and side.columns[output].stored & side.columns[truth].stored
    ]


class _Planner:
    def __init__(
        self, model: Model, checks: Sequence[Check], data: Source, labels: Source | None, other: Source | None
    ) -> None:
        self.model, self.checks, self.data, self.labels, self.other = model, checks, data, labels, other
        self.policy, task = model.policy, model.policy.task
        self.baseline = baseline_model(model, other)
        compares = any(_pairs_rows(model.policy, check) for check in checks)
        self.has_own_rows = compares and bool(self.baseline.side)
        self.ids = tuple(Input(name, "id") for name in self.policy.columns.names("id"))
        # Drift checks alone, as on the table that drift is measured from, need no queries.
        only_drift = not labels and all("reference" in check.rule.call.reads for check in checks)
        pair = [
            Input(model.required_name(role), "id") for role in task.query_and_item or () if not only_drift
        ]
        # Models that are stacked in one table have no order in common.
        is_stacked = self.has_own_rows and other is None
        self.keys = tuple(pair) or (self.ids if self.policy.match != "row" or is_stacked else ())
        # An id is there once for each seed or fold. That is part of the key if the other tables have it too.
        repeat = [Input(name, "id") for name in self.policy.columns.names("seed", "fold")[:1]]
        self.unique = (*self.ids, *repeat) if self.ids else ()
        if self.keys == self.ids and all(
            read.name in t.columns for read in repeat for t in (labels, other) if t
        ):
            self.keys = self.unique
        if (labels or self.has_own_rows) and not self.keys:
            self._require_order()
        filtered = self.policy.where or self.policy.label_delay or any(c.where or c.last for c in checks)
        self.query = pair[0] if pair and (labels or filtered or self.policy.max_missing) else None
        self.errors: list[DataError] = []
        self.origins = Origins(
            self.policy,
            data,
            labels,
            ids=[read.name for read in self.keys],
            truths=model.names(task.truths),
            outputs=model.names(task.outputs),
        )

    def _require_order(self) -> None:
        if self.policy.match in ("id", "cluster") or (self.labels and not self.policy.match):
            raise PolicyError(
                f"{'--labels' if self.labels else '--baseline'} cannot be lined up. {MATCH_HINT}"
            )
        if not self.data.ordered:
            raise PolicyError(
                "On Spark, rows have no order, so a second table needs the columns to match rows on. "
                "Map them: columns: {id: ...}."
            )

    def plan(self, now: datetime) -> TablePlan:
        policy, origins = self.policy, self.origins
        readings = {check: self._reading(check) for check in self.checks}
        inputs = [read for reading in readings.values() for read in reading.inputs]
        placing = self._placing_inputs(readings.values())
        copies = self._copies(inputs) if self.has_own_rows else {}
        clock = [Input(policy.columns["time"], "time")] if policy.label_delay else []
        own = [*self.unique, *self.keys, *clock, *copies, *(read for read in inputs if not read.side)]
        model = self._side(origins, self.data, self.labels, own, policy.where, placing)
        baseline = None
        if self.has_own_rows:
            baseline, copies = self._baseline_side([read for read in inputs if read.side], copies, placing)
        for reading in readings.values():
            self._refuse_leaks(reading, model, baseline)
        self._require_columns()
        self._require_matches()
        where = model.where and model.columns[model.where]
        names = [policy.positive, *(name for role in policy.task.outputs for name in self._classes(role))]
        related = (pair for reading in readings.values() for pair in _sharing_a_column(reading.model, model))
        return TablePlan(
            policy,
            now,
            readings,
            model,
            baseline,
            self.unique,
            self.keys,
            self.query,
            copies,
            tuple(dict.fromkeys(related)),
            where_waits=bool(where and (origins.reads_truth(where) or LABELS in tables_of(where))),
            class_names=frozenset(filter(None, names)),
            truth_is_text="text" in map(policy.read.types.get, self.model.names(policy.task.truths)),
            errors=tuple(dict.fromkeys([*origins.errors, *self.errors])),
        )

    def _classes(self, role: str) -> Iterable[str]:
        return self.model.classes(role) if self.policy.task.roles[role].shape == "classes" else ()

    def _reading(self, check: Check) -> Reading:
        policy, columns = self.policy, self.policy.columns
        own = Binding(self.model, check)
        other = Binding(self.baseline, check, own) if _pairs_rows(policy, check) else None
        if other and other.scores and own.scores and list(other.scores) != list(own.scores):
            problem = "the baseline's score columns are not for the same classes as the model's"
            raise BadData(DataError(problem))
        of_queries = bool(self.query and own.is_grouped)
        where = Input(check.where, "condition", "query filter" if of_queries else "") if check.where else None
        named = columns | ({"weight": check.weight} if check.weight else {})
        weight, cluster, time, fold, seed = (
            Input(named[role], policy.task.roles[role].type) if role in named else None
            for role in ("weight", "cluster", "time", "fold", "seed")
        )
        reading = Reading(check, own, other, Scope(where), weight, cluster, None)
        if (fold or seed) and not own.call.metric.exact:
            reading = replace(reading, fold=fold, seed=seed, ids=self.ids)
        waits = bool(policy.label_delay) and self._needs_labels(reading)
        tables = self._tables(own, compares=bool(other and other.model.side))
        scope = Scope(where, check.last, waits, tables, of_queries and bool(check.last or waits))
        # Drift and estimates see no errors, and a mean over series has no order in time.
        has_errors = not (
            own.call.metric.exact or "reference" in own.call.reads or isinstance(own.call, EstimatedCall)
        )
        has_runs = (
            check.confidence
            and has_errors
            and "series" not in own.call.reads
            and (other or not reads_baseline(check.rule))
        )
        order = Input(time.name, "order") if time and has_runs else None
        return replace(reading, scope=scope, time=time if check.last or waits else None, order=order)

    def _needs_labels(self, reading: Reading) -> bool:
        """A slice or a weight that happens to be among the labels is no reason to leave young rows out."""
        origins, model = self.origins, reading.model
        columns = {read: origins.column(read) for read in reading.inputs if not read.side}
        measured = {*model.required, *model.optional, reading.scope.where}
        return model.call.metric.complete_rows or any(
            origins.reads_truth(column) or (read in measured and LABELS in tables_of(column))
            for read, column in columns.items()
        )

    def _tables(self, binding: Binding, *, compares: bool) -> tuple[str, ...]:
        """A row that only the baseline has is no concern of a check that does not compare with it."""
        if self.query and compares and binding.call.metric.compares:
            return (ROW, BASELINE + ROW)
        if self.query and not binding.is_grouped:
            # Such a check reads the model's results, unless all that it measures is in the labels.
            tables = {table for read in binding.required for table in tables_of(self.origins.column(read))}
            return (LABEL_ROW,) if tables == {LABELS} else (ROW,)
        if compares or not self.has_own_rows:
            return ()
        return (ROW, LABEL_ROW) if self.labels or self.query else (ROW,)

    def _placing_inputs(self, readings: Iterable[Reading]) -> list[Input]:
        """The inputs that give the slice of a row which has no prediction, if another table has them.

        Without them, a model could lose a whole slice unnoticed. They matter only in a ranking or under
        `max_missing`, since such a row is otherwise an error.
        """
        placing = []
        for reading in readings:
            if self.query and reading.model.is_grouped:
                placing += reading.describing
            elif self.policy.max_missing:
                placing += slice_inputs(reading.check.by)
                placing += filter(self._needs_no_prediction, reading.describing)
        return list(dict.fromkeys(placing))

    def _needs_no_prediction(self, read: Input) -> bool:
        ids = {key.name for key in self.keys}
        return all(each.name in ids or each.table == LABELS for each in self.origins.column(read).stored)

    def _side(
        self,
        origins: Origins,
        data: Source,
        labels: Source | None,
        inputs: Sequence[Input],
        sql: str | None,
        placing: Sequence[Input] = (),
        side: str = "",
    ) -> Side:
        where = Input(sql, "condition", "filter", side) if sql else None
        columns = {read: origins.column(read) for read in dict.fromkeys([*inputs, *filter(None, [where])])}
        placing = [*placing, where] if where and (self.query or self._needs_no_prediction(where)) else placing
        stand_ins = {
            read: column
            for read in placing
            if DATA in tables_of(columns[read]) and (column := origins.wholly_from(LABELS, read))
        }
        filters = (read for read in columns if read.type == "condition")
        on_outputs = frozenset(read for read in filters if origins.reads_output(columns[read]))
        return Side(data, labels, columns, where, origins, stand_ins, on_outputs)

    def _copies(self, inputs: Sequence[Input]) -> dict[Input, Input]:
        """Both models must have the same truth. Without ids, it is also the only sign that rows line up."""
        if self.other is None and self.labels and (self.query or not self.policy.max_missing):
            return {}
        truths = [read for read in inputs if read.part == "truth"]
        if self.keys or self.policy.match:
            truths = [read for read in truths if self._baseline_has_truth(read)]
        elif not truths:
            truths = [Input(name, "slice", "truth") for name in self.model.names(self.policy.task.truths)]
        if self.other and not (self.keys or self.policy.match):
            held = [read.name for read in truths if self.model.holds(read.name)]
            lacking = next((name for name in held if not self.baseline.holds(name)), None)
            if lacking or not held or len(held) < len(truths):
                problem = (
                    "is not in the table" if lacking else "has no truth in common with the model's table"
                )
                problem += ", so nothing shows that its rows line up with the model's"
                raise BadData(DataError(problem, lacking, hint=MATCH_HINT, source=self.other.name))
        return {read: replace(read, side=BASELINE) for read in truths}

    def _baseline_has_truth(self, truth: Input) -> bool:
        """Where the truth and an output share a name, the baseline's column of that name is its output."""
        origins = Origins(self.policy, self.baseline.source)
        if not (column := origins.wholly_from(DATA, truth)):
            return False
        outputs = (
            origins.column(Input(name, "any")) for name in self.baseline.names(self.policy.task.outputs)
        )
        return not any(origins.is_made_of(output, column) for output in outputs)

    def _with_labels(self, other: Source, inputs: Sequence[Input]) -> tuple[Origins, Source | None]:
        """A baseline file is joined with the labels if it needs a column that the model takes from them."""
        outputs = self.baseline.names(self.policy.task.outputs)
        alone = Origins(self.policy, other, outputs=outputs)
        if not self.labels or all(alone.wholly_from(DATA, read) for read in inputs):
            return alone, None
        ids = [read.name for read in self.keys]
        own = [name for name in self.labels.columns if name in ids or name not in self.data.columns]
        joined = Origins(self.policy, other, self.labels._replace(columns=own), ids=ids, outputs=outputs)
        # What comes from the labels alone would be the same for both models.
        if all(DATA in tables_of(joined.column(read)) for read in inputs):
            return joined, self.labels
        return alone, None

    def _baseline_side(
        self, inputs: Sequence[Input], copies: dict[Input, Input], placing: Sequence[Input]
    ) -> tuple[Side, dict[Input, Input]]:
        policy, where = self.policy, self.policy.baseline and self.policy.baseline.where
        origins, data, labels = self.origins, self.data, self.labels
        if self.other:
            data, (origins, labels) = self.other, self._with_labels(self.other, inputs)
            copies = {} if labels else copies
            if not where and policy.where and origins.wholly_from(DATA, Input(policy.where, "condition")):
                where = policy.where
        if not self.query:
            known = (read for read in placing if not self.other or origins.wholly_from(DATA, read))
            copies = copies | {read: replace(read, side=BASELINE) for read in known}
        keys = [replace(read, side=BASELINE) for read in self.keys]
        side = self._side(
            origins, data, labels, [*inputs, *keys, *copies.values()], where or None, side=BASELINE
        )
        self.errors += origins.errors
        return side, copies

    def _refuse_leaks(self, reading: Reading, model: Side, baseline: Side | None) -> None:
        for binding in reading.bindings:
            # A baseline's own file is another table, whose columns cannot be this one's truth.
            side = baseline if binding.model.side and baseline else model
            if side.data is self.data:
                for output in (read for read in binding.required if read.part == "output"):
                    for truth in binding.truths:
                        self.origins.refuse_leak(
                            side.columns[output],
                            model.columns[truth],
                            of_baseline=binding is not reading.model,
                        )

    def _require_columns(self) -> None:
        """The labels need the ids too; and a type for a column that no table has is a typo."""
        labels = self.labels
        if labels:
            absent = (read.name for read in self.keys if read.name not in labels.columns)
            self.errors += [no_such_column(name, labels.columns, labels.name) for name in absent]
        known = {*self.model.available, *self.model.truth_available, *self.baseline.available}
        untyped = (name for name in self.policy.read.types if name not in known)
        self.errors += [no_such_column(name, self.data.columns, self.data.name) for name in untyped]

    def _require_matches(self) -> None:
        """A pattern covers the baseline's columns too, or a model could pass by losing one."""
        for check in self.policy.checks if self.other else ():
            if has_pattern(check.rule) and reads_baseline(check.rule):
                found = matching_columns(check.rule.call, self.model, self.other)
                lost = (name for name in found.absent if name not in self.model.available)
                how = f" The baseline has it, and {check.rule.call} covers it."
                self.errors += [no_such_column(name, self.data.columns, self.data.name, how) for name in lost]
