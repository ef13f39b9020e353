"""The columns that a gate reads, and the bookkeeping columns that travel with them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from modelgate.readers.table import Field
from modelgate.readers.table import Kind as FieldKind

# `amount` is a number, or true or false. `order` is a time or a number. `key` is text to slice by,
# and `day` a time to slice by. `any` is a number or a category.
# A `condition` is SQL, not a column.
Kind = Literal[
    "number", "amount", "flag", "class", "key", "cluster", "day", "id", "time", "order", "any", "condition"
]

_READ_AS: dict[Kind, FieldKind] = {
    "number": "number",
    "amount": "flag",
    "flag": "flag",
    "any": "auto",
    "time": "time",
    "day": "time",
}

# Bookkeeping names hold a control character, which keeps them apart from users' columns.
BASELINE = "baseline\x1f"
ROW, LABEL_ROW = "\x1frow", "\x1flabel row"
# Beside a baseline: the model's row number, 0 for a row of its labels alone, or null for the baseline's.
MODEL_ROW = "\x1fmodel row"
# The policy's `where`: true, false or null.
WHERE = "\x1fwhere"
# In ranking: the row's query has no judgements, and so may lack the columns that they would give it.
UNJUDGED = "\x1funjudged"
AGREES = "agrees\x1f"
PENDING, MISSING = "\x1fpending", "\x1fmissing"


@dataclass(frozen=True, order=True)
class Input:
    name: str
    kind: Kind
    # BASELINE, if it is read from the baseline's own rows.
    side: str = ""

    @property
    def key(self) -> str:
        """Its column in a batch, once converted."""
        return f"{self.side}{self.kind}\x1f\x1f{self.name}"

    @property
    def raw(self) -> str:
        """Its column as it was read, which errors quote."""
        return f"raw\x1f{self.key}"

    @property
    def field(self) -> Field:
        return Field(self.name, _READ_AS.get(self.kind, "text"))


@dataclass(frozen=True)
class Scope:
    """Which of the table's rows a check reads."""

    where: str | None = None
    last: timedelta | None = None
    # Whether rows that still wait for their label are left out.
    labelled: bool = False

    @property
    def key(self) -> str | None:
        """Its Boolean column in a batch; None for all rows."""
        return None if self == Scope() else f"scope\x1f{self.labelled}\x1f{self.last}\x1f{self.where}"
