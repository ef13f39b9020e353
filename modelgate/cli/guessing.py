"""How `modelgate evaluate` falls back on the guesses of `init`."""

from __future__ import annotations

from functools import partial
from typing import Any

from modelgate.api.assessment import Assessment
from modelgate.api.evaluation import assess_metrics
from modelgate.api.inputs import given_tables, opened_once
from modelgate.api.overrides import task_of_metrics
from modelgate.cli.evaluation_formats import guess_lines
from modelgate.cli.output import print_errors
from modelgate.errors import BadData, InvalidData, PolicyError
from modelgate.init.guess import Guess
from modelgate.init.preview import Preview
from modelgate.policy.load import load_policy
from modelgate.readers.options import ReadOptions
from modelgate.table.given import Given
from modelgate.tasks import registry
from modelgate.tasks.classifier import are_flags

_ROLES = ("label", "target", "score", "prediction")


def assess_or_guess(
    data: tuple[str, ...],
    policy: str | None,
    labels: str | None,
    drift_from: str | None,
    metrics: tuple[str, ...],
    **options: Any,
) -> tuple[Assessment, Guess | None]:
    """Columns that have the roles' own names are taken at their word.

    A guess is made only if that fails, or if the `target` turns out to hold two classes and no amounts.
    """
    roles = {role: options.pop(role) for role in (*_ROLES, "weight")}
    settings = {key: options.pop(key) for key in ("task", "positive", "threshold")}
    written = load_policy(policy, require_checks=False)
    tables = opened_once(given_tables(written, data or None, labels, drift_from=drift_from))
    measure = partial(assess_metrics, tables=tables, roles=roles, confusion=True, **options)
    may_guess = data and policy is None and all(roles[role] is None for role in _ROLES)
    try:
        found = measure(written=written, metrics=metrics or None, settings=settings)
    except (InvalidData, PolicyError):
        if not (may_guess and (guess := _guess(tables, metrics, settings, options["by"]))):
            raise
    else:
        is_doubtful = may_guess and not (metrics or settings["task"]) and _target_is_binary(found, tables)
        if not (is_doubtful and (guess := _guess(tables, metrics, settings, options["by"]))):
            return found, None
    try:
        guessed = load_policy(guess.policy, require_checks=False)
        settings["task"] = guessed.task.name
        return measure(written=guessed, metrics=metrics or guess.metrics or None, settings=settings), guess
    except (InvalidData, PolicyError):
        print_errors(*guess_lines(guess), "")
        raise


def _target_is_binary(found: Assessment, tables: Given) -> bool:
    if not any("target" in call.reads for call in found.outcomes):
        return False
    source = tables.opener(tables.labels or tables.data, ["target"], ReadOptions())
    return "target" in source.columns and are_flags(Preview(source, "target").classes("target"))


def _guess(
    tables: Given, metrics: tuple[str, ...], settings: dict[str, Any], by: tuple[str, ...]
) -> Guess | None:
    options = {key: settings[key] for key in ("task", "positive") if settings[key] is not None}
    # A binary metric may be meant for any classifier, so it does not settle the task.
    implied = task_of_metrics(metrics)
    if implied not in (None, registry.DEFAULT):
        options.setdefault("task", str(implied))
    try:
        guess = Guess(tables, options)
    except BadData:
        return None
    except PolicyError as error:
        print_errors(f"No guess fits. {error}", "")
        return None
    if guess.stacked_by in by:
        del guess.settings["where"]
    return guess
