"""Loads a policy from a file, a mapping or a list of rules, and reports all its problems together."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from modelgate.errors import Location, PolicyError, Problem
from modelgate.metrics.definition import Call
from modelgate.policy import coherence
from modelgate.policy.calls import bind_call
from modelgate.policy.checks import Draft, bind_check, problem_with, read_drafts
from modelgate.policy.document import IN_PYTHON, Node
from modelgate.policy.grammar import parse_call
from modelgate.policy.inherit import Inherited, Key, Settings, derive_fault, filter_fault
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
) -> Policy:
    """`rules` add to the policy's checks, and `columns` override its roles. Raises PolicyError."""
    problems: list[Problem] = []
    overrides: dict[str, Any] = {role: name for role, name in (columns or {}).items() if name is not None}
    extra = [Node(rule, Location("-r")) for rule in rules]
    locations: dict[Key, Location] = {}
    if isinstance(source, Policy):
        policy = replace(source, columns=Columns(source.columns | overrides))
        shared = {
            "confidence": source.confidence,
            "inconclusive": "pass" if source.inconclusive_passes else None,
        }
        drafts = [draft for node in extra for draft in read_drafts(node, shared, problems)]
        policy, is_whole = _with_checks(policy, drafts, problems), True
    else:
        policy, is_whole = _load(source, extra, overrides, locations, problems)
    for role, name in overrides.items():
        locations["columns", role] = Location(f"--{role}")
        if not name:
            problems.append(Problem("No column is named.", locations["columns", role]))
    whole_file = Location(policy.path) if policy.path else None
    if is_whole:
        problems += [
            Problem(text, locations.get(key, whole_file)) for key, text in coherence.setting_faults(policy)
        ]
        for check in policy.checks:
            problems += [Problem(text, check.location) for text in coherence.check_faults(policy, check)]
    if require_checks and not policy.checks and not problems:
        message = 'There are no checks. List rules under "checks:", or give one as -r "recall >= 0.8".'
        problems.append(Problem(message, whole_file))
    if problems:
        raise _error(problems)
    return policy


def load_calls(texts: Iterable[str], task: Task) -> list[Call]:
    """Metrics without a bar, such as "auc" or "fbeta(beta=2)"."""
    calls, problems = [], []
    for text in texts:
        try:
            calls.append(bind_call(parse_call(text), task))
        except Mistake as mistake:
            problems.append(problem_with(text, mistake, Location("-m")))
    if problems:
        raise _error(problems)
    return calls


def _load(
    source: object,
    extra: list[Node],
    overrides: Mapping[str, str],
    locations: dict[Key, Location],
    problems: list[Problem],
) -> tuple[Policy, bool]:
    """The policy as far as it could be read, and whether every setting could."""
    layers = []
    # Rules alone, as -r gives them, need neither YAML nor the tables of keys.
    if source is not None:
        from modelgate.policy.layers import read_layers

        layers = read_layers(source, problems)
    path = layers[-1].path if layers else None
    settings = Settings(locations)
    drafts: list[Draft] = []
    # How many checks came from above the policy that set `where`.
    inherited = 0
    # Each column that a layer derives, with how many checks and which filters came from above that layer.
    derived: dict[str, Inherited] = {}
    for layer in layers:
        for name in layer.settings.get("derive", ()):
            derived.setdefault(name, Inherited(len(drafts), settings.filters()))
        if "where" in layer.settings and "where" not in settings.values:
            inherited = len(drafts)
        settings.add(layer, problems)
        drafts += [draft for item in layer.checks for draft in read_drafts(item, settings.values, problems)]
    drafts += [draft for item in extra for draft in read_drafts(item, settings.values, problems)]

    values = settings.values
    values["columns"] = {**values.get("columns", {}), **overrides}
    broken = {name for layer in layers for name in layer.broken}
    if "task" in values:
        values["task"] = tasks.known(plugins=False)[values["task"]]
    elif broken & {"task", "extends"}:
        return Policy((), path=path), False
    else:
        names = (draft.syntax.call.name for draft in drafts)
        values["task"] = tasks.for_metrics(names) or tasks.for_roles(values["columns"])
    policy = _with_checks(_policy(values, path), drafts, problems)
    if fault := filter_fault(policy, policy.checks[:inherited]):
        problems.append(Problem(fault, locations["where",]))
    for name, above in derived.items():
        if fault := derive_fault(name, policy, above):
            problems.append(Problem(fault, locations["derive", name]))
    # Without its columns, a policy would be blamed for each role that it seems to lack.
    return policy, not broken & {"columns", "column", "extends"}


def _policy(values: dict[str, Any], path: str | None) -> Policy:
    if baseline := values.pop("baseline", None):
        own = {key: baseline.pop(key, None) for key in ("threshold", "where")}
        values["baseline"] = Baseline(Columns(**baseline), **own)
    values["columns"] = Columns(**values["columns"])
    values["read"] = ReadOptions(**values.get("read", {}))
    values["inconclusive_passes"] = values.pop("inconclusive", None) == "pass"
    return Policy((), path=path, **values)


def _with_checks(policy: Policy, drafts: list[Draft], problems: list[Problem]) -> Policy:
    checks = [bind_check(draft, policy.task, problems) for draft in drafts]
    return replace(policy, checks=(*policy.checks, *filter(None, checks)))


def _error(problems: list[Problem]) -> PolicyError:
    """Each problem once, by file and line."""
    places = [problem.location or IN_PYTHON for problem in problems]
    sources = list(dict.fromkeys(place.source for place in places))
    ordered = sorted(
        zip(places, problems, strict=True), key=lambda p: (sources.index(p[0].source), p[0].line or 0)
    )
    return PolicyError(*dict.fromkeys(problem for _, problem in ordered))
