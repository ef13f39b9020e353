"""Reads one section of a document by its table of keys, and says what is wrong."""

from __future__ import annotations

from typing import Any

from modelgate.errors import Problem, did_you_mean
from modelgate.policy import keys
from modelgate.policy.document import Node
from modelgate.policy.grammar import looks_like_rule
from modelgate.policy.layouts import NO_VALUE, Layout, Many, Named, Section, Value
from modelgate.policy.values import Mistake, quoted

_HOMES = {
    "at the top level": keys.POLICY,
    'on one check, beside "check:"': keys.CHECK,
    'under "columns"': keys.COLUMNS,
    'under "read"': keys.READ,
    'under "data"': keys.QUERY,
}


def read_section(
    section: Section, node: Node, problems: list[Problem], prefix: str = ""
) -> tuple[dict[str, Any], set[str]]:
    """The valid keys with their values, and the names of the others. Mistakes are added to `problems`."""
    written = _pairs(node, section)
    good = {}
    for name, key in section.items():
        if name in written:
            before = len(problems)
            value = _read(key.layout, written[name], problems, prefix + name)
            if len(problems) == before:
                good[name] = value
        elif key.required:
            problems.append(Problem(f'"{prefix}{name}" is missing. {key.description}', node.location))
    for name, child in written.items():
        if name not in section:
            problems.append(Problem(_unknown_key(section, name, child.value), child.location))
    lacking = {name for name, key in section.items() if key.required and name not in good}
    return {} if lacking else good, lacking | (written.keys() - good.keys())


def _read(layout: Layout, node: Node, problems: list[Problem], path: str) -> object:
    """The value. If a mistake is added to `problems`, it must not be used."""
    try:
        match layout:
            case Value(parse):
                return parse(node.plain())
            case Many(item):
                if node.value in ([], ""):
                    raise Mistake(NO_VALUE)
                return tuple(_read(item, child, problems, path) for child in node.items())
            case Named(item):
                children = _pairs(node, {}).items()
                return {name: _read(item, child, problems, f"{path}.{name}") for name, child in children}
            case _:
                return read_section(layout, node, problems, f"{path}.")[0]
    except ValueError as mistake:
        problems.append(Problem(f"{quoted(path)[1:-1]}: {mistake}", node.location))
        return None


def _pairs(node: Node, section: Section) -> dict[str, Node]:
    if isinstance(node.value, dict):
        return node.value
    if node.value in ("", None):
        raise Mistake("No value is given. Indent its keys below it, or leave it out.")
    hint = f" Its keys are {', '.join(section)}." if section else ""
    raise Mistake(f'Expected "key: value" pairs, with a space after each colon.{hint}')


def _unknown_key(section: Section, name: str, value: object) -> str:
    if section is keys.QUERY:
        # The key may be the tail of a URI that was cut at a comma, so it is not shown.
        return 'data takes only "uri" and "query". Inside { }, quote a value that holds a comma.'
    if looks_like_rule(name):
        hint = ' A rule is a list item under "checks"; one with options is written "- check: RULE".'
    elif home := next((place for place, other in _HOMES.items() if name in other), None):
        near = did_you_mean(name, [key for key in section if key.rstrip("s") == name.rstrip("s")])
        hint = f"{near} If not, it belongs {home}." if near else f" It belongs {home}."
    elif value == "" and not did_you_mean(name, section):
        hint = " Inside { }, quote a value that holds a comma, and put a space after each colon."
    else:
        hint = did_you_mean(name, section) or f" The keys here are {', '.join(section)}."
    return f"Unknown key {quoted(name)}.{hint}"
