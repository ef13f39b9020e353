"""Measures one check: its values and intervals in each slice, and those of its reference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Plan, ask, both, together
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Array, Column, Term
from modelgate.engine.view import View
from modelgate.errors import listed
from modelgate.gate.losses import Losses, find_losses
from modelgate.gate.repeats import by_id, over_seeds, seed_values, variance_factor, widened
from modelgate.gate.rollup import roll_up
from modelgate.gate.stretches import allow_for_runs
from modelgate.inference.estimate import Doubt, Estimate, Reason
from modelgate.inference.interval import Interval, with_interval
from modelgate.inference.paired import difference, p_value, unpaired_difference
from modelgate.metrics.definition import UNBOUNDED
from modelgate.metrics.naive import naive_view
from modelgate.policy.model import Check, Rule
from modelgate.table.binding import Binding
from modelgate.table.spelling import as_class, binary_class
from modelgate.table.table import CheckRows

if TYPE_CHECKING:
    from modelgate.gate.periods import Periods

T = TypeVar("T")
Remark = TypeVar("Remark", Reason, Doubt)


class Sizes(NamedTuple):
    """Counts of rows, for each result."""

    rows: Array
    # The rows of the rarer true class, if the check asks.
    class_rows: Array
    missing: Array
    # The rows that it would have if none were missing; and whether it lost too many of them.
    wanted: Array
    lost: Array

    @classmethod
    def of(cls, rows: Array, class_rows: Array | None = None) -> Sizes:
        none = np.zeros(len(rows))
        return cls(rows, rows if class_rows is None else class_rows, none, rows, none > 0)

    def total(self, chosen: Array) -> Sizes:
        """For one result over these results."""
        return Sizes.of(self.rows[chosen].sum(keepdims=True))._replace(
            missing=self.missing[chosen].sum(keepdims=True)
        )


@dataclass(frozen=True)
class Measured:
    """Arrays over the results of one check."""

    # A column for each slice key; None for the whole table.
    slices: pl.DataFrame | None
    sizes: Sizes
    model: Interval
    reference: Interval | None = None
    # value − reference; and value − the part of the bar that moves with the reference.
    difference: Interval | None = None
    excess: Interval | None = None
    p_value: Array | None = None
    # For a watch: its values in every period, for one class after another.
    periods: tuple[Periods, ...] = ()
    # Slices that must be present, beside those that the check lists.
    expected: pl.DataFrame | None = None

    @property
    def decisive(self) -> Interval:
        """The interval whose width counts against the bar."""
        return self.excess or self.model

    def take(self, index: Array) -> Measured:
        parts = (self.reference, self.difference, self.excess)
        reference, difference, excess = (part and part.take(index) for part in parts)
        sizes = Sizes(*(counts[index] for counts in self.sizes))
        p = None if self.p_value is None else self.p_value[index]
        return Measured(None, sizes, self.model.take(index), reference, difference, excess, p)

    def compared(self, rule: Rule) -> Measured:
        """With the difference from its reference, which is unpaired unless the rows have given it."""
        if not self.reference or self.difference:
            return self
        factors = np.ones_like(self.model.value), bar_factor(rule, self.reference.value)
        plain, excess = (unpaired_difference(self.model, self.reference, factor) for factor in factors)
        return replace(self, difference=plain, excess=excess)


# Measures one class, or the whole problem, from the model's view and the baseline's.
Measuring = Callable[[CheckRows, View, View | None], Plan[Measured]]


def notes_on(check: Check, measured: Measured) -> list[str]:
    """What the metric has to say of the model, and what else of the baseline."""
    own = measured.model.estimate.notes
    if not measured.reference or check.rule.reference != "baseline":
        return list(own)
    return [
        *own,
        *(f"for the baseline, {note}" for note in measured.reference.estimate.notes if note not in own),
    ]


def bar_factor(rule: Rule, reference: Array) -> Array:
    """What the reference is multiplied by in the bar."""
    return 1 + rule.bar * np.sign(reference) if rule.relative else np.ones_like(reference)


def measure(rows: CheckRows, max_missing: float = 0.0, how: Measuring | None = None) -> Plan[Measured]:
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
    if rows.reading.model.other_class and names and names[0] == classes[0]:
        parts[0] = _with_threshold_negated(parts[0])
    if losses:
        parts = [_with_losses(part, losses, name) for part, name in zip(parts, names or [""], strict=True)]
    if wanted != "each" or not names:
        return replace(parts[0], slices=rows.slices)
    if rows.slices is None:
        return _stack(parts, pl.DataFrame({"class": names}))
    column = pl.Series("class", names).gather(np.repeat(np.arange(len(names)), rows.slices.height))
    return _stack(parts, pl.concat([rows.slices] * len(names)).hstack([column]))


def _two_classes(named: Sequence[str], wanted: str) -> list[str]:
    """The negative class and the positive one. That which the rule asks for is spelled as it is there."""
    other, positive = named or ("0", "1")
    spelled = as_class(pl.Series([wanted]))[0]
    keys = binary_class(pl.Series([wanted, positive, other, f"not {positive}"])).to_list()
    if keys[0] == keys[1]:
        return [other, spelled]
    return [spelled if keys[0] in keys[2:] else other, positive]


def _with_other_class(view: View, binding: Binding, names: Sequence[str]) -> View:
    own = {role: view[role] for role in binding.other_class}
    return replace(view, classes=dict(zip(names, (binding.other_class, own), strict=True)))


def _with_threshold_negated(measured: Measured) -> Measured:
    """The negative class is ranked by minus the score, but its threshold is reported as a score."""
    estimate = measured.model.estimate
    if estimate.threshold is None:
        return measured
    estimate = replace(estimate, threshold=-estimate.threshold)
    return replace(measured, model=replace(measured.model, estimate=estimate))


def _no_such_class(wanted: str, view: View) -> Plan[Measured]:
    rows = yield from ask(count_rows(view.selection))
    return undefined(rows, f'there is no class "{wanted}"; there are {listed(view.classes, 10)}')


def undefined(rows: Array, why: str) -> Measured:
    absent = Estimate(np.full(len(rows), np.nan)).unless(np.full(len(rows), True), why)
    return Measured(None, Sizes.of(rows), Interval(absent))


def _with_losses(measured: Measured, losses: Losses, class_name: str) -> Measured:
    reasons = [*losses.reasons, *losses.of_class.get(class_name, ())]
    lost = np.asarray(np.any([reason.slices for reason in reasons], axis=0))
    sizes = measured.sizes._replace(missing=losses.missing, wanted=losses.wanted, lost=lost)
    return _with_reasons(replace(measured, sizes=sizes), reasons)


def _with_reasons(measured: Measured, reasons: Sequence[Reason]) -> Measured:
    """These reasons come first, as they are the cause of the metric's own."""
    estimate = replace(measured.model.estimate, undefined=(*reasons, *measured.model.estimate.undefined))
    return replace(measured, model=replace(measured.model, estimate=estimate))


def measure_at_once(rows: CheckRows, view: View, baseline: View | None) -> Plan[Measured]:
    check, call = rows.reading.check, rows.reading.check.rule.call
    time = Column(rows.reading.order.key) if rows.reading.order else None
    views = [by_id(rows, replace(own, paired=own.paired or bool(time))) for own in (view, baseline) if own]
    if call.metric.compares:
        views = [replace(views[0], baseline=views[1])]

    def rolled_up() -> Plan[Measured]:
        totals, reasons = yield from roll_up(views, call, time)
        return _with_reasons((yield from _measure(rows, totals, time)), reasons)

    plan = rolled_up() if check.rollup else _measure(rows, views, time)
    measured, sizes = yield from both(plan, sizes_of(check, view))
    if rows.partner:
        theirs = yield from ask(count_rows(rows.partner.model.selection))
        measured = _with_reasons(measured, [Reason(theirs == 0, "the baseline has no rows here")])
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

    def finished(
        plan: Plan[Interval], own: View, by_seed: Any, limits: Any = call.metric.limits
    ) -> Plan[Interval]:
        interval = yield from plan
        interval = widened(
            (yield from allow_for_runs(interval, own, call, time)) if time else interval, factor
        )
        return interval if by_seed is None else over_seeds(interval, by_seed, limits)

    if len(views) == 1 or rule.across or not all(each.influence for each in estimates):
        bounds = yield from together(map(finished, map(with_interval, estimates), views, seeds))
        return Measured(None, sizes, bounds[0], bounds[1] if len(bounds) > 1 else None)

    (model, reference), is_seeded = estimates, bool(rows.reading.seed)
    factors = [np.ones_like(reference.value), *[bar_factor(rule, reference.value)] * rule.relative]
    own, differences = yield from both(
        finished(with_interval(model), views[0], seeds[0]),
        together(
            finished(
                difference(model, reference, f, same_rows=not rows.partner),
                views[0],
                seeds[0] - f * seeds[1] if is_seeded else None,
                UNBOUNDED,
            )
            for f in factors
        ),
    )
    other = over_seeds(Interval(reference), seeds[1], UNBOUNDED) if is_seeded else Interval(reference)
    # The tests take every row for a fresh one.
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


def _stack(parts: Sequence[Measured], slices: pl.DataFrame) -> Measured:
    """One class's results after another's. The same code measured each, so they have the same parts."""
    return Measured(
        slices,
        Sizes(*map(np.concatenate, zip(*(part.sizes for part in parts), strict=True))),
        _stack_bounds([part.model for part in parts]),
        _if_given(_stack_bounds, [part.reference for part in parts]),
        _if_given(_stack_bounds, [part.difference for part in parts]),
        _if_given(_stack_bounds, [part.excess for part in parts]),
        _if_given(np.concatenate, [part.p_value for part in parts]),
        tuple(periods for part in parts for periods in part.periods),
    )


def _if_given(stack: Callable[[list[T]], T], parts: Sequence[T | None]) -> T | None:
    given = [part for part in parts if part is not None]
    return stack(given) if given else None


def _stack_bounds(parts: Sequence[Interval]) -> Interval:
    def ends(tail: float) -> tuple[Array, Array]:
        low, high = np.concatenate([part.at(tail) for part in parts], axis=1)
        return low, high

    estimates = [part.estimate for part in parts]
    estimate = Estimate(
        np.concatenate([each.value for each in estimates]),
        _stack_remarks([each.undefined for each in estimates]),
        doubts=_stack_remarks([each.doubts for each in estimates]),
        shown=estimates[0].shown,
        threshold=_if_given(np.concatenate, [each.threshold for each in estimates]),
    )
    variance = _if_given(np.concatenate, [part.variance for part in parts])
    return Interval(estimate, ends if parts[0].ends else None, variance)


def _stack_remarks(parts: Sequence[Sequence[Remark]]) -> tuple[Remark, ...]:
    return tuple(
        same[0]._replace(slices=np.concatenate([each.slices for each in same]))
        for same in zip(*parts, strict=True)
    )
