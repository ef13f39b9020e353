"""From a rule as written to a `Rule`: its bars, checked against what the metric can be."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import cast, get_args

from modelgate.errors import did_you_mean
from modelgate.metrics.definition import Domain, Metric
from modelgate.metrics.estimated import EstimatedCall
from modelgate.policy import values
from modelgate.policy.calls import bind_call
from modelgate.policy.grammar import RuleSyntax, spell_slice
from modelgate.policy.model import Reference, Rule
from modelgate.policy.values import Mistake, quoted
from modelgate.tasks.base import Task

# Errors such as mape and wer are often published in per cent, and a bar in that unit would pass any model.
# So a bar above this must have its per cent sign.
_LARGEST_PLAIN_FRACTION = 2


def bind_rule(syntax: RuleSyntax, task: Task) -> Rule:
    call = bind_call(syntax.call, task)
    rule = Rule("", call, syntax.operator, 0.0, across=syntax.across, to=syntax.to)
    if rule.across == "ratio" and call.metric.limits[0] < 0:
        raise Mistake(f"{call.metric.name} can be negative, so its ratio has no meaning. Use gap instead.")
    if rule.across and has_pattern(rule):
        raise Mistake(f"{rule.across} compares the slices of one column. Name the column.")
    if syntax.operator == "between":
        low, high = (_bar(rule, text) for text in syntax.bars)
        if low > high:
            raise Mistake("Put the lower bar first.")
        rule = replace(rule, bar=low, upper_bar=high)
    elif syntax.bars[0][0].isalpha():
        rule = _with_reference(rule, syntax.bars[0])
    else:
        rule = replace(rule, bar=_bar(rule, syntax.bars[0]))
    return replace(rule, text=f"{subject(rule)} {rule.operator} {_spell_bars(rule)}")


def subject(rule: Rule) -> str:
    """The left side of the rule."""
    to = f", to={spell_slice(rule.to)}" if rule.to else ""
    return f"{rule.across}({rule.call}{to})" if rule.across else str(rule.call)


def has_pattern(rule: Rule) -> bool:
    """Whether its `column=` stands for several columns."""
    return rule.call.metric.column_type is not None and "*" in (rule.call["column"] or "")


def reads_baseline(rule: Rule) -> bool:
    return rule.reference == "baseline" or rule.call.metric.compares


def reads_reference(rule: Rule) -> bool:
    call = rule.call
    return "reference" in (rule.reference, call["scale"], *call.reads) or isinstance(call, EstimatedCall)


def limits(rule: Rule) -> tuple[float, float]:
    """The least and the most that the left side can be."""
    low, high = rule.call.metric.limits
    if rule.across == "gap":
        return 0, high - low
    if rule.across == "ratio":
        return 0, math.inf if rule.to else 1
    return low, high


def spell_bar(metric: Metric, bar: float) -> str:
    """A fixed bar for this metric, as a rule must spell it."""
    return values.spell_number(bar, percent=_looks_like_per_cent(metric, bar))


def _looks_like_per_cent(metric: Metric, value: float) -> bool:
    return metric.fraction == "always" and value > _LARGEST_PLAIN_FRACTION


def _is_duration(rule: Rule) -> bool:
    return rule.call.metric.unit == "seconds" and rule.across != "ratio"


def _amount(rule: Rule, text: str) -> float:
    if _is_duration(rule):
        return values.seconds(text)
    value = values.number(text)
    if "%" not in text and rule.across != "ratio" and _looks_like_per_cent(rule.call.metric, value):
        raise Mistake(f"{rule.call} is a fraction, so {text} means {value:,.0%}. Did you mean {text}%?")
    return value


def _bar(rule: Rule, text: str) -> float:
    metric = rule.call.metric
    value = _amount(rule, text)
    is_fraction = rule.across == "ratio" or metric.limits[1] <= 1 or metric.fraction
    if "%" in text and not is_fraction:
        raise Mistake(f"{metric.name} is not a fraction, so its bar cannot be a per cent.")
    domain = Domain(*limits(rule))
    if not domain.holds(value):
        hint = values.percent_hint(text, domain) if is_fraction else ""
        bounds = f"<= {domain.high:g}" if domain.low == -math.inf else domain
        raise Mistake(f"The bar {text} is out of range: {subject(rule)} is always {bounds}.{hint}")
    return value


def _with_reference(rule: Rule, text: str) -> Rule:
    word, rest = re.split(r"(?<=\w)\b ?", text, maxsplit=1)
    if word.lower() not in get_args(Reference):
        hint = did_you_mean(word, get_args(Reference))
        raise Mistake(f"{quoted(word)} is not a number, baseline, naive, previous or reference.{hint}")
    rule = replace(rule, reference=cast(Reference, word.lower()))
    if not rest:
        return rule
    found = re.fullmatch(r"([+-]) ?([^+-].*)", rest)
    if found is None:
        raise Mistake(f"Only a margin can follow {word}, as in {word} - 0.01 or {word} + 2%.")
    sign, size = found.groups()
    relative = size.endswith("%")
    margin = values.number(size) if relative else _amount(rule, size)
    low, high = limits(rule)
    if not relative and margin > high - low:
        hint = values.percent_hint(size, Domain(0, 1))
        raise Mistake(f"The margin {size} is wider than the whole range of {subject(rule)}.{hint}")
    return replace(rule, bar=-margin if sign == "-" else margin, relative=relative) if margin else rule


def _spell_bars(rule: Rule) -> str:
    def spell(bar: float) -> str:
        if _is_duration(rule):
            return values.spell_seconds(bar)
        return values.spell_number(bar) if rule.across == "ratio" else spell_bar(rule.call.metric, bar)

    if rule.upper_bar is not None:
        return f"{spell(rule.bar)} and {spell(rule.upper_bar)}"
    if rule.reference is None:
        return spell(rule.bar)
    if not rule.bar:
        return rule.reference
    margin = values.spell_number(abs(rule.bar), percent=True) if rule.relative else spell(abs(rule.bar))
    return f"{rule.reference} {'-' if rule.bar < 0 else '+'} {margin}"
