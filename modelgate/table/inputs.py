"""The columns that checks read, each as one type, and the names that they have in a batch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import polars as pl

from modelgate.table.columns import DATA, LABELS, row_key

ValueType = Literal[
    "number",
    "amount",  # A number, or true or false.
    "flag",  # 0 or 1, or true or false.
    "binary",  # One of two named classes.
    "class",
    "text",  # As it is written. Only null is missing.
    "id",
    "cluster",
    "slice",
    "time",
    "day",  # A time to slice by.
    "order",  # A time, or a number that stands for one.
    "any",  # A number or a category.
    "value",  # Of any type, spelled as an id is, and never numbered.
    "exact id",  # The same, but a number that has lost digits is refused.
    "absence",  # Whether the value is missing.
    "condition",  # The input's name is SQL.
]
CLASSES = ("flag", "binary", "class")
# Only which of their values are equal matters, so they are numbered once the table has been read.
NUMBERED = ("binary", "class", "id", "cluster", "slice", "day")

# A name in a batch holds a control character, which keeps it apart from users' columns.
BASELINE = "baseline\x1f"
ROW, LABEL_ROW = row_key(DATA), row_key(LABELS)
ALL_ROW_NUMBERS = (ROW, LABEL_ROW, BASELINE + ROW, BASELINE + LABEL_ROW)
# Whether the row's query has no judgements.
UNJUDGED = "\x1funjudged"


@dataclass(frozen=True, order=True)
class Input:
    name: str
    type: ValueType
    # A truth is read from the labels first, and an output from the predictions. A filter may be rewritten.
    part: Literal["truth", "output", "filter", "query filter", ""] = ""
    # BASELINE, if it is read from the baseline's own rows.
    side: str = ""

    @property
    def key(self) -> str:
        """Its column in a batch, once converted."""
        return f"{self.side}{self.type}\x1f{self.part}\x1f{self.name}"

    @property
    def raw(self) -> str:
        """Its column as it was read, which errors quote."""
        return f"{self.key}\x1fraw"

    @property
    def col(self) -> pl.Expr:
        return pl.col(self.key)


def kept_by(where: Input | None) -> pl.Expr:
    """Whether a filter keeps each row. A row on which it is NULL stays, so that it is counted as missing."""
    return (where.col != 0).fill_null(True) if where else pl.lit(True)


def has_row(*rows: str) -> pl.Expr:
    """Whether any of the tables with these columns of row numbers has the row."""
    return pl.any_horizontal(pl.col(row).is_not_null() for row in rows)
