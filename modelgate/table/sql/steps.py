"""Compiled SQL: a list of steps, each of which computes one series from earlier ones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from modelgate.errors import BadData, DataError, Example
from modelgate.readers.part import POLARS_ERRORS
from modelgate.table.columns import row_key
from modelgate.table.sql.numbers import Operation

_EXAMPLES = 3


class Slot(NamedTuple):
    """A field of the batch or the result of a step, with an empty sample. A constant has no key."""

    key: str | None
    sample: pl.Series


class Origin(NamedTuple):
    """A stored column, as errors name it."""

    name: str
    table: str
    source: str


class Context(NamedTuple):
    """The SQL that a step belongs to, and the columns that its values come from."""

    sql: str
    origins: tuple[Origin, ...]

    def error(self, problem: str, hint: str, count: int | None = None, *examples: Example) -> BadData:
        names = ", ".join(dict.fromkeys(origin.name for origin in self.origins)) or None
        source = self.origins[0].source if self.origins else None
        return BadData(DataError(problem, names, count, examples, hint, source))

    def cannot(self, why: str) -> BadData:
        hint = "Quote text as 'text'. cast(...) changes a type, and read.types declares a column's."
        return self.error(f"cannot be computed as `{self.sql}` asks: {why}", hint)


class BadRows(Exception):
    """Raised by a step, which does not know where its rows come from."""

    def __init__(self, values: pl.Series, is_bad: pl.Series, problem: str, hint: str) -> None:
        self.values, self.at, self.problem, self.hint = values, is_bad.arg_true(), problem, hint


class Step(NamedTuple):
    function: Operation
    inputs: tuple[Slot, ...]
    context: Context

    def compute(self, values: list[pl.Series], frame: pl.DataFrame | None = None) -> pl.Series:
        try:
            return self.function(*values)
        except (*POLARS_ERRORS, ValueError, OverflowError) as error:
            raise self.context.cannot(str(error).partition("\n")[0]) from None
        except BadRows as bad:
            rows, origins = None, self.context.origins
            if origins and frame is not None:
                rows = frame.get_column(row_key(origins[0].table), default=None)
            examples = [
                Example(None if rows is None else rows[at] or None, bad.values[at])
                for at in bad.at.head(_EXAMPLES)
            ]
            problem = f"{bad.problem}, in `{self.context.sql}`"
            raise self.context.error(problem, bad.hint, len(bad.at), *examples) from None


@dataclass
class Steps:
    steps: dict[str, Step] = field(default_factory=dict)

    def add(self, step: Step) -> Slot:
        """Tries the step on samples, which finds its dtype, and its value if it reads only constants."""
        sample = step.compute([slot.sample for slot in step.inputs])
        if all(slot.key is None for slot in step.inputs):
            return Slot(None, sample)
        key = f"\x1fstep {len(self.steps)}"
        self.steps[key] = step
        return Slot(key, sample.clear())

    def run(self, frame: pl.DataFrame, results: Mapping[str, Slot]) -> pl.DataFrame:
        # Without their names, columns cannot bring internal keys into Polars' errors.
        known = {column.name: column.alias("") for column in frame.get_columns()}
        last_use = {slot.key: key for key, step in self.steps.items() for slot in step.inputs}
        kept = {slot.key for slot in results.values()}

        def value(slot: Slot) -> pl.Series:
            return slot.sample if slot.key is None else known[slot.key]

        for key, step in self.steps.items():
            known[key] = step.compute(list(map(value, step.inputs)), frame)
            for slot in step.inputs:
                if slot.key and last_use[slot.key] == key and slot.key not in kept:
                    known.pop(slot.key, None)
        columns = [value(slot).alias(key) for key, slot in results.items()]
        return frame.hstack(
            [c if len(c) == frame.height else c.new_from_index(0, frame.height) for c in columns]
        )
