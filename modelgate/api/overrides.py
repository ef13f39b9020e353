"""Applies a caller's options to a policy, for the commands that take metrics and need no checks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from modelgate.api.inputs import opened_once
from modelgate.errors import BadData, InvalidData, PolicyError
from modelgate.gate.run import blank_report, invalid
from modelgate.policy.load import load_policy
from modelgate.policy.model import Policy
from modelgate.table.given import Given, expected_names, released
from modelgate.tasks import registry as tasks
from modelgate.tasks.base import Task


@contextmanager
def with_overrides(
    written: Policy,
    tables: Given,
    now: datetime,
    metrics: Sequence[str],
    roles: Mapping[str, str | None],
    settings: Mapping[str, object],
) -> Iterator[tuple[Policy, Given]]:
    """Gives the policy to measure by, and its tables. Within this context, bad data raises InvalidData.

    The policy loses its checks, takes the `roles` and `settings` that are not None, and has its task decided.
    """
    settings = {key: value for key, value in settings.items() if value is not None}
    parsed = load_policy(settings or None, require_checks=False)
    policy = replace(written, checks=(), **{key: getattr(parsed, key) for key in settings})
    if tables.data is None:
        raise PolicyError("There is no data. Name a file, or give the policy a `data:` key.")
    try:
        with released(tables) as given:
            given = opened_once(given)
            # A policy with no checks may have the default task only because it implies no other.
            if "task" not in settings and not written.checks and written.task is tasks.DEFAULT:
                task = task_of_metrics(metrics) or _task_of_columns(policy, roles, given)
                policy = replace(policy, task=task)
            yield load_policy(policy, columns=roles, require_checks=False), given
    except BadData as bad:
        raise InvalidData(invalid(blank_report(policy, tables, now), bad)) from None


def _task_of_columns(policy: Policy, roles: Mapping[str, str | None], given: Given) -> Task:
    """Regression if the truth is a `target`, and no role or setting implies classes. Otherwise binary."""
    mapped = policy.columns | {role: name for role, name in roles.items() if name}
    if mapped.keys() & {"label", "score"} or policy.positive is not None or policy.threshold is not None:
        return tasks.DEFAULT
    if "target" in mapped:
        return tasks.for_roles(mapped)
    expected = [*expected_names(policy), *filter(None, roles.values()), "target"]
    tables = (table for table in (given.data, given.labels) if table is not None)
    present = {name for table in tables for name in given.opener(table, expected, policy.read).columns}
    return tasks.DEFAULT if "label" in present else tasks.for_roles(present)


def task_of_metrics(metrics: Sequence[str]) -> Task | None:
    """The task that metrics such as "mae" or "fbeta(beta=2)" imply, if they imply one."""
    return tasks.for_metrics(metric.partition("(")[0].strip() for metric in metrics)
