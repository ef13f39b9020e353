"""A first policy for a table, as commented YAML."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import product

import yaml

from modelgate.api.assessment import Assessment, allowed_calls, assess, check_without_bar
from modelgate.errors import PolicyError
from modelgate.gate.run import run
from modelgate.init.guess import Guess
from modelgate.init.writing import commented, one_or_list, opening, scalar, sentence
from modelgate.metrics.definition import Call
from modelgate.policy.load import load_calls, load_policy
from modelgate.policy.model import Policy
from modelgate.policy.rules import spell_bar
from modelgate.report.numbers import notation_for
from modelgate.report.outcome import Result
from modelgate.report.wording import printable
from modelgate.table.given import Given
from modelgate.table.planner import open_model

_HEADER = """\
# A first policy, from `modelgate init`. Check each guess, then set the bars to what you need:
# they are only just clear of today's 95% intervals, which says nothing of what is good enough.
"""
_NEXT_STEPS = """
  # To go further:
  # - {metric} {operator} baseline    # no worse than the model in production, given as --baseline FILE
  # - check: {rule}
  #   by: region    # in every slice of a column
  #   min_rows: 200

# confidence: 0.95    # pass only when the whole interval meets the rule
"""


def draft(
    found: Guess, given: Given, inputs: Mapping[str, Sequence[str]], command: str, now: datetime
) -> str:
    """`inputs` is the policy's `data` and `labels`, and `command` runs it. Raises BadData or GateFailed."""
    measured = {where: _measure(found, where, given, now) for where in found.variants or [""]}
    facts = [today.facts for today in measured.values()]
    if missing := sum(own.missing for own in facts):
        share = max(own.missing / (own.missing + own.rows) for own in facts)
        reason = f"rows that lack a value are left out ({missing:,} today): find out why"
        found.set("max_missing", f"{min(math.floor(100 * share) + 1, 99)}%", reason)

    rules = {
        (rule, where): value for where, today in measured.items() for rule, value in _rules(today).items()
    }
    if not rules:
        raise PolicyError(
            f"{found.outputs.source.name}: no metric is clear of its worst value, so no bar could fail. "
            "Try more rows."
        )
    metric, operator, _ = (first := next(iter(rules))[0]).rsplit(" ", 2)
    if found.log:
        for where, name in product(measured, found.metrics):
            if not any(rule.startswith(name) and own == where for rule, own in rules):
                subject = f"{name} where {where}" if where else name
                found.notes.append(f"{subject} has no bar, since it is not clear of its worst value")
        samples = sum(own.missing + own.rows for own in facts)
        rules[f"count >= {samples}", ""] = "a shorter run must not pass"
    lines = opening(_HEADER, found.notes, command, inputs)
    lines += commented(
        {f"{key}: {scalar(value)}": found.reasons[key] for key, value in found.settings.items()}
    )
    if found.derive:
        lines += ["derive:", *(f"  {scalar(name)}: {sentence(sql)}" for name, sql in found.derive.items())]
    if found.columns:
        lines += ["columns:", *commented(dict(_column_lines(found)))]
    lines += ["", "checks:", *commented({_check_line(*check): value for check, value in rules.items()})]
    lines.append(_NEXT_STEPS.format(rule=printable(first), metric=printable(metric), operator=operator))
    text = "\n".join(lines)
    # A model can meet every bar and still fail, as a constant one does.
    run(load_policy(yaml.safe_load(text)), given, now).report.raise_for_verdict()
    return text


def _check_line(rule: str, where: str) -> str:
    return f"  - {{check: {scalar(rule)}, where: {where}}}" if where else f"  - {sentence(rule)}"


def _measure(found: Guess, where: str, given: Given, now: datetime) -> Assessment:
    policy = load_policy(found.policy | ({"where": where} if where else {}), require_checks=False)
    calls = load_calls(found.metrics, policy.task) if found.metrics else _starting_calls(policy, given)
    checks = [check_without_bar(call) for call in calls]
    # Missing values are counted here and not refused, so that the draft can allow for them.
    return assess(replace(policy, checks=tuple(checks), max_missing=0.98), given, now, checks, optional=True)


def _starting_calls(policy: Policy, given: Given) -> list[Call]:
    """The task's starting metrics that the columns allow. A task that names none starts with all its own."""
    allowed = allowed_calls(open_model(policy, given)[0])
    if not policy.task.starting_metrics:
        return [call for call in allowed if call.metric.tasks and call.metric.direction]
    names = {call.metric.name for call in allowed}
    return [
        call for call in load_calls(policy.task.starting_metrics, policy.task) if call.metric.name in names
    ]


def _rules(today: Assessment) -> dict[str, str]:
    """Each rule, and today's value in words."""
    rules = {}
    for call, outcome in today.outcomes.items():
        (result,) = outcome.results()
        if result.value is not None and (rule := _rule(call, result)):
            spell = notation_for(result.value)
            rules[rule] = f"today {spell(result.value)} {spell.interval(result.low, result.high)}".strip()
    return rules


def _rule(call: Call, result: Result) -> str | None:
    """A rule whose bar is just beyond the worse end of the interval, or None if that could never fail."""
    if result.status == "undefined" or result.value is None:
        return None
    sign = 1 if call.metric.direction == "lower" else -1
    end = result.high if sign > 0 else result.low
    end = result.value if end is None else end
    # The bar keeps two digits of the distance from a perfect value: 0.9931 gives 0.993, 1,234 gives 1,300.
    size = min(abs(end), 1 - end) if sign < 0 else end
    decimals = 1 - math.floor(math.log10(size)) if size > 0 else 2
    decimals = decimals if sign > 0 else max(min(decimals, 4), 2)
    bar = round(sign * (math.floor(sign * end * 10**decimals + 1e-9) + 1) / 10**decimals, decimals)
    low, high = call.metric.limits
    if not max(low, 0) < bar < high:
        return None
    return f"{call} {'<=' if sign > 0 else '>='} {spell_bar(call.metric, bar)}"


def _column_lines(found: Guess) -> Iterator[tuple[str, str]]:
    for role, column in found.columns.items():
        if isinstance(column, dict):
            yield f"  {role}:", found.reasons[role]
            yield from ((f"    {scalar(name)}: {scalar(own)}", "") for name, own in column.items())
        else:
            names = [column] if isinstance(column, str) else column
            yield f"  {role}: {one_or_list(names)}", found.reasons[role]
