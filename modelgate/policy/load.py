"""Loads a policy from a file, a mapping or a list of rules, and reports all its problems together."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from modelgate.errors import Location, PolicyError, Problem
from modelgate.metrics.definition import Call
from modelgate.policy import consistency
from modelgate.policy.calls import bind_call
from modelgate.policy.checks import ParsedCheck, bind_check, parse_checks, problem_with
from modelgate.policy.document import IN_PYTHON, Node
from modelgate.policy.grammar import parse_call
from modelgate.policy.hiding import hiding_faults
from modelgate.policy.inherit import KeyPath, Settings
from modelgate.policy.model import Baseline, Columns, Policy
from modelgate.policy.values import Mistake
from modelgate.readers.options import ReadOptions
from modelgate.tasks import registry as tasks
from modelgate.tasks.base import Task

PolicySource = str | os.PathLike[str] | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | Policy | None


def load_policy(
    source: PolicySource,
    *,
    rules: Iterable[str] = (),
    columns: Mapping[str, str | None] | None = None,
    require_checks: bool = True,
    schema: object = None,
) -> Policy:
    """`rules` and `schema` add to the policy's own, and `columns` override its roles. Raises PolicyError."""
    problems: list[Problem] = []
    overrides: dict[str, Any] = {role: name for role, name in (columns or {}).items() if name is not None}
    extra = [Node(rule, Location("-r")) for rule in rules]
    locations: dict[KeyPath, Location] = {}
    if isinstance(source, Policy):
        policy = replace(source, columns=Columns(source.columns | overrides))
        shared = {
            "confidence": source.confidence,
            "inconclusive": "pass" if source.inconclusive_passes else None,
        }
        parsed = [each for node in extra for each in parse_checks(node, shared, problems)]
        policy, is_complete = _with_checks(policy, parsed, problems), True
    else:
        policy, is_complete = _load(source, extra, overrides, locations, problems)
    if schema is not None:
        from modelgate.policy.pandera_schema import from_pandera

        policy = replace(policy, schemas=(*policy.schemas, from_pandera(schema, problems)))
    if require_checks and policy.schemas and not policy.checks:
        # A schema alone is a gate. This rule gives its report a result to show.
        only_rule = list(parse_checks(Node("rows >= 1", Location("schema")), {}, problems))
        policy = _with_checks(policy, only_rule, problems)
    for role, name in overrides.items():
        locations["columns", role] = Location(f"--{role}")
        if not name:
            problems.append(Problem("No column is named.", locations["columns", role]))
    whole_file = Location(policy.path) if policy.path else None
    if is_complete:
        problems += [
            Problem(text, locations.get(key, whole_file)) for key, text in consistency.setting_faults(policy)
        ]
        for check in policy.checks:
            problems += [Problem(text, check.location) for text in consistency.check_faults(policy, check)]
    if require_checks and not policy.checks and not problems:
        message = (
            'There are no checks. List rules under "checks:" in a policy (-p), or give -r "recall >= 0.8".'
        )
        problems.append(Problem(message, whole_file))
    if problems:
        raise _error(problems)
    return policy


def load_calls(texts: Iterable[str], task: Task) -> list[Call]:
    """Metrics without a bar, such as "auc" or "fbeta(beta=2)"."""
    calls, problems = [], []
    for text in texts:
        try:
            calls.append(call := bind_call(parse_call(text), task))
            if call.metric.compares:
                raise Mistake(f"{call.metric.name} needs a baseline. Make it a rule of modelgate check.")
        except Mistake as mistake:
            problems.append(problem_with(text, mistake, Location("-m")))
    if problems:
        raise _error(problems)
    return calls


def _load(
    source: object,
    extra: list[Node],
    overrides: dict[str, str],
    locations: dict[KeyPath, Location],
    problems: list[Problem],
) -> tuple[Policy, bool]:
    """The policy as far as it could be read, and whether enough was read to check that its parts fit."""
    layers = []
    # Rules alone, as -r gives them, need neither YAML nor the tables of keys.
    if source is not None:
        from modelgate.policy.layers import read_layers

        layers = read_layers(source, problems)
    path = layers[-1].path if layers else None
    settings = Settings(locations)
    parsed: list[ParsedCheck] = []
    for layer in layers:
        settings.add(layer, len(parsed), problems)
        parsed += [each for item in layer.checks for each in parse_checks(item, settings.values, problems)]
    parsed += [each for item in extra for each in parse_checks(item, settings.values, problems)]

    values = settings.values
    values["columns"] = Columns(values.get("columns", {}) | overrides)
    broken = {name for layer in layers for name in layer.broken}
    if "task" in values:
        values["task"] = tasks.known(plugins=False)[values["task"]]
    elif broken & {"task", "extends"}:
        return Policy((), path=path), False
    else:
        names = (each.syntax.call.name for each in parsed)
        values["task"] = tasks.for_metrics(names) or tasks.for_roles(values["columns"])
    policy = _with_checks(_policy(values, path), parsed, problems)
    problems += [Problem(text, locations[key]) for key, text in hiding_faults(policy, settings.inherited)]
    # Without its columns, a policy would be blamed for each role that it seems to lack.
    return policy, not broken & {"columns", "column", "extends"}


def _policy(values: dict[str, Any], path: str | None) -> Policy:
    baseline = values.pop("baseline", {})
    values["baseline_data"] = baseline.pop("data", None)
    if baseline:
        own = {key: baseline.pop(key, None) for key in ("threshold", "where")}
        values["baseline"] = Baseline(Columns(baseline), **own)
    values["read"] = ReadOptions(**values.get("read", {}))
    values["inconclusive_passes"] = values.pop("inconclusive", None) == "pass"
    return Policy((), path=path, **values)


def _with_checks(policy: Policy, parsed: list[ParsedCheck], problems: list[Problem]) -> Policy:
    checks = [bind_check(each, policy.task, problems) for each in parsed]
    return replace(policy, checks=(*policy.checks, *filter(None, checks)))


def _error(problems: list[Problem]) -> PolicyError:
    """Each problem once, by file and line."""
    places = [problem.location or IN_PYTHON for problem in problems]
    sources = list(dict.fromkeys(place.source for place in places))
    ordered = sorted(
        zip(places, problems, strict=True), key=lambda p: (sources.index(p[0].source), p[0].line or 0)
    )
    return PolicyError(*dict.fromkeys(problem for _, problem in ordered))
