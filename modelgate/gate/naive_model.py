"""Finds out whether a constant model would meet every blocking check too."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from modelgate.engine.reducer import Engine, Plan, together
from modelgate.engine.view import View
from modelgate.gate.guards import OUTPUTS, unsliced
from modelgate.gate.judge import Bar
from modelgate.gate.measure import measure
from modelgate.gate.outcomes import conclude
from modelgate.metrics import naive
from modelgate.metrics.definition import FINITE
from modelgate.policy.model import Check
from modelgate.table.dataset import Dataset


def _checks(dataset: Dataset) -> list[Check]:
    """The blocking checks that read the model, cheapest first; none if a constant cannot stand in."""
    readings = dataset.demand.readings
    checks = [c for c in readings if c.severity == "error" and c.rule.call.reads.keys() & set(OUTPUTS)]
    for check in checks:
        call = check.rule.call
        if check.rule.reference in ("baseline", "previous") or not (
            call.metric.naive or "decision" in call.reads
        ):
            return []
    # A constant score's order and a constant decision follow from the labels' counts alone.
    return sorted(
        checks, key=lambda c: (c.rule.call.reads.get("score") != FINITE, "decision" not in c.rule.call.reads)
    )


def _view(dataset: Dataset, check: Check, constants: naive.Constants) -> View:
    view = dataset.view(check)
    everywhere = {role: own.repeat(view.selection.slice_count, axis=0) for role, own in constants.items()}
    return naive.with_constants(view, everywhere)


def candidates(dataset: Dataset) -> Plan[list[naive.Constants]]:
    """The constant models worth judging. Nearly all miss the first bar, which shares the gate's passes."""
    readings, checks = dataset.demand.readings, _checks(dataset)
    labelled = [check for check in checks if readings[check].model.truths]
    if not labelled:
        return []
    source = max(labelled, key=lambda check: "decision" in check.rule.call.reads)
    view = replace(dataset.view(source), selection=unsliced(dataset, readings[source]))
    finder = naive.target_mean if view.task == "regression" else naive.constant_classifiers
    found = yield from finder(view, source.rule.call)

    possible = yield from together(_may_meet(dataset, checks[0], own) for own in found)
    return list(compress(found, possible))


def _may_meet(dataset: Dataset, check: Check, constants: naive.Constants) -> Plan[bool]:
    """By the value alone, where that can tell. An interval would cost another pass."""
    rule = check.rule
    if rule.reference or rule.across or rule.call["class"] or check.waivers or check.inconclusive_passes:
        return True
    estimate = yield from rule.call.metric.measure(_view(dataset, check, constants), rule.call)
    return bool(Bar.of(rule, None).holds_all(estimate.value, estimate.value).any())


def that_passes(dataset: Dataset, engine: Engine, found: Sequence[naive.Constants]) -> str | None:
    """The first of the candidates that meets every check, in words."""
    checks = _checks(dataset)

    def meets_all(constants: naive.Constants) -> bool:
        passes = 0
        for check in checks:
            measured = engine.run(measure(check, dataset, _view(dataset, check, constants)))
            if not (outcome := conclude(check, measured, dataset.now.date())).holds:
                return False
            passes += outcome.status != "waived"
        # A rule that is waived holds without being met.
        return passes > 0

    possible = (own for own in found if all(engine.run(_may_meet(dataset, check, own)) for check in checks))
    constants = next(filter(meets_all, possible), None)
    if constants is None:
        return None
    if dataset.demand.policy.task == "regression":
        return "always predicts the mean"
    if dataset.demand.policy.task == "binary" and any("decision" in c.rule.call.reads for c in checks):
        return f"always decides {'positive' if constants['decision'][0] else 'negative'}"
    return "always predicts the base rates"
