"""Telling a table's header from the titles above it, and its last row from a totals row."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from modelgate.readers.names import Names
from modelgate.readers.numbers import is_number
from modelgate.readers.part import refusal

HEADER_SEARCH_ROWS = 60
SAMPLE_ROWS = 50
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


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
