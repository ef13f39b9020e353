"""What every source offers, and how a caller asks for columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    import polars as pl

BATCH_ROWS = 1 << 18

Kind = Literal["number", "flag", "text", "time", "auto"]


def batch_rows(columns: int) -> int:
    """Each batch has a fixed cost, which weighs most on a narrow table."""
    return 2 * BATCH_ROWS if columns <= 3 else BATCH_ROWS


class Field(NamedTuple):
    """A column, and what its cells are for. One column may be asked for as several kinds.

    Sources with types of their own (Parquet, Arrow, frames, databases) hand every kind over as
    stored, in one type for all batches. Text files and sheets give:

    - `number`: Float64, with NA, NaN, NULL and #N/A as null. A batch with a cell that is no number
      holds trimmed text instead (missing cells null, decimal commas as points), so that the
      contract can count and show the offenders.
    - `flag`: 0/1 or true/false. As `number`, or Boolean.
    - `text`: String, with an empty cell as null.
    - `time`: Datetime("us") in UTC, without a zone; stored text is read this way too. A batch with a
      cell that is no time holds trimmed text instead, in which the good cells are ISO.
    - `auto`: for SQL, so one type for all batches: `read.types` if given, else what the cells are.
    """

    name: str
    kind: Kind

    @property
    def key(self) -> str:
        """The column's name in a batch."""
        return self.name if self.kind == "auto" else f"{self.kind}\x1f{self.name}"


class Table(Protocol):
    """An opened source. Whatever is wrong with it is raised as BadData."""

    @property
    def name(self) -> str:
        """What to call it in a report. Never holds a credential."""

    @property
    def columns(self) -> Sequence[str]:
        """The column names, trimmed."""

    @property
    def rows(self) -> int | None:
        """How many rows, if that is known without reading them."""

    @property
    def files(self) -> Sequence[Path]:
        """The local files behind it, in reading order."""

    def batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        """Every data row once, in order, about `batch_rows` at a time. Can be called again.

        Each field names one of `columns` exactly. A table without rows gives one empty batch.
        """
