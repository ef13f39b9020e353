"""All the SQL of a run, compiled once and computed on each batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import polars as pl

from modelgate.policy.sql import parse_sql
from modelgate.readers.options import ReadOptions
from modelgate.readers.table import Kind
from modelgate.table.columns import Column, Derived, Stored
from modelgate.table.sql import numbers
from modelgate.table.sql.compiler import Compiler
from modelgate.table.sql.operands import Operand
from modelgate.table.sql.steps import Context, Slot, Steps


class Program:
    def __init__(self, options: ReadOptions) -> None:
        self._steps = Steps()
        self._compiler = Compiler(self._steps, options)
        self._operands: dict[Column, Operand] = {}
        self._keys: dict[tuple[Derived, str], str] = {}
        self._results: dict[str, Slot] = {}

    @property
    def fields(self) -> set[tuple[Stored, Kind]]:
        """What a batch must hold, each under `stored.key(kind)`."""
        return self._compiler.fields

    def add(self, column: Derived, kind: Kind) -> str:
        """The name of the result's column. `kind` says how to read untyped cells that reach it unchanged."""
        renamed: Column = column
        while isinstance(renamed, Derived) and [node.name for node in parse_sql(renamed.sql)] == ["column"]:
            renamed = renamed.reads[parse_sql(renamed.sql)[0].value]
        if isinstance(renamed, Stored):
            # The cells are handed on as they are, for the contract to judge.
            self.fields.add((renamed, kind))
            return renamed.key(kind)
        return self._add(column, kind, lambda operand: self._result(operand, kind))

    def add_condition(self, column: Derived) -> str:
        """The name of its Boolean column."""
        return self._add(column, "condition", self._compiler.truth)

    def type_of(self, column: Derived) -> str:
        """Such as number, text or time."""
        return self._compiler.operand(column, self._operands).type

    def run(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The batch with the results added."""
        return self._steps.run(frame, self._results)

    def __getstate__(self) -> dict[str, Any]:
        """A copy on a Spark executor only runs. The compiler holds sources, which cannot be pickled."""
        return {"_steps": self._steps, "_results": self._results}

    def _add(self, column: Derived, purpose: str, finish: Callable[[Operand], Slot]) -> str:
        if (column, purpose) not in self._keys:
            try:
                operand = self._compiler.operand(column, self._operands)
                self._compiler.context = Context(column.sql, operand.origins)
                slot = finish(operand)
            except RecursionError:
                raise self._compiler.context.cannot("too many choices are nested in each other") from None
            key = self._keys[column, purpose] = f"\x1fsql {len(self._keys)}"
            self._results[key] = slot
        return self._keys[column, purpose]

    def _result(self, operand: Operand, kind: Kind) -> Slot:
        wanted = operand.type
        if kind == "text" and (operand.is_untyped or wanted in ("number", "null")):
            wanted = "text"
        elif kind == "time" and operand.is_untyped:
            wanted = "time"
        elif kind == "number" and operand.is_untyped and wanted != "boolean":
            wanted = "number"
        slot = self._compiler.need(operand, wanted)
        return self._compiler.step(numbers.floats, slot) if wanted == "number" else slot
