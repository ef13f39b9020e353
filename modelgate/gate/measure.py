"""Measures one check: its values and intervals in each slice, and those of its reference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import polars as pl

from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Plan, ask, both, together
from modelgate.engine.sums import count_rows
from modelgate.engine.terms import Array
from modelgate.engine.view import View
from modelgate.errors import listed
from modelgate.inference.estimate import Doubt, Estimate, Reason
from modelgate.inference.interval import Interval, with_interval
from modelgate.inference.paired import difference, p_value
from modelgate.metrics.naive import naive_view
from modelgate.policy.model import Check, Rule
from modelgate.table.dataset import Dataset
from modelgate.table.spelling import as_class

T = TypeVar("T")
Remark = TypeVar("Remark", Reason, Doubt)


@dataclass(frozen=True)
class Measured:
    """Arrays over the results of one check."""

    # A column for each slice key; None for the whole table.
    slices: pl.DataFrame | None
    rows: Array
    # The rows of the rarer true class, if the check asks.
    class_rows: Array
    model: Interval
    reference: Interval | None = None
    # value − reference; and value − the part of the bar that moves with the reference.
    difference: Interval | None = None
    excess: Interval | None = None
    p_value: Array | None = None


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


def measure(check: Check, dataset: Dataset, view: View | None = None) -> Plan[Measured]:
    if dataset.for_drift and check in dataset.for_drift.references:
        dataset = dataset.for_drift
    view = view or dataset.view(check)
    baseline = None
    if check.rule.reference == "baseline":
        baseline = replace(dataset.view(check, baseline=True), rival=view)
    slicing = dataset.demand.readings[check].slicing
    slices = dataset.slices[slicing] if slicing else None
    wanted = check.rule.call["class"]
    if wanted is None:
        return replace((yield from _measure(check, view, baseline)), slices=slices)

    names = as_class(pl.Series([wanted])).to_list()
    if wanted == "each":
        names = yield from _own_classes(check, dataset, view)
    if not names or names[0] not in view.classes:
        rows = yield from ask(count_rows(view.selection))
        why = f'there is no class "{wanted}"; there are {listed(view.classes, 10)}'
        absent = Estimate(np.full(len(rows), np.nan)).unless(np.full(len(rows), True), why)
        return Measured(slices, rows, rows, Interval(absent))
    parts = yield from together(
        _measure(check, replace(view, focus=name), baseline and replace(baseline, focus=name))
        for name in names
    )
    if wanted != "each":
        return replace(parts[0], slices=slices)
    if slices is None:
        return _stack(parts, pl.DataFrame({"class": names}))
    classes = pl.Series("class", names).gather(np.repeat(np.arange(len(names)), slices.height))
    return _stack(parts, pl.concat([slices] * len(names)).hstack([classes]))


def _own_classes(check: Check, dataset: Dataset, view: View) -> Plan[list[str]]:
    """Other checks, and the baseline, may have brought classes that are not this one's concern."""
    names = list(view.classes)
    if view.task != "multiclass" or (expected := dataset.expected_classes(check)) >= set(names):
        return names
    roles = [role for role in ("label", "decision") if role in view.inputs]
    tallies = yield [Counts(view.selection, (view[role],), (len(names),)) for role in roles]
    seen = {number for tally in tallies for number in tally.index[1].tolist()}
    return [name for number, name in enumerate(names) if number in seen or name in expected]


def _measure(check: Check, view: View, baseline: View | None) -> Plan[Measured]:
    rule, call = check.rule, check.rule.call
    if rule.reference == "naive":
        baseline = yield from naive_view(view, call)
    models = [view] if baseline is None else [view, baseline]
    estimates, (rows, class_rows) = yield from both(
        together(call.metric.measure(own, call) for own in models), _sizes(check, view)
    )
    if baseline is None or rule.across:
        bounds = yield from together(map(with_interval, estimates))
        return Measured(None, rows, class_rows, bounds[0], bounds[1] if baseline else None)
    model, reference = estimates
    factors = [np.ones_like(reference.value), *[bar_factor(rule, reference.value)] * rule.relative]
    own, differences = yield from both(
        with_interval(model), together(difference(model, reference, f) for f in factors)
    )
    plain, excess = differences[0], differences[-1]
    return Measured(None, rows, class_rows, own, Interval(reference), plain, excess, p_value(plain))


def _sizes(check: Check, view: View) -> Plan[tuple[Array, Array]]:
    if not check.min_class_rows:
        rows = yield from ask(count_rows(view.selection))
        return rows, rows
    many = bool(view.classes) and view.focus is None
    tally = yield from ask(Counts(view.selection, (view["label"],), (len(view.classes) if many else 2,)))
    by_class = tally.dense(tally.rows)
    # With many classes, one that the whole table lacks is no reason to skip a slice.
    counted = by_class[:, by_class.any(axis=0)] if many and by_class.any() else by_class
    return by_class.sum(axis=1), counted.min(axis=1)


def _stack(parts: Sequence[Measured], slices: pl.DataFrame) -> Measured:
    """One class's results after another's. The same code measured each, so they have the same parts."""
    return Measured(
        slices,
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.class_rows for part in parts]),
        _stack_bounds([part.model for part in parts]),
        _if_given(_stack_bounds, [part.reference for part in parts]),
        _if_given(_stack_bounds, [part.difference for part in parts]),
        _if_given(_stack_bounds, [part.excess for part in parts]),
        _if_given(np.concatenate, [part.p_value for part in parts]),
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
