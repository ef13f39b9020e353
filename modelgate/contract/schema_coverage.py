"""Matches the user's schema with a table's header, and finds the errors that need no rows to be read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from modelgate.contract.schema_columns import CoveredColumn, compared_values, stored_family
from modelgate.errors import DataError, listed
from modelgate.policy.schema import Family, Schema, SchemaColumn, base_type
from modelgate.policy.values import Mistake
from modelgate.readers.source import no_such_column
from modelgate.table.columns import Stored
from modelgate.table.inputs import Input
from modelgate.table.plan import TablePlan

# What a stored column may hold, beside the family that is asked for. JSON has no floats or times of its own.
_ALSO_STORED_AS: dict[Family, tuple[Family, ...]] = {
    "number": ("integer",),
    "date": ("time", "text", "integer"),
    "time": ("date", "text", "integer"),
}


class Coverage:
    """Lays one schema over a table's header. What is wrong already then goes into `errors`."""

    def __init__(self, schema: Schema, plan: TablePlan) -> None:
        self.schema, self._plan, side = schema, plan, plan.model
        labelled = side.labels.columns if side.labels else ()
        self.names = list(dict.fromkeys([*side.data.columns, *labelled, *plan.policy.derive]))
        self.errors: list[DataError] = []
        rules = [(name, column) for column in schema.columns for name in self._matching(column)]
        if schema.dtype or any(not check.custom for check in schema.checks):
            built_in = tuple(check for check in schema.checks if not check.custom)
            everywhere = SchemaColumn("", schema.dtype, nullable=True, checks=built_in)
            rules += [(name, everywhere) for name in self.names]
        self.columns = [covered for name, column in rules if (covered := self._cover(name, column))]
        # The lists of columns whose values no two rows may share.
        self.keys = [[column] for column in self.columns if column.rules.unique]
        for key in schema.unique:
            found = [self.column(name) for own in key for name in self._matching(SchemaColumn(own))]
            if len(columns := list(filter(None, found))) == len(key):
                self.keys.append(columns)
        self.errors += self._layout_errors(list(dict.fromkeys(name for name, own in rules if own.name)))

    def column(self, name: str) -> CoveredColumn | None:
        """Any column of the table, whether or not the schema asks something of it."""
        own = next((column for column in self.columns if column.name == name), None)
        return own or self._cover(name, SchemaColumn(name, nullable=True))

    def _matching(self, column: SchemaColumn) -> list[str]:
        if not (names := column.matching(self.names)) and column.required:
            error = no_such_column(column.name, self.names, self._plan.model.data.name)
            problem = "is a pattern in the schema that matches no column" if column.regex else error.problem
            self.errors.append(replace(error, problem=problem))
        return names

    def _cover(self, name: str, rules: SchemaColumn) -> CoveredColumn | None:
        side, rules = self._plan.model, replace(rules, coerce=rules.coerce or self.schema.coerce)
        known = len(side.origins.errors)
        column = side.origins.column(read := Input(name, "slice"))
        if absent := [each for each in column.stored if each.name not in each.source.columns]:
            self.errors += [no_such_column(a.name, a.source.columns, a.source.name) for a in absent]
            return None
        self.errors += list(side.origins.errors)[known:]
        stored = column.source.dtype(name) if isinstance(column, Stored) else None
        stored = None if stored == pl.Null else stored
        said = self._plan.policy.read.types.get(name)
        family = rules.family or said or (stored_family(stored) if stored else None)
        checked = [check.family(None) for check in rules.checks if not check.custom]
        family = family or next((each for each in checked if each != "text"), "text" if checked else None)
        own = replace(side, columns={read: column})
        source = replace(self._plan, model=own, query=None).origin(read)[0]
        is_unknown = not (family or rules.nullable)
        has_na_words = is_unknown and isinstance(column, Stored) and column.source.guess(name) != "text"
        is_padded, time_format = isinstance(column, Stored) and not stored, self._plan.policy.read.time_format
        rows = own.rows_of(read)
        covered = CoveredColumn(
            name, rules, stored, family, source, rows, has_na_words, is_padded, time_format
        )
        errors = list(_type_errors(covered, coerces=rules.coerce or bool(said)))
        self.errors += errors[:1]
        return None if errors else covered

    def _layout_errors(self, named: Sequence[str]) -> Iterator[DataError]:
        data = self._plan.model.data
        if self.schema.strict:
            # A field inside a column belongs to that column, and so does naming one.
            for name in data.columns:
                is_field = any(
                    name.startswith(f"{parent}.") and self._is_object(parent) for parent in data.columns
                )
                is_parent = any(own.startswith(f"{name}.") for own in named) and self._is_object(name)
                if not (name in named or is_field or is_parent):
                    yield DataError("is not in the schema, which is strict", name, source=data.name)
        found = [name for name in data.columns if name in named]
        wanted = [name for name in named if name in found]
        if self.schema.ordered and found != wanted:
            name = next(own for own, other in zip(found, wanted, strict=True) if own != other)
            hint = f"The schema's order is: {listed(wanted)}."
            yield DataError("is out of order", name, hint=hint, source=data.name)

    def _is_object(self, name: str) -> bool:
        return self._plan.model.data.dtype(name) in (pl.Struct, pl.Null)


def _type_errors(column: CoveredColumn, *, coerces: bool) -> Iterator[DataError]:
    """What the stored type alone shows."""
    dtype, stored, wanted = column.rules.dtype, column.stored, column.rules.family
    held = stored_family(stored) if stored else None
    holds = f"holds {stored or 'plain'} values"
    if "other" in (wanted, held) or "duration" in (wanted, held):
        # These convert to nothing else. A bare List stands for a list of anything.
        spellings = (str(stored).lower(), base_type(str(stored)))
        if wanted and (held != wanted or (wanted == "other" and str(dtype).lower() not in spellings)):
            yield column.error(f"{holds}, and must hold {dtype}")
    elif wanted and held and not coerces and held not in (wanted, *_ALSO_STORED_AS.get(wanted, ())):
        hint = "To accept any values that convert without loss, give the column  coerce: true"
        yield column.error(f"{holds}, and must hold {dtype}", hint)
    for check in (check for check in column.rules.checks if not check.custom):
        if check.name.startswith("str_") and held not in (None, "text") and column.family != "text":
            yield column.error(f"{holds}, and {check.name} needs text")
        try:
            compared_values(check, check.family(column.family))
        except Mistake as mistake:
            yield column.error(f"{holds}, which {check.name} cannot be applied to", str(mistake))
