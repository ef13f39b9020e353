"""A part is one file, sheet or frame of a table. This is what each format implements, and its errors."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

import polars as pl

from modelgate.errors import BadData, DataError, Example
from modelgate.readers.secrets import without_secrets

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
READ_ERRORS = (OSError, *POLARS_ERRORS)
TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
EMPTY = "is empty: it has no header and no rows"
DAMAGED = "is a damaged or truncated {} file"
ENCODING_HINT = (
    "Name its encoding in read.encoding, such as  read: {encoding: cp1252}  for Excel's CSV,"
    "  or utf-16 for Excel's Unicode text and PowerShell's output."
)
_DENIED = re.compile(r"\b(401 Unauthorized|403 Forbidden)\b")

# The columns to read, by position. A text file tries to parse each as the given type, or else gives String.
Wanted = Mapping[int, type[pl.DataType]]


class Part(ABC):
    name: str
    header: Sequence[str]
    # The first rows, where the cells are text.
    sample: Sequence[Sequence[str]] = ()
    # Numbers depend on it: unless commas separate the fields, the point in 1.234 may separate thousands.
    separator: str = ","
    # The decimal mark, where the policy states one and the format leaves it open.
    decimal: str | None = None
    # Whether the format cannot tell an empty text from a missing value, as a text file or a sheet cannot.
    empty_is_null: bool = False

    def count(self) -> int | None:
        """How many rows, if that is known without reading them."""
        return None

    def dtype(self, position: int) -> pl.DataType | None:
        """A column's stored type, or None where the cells are text that has yet to be interpreted."""
        return None

    def is_untyped(self, position: int, path: Sequence[str]) -> bool:
        """Whether a field inside a column is such text too. `path` holds the keys that lead to it."""
        return False

    @abstractmethod
    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        """Every data row, in columns named by position. An empty cell of a text file is null."""


def frame_of(columns: list[pl.Series] | dict[str, pl.Series], rows: int) -> pl.DataFrame:
    """A frame that keeps its height even without columns."""
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=rows)


def refusal(source: str, problem: str, hint: str | None = None) -> BadData:
    return BadData(DataError(problem, hint=hint, source=source))


def access_denied(source: str, status: str) -> BadData:
    hint = "Check the credentials and what they may read. A signed URL may have expired."
    return refusal(source, f"cannot be read: the server denied access ({status})", hint)


def bad_cells(source: str, cells: pl.Series, bad: pl.Series, before: int, problem: str, hint: str) -> BadData:
    """Show the first `bad` ones of a column's `cells`, which come after `before` rows."""
    examples = tuple(Example(before + at + 1, str(cells[at])) for at in bad.arg_true().head(3))
    return BadData(DataError(problem, cells.name, examples=examples, hint=hint, source=source))


def require(module: str, extra: str, source: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        hint = f'Install it from a clone of modelgate:  pip install ".[{extra}]"'
        raise refusal(source, f'needs the "{extra}" extra, which is not installed', hint) from None


@contextmanager
def reading(source: str, problem: str = "cannot be read", *also: type[Exception]) -> Iterator[None]:
    """Turn what a library or the file system raises into BadData."""
    errors: tuple[type[BaseException], ...] = (*READ_ERRORS, *also)
    try:
        yield
    except BadData:
        raise
    except errors as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        if denied := _DENIED.search(str(error)):
            raise access_denied(source, denied[1]) from None
        if "maximum length reached" in cause:
            hint = "Run on Spark: --engine spark"
            raise refusal(source, "has 2^32 rows or more, which is too many for one machine", hint) from None
        raise refusal(source, f"{problem}: {without_secrets(cause)[:400]}") from None
