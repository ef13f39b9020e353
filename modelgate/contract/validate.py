"""From a plan to a table that metrics can read, or to every reason why there is none."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from modelgate.contract.classes import broken_class_clauses
from modelgate.contract.clauses import Clause, clauses
from modelgate.contract.harness import require_one_filter
from modelgate.contract.missing import gap_offences, nothing_to_measure, over_budget, unequal_lengths
from modelgate.contract.schema import Breaches, Ranges
from modelgate.contract.seeds import require_whole_seeds
from modelgate.engine.reducer import Batches, Engine, Plan, together
from modelgate.engine.threads import in_background
from modelgate.engine.view import Selection, View
from modelgate.errors import BadData, DataError, listed
from modelgate.metrics.definition import FINITE, Call, Domain
from modelgate.policy.model import Check
from modelgate.readers.source import Source
from modelgate.table.first_pass import FirstPass, first_pass, masked_rows
from modelgate.table.inputs import ROW, Input
from modelgate.table.masks import Gap, Mask, Masks
from modelgate.table.offenders import Offenders, require_unique
from modelgate.table.plan import TablePlan
from modelgate.table.planner import plan_for
from modelgate.table.reading import Reading
from modelgate.table.reference import reference_plan, with_reference
from modelgate.table.roles import model_of
from modelgate.table.table import Table, build_table

_ITEM_HINT = "A query lists each item once. Remove the repeats, or pick one model's rows with `where`."


class BrokenContract(BadData):
    """`unmet` holds the errors that concern only some checks, so that a caller can go on without those."""

    def __init__(self, errors: Iterable[DataError], unmet: Mapping[Check, DataError]) -> None:
        # Errors that differ only in their hints are one.
        super().__init__(*{replace(error, hint=None): error for error in errors}.values())
        self.unmet = unmet


def validate(plan: TablePlan, reference: Source | None = None, carried: Sequence[str] = ()) -> Table:
    """`reference` is the table that drift is measured from. `carried` names the row numbers to keep."""
    breaches, notes = _against_schemas(plan)
    try:
        found = _checked_first_pass(plan, carried)
    except BadData as bad:
        # The user's schema is about the table, so its errors belong to no single check.
        raise (BrokenContract([*bad.errors, *breaches], {}) if breaches else bad) from None
    if breaches:
        raise BrokenContract(breaches, {})
    if reference is None:
        table = build_table(found, carried=carried)
    else:
        earlier, checks = reference_plan(plan, reference)
        table = with_reference(found, _checked_first_pass(earlier), checks, carried)
    require_whole_seeds(table)
    require_one_filter(table)
    return replace(table, notes=(*notes, *table.notes))


def _against_schemas(plan: TablePlan) -> tuple[list[DataError], list[str]]:
    if not plan.policy.schemas:
        return [], []
    from modelgate.contract.user_schema import judge_schemas

    return judge_schemas(plan)


def _checked_first_pass(plan: TablePlan, carried: Sequence[str] = (), *, guarded: bool = True) -> FirstPass:
    if plan.errors:
        raise BadData(*plan.errors)
    if plan.model.data.files:
        # Python can import pandera while Polars reads. Its checks import this first, and so wait for it.
        in_background(lambda: import_module("pandera.backends.polars.builtin_checks"))
    masks = Masks(plan)
    rows = masked_rows(plan, masks, numbered=bool(carried))
    own, gaps = clauses(plan, masks), gap_offences(plan, masks)
    # The guards share the first pass: they say here what they need, and get their answers at the end.
    guards = together(_guards(plan, masks, rows[0]) if guarded else ())
    needs: Any = next(guards, [])
    distinct = list(dict.fromkeys(needs))
    reducers = [Ranges.of(own), Offenders(list(gaps.values())), *distinct]
    found, (refused, gap_errors, *answers) = first_pass(plan, masks, rows, reducers, carried)
    # Only a clause that its column's range breaks costs a second pass, to find the rows.
    own = [own[at] for at in sorted(refused)]
    breaches = found.raw.answer([Breaches.of(own)])[0] if own else {}

    missing = over_budget(found, {list(gaps)[at]: error for at, error in gap_errors.items()})
    errors = [*missing.values(), *breaches.values()]
    if plan.second_tables and not plan.keys and (plan.policy.match or errors):
        # Without `match: row`, a truth that agrees on every row has shown that the tables line up.
        errors = unequal_lengths(plan) or errors
    if classes := broken_class_clauses(found):
        errors += found.raw.answer([Breaches.of(classes)])[0].values()
    if errors:
        raise BrokenContract(errors, _errors_by_check(plan, own, breaches, missing))
    if error := nothing_to_measure(found) or _output_equal_to_truth(found):
        raise BadData(error)
    _require_unique(found, numbered=plan.is_joined or bool(carried))
    guard_errors = Engine().run(guards, [answers[distinct.index(need)] for need in needs]) if needs else []
    if error := next(filter(None, guard_errors), None):
        raise BadData(error)
    return found


def _output_equal_to_truth(found: FirstPass) -> DataError | None:
    """The truth and an output may share a column, such as a price, but not one that makes them equal."""
    plan = found.plan
    for output, truth in plan.related:
        if not found.counts[output.key + truth.key] and found.row_counts.rows:
            shared = plan.model.columns[output].stored & plan.model.columns[truth].stored
            names = listed(sorted(f'"{each.name}" of {each.source.name}' for each in shared))
            problem = f'equals the truth, "{truth.name}", on every row, and both read {names}'
            return DataError(
                problem, output.name, hint="Check that each table has its own columns, under these names."
            )
    return None


def _errors_by_check(
    plan: TablePlan,
    own: Sequence[Clause],
    breaches: Mapping[int, DataError],
    missing: Mapping[Gap, DataError],
) -> dict[Check, DataError]:
    """The errors that only some checks cause. An unreadable truth or output would stop any check."""
    unmet: dict[Check, DataError] = {}
    offences = [(clause, offence) for clause in own for offence in clause.offences]
    for at, error in breaches.items():
        clause, offence = offences[at]
        is_range = isinstance(clause.allowed, Domain) and offence is clause.offences[-1]
        if is_range or (isinstance(clause.values, Input) and not clause.values.part):
            unmet = dict.fromkeys(clause.askers, error) | unmet
    for gap, error in missing.items():
        if isinstance(gap, Input) and not gap.part:
            unmet = {check: error for check, r in plan.readings.items() if gap in r.required} | unmet
    return unmet


def _require_unique(found: FirstPass, *, numbered: bool) -> None:
    plan, masks = found.plan, found.masks
    wanted: dict[tuple[tuple[Input, ...], Mask], tuple[str | None, list[Check]]] = {}
    if plan.policy.task.query_and_item and plan.keys:
        wanted[plan.keys, masks.identified] = _ITEM_HINT, []
    if plan.ids:
        wanted.setdefault((plan.ids, masks.identified), (None, []))
    for check, reading in plan.readings.items():
        for reads, advice in reading.model.unique.items():
            wanted.setdefault((reads, masks.of[check].used), (advice, []))[1].append(check)
    for (reads, mask), (hint, checks) in wanted.items():
        names = {read.key: read.name for read in reads}
        # Only a repeated fingerprint is worth reading the ids again for.
        kept = found.kept if found.size(mask) == found.size(masks.kept) else _only(found.kept, mask)
        if kept.repeated(list(names), 0)[0]:
            try:
                rows = found.raw if numbered else found.raw.numbered(ROW)
                require_unique(_only(rows, mask), names, ROW, plan.model.data.name, hint)
            except BadData as bad:
                raise BrokenContract(bad.errors, dict.fromkeys(checks, bad.errors[0])) from None


def _only(rows: Batches, mask: Mask) -> Batches:
    return rows.map(lambda frame: frame.filter(mask)) if mask else rows


def _guards(plan: TablePlan, masks: Masks, rows: Batches) -> Iterator[Plan[DataError | None]]:
    """Checks that read the same columns of the same rows are guarded once."""
    distinct = {
        (tuple(r.model.required), r.scope, r.model.decisions is None, r.check.rule.call["k"]): r
        for r in plan.readings.values()
    }
    for reading in distinct.values():
        selection = Selection(rows, masks.selected(reading.scope))
        yield plan.policy.task.guard(reading.model, selection, partial(_read_again, plan, reading))


def _read_again(plan: TablePlan, reading: Reading, roles: Sequence[str]) -> View | None:
    """For a guard that suspects a mistake, and needs other roles to tell. None if they cannot be read."""
    # Rows that lack one of these roles must not hide the mistake on the other rows.
    policy, side = replace(plan.policy, max_missing=1.0), plan.model
    call = Call(replace(reading.check.rule.call.metric, reads=dict.fromkeys(roles, FINITE), arguments=()))
    rule = replace(reading.check.rule, call=call, reference=None)
    check = Check(rule, reading.check.location, where=reading.check.where, last=reading.check.last)
    try:
        again = plan_for(model_of(policy, side.data, side.labels), [check], plan.now, side.data, side.labels)
        return build_table(_checked_first_pass(again, guarded=False)).checks[check].model
    except BadData:
        return None
