"""Comparing two policies from Python."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from modelgate.errors import PolicyError
from modelgate.policy.load import PolicySource, load_policy
from modelgate.policy.model import Policy
from modelgate.policy.resolved import resolved
from modelgate.policy_diff.changes import Diff
from modelgate.policy_diff.compare import changes
from modelgate.report.model import Report


def diff(old: PolicySource | Report, new: PolicySource | Report) -> Diff:
    """The changes from `old` to `new`. The result is true if every model that `new` passes, `old` would too.

    Each is a policy, as `check` takes one; or a report, as a Report or as JSON. Raises PolicyError.
    """
    names = _name(old, "the old policy"), _name(new, "the new policy")
    reports = _as_report(old), _as_report(new)
    policies = []
    for source, report, name in zip((old, new), reports, names, strict=True):
        if report is not None:
            policies.append(_policy_in(report, name))
        else:
            assert not isinstance(source, Report)
            policy = load_policy(source)
            # A report holds no secrets, so the policy that it is compared with must do without its own.
            policies.append(_reloaded(resolved(policy), policy.path) if any(reports) else policy)
    return Diff(*names, changes(*policies))


def _name(source: object, otherwise: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


def _as_report(source: object) -> Mapping[str, Any] | None:
    if isinstance(source, Report):
        return {"schema_version": 1, "policy": source.policy, "resolved_policy": source.resolved_policy}
    # What is wrong with any other file is said when it is loaded as a policy. A pipe can be read only once.
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(source, str | os.PathLike) and Path(source).is_file():
            source = json.loads(Path(source).read_bytes())
    return source if isinstance(source, Mapping) and source.keys() & {"schema_version", "verdict"} else None


def _policy_in(report: Mapping[str, Any], name: str) -> Policy:
    if "gates" in report:
        raise PolicyError(f"{name} holds several gates. Give the report of one policy.")
    if report.get("schema_version") != 1:
        raise PolicyError(f"{name} is not a report that this version of modelgate can read.")
    if not isinstance(written := report.get("resolved_policy"), Mapping):
        raise PolicyError(
            f"{name} holds no policy, as reports from modelgate 0.1.0 do not. "
            "Give the policy file that it was made with."
        )
    try:
        return _reloaded(written, str(report.get("policy") or ""))
    except PolicyError as error:
        raise PolicyError(
            *(f"{name}: in its policy: {problem.message}" for problem in error.problems)
        ) from None


def _reloaded(written: Mapping[str, Any], path: str | None) -> Policy:
    return replace(load_policy(written), path=path)
