"""The values that SQL works on. A cell of a text file has no type until a node asks for one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from typing import Any, NoReturn

import polars as pl

from modelgate.readers.auto import as_text
from modelgate.readers.numbers import trimmed
from modelgate.readers.options import ReadOptions
from modelgate.readers.table import Kind
from modelgate.readers.times import TIME, as_times
from modelgate.table.columns import Stored
from modelgate.table.spelling import trim_and_normalize
from modelgate.table.sql import numbers
from modelgate.table.sql.functions import CONVERSIONS, DTYPES, choose, standard, type_of
from modelgate.table.sql.numbers import Operation
from modelgate.table.sql.steps import BadRows, Context, Origin, Slot, Step, Steps

ISO_DATE = r"^\d{4}-\d\d-\d\d"
ISO_HINT = "Write it in full, as '2026-01-31' or '2026-01-31T09:30:00Z'."
_PRECEDENCE = ("time", "duration", "time of day", "number", "boolean", "text", "list")
_TYPE_OF_GUESS = {"integer": "number", "date": "time"}
_HINTS = {
    "number": "Mend those cells, or turn them into NULL with try_cast(... as double).",
    "time": 'Mend those cells, or give their spelling in read.time_format, such as "%d/%m/%Y".',
}


@dataclass(frozen=True, eq=False)
class Operand:
    # For untyped cells, this is only what the first of them look like.
    type: str
    # Its values as some type, with null where one does not fit. Each type is computed once.
    read: Callable[[str], Slot]
    origins: tuple[Origin, ...] = ()
    is_untyped: bool = False
    # The text that it is read from, if it is. A value that does not fit is found and shown by this.
    written: Callable[[], Slot] | None = None
    # What the SQL says, for a literal or a list of them.
    literals: Sequence[Any] = ()
    checked: dict[str, Slot] = field(default_factory=dict, init=False)


def origins_of(operands: Sequence[Operand]) -> tuple[Origin, ...]:
    return tuple(dict.fromkeys(origin for operand in operands for origin in operand.origins))


def common_type(types: set[str]) -> str:
    """Of unlike types, the one that the others are converted to."""
    order = (*_PRECEDENCE, *sorted(types - {"null"}))
    return next((name for name in order if name in types), "null")


class Operands:
    """Makes operands, and adds the steps that compute them."""

    def __init__(self, steps: Steps, options: ReadOptions) -> None:
        self._steps, self._options = steps, options
        self.fields: set[tuple[Stored, Kind]] = set()
        # The SQL that is being compiled.
        self.context = Context("", ())

    def step(self, function: Operation, *inputs: Slot, of: Sequence[Operand] = ()) -> Slot:
        context = self.context._replace(origins=origins_of(of)) if of else self.context
        return self._steps.add(Step(function, inputs, context))

    def field(self, column: Stored, kind: Kind, dtype: Any = pl.String) -> Slot:
        self.fields.add((column, kind))
        return Slot(column.key(kind), pl.Series(dtype=dtype))

    def need(self, operand: Operand, wanted: str) -> Slot:
        """Its values as that type. Those that do not fit are refused."""
        if wanted not in operand.checked:
            slot = operand.read(wanted)
            if operand.written and wanted != "text":
                slot = self.step(partial(require_read, wanted), slot, operand.written(), of=[operand])
            operand.checked[wanted] = slot
        return operand.checked[wanted]

    def computed(self, function: Operation, *inputs: Slot, of: Sequence[Operand] = ()) -> Operand:
        return self.typed(self.step(lambda *values: standard(function(*values)), *inputs), origins_of(of))

    def typed(self, slot: Slot, origins: tuple[Origin, ...] = ()) -> Operand:
        own = type_of(slot.sample.dtype)

        @cache
        def read(wanted: str) -> Slot:
            if wanted == own:
                return slot
            if own == "null" and wanted in DTYPES:
                return Slot(None, pl.Series([None], dtype=DTYPES[wanted]))
            if (own, wanted) == ("text", "time"):
                return self.step(partial(as_times, time_format=self._options.time_format), slot)
            if (own, wanted) not in CONVERSIONS:
                self.refuse(own, wanted)
            return self.step(CONVERSIONS[own, wanted], slot)

        return Operand(own, read, origins, written=(lambda: slot) if own == "text" else None)

    def refuse(self, own: str, wanted: str) -> NoReturn:
        raise self.context.cannot(f"a {own} value is used as a {wanted} value")

    def literal(self, *values: Any) -> Operand:
        is_number = type(values[0]) in (int, float)
        constant = numbers.from_text(pl.Series(map(repr, values))) if is_number else pl.Series(values)
        return replace(self.typed(Slot(None, constant)), literals=values)

    def stored(self, column: Stored) -> Operand:
        origins = (Origin(column.name, column.table, column.source.name),)
        declared, dtype = self._options.types.get(column.name), column.source.dtype(column.name)
        if declared == "text":
            dtype = pl.String()
        if dtype is not None and type_of(dtype) != "text":
            return self.typed(
                self.step(standard, self.field(column, "number" if declared else "auto", dtype)), origins
            )
        cells = self._cells(column, origins, is_untyped=dtype is None)
        return self.typed(self.need(cells, "number"), origins) if declared == "number" else cells

    def _cells(self, column: Stored, origins: tuple[Origin, ...], *, is_untyped: bool) -> Operand:
        guess = column.source.guess(column.name) if is_untyped else "text"
        written = partial(
            self.field, column, "auto" if self._options.types.get(column.name) == "text" else "text"
        )

        @cache
        def as_written() -> Operand:
            # NA is missing among numbers, and may be Namibia among words.
            clean = _as_string if not is_untyped else as_text if guess == "text" else trimmed
            return self.typed(self.step(lambda cells: trim_and_normalize(clean(cells)), written()))

        @cache
        def read(wanted: str) -> Slot:
            if wanted == "time":
                return self.step(_read_times, self.field(column, "time", TIME))
            if wanted == "number" and guess == "boolean":
                return self.typed(read("boolean")).read(wanted)
            if wanted == "number" and is_untyped:
                return self.step(numbers.from_text, written(), self.field(column, "number", pl.Float64))
            return as_written().read(wanted)

        return Operand(_TYPE_OF_GUESS.get(guess, guess), read, origins, is_untyped, written)

    def choice(self, tests: Sequence[Slot], branches: Sequence[Operand]) -> Operand:
        """The branch of the first test that holds, or else the last. Cells pass through it unread."""
        types = {branch.type for branch in branches}
        stated = {b.type for b in branches if not b.is_untyped and not (b.literals and b.type == "text")}
        is_untyped = stated <= {"null"} and any(branch.is_untyped for branch in branches)
        own = common_type(types)
        # Numbers beside text are spelled, unless that text is only cells.
        if own in ("number", "boolean") and any(
            b.type == "text" and (is_untyped or not b.is_untyped) for b in branches
        ):
            own = "text"

        def chosen(wanted: str, among: Sequence[Operand]) -> Slot:
            slots = [branch.read(wanted) for branch in among]
            return self.step(choose, *chain(*zip(tests, slots, strict=False)), slots[-1])

        read = cache(partial(chosen, among=branches))
        if not any(branch.written for branch in branches):
            return self.typed(read(own), origins_of(branches))
        texts = [branch if branch.written else self.literal(None) for branch in branches]
        written = cache(partial(chosen, "text", texts))
        choice = Operand(own, read, origins_of(branches), is_untyped, written)
        # Beside a true or false of SQL's own, the cell True has to be spelled as that is.
        if "boolean" in types and own != "text" and not is_untyped:
            return self.typed(self.need(choice, own), choice.origins)
        return choice

    def trimmed(self, operand: Operand) -> Operand:
        """A derived column's text is trimmed, as a stored column's is."""
        if operand.type != "text" or operand.is_untyped:
            return operand
        text = cache(lambda: self.step(trim_and_normalize, operand.read("text")))
        return replace(operand, read=lambda wanted: text() if wanted == "text" else operand.read(wanted))


def _as_string(column: pl.Series) -> pl.Series:
    return column.cast(pl.String)


def _read_times(column: pl.Series) -> pl.Series:
    """A reader hands over a batch as text if one of its cells is no time."""
    return as_times(column, None) if column.dtype == pl.String else standard(column)


def require_read(wanted: str, values: pl.Series, written: pl.Series) -> pl.Series:
    if values.has_nulls() and (values.is_null() & written.is_not_null()).any():
        text = trimmed(_as_string(written))
        if (is_lost := values.is_null() & text.is_not_null()).any():
            what = "true or false" if wanted == "boolean" else f"a {wanted}"
            hint = _HINTS.get(wanted, "Mend those cells, or compare them with text in single quotes.")
            raise BadRows(text, is_lost, f"has text that is used as {what} and is not one", hint)
    return values
