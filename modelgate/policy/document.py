"""A policy as a tree of text, in which every value knows where it was written."""

from __future__ import annotations

import os
from collections.abc import Mapping, Set
from datetime import timedelta
from typing import Any, NamedTuple, NoReturn

from modelgate.errors import Location, PolicyError, Problem

MAX_DEPTH = 16
MAX_VALUES = 50_000
# The location of every value in a policy that was given as a Python mapping or list.
IN_PYTHON = Location("policy")


class Node(NamedTuple):
    """A key with no value holds "", and a bare null holds None."""

    value: str | list[Node] | dict[str, Node] | None
    location: Location

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def at(self, *path: str | int) -> Node:
        """The node at this path. A step that is not there, such as 0 into a single value, is skipped."""
        node = self
        for step in path:
            children: Any = dict(enumerate(node.value)) if isinstance(node.value, list) else node.value
            node = children.get(step, node) if isinstance(children, dict) else node
        return node

    def items(self) -> list[Node]:
        """A list's items, or else the node as a list of one."""
        return self.value if isinstance(self.value, list) else [self]


def from_python(source: object, most: float = MAX_VALUES) -> Node:
    budget = Budget(most)

    def convert(value: object, depth: int) -> Node:
        budget.spend(1, depth, IN_PYTHON)
        if isinstance(value, Mapping):
            return Node({_text(key): convert(item, depth + 1) for key, item in value.items()}, IN_PYTHON)
        if isinstance(value, list | tuple | Set):
            items = sorted(value, key=str) if isinstance(value, Set) else value
            return Node([convert(item, depth + 1) for item in items], IN_PYTHON)
        if hasattr(value, "__len__") and not isinstance(value, str):
            refuse(f"A policy cannot hold a value of type {type(value).__name__}. Use a list.", IN_PYTHON)
        return Node(None if value is None else _text(value), IN_PYTHON)

    return convert(source, 0)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        return f"{value.total_seconds()}s"
    return os.fspath(value) if isinstance(value, str | os.PathLike) else str(value)


def refuse(message: str, location: Location | None) -> NoReturn:
    raise PolicyError(Problem(message, location)) from None


class Budget:
    """Keeps a tree small: a few YAML aliases, or a list that holds itself, can make an endless one."""

    def __init__(self, most: float = MAX_VALUES) -> None:
        self.most, self.spent = most, 0

    def spend(self, values: int, depth: int, location: Location) -> None:
        self.spent += values
        if depth > MAX_DEPTH:
            refuse(f"A policy may be nested at most {MAX_DEPTH} deep.", location)
        if self.spent > self.most:
            refuse(f"A policy may hold at most {MAX_VALUES:,} values, with aliases expanded.", location)
