"""Choosing a threshold, from Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime

import numpy as np

from modelgate.api.arguments import EngineName, as_list, in_utc
from modelgate.api.choosing import objective_of, require_fit, with_checks
from modelgate.api.inputs import given_tables
from modelgate.choice.threshold import Threshold
from modelgate.choice.threshold_search import choose
from modelgate.contract.validate import validate
from modelgate.engine.memory import within_memory
from modelgate.errors import PolicyError, Problem, listed
from modelgate.gate.run import blank_report
from modelgate.policy.load import PolicySource, load_policy
from modelgate.policy.model import Check, Policy
from modelgate.policy.rules import reads_baseline, reads_reference
from modelgate.table.planner import make_plan


def threshold(
    data: object,
    metric: str,
    *,
    rules: str | Sequence[str] = (),
    policy: PolicySource = None,
    confidence: float | None = None,
    label: str | None = None,
    score: str | None = None,
    weight: str | None = None,
    positive: str | int | None = None,
    labels: object = None,
    baseline: object = None,
    now: datetime | str | None = None,
    engine: EngineName | None = None,
) -> Threshold:
    """The observed score that is the best threshold for `metric`. Raises PolicyError or InvalidData.

    It must meet the `rules`, and those of the policy's checks that depend on the threshold. The result is
    false if no threshold does. `confidence` asks for proof of each of them.
    """
    roles = {"label": label, "score": score, "weight": weight}
    settings = {"positive": positive, "confidence": confidence}
    written, moment = load_policy(policy, require_checks=False), in_utc(now)
    tables = given_tables(written, data, labels, baseline, engine=engine)
    with with_checks(written, tables, moment, metric, as_list(rules), roles, settings) as (loaded, given):
        if "curves" not in loaded.task.charts:
            raise PolicyError(f"A threshold is chosen for a binary task, and the task here is {loaded.task}.")
        if "seed" in loaded.columns:
            raise PolicyError("A threshold is for one training. Pick its rows with `where`, and map no seed.")
        objective = replace(objective_of(loaded, metric), confidence=loaded.confidence)
        require_fit(loaded, objective)
        today, own = moment.date(), loaded.checks[len(written.checks) :]
        faults = [(check, _why_unused(check, loaded, today)) for check in (objective, *own)]
        if problems := [Problem(f"{c.rule.text} {why}.", c.location) for c, why in faults if why]:
            raise PolicyError(*problems)
        unused = [check for check in written.checks if _why_unused(check, loaded, today)]
        level = None if confidence is None else loaded.confidence
        checks = [_at_level(check, level) for check in loaded.checks if check not in unused]
        left_out = listed(dict.fromkeys(check.rule.text for check in unused), 10)
        facts = blank_report(loaded, given, moment)
        facts = replace(facts, notes=(f"these checks played no part: {left_out}",) if unused else ())
        # With any threshold, decisions come from the scores.
        loaded = replace(loaded, threshold=0.0, checks=(objective, *checks))
        with np.errstate(all="ignore"), within_memory():
            return choose(validate(make_plan(loaded, loaded.checks, given, moment)), objective, facts)


def _at_level(check: Check, confidence: float | None) -> Check:
    """A check that lets an inconclusive result pass asks for no proof, so its value must meet the bar."""
    own = None if check.inconclusive_passes else check.confidence
    return replace(check, confidence=confidence or own, inconclusive_passes=False)


def _why_unused(check: Check, policy: Policy, today: date) -> str | None:
    """Why this check can play no part in choosing a threshold, or None if it can."""
    rule, baseline = check.rule, policy.baseline
    if "decision" not in rule.call.reads or rule.call["threshold"] is not None:
        return "does not depend on the threshold. Choose a metric of decisions, such as f1 or recall"
    if check.watch or rule.reference == "previous" or reads_reference(rule):
        return "needs earlier data, which is not read here"
    if not check.blocks_on(today):
        return "does not block"
    if reads_baseline(rule) and not (
        baseline and (baseline.threshold is not None or "prediction" in baseline.columns)
    ):
        message = (
            f"{rule.text}: the baseline would move to each threshold too. "
            "Say how it decides: baseline: {threshold: ...} or baseline: {prediction: ...}."
        )
        raise PolicyError(Problem(message, check.location))
    return None
