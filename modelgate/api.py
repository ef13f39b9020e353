"""The Python interface."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from modelgate.data.tables import Given
from modelgate.errors import PolicyError
from modelgate.gate.run import run
from modelgate.policy.load import load_policy
from modelgate.report.model import Report

Frame = TypeVar("Frame")
Path = str | os.PathLike[str]


def check(
    data: object = None,
    policy: object = None,
    *,
    rules: Sequence[str] = (),
    label: str | None = None,
    target: str | None = None,
    score: str | None = None,
    prediction: str | None = None,
    labels: object = None,
    baseline: object = None,
    first_run: bool = False,
    drift_from: object = None,
    now: datetime | str | None = None,
) -> Report:
    """Gate a model. A bad policy raises PolicyError; bad data gives a report whose verdict is `invalid`.

    `data` is a path, a Polars, pandas or Arrow table, or a dict of arrays; without it, the policy's
    own `data:` is read. `policy` is a path, a mapping or a list of rules. The keywords are the
    command's options.
    """
    roles = {"label": label, "target": target, "score": score, "prediction": prediction}
    loaded = load_policy(policy, rules=rules, columns={role: name for role, name in roles.items() if name})
    given = Given(loaded.data if data is None else data, labels, baseline, drift_from)
    return run(loaded, given, _moment(now), first_run=first_run).report


def enforce(data: Frame, policy: object, **options: Any) -> Frame:
    """Return `data` if the model passes, and raise GateFailed otherwise. For `df.pipe`."""
    check(data, policy, **options).raise_for_verdict()
    return data


def _moment(now: datetime | str | None) -> datetime:
    try:
        moment = datetime.fromisoformat(now) if isinstance(now, str) else now or datetime.now(UTC)
    except ValueError:
        raise PolicyError(f'--now must be a time such as 2026-01-31T09:30:00Z, not "{now}".') from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
