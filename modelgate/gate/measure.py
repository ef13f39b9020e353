"""Measures one check: its values and intervals in each slice, and those of its reference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Plan, ask, both, together
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Array, Column, Term
from modelgate.engine.view import View
from modelgate.errors import listed
from modelgate.gate.losses import Losses, find_losses
from modelgate.gate.measured import Measured, Sizes, bar_factor, stacked, undefined
from modelgate.gate.repeats import clustered_by_id, over_seeds, seed_values, variance_factor, widened
from modelgate.gate.rollup import roll_up
from modelgate.gate.stretches import allow_for_runs
from modelgate.inference.estimate import Reason
from modelgate.inference.interval import Interval, with_interval
from modelgate.inference.paired import difference, p_value
from modelgate.metrics.definition import UNBOUNDED
from modelgate.metrics.naive import naive_view
from modelgate.policy.model import Check
from modelgate.table.binding import Binding
from modelgate.table.spelling import as_class, binary_class
from modelgate.table.table import CheckRows

# Measures one class, or the whole problem, from the model's view and the baseline's.
Measuring = Callable[[CheckRows, View, View | None], Plan[Measured]]


def notes_on(check: Check, measured: Measured) -> list[str]:
    """The metric's notes on the model, and then those on the baseline that differ."""
    own = measured.model.estimate.notes
    if not measured.reference or check.rule.reference != "baseline":
        return list(own)
    return [
        *own,
        *(f"for the baseline, {note}" for note in measured.reference.estimate.notes if note not in own),
    ]


def measure(rows: CheckRows, max_missing: float = 0.0, how: Measuring | None = None) -> Plan[Measured]:
    """`how` measures the whole problem or, if the rule has `class=`, each class that it asks for."""
    how = how or measure_at_once
    check, view = rows.reading.check, rows.model
    baseline = rows.partner.model if rows.partner else rows.baseline and replace(rows.baseline, rival=view)
    of_baseline = rows.partner.reading.model if rows.partner else rows.reading.baseline
    wanted, classes = check.rule.call["class"], rows.classes
    if rows.reading.model.other_class:
        classes = _two_classes(rows.classes, wanted)
        view = _with_other_class(view, rows.reading.model, classes)
        if baseline and of_baseline:
            baseline = _with_other_class(baseline, of_baseline, classes)
    names = classes if wanted == "each" else as_class(pl.Series([wanted])).to_list() if wanted else []
    if wanted is None:
        plans = [how(rows, view, baseline)]
    elif names and names[0] in view.classes:
        plans = [
            how(rows, replace(view, focus=name), baseline and replace(baseline, focus=name)) for name in names
        ]
    else:
        names, plans = [], [_no_such_class(wanted, view)]
    parts, losses = yield from both(
        together(plans), find_losses(replace(rows, model=view), max_missing, names)
    )
    threshold = parts[0].model.estimate.threshold
    if rows.reading.model.other_class and threshold is not None and names[0] == classes[0]:
        # The negative class is ranked by minus the score, but its threshold is reported as a score.
        parts[0] = parts[0].with_estimate(threshold=-threshold)
    if losses:
        parts = [_with_losses(part, losses, name) for part, name in zip(parts, names or [""], strict=True)]
    if wanted != "each" or not names:
        return replace(parts[0], slices=rows.slices)
    if rows.slices is None:
        return stacked(parts, pl.DataFrame({"class": names}))
    column = pl.Series("class", names).gather(np.repeat(np.arange(len(names)), rows.slices.height))
    return stacked(parts, pl.concat([rows.slices] * len(names)).hstack([column]))


def _two_classes(named: Sequence[str], wanted: str) -> list[str]:
    """The names of the negative class and the positive one. The `wanted` one keeps the rule's spelling."""
    other, positive = named or ("0", "1")
    spelled = as_class(pl.Series([wanted]))[0]
    keys = binary_class(pl.Series([wanted, positive, other, f"not {positive}"])).to_list()
    if keys[0] == keys[1]:
        return [other, spelled]
    return [spelled if keys[0] in keys[2:] else other, positive]


def _with_other_class(view: View, binding: Binding, names: Sequence[str]) -> View:
    own = {role: view[role] for role in binding.other_class}
    return replace(view, classes=dict(zip(names, (binding.other_class, own), strict=True)))


def _no_such_class(wanted: str, view: View) -> Plan[Measured]:
    rows = yield from ask(count_rows(view.selection))
    return undefined(rows, f'there is no class "{wanted}"; there are {listed(view.classes, 10)}')


def _with_losses(measured: Measured, losses: Losses, class_name: str) -> Measured:
    reasons = [*losses.reasons, *losses.of_class.get(class_name, ())]
    lost = np.asarray(np.any([reason.slices for reason in reasons], axis=0))
    sizes = measured.sizes._replace(missing=losses.missing, wanted=losses.wanted, lost=lost)
    return replace(measured, sizes=sizes).undefined_by(*reasons)


def measure_at_once(rows: CheckRows, view: View, baseline: View | None) -> Plan[Measured]:
    """Measures all the rows together, where a watch takes them period by period."""
    check, call = rows.reading.check, rows.reading.check.rule.call
    time = Column(rows.reading.order.key) if rows.reading.order else None
    views = [
        clustered_by_id(rows, replace(own, paired=own.paired or bool(time)))
        for own in (view, baseline)
        if own
    ]
    if call.metric.compares:
        views = [replace(views[0], baseline=views[1])]

    def rolled_up() -> Plan[Measured]:
        totals, reasons = yield from roll_up(views, call, time)
        return (yield from _measure(rows, totals, time)).undefined_by(*reasons)

    plan = rolled_up() if check.rollup else _measure(rows, views, time)
    measured, sizes = yield from both(plan, sizes_of(check, view))
    if rows.partner:
        theirs = yield from ask(count_rows(rows.partner.model.selection))
        measured = measured.undefined_by(Reason(theirs == 0, "the baseline has no rows here"))
    return replace(measured, sizes=sizes)


def _measure(rows: CheckRows, views: list[View], time: Term | None) -> Plan[Measured]:
    """`views` are the model's and any baseline's. The sizes are left to the caller."""
    rule, call, sizes = rows.reading.check.rule, rows.reading.check.rule.call, Sizes.of(np.zeros(0))
    factor = yield from variance_factor(rows, views[0])
    seeds: list[Any] = [None, None]
    if rows.reading.seed:
        seeds = yield from together(seed_values(rows, own, call) for own in views)
    if rule.reference == "naive":
        views = [views[0], (yield from naive_view(views[0], call))]
    estimates = yield from together(call.metric.measure(own, call) for own in views)
    if rows.reading.seed and rule.reference == "naive":
        seeds.append(seeds[0] * 0 + estimates[1].value)

    def allowing_for_repeats(
        plan: Plan[Interval], view: View, by_seed: Any, limits: Any = call.metric.limits
    ) -> Plan[Interval]:
        """The plan's interval, widened for errors that come in runs, for folds and for seeds."""
        interval = yield from plan
        if time:
            interval = yield from allow_for_runs(interval, view, call, time)
        interval = widened(interval, factor)
        return interval if by_seed is None else over_seeds(interval, by_seed, limits)

    if len(views) == 1 or rule.across or not all(each.influence for each in estimates):
        intervals = yield from together(
            map(allowing_for_repeats, map(with_interval, estimates), views, seeds)
        )
        return Measured(None, sizes, intervals[0], intervals[1] if len(views) > 1 else None)

    (model, reference), is_seeded = estimates, bool(rows.reading.seed)

    def paired(scale: Array) -> Plan[Interval]:
        plan = difference(model, reference, scale, same_rows=not rows.partner)
        return allowing_for_repeats(
            plan, views[0], seeds[0] - scale * seeds[1] if is_seeded else None, UNBOUNDED
        )

    scales = [np.ones_like(reference.value), *[bar_factor(rule, reference.value)] * rule.relative]
    own, *differences = yield from together(
        [allowing_for_repeats(with_interval(model), views[0], seeds[0]), *map(paired, scales)]
    )
    other = over_seeds(Interval(reference), seeds[1], UNBOUNDED) if is_seeded else Interval(reference)
    # The paired tests take the rows to be independent, which repeated rows are not.
    p = None if is_seeded or factor > 1 else p_value(differences[0])
    return Measured(None, sizes, own, other, differences[0], differences[-1], p)


def sizes_of(check: Check, view: View) -> Plan[Sizes]:
    if not check.min_class_rows:
        return Sizes.of((yield from ask(count_rows(view.selection))))
    many = bool(view.classes) and view.focus is None
    tally = yield from ask(Counts(view.selection, (view["label"],), (len(view.classes) if many else 2,)))
    # With many classes, one that the whole table lacks is no reason to skip a slice.
    classes = len(np.unique(tally.index[1])) if many else 2
    fewest = np.full(view.selection.slice_count, np.inf)
    np.minimum.at(fewest, tally.index[0], tally.rows)
    has_all = tally.by_slice(np.ones(len(tally.rows))) == max(classes, 1)
    return Sizes.of(tally.by_slice(tally.rows), np.where(has_all, fewest, 0))
