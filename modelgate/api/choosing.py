"""What `compare` and `threshold` share: a metric to choose by, and checks to meet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Literal

from modelgate.api.assessment import check_without_bar
from modelgate.api.overrides import with_overrides
from modelgate.errors import Location, PolicyError, Problem
from modelgate.policy.consistency import check_faults
from modelgate.policy.load import load_calls, load_policy
from modelgate.policy.model import Check, Policy
from modelgate.policy.rules import has_pattern
from modelgate.table.given import Given


@contextmanager
def with_checks(
    written: Policy,
    tables: Given,
    now: datetime,
    metric: str,
    rules: Sequence[str],
    roles: Mapping[str, str | None],
    settings: Mapping[str, object],
) -> Iterator[tuple[Policy, Given]]:
    """As `with_overrides`, but the policy keeps its checks and gains the rules."""
    if written.checks and settings.get("task") not in (None, written.task.name):
        raise PolicyError(f"The policy's checks are for the task {written.task}. Leave out --task.")
    with with_overrides(written, tables, now, [metric], roles, settings) as (loaded, given):
        yield load_policy(replace(loaded, checks=written.checks), rules=rules, require_checks=False), given


def objective_of(policy: Policy, metric: str, better: Literal["higher", "lower"] | None = None) -> Check:
    """The metric to choose by, which must give one value that can be better or worse."""
    (call,) = load_calls([metric], policy.task)
    if better not in (None, "higher", "lower"):
        _refuse([f'--better is higher or lower, and not "{better}".'])
    if better and call.metric.direction not in (None, better):
        _refuse([f"{call} is better when it is {call.metric.direction}. Leave out --better."])
    if better:
        call = replace(call, metric=replace(call.metric, direction=better))
    check = check_without_bar(call)
    if call.metric.direction is None or "reference" in call.reads:
        how = ", or give compare --better higher or lower" * (call.metric.direction is None)
        _refuse([f"{call} does not say how well a model does. Choose a metric such as auc, f1 or mae{how}."])
    if call["class"] == "each" or has_pattern(check.rule):
        _refuse([f"{call} gives several values. Name one class or column, or choose an average."])
    return check


def require_fit(policy: Policy, objective: Check) -> None:
    _refuse(list(check_faults(policy, objective)))


def _refuse(faults: Sequence[str]) -> None:
    if faults:
        raise PolicyError(*(Problem(fault, Location("-m")) for fault in faults))
