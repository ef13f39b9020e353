"""Matching the names in a header with the names that a policy uses."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase


def folded(name: str) -> str:
    """A name without what a reader cannot see in it, or would not mind: spacing, case, composition."""
    visible = name.replace("\ufeff", "").replace("\u200b", "")
    return " ".join(unicodedata.normalize("NFC", visible).casefold().split())


class Names:
    """The columns that a policy may need: names, and patterns such as `p_*`."""

    def __init__(self, expected: Sequence[str]) -> None:
        self._expected = {name: folded(name) for name in expected}
        self._folded = set(self._expected.values()) - {""}
        self._patterns = [name for name in self._folded if "*" in name]
        pieces = (max(name.split("*"), key=len) for name in self._folded)
        self._any = re.compile("|".join(map(re.escape, pieces)))

    def may_be_in(self, line: str) -> bool:
        """A quick test that spares splitting a line that holds none of the names."""
        return self._any.search(folded(line)) is not None

    def count(self, cells: Iterable[str]) -> int:
        """How many different cells are expected names."""
        return sum(
            cell in self._folded or any(fnmatchcase(cell, pattern) for pattern in self._patterns)
            for cell in set(map(folded, cells))
        )

    def positions(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Where each name stands, under its expected spelling. A name may stand in several places."""
        trimmed = [name.strip() for name in header]
        unmet: dict[str, list[str]] = {}
        for name, key in self._expected.items():
            if name not in trimmed:
                unmet.setdefault(key, []).append(name)
        found: dict[str, list[int]] = {}
        for position, name in enumerate(trimmed):
            for spelling in [name] if name in self._expected else unmet.get(folded(name), [name]):
                found.setdefault(spelling, []).append(position)
        found.pop("", None)
        return found
