"""How a policy describes a source. Plain data, so that policies load without Polars."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    sheet: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    types: Mapping[str, Literal["text", "number"]] = field(default_factory=dict)
    time_format: str | None = None
    records: str | None = None

    @property
    def is_utf8(self) -> bool:
        return self.encoding.lower().replace("_", "-") in ("utf-8", "utf8", "utf-8-sig")


@dataclass(frozen=True)
class Query:
    """A database query. `uri` is as written: ${NAME} is filled in from the environment when it runs."""

    uri: str = field(repr=False)
    query: str
