"""The items under `checks`: each rule, and whether its options fit it."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from modelgate.errors import Location, Problem
from modelgate.metrics import registry
from modelgate.metrics.estimated import EstimatedCall
from modelgate.policy.calls import find_metrics
from modelgate.policy.document import Node
from modelgate.policy.grammar import RuleSyntax, looks_like_rule, parse_rule
from modelgate.policy.model import Check, Rule, Slice, Waiver
from modelgate.policy.rules import bind_rule, has_pattern
from modelgate.policy.values import Mistake, quoted
from modelgate.tasks import registry as tasks
from modelgate.tasks.base import Task

WATCHED = timedelta(days=365)
_NEED_SLICES = ("min_rows", "min_class_rows", "expect")


class ParsedCheck(NamedTuple):
    """A rule that parses, and its options, before the task is known."""

    text: str
    syntax: RuleSyntax
    location: Location
    node: Node
    # None if some option is wrong, so that its absence is not reported as a second mistake.
    options: Mapping[str, Any] | None


def parse_checks(node: Node, settings: Mapping[str, Any], problems: list[Problem]) -> Iterator[ParsedCheck]:
    """`settings` gives the `confidence` and `inconclusive` of a check that has none."""
    options: dict[str, Any] = {
        key: settings[key] for key in ("confidence", "inconclusive") if key in settings
    }
    rules, broken = [node], set[str]()
    if not node.value or isinstance(node.value, list):
        message = 'Each check is a rule, such as recall >= 0.8, or "check: RULE" with options.'
        problems.append(Problem(message, node.location))
        return
    if isinstance(node.value, dict):
        # These are imported late, so that a run with nothing but -r rules starts sooner.
        from modelgate.policy.keys import CHECK
        from modelgate.policy.sections import read_section

        if "check" not in node.value and (slip := _colon_hint(next(iter(node.value)), CHECK)):
            problems.append(Problem(slip, node.location))
            return
        keys, broken = read_section(CHECK, node, problems)
        rules = node.at("check").items() if keys.pop("check", None) else []
        options |= keys
    for rule in rules:
        text = rule.plain().strip()
        try:
            syntax = parse_rule(text)
            find_metrics(syntax.call.name)
        except Mistake as error:
            problems.append(problem_with(text, error, rule.location))
        else:
            yield ParsedCheck(text, syntax, rule.location, node, None if broken else options)


def problem_with(text: str, mistake: object, location: Location) -> Problem:
    return Problem(f"{quoted(text)}: {mistake}", location)


def _colon_hint(first: str, options: Container[str]) -> str | None:
    """YAML takes a rule with a colon in it for a mapping. This explains that, given the `first` key."""
    if looks_like_rule(first) or "(" in first:
        return 'YAML cut this rule at its colon. Put the rule in quotes; to add options, write "check: RULE".'
    if first not in options and registry.find(first):
        return f"A rule has an operator, not a colon: {first} >= BAR, or {first} <= BAR."
    return None


def bind_check(parsed: ParsedCheck, task: Task, problems: list[Problem]) -> Check | None:
    try:
        rule = bind_rule(parsed.syntax, task)
        return None if parsed.options is None else _check(rule, parsed, dict(parsed.options), task, problems)
    except Mistake as mistake:
        problems.append(problem_with(parsed.text, mistake, parsed.location))
        return None


def _check(
    rule: Rule, parsed: ParsedCheck, options: dict[str, Any], task: Task, problems: list[Problem]
) -> Check:
    keys = [*map(str, options.get("by", ())), *(["class"] if rule.call["class"] == "each" else [])]
    keys += ["column"] * has_pattern(rule)

    def report(message: object, *path: str | int) -> None:
        problems.append(Problem(f"{path[0]}: {message}", parsed.node.at(*path).location))

    def slice_at(written: Slice | dict[str, str | None], *path: str | int) -> Slice:
        try:
            return _slice(written, keys)
        except Mistake as mistake:
            report(mistake, *path)
            return ()

    for name, message in _option_faults(options, keys, task):
        report(message, name)
    expect = [slice_at(item, "expect", n) for n, item in enumerate(options.pop("expect", ())) if keys]
    waivers = []
    for n, waiver in enumerate(options.pop("waiver", ())):
        if "slice" in waiver and rule.across and not rule.to:
            report(f"{rule.across} has one result for all slices, so leave out the slice.", "waiver", n)
        named = slice_at(waiver["slice"], "waiver", n, "slice") if "slice" in waiver else None
        waivers.append(Waiver(waiver["until"], waiver["reason"], named, waiver.get("approved_by")))
    if rule.across and not keys:
        raise Mistake(f'{rule.across} compares slices, so it needs "by", as in {{check: ..., by: region}}.')
    if rule.to:
        _slice(rule.to, keys)
    options = _with_implied_options(rule, options)
    passes = options.pop("inconclusive", None) == "pass"
    return Check(
        rule,
        parsed.location,
        expect=tuple(dict.fromkeys(expect)),
        waivers=tuple(waivers),
        inconclusive_passes=passes,
        **options,
    )


def _with_implied_options(rule: Rule, options: dict[str, Any]) -> dict[str, Any]:
    if isinstance(rule.call, EstimatedCall):
        if options.get("severity") == "error":
            raise Mistake("An estimate cannot see every failure, so it can only warn. Leave severity out.")
        options = {**options, "severity": "warn"}
    # A watch asks for evidence against the bar, and never for proof that it is met.
    return {"last": WATCHED, **options, "confidence": None} if "watch" in options else options


def _option_faults(options: Mapping[str, Any], keys: list[str], task: Task) -> Iterator[tuple[str, str]]:
    if len(set(keys)) < len(keys):
        yield "by", f"A slice key is given twice in {', '.join(map(quoted, keys))}."
    if sum(key.is_decile for key in options.get("by", ())) > 1:
        yield "by", "A check can be sliced by the deciles of only one column."
    for name in _NEED_SLICES:
        if name in options and not keys:
            hint = (
                f" For the whole table, add the check rows >= {options[name]}." if name == "min_rows" else ""
            )
            yield name, f'This is about slices, so it needs "by".{hint}'
    if "min_class_rows" in options and "min_class_rows" not in task.settings:
        yield (
            "min_class_rows",
            f"This is for {tasks.with_setting('min_class_rows')} tasks, not {task}. Use min_rows.",
        )


def _slice(written: Slice | dict[str, str | None], keys: list[str]) -> Slice:
    if not keys:
        raise Mistake('A slice is named, so the check needs "by".')
    if isinstance(written, dict):
        if written.keys() != set(keys):
            raise Mistake(f"A slice here has the keys {', '.join(map(quoted, keys))}.")
        return tuple(written[key] for key in keys)
    if len(written) != len(keys):
        raise Mistake(
            f"A slice here has one value for each of [{', '.join(map(quoted, keys))}], "
            f"but this one has {len(written)}."
        )
    return written
