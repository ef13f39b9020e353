"""What is valid in a policy, but probably not what its author meant."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, date, datetime

from modelgate.errors import Location, Problem
from modelgate.policy.checks import problem_with
from modelgate.policy.model import Check, Policy, Rule
from modelgate.policy.rules import limits, reads_baseline, subject


def warnings(policy: Policy, today: date | None = None) -> list[Problem]:
    today = today or datetime.now(UTC).date()
    whole_file = Location(policy.path) if policy.path else None
    found = [Problem(message, whole_file) for message in _policy_warnings(policy, today)]
    floors = {_measured(check) for check in policy.checks if _is_floor(check)}
    first_seen: dict[object, Location] = {}
    for check in policy.checks:
        messages = [
            *_rule_warnings(check.rule),
            *_open_side(policy, check.rule),
            *_waiver_warnings(check, today),
        ]
        if check.rule.reference == "previous" and _measured(check) not in floors:
            messages.append(
                "Small losses add up: 3% a night is 26% in ten nights. "
                f"Add a blocking check on {subject(check.rule)} with a fixed bar."
            )
        identity = tuple(value for name, value in vars(check).items() if name not in ("location", "name"))
        if identity in first_seen:
            messages.append(f"This repeats the check at {first_seen[identity]}.")
        first_seen.setdefault(identity, check.location)
        found += [problem_with(check.rule.text, message, check.location) for message in messages]
    return found


def _policy_warnings(policy: Policy, today: date) -> Iterator[str]:
    if not any(check.blocks_on(today) for check in policy.checks):
        yield "No check blocks: each has severity warn or is waived, so a bad model passes."
    if any(c.inconclusive_passes for c in policy.checks) and not any(c.confidence for c in policy.checks):
        yield "inconclusive has no effect without confidence."
    if policy.baseline and not any(reads_baseline(check.rule) for check in policy.checks):
        yield "A baseline is mapped, but no rule compares with it, as auc >= baseline - 0.005 would."


def _measured(check: Check) -> tuple[str, str | None]:
    return subject(check.rule), check.where


def _is_floor(check: Check) -> bool:
    """Whether it holds the metric to a fixed bar, which stops a slow slide that `previous` would allow."""
    rule = check.rule
    is_fixed = rule.reference in (None, "naive")
    return is_fixed and check.severity == "error" and not _cannot_fail(rule) and not _points_wrong_way(rule)


def _rule_warnings(rule: Rule) -> Iterator[str]:
    low, high = limits(rule)
    if _cannot_fail(rule):
        yield f"This cannot fail: every value of {subject(rule)} meets it."
    elif rule.reference is None and (rule.operator, rule.bar) in ((">", high), ("<", low)):
        yield f"This cannot pass: no value of {subject(rule)} meets it."
    elif _points_wrong_way(rule):
        better, sign = ("Lower", "<=") if rule.operator[0] == ">" else ("Higher", ">=")
        yield f"{better} is better for {subject(rule)}, so this passes bad models. Did you mean {sign}?"


def _open_side(policy: Policy, rule: Rule) -> Iterator[str]:
    """`bias <= baseline` reads as "no worse than the baseline", but passes any bias that is low enough."""
    if (ideal := rule.call.metric.ideal) is None or not rule.reference or rule.across:
        return
    same = (check.rule for check in policy.checks if check.rule.call == rule.call and not check.rule.across)
    if all(other.operator[0] == rule.operator[0] for other in same):
        side, sign = ("low", ">=") if rule.operator[0] == "<" else ("high", "<=")
        yield (
            f"{rule.call} is best at {ideal:g}, so this alone passes a model that predicts far too {side}. "
            f"Add a rule for that side, with {sign} or between."
        )


def _cannot_fail(rule: Rule) -> bool:
    low, high = limits(rule)
    if rule.reference is None:
        no_floor = rule.bar <= low and rule.operator in (">=", "between")
        return (no_floor and rule.upper_bar in (None, high)) or (rule.operator == "<=" and rule.bar >= high)
    if rule.relative:
        return rule.operator == ">=" and rule.bar <= -1 and low == 0
    return (rule.operator, rule.bar) in ((">=", low - high), ("<=", high - low))


def _points_wrong_way(rule: Rule) -> bool:
    direction = rule.call.metric.direction
    if rule.across:
        direction = None if rule.to else "lower" if rule.across == "gap" else "higher"
    return (direction, rule.operator[0]) in (("higher", "<"), ("lower", ">"))


def _waiver_warnings(check: Check, today: date) -> Iterator[str]:
    for waiver in check.waivers:
        if waiver.until < today:
            yield f"The waiver ended on {waiver.until}. Remove it, or give it a new date."
        elif waiver.until.timetuple()[:3] > (today.year + 1, today.month, today.day):
            yield (
                f"The waiver holds until {waiver.until}, more than a year from now. "
                "Choose a nearer date, so that someone looks at it again."
            )
