"""What `evaluate`, `init` and `weak_slices` share: they take a policy's settings, and ignore its checks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from modelgate.errors import BadData, InvalidData, Location, PolicyError
from modelgate.gate.run import blank_report, invalid
from modelgate.metrics import registry
from modelgate.metrics.definition import Call
from modelgate.policy.coherence import check_faults
from modelgate.policy.load import load_calls, load_policy
from modelgate.policy.model import Check, Policy, Reference, Rule, SliceKey
from modelgate.table.binding import Binding
from modelgate.table.given import Given
from modelgate.table.roles import Model
from modelgate.tasks.base import Task
from modelgate.tasks.registry import BINARY


def check_of(call: Call, by: tuple[SliceKey, ...] = (), reference: Reference | None = None) -> Check:
    """A check that is only measured: its bar means nothing."""
    return Check(Rule(str(call), call, ">=", 0, reference=reference), Location("-m"), by=by)


def with_settings(policy: Policy, settings: Mapping[str, object]) -> Policy:
    """Without its checks, and with those of the caller's settings that are not None."""
    given = {key: value for key, value in settings.items() if value is not None}
    parsed = load_policy(given or None, require_checks=False)
    return replace(policy, checks=(), **{key: getattr(parsed, key) for key in given})


def knows_task(policy: Policy, settings: Mapping[str, object]) -> bool:
    """A policy with no checks is binary only by default, and leaves the task to the metrics."""
    return settings["task"] is not None or bool(policy.checks) or policy.task is not BINARY


def require_data(given: Given) -> None:
    if given.data is None:
        raise PolicyError("There is no data. Name a file, or give the policy a `data:` key.")


def invalid_data(bad: BadData, policy: Policy, given: Given, now: datetime) -> InvalidData:
    return InvalidData(invalid(blank_report(policy, given, now), bad))


def allowed_calls(model: Model) -> list[Call]:
    """The metrics that need no argument and no absent column.

    If none of them compares an output with the truth, all are returned: the run then names what is absent.
    """
    policy, task = model.policy, model.policy.task
    # A mapped column that is absent is a mistake to report, and no reason to leave a metric out.
    known = {*model.available, *model.truth_available, *policy.columns.names()}
    bindings = {}
    for call in _plain_calls(task):
        if not any(check_faults(policy, check := check_of(call))):
            with suppress(PolicyError):
                bindings[call] = Binding(model, check)
    allowed = [call for call, own in bindings.items() if all(read.name in known for read in own.required)]
    for calls in (allowed, list(bindings)):
        if any(task.truths_read(call) and task.outputs_read(call) for call in calls):
            return calls
    raise PolicyError(f"The task {task} needs columns for the truth and the model's output. Map them.")


def _plain_calls(task: Task) -> Iterator[Call]:
    for metric in registry.all_metrics():
        # Over many classes, a metric with no overall meaning is shown as its macro average.
        for text in (metric.name, f"{metric.name}(average=macro)") if metric.fits(task.name) else ():
            with suppress(PolicyError):
                (call,) = load_calls([text], task)[1]
                if metric.name != "staleness":
                    yield call
                break
