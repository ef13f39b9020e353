"""Measures one check: its values and intervals in each slice, and those of its reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from modelgate.data.dataset import Dataset
from modelgate.data.spelling import as_class
from modelgate.inference.estimate import Estimate, Reason
from modelgate.inference.interval import Bounds, bound
from modelgate.inference.paired import difference, p_value
from modelgate.metrics.naive import naive_view
from modelgate.policy.model import Check, Rule
from modelgate.summary.counts import Counts
from modelgate.summary.reducer import Plan, ask, both, together
from modelgate.summary.sums import count_rows
from modelgate.summary.terms import Array
from modelgate.summary.view import View


@dataclass(frozen=True)
class Measured:
    """Arrays over the results of one check."""

    # A column for each slice key; None for the whole table.
    slices: pl.DataFrame | None
    rows: Array
    # The rows of the rarer true class, if the check asks.
    class_rows: Array
    model: Bounds
    reference: Bounds | None = None
    # value − reference; and value − the part of the bar that moves with the reference.
    difference: Bounds | None = None
    excess: Bounds | None = None
    p_value: Array | None = None


def bar_factor(rule: Rule, reference: Array) -> Array:
    """What the reference is multiplied by in the bar."""
    return 1 + rule.bar * np.sign(reference) if rule.relative else np.ones_like(reference)


def measure(check: Check, dataset: Dataset, view: View | None = None) -> Plan[Measured]:
    view = view or dataset.view(check)
    baseline = dataset.view(check, baseline=True) if check.rule.reference == "baseline" else None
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
        absent = Reason(
            np.full(len(rows), True), f'there is no class "{wanted}"; there are {_few(list(view.classes))}'
        )
        return Measured(slices, rows, rows, Bounds(Estimate(np.full(len(rows), np.nan), (absent,))))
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


def _few(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (", …" if len(names) > 10 else "")


def _measure(check: Check, view: View, baseline: View | None) -> Plan[Measured]:
    rule = check.rule
    measured, (rows, class_rows) = yield from both(_compare(rule, view, baseline), _sizes(check, view))
    return Measured(None, rows, class_rows, *measured)  # type: ignore[arg-type]


def _compare(rule: Rule, view: View, baseline: View | None) -> Plan[tuple[object, ...]]:
    call = rule.call
    if rule.reference == "naive":
        baseline = yield from naive_view(view, call)
    if baseline is None:
        return ((yield from bound((yield from call.metric.measure(view, call)))),)
    model, reference = yield from together(call.metric.measure(own, call) for own in (view, baseline))
    if rule.across:
        return tuple((yield from together([bound(model), bound(reference)])))
    factors = [np.ones_like(reference.value), *[bar_factor(rule, reference.value)] * rule.relative]
    own, *differences = yield from together(
        [bound(model), *(difference(model, reference, f) for f in factors)]
    )
    return own, Bounds(reference), differences[0], differences[-1], p_value(differences[0])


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
    def joined(name: str) -> object:
        values = [getattr(part, name) for part in parts]
        if values[0] is None:
            return None
        return _stack_bounds(values) if isinstance(values[0], Bounds) else np.concatenate(values)

    names = ("rows", "class_rows", "model", "reference", "difference", "excess", "p_value")
    return Measured(slices, *map(joined, names))  # type: ignore[arg-type]


def _stack_bounds(parts: Sequence[Bounds]) -> Bounds:
    """Each class was measured by the same code, so its reasons and doubts line up."""
    estimates = [part.estimate for part in parts]

    def masks(name: str) -> tuple:  # type: ignore[type-arg]
        groups = zip(*(getattr(estimate, name) for estimate in estimates), strict=True)
        return tuple(
            group[0]._replace(slices=np.concatenate([each.slices for each in group])) for group in groups
        )

    def join(arrays: Sequence[Array | None]) -> Array | None:
        return None if arrays[0] is None else np.concatenate(arrays)  # type: ignore[arg-type]

    def ends(tail: float) -> tuple[Array, Array]:
        low, high = np.concatenate([part.at(tail) for part in parts], axis=1)
        return low, high

    estimate = Estimate(
        np.concatenate([part.value for part in parts]),
        masks("undefined"),
        doubts=masks("doubts"),
        shown=estimates[0].shown,
        threshold=join([each.threshold for each in estimates]),
    )
    return Bounds(estimate, ends if parts[0].ends else None, join([part.variance for part in parts]))
