"""One batch of a table, and its rows as a selection sees them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sized
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from modelgate.engine.kernels.counting import add_up
from modelgate.engine.terms import Array, Term

if TYPE_CHECKING:
    import polars as pl

    from modelgate.engine.view import Selection

REMEMBERED_TERMS = 24

T = TypeVar("T", bound=Sized)


def gathered(parts: Iterable[T], rows: int) -> Iterator[list[T]]:
    """Gathers small parts into lists of at least so many rows. The last list may have fewer."""
    run: list[T] = []
    held = 0
    for part in parts:
        run.append(part)
        held += len(part)
        if held >= rows:
            yield run
            run, held = [], 0
    if run:
        yield run


class Batch:
    def __init__(self, frame: pl.DataFrame, start: int | None = None) -> None:
        self.frame = frame
        # The position of its first row in the table, where rows have an order.
        self.start = start
        self._rows: Rows | None = None

    def rows(self, selection: Selection) -> Rows:
        """Reducers come grouped by selection, so remembering the last one shares the work."""
        if self._rows is None or self._rows.identity != (selection.keep, selection.slice):
            self._rows = Rows(self.frame, self.start or 0, selection)
        return self._rows


class Rows:
    """Evaluates terms as NumPy arrays, and remembers the latest."""

    def __init__(self, frame: pl.DataFrame, start: int, selection: Selection) -> None:
        self.identity = (selection.keep, selection.slice)
        self.slice_count = selection.slice_count
        self._frame, self._start, self._slice = frame, start, selection.slice
        self._kept = None if selection.keep is None else frame[selection.keep].arg_true()
        self._values: dict[Term, Any] = {}
        self.count = frame.height if self._kept is None else len(self._kept)

    def __getitem__(self, term: Term) -> Any:
        values = self._values.get(term)
        if values is None:
            values = self._values[term] = term.values(self)
            if len(self._values) > REMEMBERED_TERMS:
                del self._values[next(iter(self._values))]
        return values

    def array(self, term: Term) -> Array:
        """The term with one value for each row, even if it is a constant."""
        values = self[term]
        return values if np.ndim(values) else np.full(self.count, values)

    def series(self, key: str) -> pl.Series:
        column = self._frame.get_column(key)
        return column if self._kept is None else column.gather(self._kept)

    def column(self, key: str) -> Array:
        return self.series(key).to_numpy()

    @cached_property
    def slice(self) -> Any:
        """Each row's slice; a plain 0 for the whole table."""
        return 0 if self._slice is None else self.column(self._slice).astype(np.intp)

    @cached_property
    def sizes(self) -> Array:
        """How many of the rows each slice has."""
        return add_up(self.slice, self.slice_count, None, self.count)

    @cached_property
    def position(self) -> Any:
        """An index of these rows into an array over the whole table."""
        if self._kept is None:
            return slice(self._start, self._start + self.count)
        return self._kept.to_numpy().astype(np.intp) + self._start
