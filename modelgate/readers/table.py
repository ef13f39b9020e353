"""How a caller asks for a table's columns."""

from __future__ import annotations

from typing import Literal, NamedTuple

BATCH_ROWS = 1 << 18
# From this many columns, a batch's memory matters more than its fixed cost.
WIDE = 8

Kind = Literal["number", "flag", "text", "time", "auto"]


def batch_rows(columns: int) -> int:
    """Each batch has a fixed cost, which weighs most on a narrow table."""
    return 2 * BATCH_ROWS if columns <= 3 else BATCH_ROWS


class Field(NamedTuple):
    """A column, and what its cells are for. One column may be asked for as several kinds.

    A column with a type of its own (see `Source.dtype`) is handed over as stored, in one type for all
    batches. Any other column gives:

    - `number`: Float64, with NA, NaN, NULL and #N/A as null. A batch with a cell that is no number
      holds trimmed text instead (missing cells null, decimal commas as points), so that the
      contract can count and show the offenders.
    - `flag`: 0/1 or true/false. As `number`, or Boolean.
    - `text`: String, with an empty cell as null.
    - `time`: Datetime("us") in UTC, without a zone; stored text is read this way too. A batch with a
      cell that is no time holds trimmed text instead, in which the good cells are ISO.
    - `auto`: one type for all batches, which is that of `Source.guess`. Dates become ISO text.
    """

    name: str
    kind: Kind

    @property
    def key(self) -> str:
        """The column's name in a batch."""
        return self.name if self.kind == "auto" else f"{self.kind}\x1f{self.name}"
