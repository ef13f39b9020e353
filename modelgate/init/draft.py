"""A first policy for a table, as commented YAML."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import yaml

from modelgate.api.assessment import Assessment, assess
from modelgate.api.measuring import allowed_calls, check_of
from modelgate.errors import PolicyError
from modelgate.gate.run import run
from modelgate.init.bars import missing_budget, rule_for
from modelgate.init.guess import Guess, guess
from modelgate.policy.load import load_calls, load_policy
from modelgate.readers.options import ReadOptions
from modelgate.report.numbers import notation_for
from modelgate.report.wording import printable
from modelgate.table.given import Given
from modelgate.table.plan import open_model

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


@dataclass(frozen=True)
class Draft:
    text: str
    # What was guessed: the key, its value, and why.
    guesses: list[tuple[str, str, str]]


def draft(given: Given, named: Mapping[str, str], data_paths: list[str], now: datetime) -> Draft:
    """`named` is what the user said, and `data_paths` the policy's `data:`. Raises BadData or GateFailed."""
    expected = [name for role, name in named.items() if role not in ("task", "positive")]
    data = given.opener(given.data, expected, ReadOptions())
    labels = None if given.labels is None else given.opener(given.labels, expected, ReadOptions())
    found = guess(data, labels, named)
    today = _measure(found, given, now)
    if missing := today.facts.missing:
        found.settings["max_missing"] = missing_budget(missing, today.facts.rows)
        found.grounds["max_missing"] = f"{missing:,} rows lack a value today, and are left out: find out why"

    rules = _rules(today)
    if not rules:
        raise PolicyError(
            f"{data.name}: no metric is clear of its worst value, so no bar could fail. Try more rows."
        )
    lines = [_HEADER]
    if data_paths:
        paths = ", ".join(map(_scalar, data_paths))
        lines.append(f"data: {paths if len(data_paths) == 1 else f'[{paths}]'}")
    lines += _commented(
        {f"{key}: {_scalar(value)}": found.grounds[key] for key, value in found.settings.items()}
    )
    lines += ["columns:", *_commented(dict(_column_lines(found)))]
    lines += ["", "checks:", *_commented({f"  - {rule}": value for rule, value in rules.items()})]
    metric, operator, _ = (first := next(iter(rules))).rsplit(" ", 2)
    lines.append(_NEXT_STEPS.format(rule=first, metric=metric, operator=operator))
    shown = {
        key: ", ".join(value.values()) if isinstance(value, dict) else value
        for key, value in (found.settings | found.columns).items()
    }
    text = "\n".join(lines)
    # Clear bars are not enough: a constant model, for one, fails any policy.
    run(load_policy(yaml.safe_load(text)), given, now).report.raise_for_verdict()
    return Draft(text, [(key, value, found.grounds[key]) for key, value in shown.items()])


def _measure(found: Guess, given: Given, now: datetime) -> Assessment:
    policy = load_policy({**found.settings, "columns": found.columns}, require_checks=False)
    allowed = {call.metric.name for call in allowed_calls(open_model(policy, given)[0])}
    calls = load_calls(policy.task.starting_metrics, policy.task)[1]
    checks = [check_of(call) for call in calls if call.metric.name in allowed]
    # Whatever is missing today is counted, not refused: the draft then allows for it.
    return assess(replace(policy, max_missing=0.98), given, now, checks, optional=True)


def _rules(today: Assessment) -> dict[str, str]:
    """Each rule, and today's value in words."""
    rules = {}
    for call, outcome in today.outcomes.items():
        (result,) = outcome.results()
        if result.value is not None and (rule := rule_for(call, result)):
            spell = notation_for(result.value)
            rules[rule] = f"today {spell(result.value)} {spell.interval(result.low, result.high)}".strip()
    return rules


def _column_lines(found: Guess) -> Iterator[tuple[str, str]]:
    for role, column in found.columns.items():
        if isinstance(column, dict):
            yield f"  {role}:", found.grounds[role]
            yield from ((f"    {_scalar(name)}: {_scalar(own)}", "") for name, own in column.items())
        else:
            yield f"  {role}: {_scalar(column)}", found.grounds[role]


def _commented(lines: Mapping[str, str]) -> list[str]:
    return [f"{line:<32}  # {printable(comment)}" if comment else line for line, comment in lines.items()]


def _scalar(text: str) -> str:
    """On one line, and text to any YAML reader."""
    if re.fullmatch(r"(?:[^\W\d]|\.*/)[\w./-]*|\d+%", text) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()
