"""Validates one section of a document, and says what is wrong in the policy's own words."""

from __future__ import annotations

from typing import Any, get_args

from pydantic import ValidationError

from modelgate.errors import Problem, did_you_mean
from modelgate.policy.document import Node
from modelgate.policy.grammar import looks_like_rule
from modelgate.policy.keys import CheckKeys, ColumnsKeys, PolicyKeys, QueryKeys, ReadKeys, Section
from modelgate.policy.values import quoted

_HOMES: dict[type[Section], str] = {
    PolicyKeys: "at the top level",
    CheckKeys: 'on one check, beside "check:"',
    ColumnsKeys: 'under "columns"',
    ReadKeys: 'under "read"',
    QueryKeys: 'under "data"',
}


def read_section(
    section: type[Section], node: Node, problems: list[Problem]
) -> tuple[dict[str, Any], set[str]]:
    """The keys that are good, and the names of those that are not, so that later steps can go on."""
    written = node.plain()
    try:
        return section.model_validate(written).given(), set()
    except ValidationError as invalid:
        errors = invalid.errors()
    problems += [Problem(_message(section, error), node.at(*error["loc"]).location) for error in errors]
    broken = {str(error["loc"][0]) for error in errors}
    if any(section.model_fields[name].is_required() for name in broken & section.model_fields.keys()):
        return {}, broken
    return section.model_validate({k: v for k, v in written.items() if k not in broken}).given(), broken


def _message(section: type[Section], error: Any) -> str:
    *parents, last = (step for step in error["loc"] if isinstance(step, str))
    for parent in parents:
        section = _inner(section, parent)
    path = quoted(".".join([*parents, last]))[1:-1]
    if error["type"] == "value_error":
        return f"{path}: {error['ctx']['error']}"
    if error["type"] == "missing":
        return f'"{path}" is missing. {section.model_fields[last].description}'
    if error["type"] == "extra_forbidden":
        return _unknown_key(section, last, error["input"])
    if error["input"] in ("", None):
        return f"{path}: No value is given. Indent its keys below it, or leave it out."
    inner = _inner(section, last)
    keys = "" if inner is section else f" Its keys are {', '.join(inner.model_fields)}."
    return f'{path}: Expected "key: value" pairs, with a space after each colon.{keys}'


def _inner(section: type[Section], name: str) -> type[Section]:
    annotation = section.model_fields[name].annotation if name in section.model_fields else None
    inner = (t for t in (annotation, *get_args(annotation)) if isinstance(t, type) and issubclass(t, Section))
    return next(inner, section)


def _unknown_key(section: type[Section], name: str, value: object) -> str:
    if section is QueryKeys:
        # The key may be the tail of a URI that was cut at a comma, so it is not shown.
        return 'data takes only "uri" and "query". Inside { }, quote a value that holds a comma.'
    if looks_like_rule(name):
        hint = ' A rule is a list item under "checks"; one with options is written "- check: RULE".'
    elif home := next((place for other, place in _HOMES.items() if name in other.model_fields), None):
        near = did_you_mean(
            name, [key for key in section.model_fields if key.rstrip("s") == name.rstrip("s")]
        )
        hint = near or f" It belongs {home}."
    elif value == "" and not did_you_mean(name, section.model_fields):
        hint = " Inside { }, quote a value that holds a comma, and put a space after each colon."
    else:
        hint = (
            did_you_mean(name, section.model_fields)
            or f" The keys here are {', '.join(section.model_fields)}."
        )
    return f"Unknown key {quoted(name)}.{hint}"
