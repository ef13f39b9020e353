"""What `evaluate` and `weak_slices` share: they take a policy's settings, and ignore its checks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from modelgate.errors import BadData, InvalidData, Location, PolicyError
from modelgate.metrics.definition import Call
from modelgate.policy.load import load_policy
from modelgate.policy.model import Check, Policy, Reference, Rule, SliceKey
from modelgate.readers.open import describe
from modelgate.report.model import Report
from modelgate.table.tables import Given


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
    return settings["task"] is not None or bool(policy.checks) or policy.task != "binary"


def require_data(given: Given) -> None:
    if given.data is None:
        raise PolicyError("There is no data. Name a file, or give the policy a `data:` key.")


def invalid_data(bad: BadData, policy: Policy, given: Given, now: datetime) -> InvalidData:
    name = describe(given.data)
    errors = tuple(replace(error, source=error.source or name) for error in bad.errors)
    return InvalidData(Report(now, policy.task, name, policy.path, data_errors=errors))
