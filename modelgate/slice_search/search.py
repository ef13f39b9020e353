"""The search from end to end: read, scan one half, confirm on the other."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import partial

import numpy as np

from modelgate.engine.terms import Array
from modelgate.engine.threads import in_parallel
from modelgate.errors import BadData, DataError, PolicyError
from modelgate.gate.judge import DEFAULT_CONFIDENCE
from modelgate.gate.measured import Measured
from modelgate.inference.interval import FEWEST_UNITS, Interval
from modelgate.inference.paired import unpaired_difference
from modelgate.policy.rules import spell_bar
from modelgate.report.numbers import notation_for
from modelgate.slice_search.bins import bin_column
from modelgate.slice_search.evaluated import EvaluatedRows
from modelgate.slice_search.features import Features
from modelgate.slice_search.findings import Change, Confirmation, Level, WeakSlice, WeakSlices
from modelgate.slice_search.scan import MOST_PAIRED, candidates
from modelgate.slice_search.since import RowsSince
from modelgate.table.plan import TablePlan

TAIL = (1 - DEFAULT_CONFIDENCE) / 2


def search(
    plan: TablePlan, data: str, columns: Sequence[str], top: int, min_rows: int, since: datetime | None
) -> WeakSlices:
    """The plan is for one check, whose metric is searched. `data` is what to call the table."""
    with np.errstate(all="ignore"):
        table = RowsSince(plan, since) if since else EvaluatedRows(plan)
        return _search(data, table, Features(plan, columns, table), top, min_rows)


def _search(data: str, table: EvaluatedRows, features: Features, top: int, min_rows: int) -> WeakSlices:
    overall, searched = _overall(table), table.first_half()
    if min(table.units(searched), table.units(~searched)) < 2 * FEWEST_UNITS:
        problem = f"has too few {table.unit} to search one half and confirm on the other"
        raise BadData(DataError(problem, hint="It takes about 100."))

    least = (min_rows + 1) // 2
    half = features.frame.filter(searched)
    binned = in_parallel(lambda name: bin_column(half[name], least, name in features.nullable), half.columns)
    usable = [each for each in binned if each.clauses]

    def harm(worse: int, left: Array) -> Array:
        rows = searched.copy()
        rows[searched] = left
        return worse * table.influence(rows)

    proposed = [
        (where, worse)
        for worse in table.worse
        for where in candidates(usable, partial(harm, worse), least, top)
    ]
    found: list[WeakSlice] = []
    unexplained = ~searched
    for (where, worse), inside in zip(
        proposed, features.select([where for where, _ in proposed]), strict=True
    ):
        proof = inside.sum() >= min_rows and _confirm(table, inside, ~searched, len(proposed), worse)
        # A slice that overlaps an earlier one must be weak beyond it too.
        if proof and (not found or _confirm(table, inside, unexplained, len(proposed), worse)):
            level = _level(table, table.measure(inside))
            found.append(WeakSlice(where, level, proof, _rule(table, overall, level, worse)))
            unexplained &= ~inside
    limit = f"pairs come from the {MOST_PAIRED} columns that look weakest alone; --column chooses others"
    names = [each.name for each in usable]
    left_out = dict.fromkeys(half.columns, "it makes no slice of enough rows") | features.left_out
    return WeakSlices(
        data,
        str(table.call),
        _level(table, overall),
        tuple(sorted(found, key=lambda each: -abs(each.confirmation.gap))[:top]),
        len(proposed),
        tuple(names),
        {name: why for name, why in left_out.items() if name not in names},
        (limit,) if len(usable) > MOST_PAIRED else (),
        Change(table.since.isoformat(), *_with_interval(_contrast(overall), TAIL)) if table.since else None,
    )


def _overall(table: EvaluatedRows) -> Measured:
    overall = table.measure()
    for interval in filter(None, (overall.model, overall.reference)):
        if not interval.estimate.defined[0]:
            why = next((text for slices, text in interval.estimate.undefined if slices[0]), "it overflows")
            raise BadData(DataError(f"{table.call} is undefined: {why}"))
    if (overall.model if table.since else _contrast(overall)).estimate.influence is None:
        raise PolicyError(
            f"{table.call} cannot be searched, since it does not tell what each row adds to it. "
            "Choose a metric such as auc, recall, log_loss or mae."
        )
    return overall


def _contrast(measured: Measured) -> Interval:
    """What is compared between a slice and the rest."""
    return measured.difference or measured.model


def _confirm(
    table: EvaluatedRows, inside: Array, unseen: Array, tried: int, worse: int
) -> Confirmation | None:
    """Proof that the slice is worse than the rest, on rows that had no part in choosing it."""
    sides = (inside & unseen, ~inside & unseen)
    if min(map(table.units, sides)) < FEWEST_UNITS:
        return None
    own, rest = in_parallel(table.measure, sides)
    measures = [interval for each in (own, rest) for interval in (each.model, each.reference) if interval]
    if not all(interval.estimate.defined[0] for interval in measures):
        return None
    gap = unpaired_difference(_contrast(own), _contrast(rest), np.ones(1))
    # A slice that only gained less than the rest has lost nothing.
    for interval in filter(None, (gap, own.difference)):
        if not (worse * np.array(interval.at(TAIL / tried)) > 0).all():
            return None
    return Confirmation(_level(table, own), _level(table, rest), *_with_interval(gap, TAIL / tried))


def _with_interval(interval: Interval, tail: float) -> tuple[float, tuple[float, float]]:
    low, high = interval.at(tail)
    return interval.value.item(), (low.item(), high.item())


def _level(table: EvaluatedRows, measured: Measured) -> Level:
    reference = measured.reference.value.item() if measured.reference else None
    baseline, earlier = (None, reference) if table.since else (reference, None)
    return Level(int(measured.sizes.rows[0]), *_with_interval(measured.model, TAIL), baseline, earlier)


def _rule(table: EvaluatedRows, overall: Measured, level: Level, worse: int) -> str:
    """Holds a slice to its own earlier level, to the baseline's, or else to that of the whole table."""
    value = overall.model.value.item() if level.earlier is None else level.earlier
    bar = notation_for(value)(value).replace(",", "")
    if level.baseline is not None:
        bar = "baseline"
    elif (as_rule := spell_bar(table.call.metric, float(bar))).endswith("%"):
        bar = as_rule
    return f"{table.call} {'<=' if worse > 0 else '>='} {bar}"
