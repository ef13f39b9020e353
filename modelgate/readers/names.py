"""A table's header: matching its names with a policy's, and telling it from titles and totals."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from modelgate.readers.numbers import is_number
from modelgate.readers.part import refusal

HEADER_SEARCH_ROWS = 60
SAMPLE_ROWS = 50
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


def folded(name: str) -> str:
    """A name without its invisible characters, extra spaces, letter case and Unicode composition."""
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

    def below(self, parent: str) -> list[str]:
        """What follows `parent` and a dot, in the names that begin so. A lone * is below every name."""
        start = folded(parent) + "."
        return [
            key.removeprefix(start) for key in self._expected.values() if key.startswith(start) or key == "*"
        ]

    def absent_from(self, header: Sequence[str]) -> Names:
        return Names([name for name in self._expected if not Names([name]).count(header)])

    def positions(self, header: Sequence[str]) -> dict[str, list[int]]:
        """The positions of each name in a header. A name that is expected gets the expected spelling."""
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


class HeaderScore(NamedTuple):
    """How much a row looks like the header. The first row with the highest score is taken."""

    expected_names: int = 0
    several_cells: bool = False
    like_names: bool = False


def header_score(cells: Sequence[str], below: Sequence[str], names: Names) -> HeaderScore:
    """`below` is the next row that is not blank."""
    filled = [cell for cell in cells if cell.strip()]
    if matches := names.count(filled):
        return HeaderScore(matches, len(filled) > 1, True)
    fits = len(cells) == len(below) and 2 * len(filled) >= len(cells)
    return HeaderScore(0, len(filled) > 1, fits and not any(map(is_number, filled)))


def refuse_rows_above(source: str, above: Sequence[str], below: Sequence[str]) -> None:
    """Titles above the header are skipped, so make sure that the nearest one is not a row of data."""
    numbers = [is_number(cell) for cell in below]
    if len(below) > 1 and any(numbers) and numbers == [is_number(cell) for cell in above]:
        raise refusal(
            source, "has rows of data above its header", "Put the header first, and keep one table a file."
        )


def is_total(cells: Sequence[str]) -> bool:
    """Whether a table's last row adds up the others."""
    return bool(_TOTAL.fullmatch(cells[0].strip()))


def totals_row(source: str, row: int) -> Exception:
    problem = f'row {row}, the last, is a totals row: it begins with "Total"'
    return refusal(source, problem, "Delete that row, which would count as one more prediction.")
