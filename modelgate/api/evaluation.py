"""Metrics as a table, with no bars and no verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from modelgate.api.arguments import EngineName, as_list, in_utc
from modelgate.api.assessment import Assessment, allowed_calls, assess, check_without_bar
from modelgate.api.inputs import given_tables
from modelgate.api.overrides import with_overrides
from modelgate.errors import InvalidData, Location, PolicyError, Problem
from modelgate.policy.consistency import check_faults
from modelgate.policy.load import PolicySource, load_calls, load_policy
from modelgate.policy.model import Check, Policy, SliceKey
from modelgate.policy.rules import reads_reference
from modelgate.readers.open import same_source
from modelgate.report.outcome import Outcome
from modelgate.report.wording import error_lines, unique_names
from modelgate.table.given import Given
from modelgate.table.planner import open_model

_MEASURED = ("metric", "value", "low", "high", "rows", "reason")


def evaluate(
    data: object = None,
    metrics: str | Sequence[str] | None = None,
    *,
    by: str | Sequence[str] | None = None,
    policy: PolicySource = None,
    task: str | None = None,
    label: str | None = None,
    target: str | None = None,
    score: str | None = None,
    prediction: str | None = None,
    weight: str | None = None,
    positive: str | int | None = None,
    threshold: float | None = None,
    labels: object = None,
    drift_from: object = None,
    now: datetime | str | None = None,
    engine: EngineName | None = None,
) -> pl.DataFrame:
    """A row for each metric and slice: metric, value, low, high, rows, reason, and the `by` columns.

    Without `metrics`, every metric that the columns allow. `reason` says why a value is undefined.
    An operating point adds the column `threshold`.
    `policy` supplies the tables, the columns and the shaping; its checks are ignored. Raises InvalidData.
    """
    roles = {"label": label, "target": target, "score": score, "prediction": prediction, "weight": weight}
    settings = {"task": task, "positive": positive, "threshold": threshold}
    written = load_policy(policy, require_checks=False)
    tables = given_tables(written, data, labels, drift_from=drift_from, engine=engine)
    found = assess_metrics(written, tables, metrics, by=by, roles=roles, settings=settings, now=now)
    outcomes = found.outcomes.values()
    has_threshold = any(outcome.table["threshold"].count() for outcome in outcomes)
    return pl.concat((_metric_rows(outcome, has_threshold) for outcome in outcomes), how="diagonal")


def precision_recall(y: object, y_hat: object) -> tuple[float, float]:
    """Precision and recall of 0/1 decisions `y_hat` against the truth `y`; 0.0 on a zero denominator.

    Takes lists, NumPy arrays and Series. Raises ValueError for anything but as many 0s and 1s in each.
    """
    try:
        found = evaluate({"y": y, "y_hat": y_hat}, ["precision", "recall"], label="y", prediction="y_hat")
    except InvalidData as invalid:
        errors = (replace(error, source=None, hint=None) for error in invalid.report.data_errors)
        raise ValueError("\n".join(": ".join(error_lines(error)) for error in errors)) from None
    precision, recall = found["value"]
    return precision, recall


def _metric_rows(outcome: Outcome, has_threshold: bool) -> pl.DataFrame:
    reason = pl.when(pl.col("status") == "undefined").then("reason")
    shown = [*_MEASURED, "threshold"] if has_threshold else _MEASURED
    rows = outcome.table.with_columns(metric=pl.lit(outcome.rule), reason=reason).select(shown)
    if outcome.slices is None:
        return rows
    names = unique_names([*shown, *outcome.slices.columns])[len(shown) :]
    return rows[outcome.overall :].hstack(
        [key.alias(name) for key, name in zip(outcome.slices, names, strict=True)]
    )


def assess_metrics(
    written: Policy,
    tables: Given,
    metrics: str | Sequence[str] | None,
    *,
    by: str | Sequence[str] | None,
    roles: dict[str, str | None],
    settings: dict[str, Any],
    now: datetime | str | None,
    confusion: bool = False,
    sweep: bool = False,
) -> Assessment:
    """`evaluate`, plus the command's confusion matrix and sweep. `roles` and `settings` are overrides."""
    names, now = as_list(metrics), in_utc(now)
    if metrics is not None and not names:
        raise PolicyError("No metric is named. Leave metrics out to get all that the columns allow.")
    with with_overrides(written, tables, now, names, roles, settings) as (loaded, given):
        if sweep and "curves" not in loaded.task.charts:
            raise PolicyError(f"--sweep is for binary tasks, and the task here is {loaded.task}.")
        checks = _checks(loaded, given, names, _slice_keys(as_list(by)))
        return assess(loaded, given, now, checks, optional=not names, confusion=confusion, sweep=sweep)


def _slice_keys(by: list[str]) -> tuple[SliceKey, ...]:
    """Read as a policy's `by` is, so that month(column) works here too."""
    try:
        return load_policy([{"check": "rows > 0", "by": by}]).checks[0].by if by else ()
    except PolicyError as error:
        raise PolicyError(*(problem.message for problem in error.problems)) from None


def _checks(policy: Policy, given: Given, names: list[str], by: tuple[SliceKey, ...]) -> list[Check]:
    calls = load_calls(names, policy.task) if names else allowed_calls(open_model(policy, given)[0])
    checks = [check_without_bar(call, by) for call in dict.fromkeys(calls)]
    faults = [fault for check in checks for fault in check_faults(policy, check)]
    drifts = [check.rule.call for check in checks if reads_reference(check.rule)]
    if given.drift_from is None:
        how = "Give --drift-from FILE, or the policy's `drift_from:`."
        faults += [f"{call} needs a table to compare with. {how}" for call in drifts]
    elif drifts and same_source(given.data, given.drift_from):
        raise PolicyError("--drift-from is the data itself, which cannot drift. Give the earlier table.")
    # The policy's own table is there for its checks, and need not be used here.
    elif not drifts and given.drift_from is not policy.drift_from:
        faults.append('--drift-from needs a metric of drift, such as -m "psi(column=score)".')
    if faults:
        raise PolicyError(*(Problem(fault, Location("-m")) for fault in faults))
    return [replace(check, confidence=policy.confidence) for check in checks]
