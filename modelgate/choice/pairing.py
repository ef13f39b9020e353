"""Measures each candidate alone, and then row by row against the best."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cache

from modelgate.choice.candidates import Entry
from modelgate.contract.validate import validate
from modelgate.engine.reducer import Batches, Engine, Plan, ask
from modelgate.engine.sums import Sum
from modelgate.engine.view import Selection, View
from modelgate.errors import BadData, DataError
from modelgate.gate.measure import measure
from modelgate.gate.measured import Measured
from modelgate.inference.estimate import Estimate
from modelgate.metrics.definition import Call
from modelgate.metrics.means import Measure
from modelgate.policy.model import Baseline, Check
from modelgate.table.binding import Binding
from modelgate.table.plan import TablePlan
from modelgate.table.planner import make_plan, open_model, plan_for
from modelgate.table.reading import Reading
from modelgate.table.roles import model_of
from modelgate.table.table import CheckRows, Table


def against_baseline(check: Check) -> Check:
    """The rule that the model is no worse than its baseline."""
    is_higher = check.rule.call.metric.direction == "higher"
    rule = replace(check.rule, operator=">=" if is_higher else "<=", bar=0, reference="baseline")
    return replace(check, rule=rule)


@dataclass(frozen=True)
class _SharedReading(Reading):
    """A row that any candidate lacks is missing for all of them."""

    rivals: Sequence[Binding] = ()

    @property
    def bindings(self) -> list[Binding]:
        return [self.model, *self.rivals]


class InColumns:
    """Candidates that share their rows, which are read once."""

    def __init__(self, entries: Sequence[Entry], check: Check, now: datetime) -> None:
        first, self._check = entries[0], check
        _, source, labels = open_model(first.policy, first.given)
        data = source._replace(read=lambda wanted: _kept(source.read(wanted)))
        plans = [
            plan_for(model_of(policy, data, labels), [replace(check, name=name)], now, data, labels)
            for name, policy, _ in entries
        ]
        self._table = validate(_merged(plans))
        converted = _kept(self._table.batches)
        self._rows = [
            replace(rows, model=rows.on(converted).model, baseline=None)
            for rows in self._table.checks.values()
        ]

    def alone(self, at: int) -> tuple[Table, Measured]:
        return self._table, Engine().run(measure(self._rows[at], self._table.policy.max_missing))

    def against(self, best: int) -> Callable[[int], Measured]:
        leader, call = _paired(self._rows[best]), self._check.rule.call
        # Which classes an average of decisions is over depends on the rival too.
        if "decision" not in call.reads:
            call = replace(call, metric=replace(call.metric, measure=_with_leader_cached(leader.model, call)))
        check = against_baseline(replace(self._check, rule=replace(self._check.rule, call=call)))

        def pair(at: int) -> Measured:
            rows = _paired(self._rows[at])
            reading = replace(rows.reading, check=check, baseline=leader.reading.model)
            return Engine().run(measure(replace(rows, reading=reading, baseline=leader.model)))

        return pair


def _with_leader_cached(leader: View, call: Call) -> Measure:
    """The metric's measure. It sorts the best candidate's scores once, however many others it meets."""
    known: dict[Selection, Estimate] = {}

    def remembering(view: View, _: Call) -> Plan[Estimate]:
        is_leader = view.inputs is leader.inputs and view.selection.table is leader.selection.table
        if is_leader and view.selection in known:
            return known[view.selection]
        estimate = yield from call.metric.measure(view, call)
        if influence := estimate.influence:
            estimate = replace(estimate, influence=replace(influence, gradient=cache(influence.gradient)))
        if is_leader:
            known[view.selection] = estimate
        return estimate

    return remembering


def _paired(rows: CheckRows) -> CheckRows:
    return replace(rows, model=replace(rows.model, paired=True))


def _kept(batches: Batches) -> Batches:
    """Every pass would read and convert all the candidates again, so they stay in memory if they fit."""
    return batches.map(lambda frame: frame, keep="if it fits")


def _merged(plans: Sequence[TablePlan]) -> TablePlan:
    """One plan that reads what each of these reads. They differ only in the model's columns."""
    readings = [reading for plan in plans for reading in plan.readings.values()]
    if len({tuple(reading.model.scores) for reading in readings}) > 1:
        raise BadData(DataError("the candidates' score columns are not for the same classes"))
    shared = {
        own.check: _SharedReading(
            **{field.name: getattr(own, field.name) for field in fields(own)},
            rivals=[other.model for other in readings if other is not own],
        )
        for own in readings
    }
    columns = {read: column for plan in plans for read, column in plan.model.columns.items()}
    return replace(
        plans[0],
        readings=shared,
        model=replace(plans[0].model, columns=columns),
        related=tuple(pair for plan in plans for pair in plan.related),
        errors=tuple(dict.fromkeys(error for plan in plans for error in plan.errors)),
    )


class InOwnRows:
    """Candidates with rows of their own. Each is joined with the best, as a model is with its baseline."""

    def __init__(self, entries: Sequence[Entry], check: Check, now: datetime) -> None:
        self._entries, self._check, self._now = entries, check, now
        self._sizes: dict[int, tuple[float, float]] = {}
        self._weights: dict[int, float] = {}

    def alone(self, at: int) -> tuple[Table, Measured]:
        table, measured = self._measure(self._entries[at], self._check)
        self._sizes[at] = self._size(measured)
        if "weight" in table.policy.columns and not table.policy.task.query_and_item:
            self._weights[at] = Engine().run(ask(Sum(table.checks[self._check].unsliced)))[0]
        return table, measured

    def against(self, best: int) -> Callable[[int], Measured]:
        return lambda at: self._pair(at, best)

    def _pair(self, at: int, best: int) -> Measured:
        (name, policy, given), leader = self._entries[at], self._entries[best]
        is_stacked = leader.policy.where != policy.where
        policy = replace(policy, baseline=Baseline(where=leader.policy.where) if is_stacked else None)
        given = replace(given, baseline=None if is_stacked else leader.given.data)
        try:
            _, measured = self._measure(Entry(name, policy, given), against_baseline(self._check))
        except BadData as bad:
            who = f'Here the model is "{name}", and the baseline is "{leader.name}".'
            raise BadData(*(replace(e, hint=f"{who} {e.hint or ''}".strip()) for e in bad.errors)) from None
        # Within `max_missing`, each pair could otherwise lose other rows.
        if not self._size(measured) == self._sizes[at] == self._sizes[best]:
            problem = f'the candidates "{name}" and "{leader.name}" do not have the same rows'
            raise BadData(DataError(problem, hint="Each must have an output for every row that another has."))
        # Each is ranked under its own weights, and a pair is compared under one set.
        if self._weights and not math.isclose(self._weights[at], self._weights[best], rel_tol=1e-6):
            problem = f'differs between the candidates "{name}" and "{leader.name}"'
            raise BadData(
                DataError(problem, policy.columns["weight"], hint="A row must weigh the same for all.")
            )
        return measured

    def _size(self, measured: Measured) -> tuple[float, float]:
        """The rows that were used, and those that were missing. Rankings need not hold the same items."""
        is_ranking = self._entries[0].policy.task.query_and_item
        return 0 if is_ranking else measured.sizes.rows[0], measured.sizes.missing[0]

    def _measure(self, entry: Entry, check: Check) -> tuple[Table, Measured]:
        policy = replace(entry.policy, checks=(check,))
        table = validate(make_plan(policy, [check], entry.given, self._now))
        return table, Engine().run(measure(table.checks[check], policy.max_missing))
