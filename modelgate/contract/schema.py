"""The clauses as a pandera schema, and pandera's failure cases as located errors."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import polars as pl

from modelgate.contract.clauses import Allowed, Clause
from modelgate.engine.rows import Batch
from modelgate.errors import DataError, PolicyError
from modelgate.metrics.definition import Domain
from modelgate.table.inputs import Input
from modelgate.table.offenders import EXAMPLES, Offence, Offenders

if TYPE_CHECKING:
    import pandera.polars as pa

# pandera spends a millisecond or two on a column however short it is. From this many columns with one
# check, such as the scores of many classes, they are validated end to end as one.
MANY_ALIKE = 4


def pandera_checks(allowed: Allowed, **options: Any) -> list[pa.Check]:
    import pandera.polars as pa

    if not isinstance(allowed, Domain):
        return [pa.Check.isin(list(allowed), **options)]
    # An open end leaves out infinity, and NaN, which Polars has above it.
    closed_low = not allowed.open_low and allowed.low > -math.inf
    closed_high = not allowed.open_high and allowed.high < math.inf
    within = pa.Check.in_range(allowed.low, allowed.high, closed_low, closed_high, **options)
    return [within, pa.Check.not_equal_to(0, **options)] if allowed.nonzero else [within]


def switched_on() -> AbstractContextManager[Any]:
    """Environment variables can switch pandera off, and threads do not inherit this setting."""
    from pandera.config import ValidationDepth, config_context

    return config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA)


def failed_rows(check: pa.Check, frame: pl.DataFrame, column: str | None) -> pl.Series:
    """Runs one check on pandera's Polars backend, which no environment variable switches off or replaces."""
    import pandera.backends.polars.builtin_checks  # noqa: F401 (importing them registers them)
    from pandera.backends.polars.checks import PolarsCheckBackend

    passed: pl.Series = PolarsCheckBackend(check)(frame.lazy(), column).check_output.collect().to_series()
    if passed.dtype != pl.Boolean:
        raise TypeError(f"a check must give true or false, not {passed.dtype}")
    return ~passed


@dataclass(frozen=True, eq=False)
class Breaches(Offenders):
    """Runs the schema on each batch. A failure case counts if a check with that clause reads its row."""

    # For each clause: its values, what they may be, and the places of its `offences`.
    columns: Sequence[tuple[Input | pl.Expr, Allowed, range]]

    @classmethod
    def of(cls, clauses: Sequence[Clause]) -> Breaches:
        offences: list[Offence] = []
        columns = []
        for clause in clauses:
            places = range(len(offences), len(offences) + len(clause.offences))
            columns.append((clause.values, clause.allowed, places))
            offences += clause.offences
        return cls(offences, columns)

    def partial(self, batch: Batch) -> dict[int, DataError]:
        frame, errors = batch.frame, {}
        for at, failed in self._failures(frame):
            for place in self.columns[at][2]:
                offence = self.offences[place]
                rows = frame.select((offence.rows & pl.lit(failed)).fill_null(False)).to_series()
                if rows.any():
                    errors[place] = offence.found(batch, rows)
        return errors

    def _failures(self, frame: pl.DataFrame) -> Iterator[tuple[int, pl.Series]]:
        """For each clause that pandera refuses, the rows that it refuses."""
        alike: dict[Allowed, dict[int, pl.Series]] = defaultdict(dict)
        for at, (source, allowed, _) in enumerate(self.columns):
            is_stored = isinstance(source, Input)
            values = frame[source.key] if isinstance(source, Input) else frame.select(source).to_series()
            # A column that may hold numbers or categories has a range only if it holds numbers.
            if values.dtype.is_numeric() or not (is_stored and isinstance(allowed, Domain)):
                alike[allowed][at] = values
        apart = {
            at: (own, allowed)
            for allowed, each in alike.items()
            if len(each) < MANY_ALIKE
            for at, own in each.items()
        }
        yield from _validate(apart).items()
        for allowed, each in alike.items():
            if len(each) >= MANY_ALIKE:
                stacked = pl.concat(
                    [values.to_frame("values") for values in each.values()],
                    how="vertical_relaxed",
                    rechunk=False,
                )
                for failed in _validate({0: (stacked.to_series(), allowed)}).values():
                    yield from (
                        (at, failed.slice(n * frame.height, frame.height)) for n, at in enumerate(each)
                    )


def _validate(columns: dict[int, tuple[pl.Series, Allowed]]) -> dict[int, pl.Series]:
    from pandera.errors import SchemaErrors

    names = {f"{at}: {values.name.rpartition(chr(0x1F))[2]}": at for at, (values, _) in columns.items()}
    frame = pl.DataFrame({name: columns[at][0] for name, at in names.items()})
    failures: dict[int, pl.Series] = {}
    try:
        with switched_on():
            _schema(tuple((name, columns[at][1]) for name, at in names.items())).validate(frame, lazy=True)
    except SchemaErrors as refusal:
        for error in refusal.schema_errors:
            if not isinstance(error.check_output, pl.DataFrame):
                problem = "The data breaks its contract, and pandera cannot say on which rows."
                raise PolicyError(
                    f"{problem} If its Narwhals backend is switched on, switch it off."
                ) from None
            at, failed = names[error.schema.name], ~error.check_output.to_series()
            failures[at] = failed | failures[at] if at in failures else failed
    return failures


@lru_cache(maxsize=64)
def _schema(columns: tuple[tuple[str, Allowed], ...]) -> pa.DataFrameSchema:
    import pandera.polars as pa

    # Missing values are left to `max_missing`, which judges them by their share of the whole table.
    return pa.DataFrameSchema(
        {
            name: pa.Column(checks=pandera_checks(allowed, n_failure_cases=EXAMPLES), nullable=True)
            for name, allowed in columns
        }
    )
