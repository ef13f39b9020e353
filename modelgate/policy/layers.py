"""One policy file, or mapping, as written; and the chain of files that it extends."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modelgate.errors import PolicyError, Problem
from modelgate.policy.document import Node, read_document
from modelgate.policy.schema import PolicyKeys, QueryKeys
from modelgate.policy.sections import read_section
from modelgate.policy.values import quoted
from modelgate.sources.options import Query

MAX_CHAIN = 16
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


@dataclass(frozen=True)
class Layer:
    node: Node
    # The good top-level keys but `checks` and `extends`, and the names of the bad ones.
    settings: dict[str, Any]
    broken: set[str]
    checks: list[Node]


def read_layers(node: Node, path: str | None, problems: list[Problem]) -> list[Layer]:
    """The furthest ancestor first."""
    layers: list[Layer] = []
    seen = {os.path.realpath(path)} if path else set()
    while True:
        folder = Path(path or "").parent
        layers.insert(0, layer := _layer(node, folder, problems))
        if "extends" not in layer.settings:
            return layers
        written, location = layer.settings.pop("extends"), node.at("extends").location
        path = _relative_to(folder, written)
        try:
            if _URL.match(written):
                raise PolicyError(Problem("extends takes a local path, not a URL.", location))
            node = read_document(path, problems, location)
            if os.path.realpath(path) in seen:
                raise PolicyError(Problem(f"extends goes round in a circle at {quoted(path)}.", location))
            if len(layers) == MAX_CHAIN:
                raise PolicyError(Problem(f"extends may chain at most {MAX_CHAIN} policies.", location))
        except PolicyError as error:
            problems += error.problems
            layer.broken.add("extends")
            return layers
        seen.add(os.path.realpath(path))


def _layer(node: Node, folder: Path, problems: list[Problem]) -> Layer:
    if not isinstance(node.value, dict):
        message = 'A policy is a set of keys, with its rules listed under "checks:".'
        raise PolicyError(*problems, Problem(message, node.location))
    settings, broken = read_section(PolicyKeys, node, problems)
    if "data" in settings:
        settings["data"] = _data(node.at("data"), folder, problems)
    has_checks = settings.pop("checks", None) not in (None, "")
    if "checks" in node.value and not has_checks:
        problems.append(
            Problem('checks: No rule is given. List them, as "- recall >= 0.8".', node.at("checks").location)
        )
        broken.add("checks")
    return Layer(node, settings, broken, node.at("checks").items() if has_checks else [])


def _data(node: Node, folder: Path, problems: list[Problem]) -> tuple[str, ...] | Query | None:
    if isinstance(node.value, dict):
        keys, broken = read_section(QueryKeys, node, problems)
        return None if broken else Query(**keys)
    paths = [item.plain() for item in node.items()]
    if not paths or not all(path and isinstance(path, str) for path in paths):
        problems.append(Problem("data: Expected a path, a list of paths, or {uri, query}.", node.location))
        return None
    return tuple(path if path == "-" or _URL.match(path) else _relative_to(folder, path) for path in paths)


def _relative_to(folder: Path, path: str) -> str:
    return str(folder / os.path.expanduser(path))  # noqa: PTH111 (Path's raises on an unknown user)
