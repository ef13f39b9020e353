"""SQL in a policy. An expression sees one row, opens no file, and always gives the same answer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from modelgate.policy.values import Mistake, quoted

if TYPE_CHECKING:
    from modelgate.policy.sql_syntax import Node


@lru_cache(maxsize=256)
def parse_sql(text: str) -> tuple[Node, ...]:
    """The syntax tree, each node after its arguments. Raises `Mistake` for anything that is not allowed."""
    # sqlglot is slow to import, and most policies have no SQL.
    from modelgate.policy.sql_syntax import parse

    return parse(text)


def columns_read(text: str) -> list[str]:
    """The columns that an expression reads. A nested field is one name, such as "a.b.c"."""
    return list(dict.fromkeys(node.value for node in parse_sql(text) if node.name == "column"))


def with_sources(columns: Iterable[str], derive: Mapping[str, str]) -> set[str]:
    """These columns, and all that `derive` makes them from."""
    found = set(columns)
    for name, text in reversed(list(derive.items())):
        if name in found:
            found.update(columns_read(text))
    return found


def expression(text: str) -> str:
    """The text itself, once it is known to be good."""
    parse_sql(text)
    return text.strip()


def condition(text: str) -> str:
    if not columns_read(text):
        raise Mistake(f"{quoted(text)} reads no column. Single quotes make text; double quotes, a column.")
    return text.strip()
