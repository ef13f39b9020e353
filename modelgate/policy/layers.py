"""Reads a policy and the chain of files that it extends. Each of them is one layer."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from modelgate.errors import Location, PolicyError, Problem
from modelgate.policy.document import Node, from_python, refuse
from modelgate.policy.grammar import looks_like_rule
from modelgate.policy.keys import POLICY, QUERY, policy_keys
from modelgate.policy.model import NamedTable
from modelgate.policy.schema import Schema
from modelgate.policy.sections import read_section
from modelgate.policy.values import quoted
from modelgate.readers.options import Query
from modelgate.tasks import registry

MAX_CHAIN = 16
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


class Layer(NamedTuple):
    # None for a mapping or a list of rules.
    path: str | None
    node: Node
    # The top-level keys that are valid, except `checks` and `extends`; and the names of the invalid ones.
    settings: dict[str, Any]
    broken: set[str]
    checks: list[Node]


def read_layers(source: object, problems: list[Problem]) -> list[Layer]:
    """The policy and all that it extends, the furthest ancestor first."""
    layers = [_own_layer(source, problems)]
    while "extends" in layers[0].settings:
        try:
            path, node = _parent(layers, problems)
        except PolicyError as error:
            problems += error.problems
            layers[0].broken.add("extends")
        else:
            layers.insert(0, _layer(node, path, problems))
    return layers


def has_data(path: str | os.PathLike[str]) -> bool:
    """Whether a policy or its parents name the data. A broken one counts, so that its error is shown."""
    problems: list[Problem] = []
    try:
        layers = read_layers(path, problems)
    except PolicyError:
        return True
    return bool(problems) or any("data" in layer.settings for layer in layers)


def _own_layer(source: object, problems: list[Problem]) -> Layer:
    if isinstance(source, str) and looks_like_rule(source) and not os.path.exists(source):  # noqa: PTH110
        if "\n" in source:
            raise PolicyError("A policy is given as a path, a mapping or a list of rules, not as YAML text.")
        source = [source]
    if isinstance(source, str | os.PathLike):
        path = os.fspath(source)
        return _layer(_read_file(path, problems), path, problems)
    if isinstance(source, list | tuple):
        source = {"checks": source}
    if not isinstance(source, Mapping):
        raise PolicyError(
            f"A policy is a path, a mapping or a list of rules, not of type {type(source).__name__}."
        )
    return _layer(from_python(source), None, problems)


def _parent(layers: list[Layer], problems: list[Problem]) -> tuple[str, Node]:
    """The file that the first of the layers extends."""
    child = layers[0]
    written, location = child.settings.pop("extends"), child.node.at("extends").location
    if _URL.match(written):
        refuse("extends takes a local path, not a URL.", location)
    path = _resolve_path(child.path, written)
    node = _read_file(path, problems, location)
    if any(layer.path and os.path.realpath(layer.path) == os.path.realpath(path) for layer in layers):
        refuse(f"extends goes round in a circle at {quoted(path)}.", location)
    if len(layers) == MAX_CHAIN:
        refuse(f"extends may chain at most {MAX_CHAIN} policies.", location)
    return path, node


def _read_file(path: str, problems: list[Problem], named_at: Location | None = None) -> Node:
    from modelgate.policy.yaml_file import read_yaml

    return read_yaml(path, problems, named_at)


def _layer(node: Node, path: str | None, problems: list[Problem]) -> Layer:
    if not isinstance(node.value, dict):
        message = 'A policy is a set of keys, with its rules listed under "checks:".'
        raise PolicyError(*problems, Problem(message, node.location))
    faults: list[Problem] = []
    settings, broken = read_section(POLICY, node, faults)
    if faults:
        # Looking for other packages' tasks takes time, so it waits until a policy may need one.
        settings, broken = read_section(policy_keys(registry.known()), node, problems)
    _locate_inputs(settings, node, path, problems)
    if "schema" in settings:
        settings["schema"] = _schemas(node.at("schema"), path, problems)
    has_checks = settings.pop("checks", None) not in (None, "")
    if "checks" in node.value and not has_checks:
        problems.append(
            Problem('checks: No rule is given. List them, as "- recall >= 0.8".', node.at("checks").location)
        )
        broken.add("checks")
    return Layer(path, node, settings, broken, node.at("checks").items() if has_checks else [])


def _locate_inputs(settings: dict[str, Any], node: Node, path: str | None, problems: list[Problem]) -> None:
    for name in [name for name in ("data", "labels", "drift_from") if name in settings]:
        settings[name] = _table(name, node.at(name), path, problems)
    if "data" in (baseline := settings.get("baseline", {})):
        baseline["data"] = _table("baseline.data", node.at("baseline", "data"), path, problems)
    settings |= {key: _resolve_path(path, settings[key]) for key in ("history", "model") if key in settings}


def _schemas(node: Node, policy_path: str | None, problems: list[Problem]) -> list[Schema]:
    from modelgate.policy.read_schema import read_schema
    from modelgate.policy.yaml_file import read_yaml

    schemas = []
    for item in node.items() or [node]:
        try:
            if isinstance(item.value, dict):
                schemas.append(read_schema(item, problems))
            elif isinstance(item.value, str) and item.value and not _URL.match(item.value):
                written = read_yaml(_resolve_path(policy_path, item.value), problems, item.location, "schema")
                schemas.append(read_schema(written, problems))
            else:
                refuse('schema: Expected "columns:" below it, or the path of a local file.', item.location)
        except PolicyError as error:
            problems += error.problems
    return schemas


def _table(name: str, node: Node, policy_path: str | None, problems: list[Problem]) -> NamedTable | None:
    if isinstance(node.value, dict):
        keys, broken = read_section(QUERY, node, problems)
        return None if broken else Query(**keys)
    paths = [item.plain() for item in node.items()]
    if not paths or not all(path and isinstance(path, str) for path in paths):
        problems.append(
            Problem(f"{name}: Expected a path, a list of paths, or {{uri, query}}.", node.location)
        )
        return None
    return tuple(path if path == "-" else _resolve_path(policy_path, path) for path in paths)


def _resolve_path(policy_path: str | None, path: str) -> str:
    """A path in a policy is relative to the policy's file."""
    if _URL.match(path):
        return path
    folder = Path(policy_path or "").parent
    return str(folder / os.path.expanduser(path))  # noqa: PTH111 (Path's raises on an unknown user)
