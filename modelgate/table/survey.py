"""Reducers for the first pass over a table: what breaks the contract, counts, and distinct values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from modelgate.engine.reducer import Batches, Reducer
from modelgate.engine.rows import Batch
from modelgate.errors import BadData, DataError, Example
from modelgate.table.inputs import ROW

EXAMPLES = 5
EXAMPLE_LENGTH = 60


@dataclass(frozen=True, eq=False)
class Requirement:
    """One clause of the contract. `error` lacks only its count and examples."""

    # Null, as for a missing value, is left to the clause about missing values.
    holds: pl.Expr
    error: DataError
    shown: pl.Expr
    row: str = ROW


def _examples(frame: pl.DataFrame, shown: pl.Expr, row: str) -> tuple[Example, ...]:
    values = frame.with_columns(shown.alias("value"))
    # Polars cannot cast a duration to text.
    values = values.with_columns(pl.selectors.duration().dt.to_string())
    # A CSV's 7 is read as a float, but is not quoted as one.
    text = pl.col("value").cast(pl.String).str.strip_suffix(".0" if values["value"].dtype.is_float() else "")
    values = values.with_columns(text.str.head(EXAMPLE_LENGTH))
    return tuple(Example(number or None, value) for number, value in values.select(row, "value").iter_rows())


def meets(frame: pl.DataFrame, schema: Any) -> bool:
    from pandera.config import ValidationDepth, config_context
    from pandera.errors import SchemaError

    # Environment variables can switch pandera off, and threads do not inherit this setting.
    with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
        try:
            schema.validate(frame)
        except SchemaError:
            return False
    return True


@dataclass(frozen=True, eq=False)
class Offences(Reducer):
    """pandera accepts or refuses each batch; a refused one is then counted clause by clause."""

    requirements: Sequence[Requirement]

    @cached_property
    def _schema(self) -> Any:
        import pandera.polars as pa

        # One check for all clauses: each check costs a millisecond a batch, and its failures a copy.
        every = pl.all_horizontal(requirement.holds.all() for requirement in self.requirements)

        def contract(data: pa.PolarsData) -> bool:
            return bool(data.lazyframe.select(every).collect(engine="in-memory").item())

        return pa.DataFrameSchema(checks=pa.Check(contract))

    def partial(self, batch: Batch) -> dict[int, DataError]:
        if not self.requirements or meets(batch.frame, self._schema):
            return {}
        broken = batch.frame.select((~r.holds).alias(str(i)) for i, r in enumerate(self.requirements))
        errors = {}
        for index, (requirement, rows) in enumerate(zip(self.requirements, broken, strict=True)):
            if count := int(rows.sum()):
                first = rows.arg_true().head(EXAMPLES)
                frame = batch.frame[first]
                if requirement.row not in frame.columns:
                    numbers = (
                        first.cast(pl.Int64) * 0
                        if batch.start is None
                        else first.cast(pl.Int64) + batch.start + 1
                    )
                    frame = frame.with_columns(numbers.alias(requirement.row))
                examples = _examples(frame, requirement.shown, requirement.row)
                errors[index] = replace(requirement.error, count=count, examples=examples)
        if not errors:
            raise AssertionError("pandera refused a batch that breaks no clause of the contract")
        return errors

    def merge(self, parts: list[dict[int, DataError]]) -> dict[int, DataError]:
        merged: dict[int, DataError] = {}
        for part in parts:
            for index, error in part.items():
                earlier = merged.get(index, DataError(""))
                examples = (*earlier.examples, *error.examples)[:EXAMPLES]
                merged[index] = replace(
                    error, count=(earlier.count or 0) + (error.count or 0), examples=examples
                )
        return merged

    def finish(self, state: dict[int, DataError]) -> list[DataError]:
        # Clauses that differ only in their hints are one error.
        errors = {replace(state[index], hint=None): state[index] for index in sorted(state)}
        return list(errors.values())


def require_unique(
    table: Batches, names: Mapping[str, str], row: str, source: str, hint: str | None = None
) -> None:
    """`names` gives each key column the name that the user knows it by."""
    keys = list(names)
    present = table.map(lambda frame: frame.select(*keys, row).drop_nulls(keys))
    count, first = present.repeated(keys, EXAMPLES)
    if count:
        examples = _examples(first, pl.concat_str(keys, separator=", "), row)
        hint = (
            hint or "Remove the repeats, pick one model's rows with `where`, or list more columns as the id."
        )
        raise BadData(DataError("must be unique", ", ".join(names.values()), count, examples, hint, source))
