"""The clauses as a pandera schema, and pandera's failure cases as located errors."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import accumulate
from operator import or_
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from modelgate.contract.clauses import Allowed, Clause
from modelgate.engine.local import FRAME_ROWS
from modelgate.engine.reducer import Reducer
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Array
from modelgate.errors import DataError, PolicyError
from modelgate.metrics.definition import Domain
from modelgate.table.inputs import Input
from modelgate.table.offenders import EXAMPLES, Offence, Offenders

if TYPE_CHECKING:
    import pandera.polars as pa

_VALUES = "values"


def pandera_checks(allowed: Allowed, **options: Any) -> list[pa.Check]:
    import pandera.backends.polars.builtin_checks  # noqa: F401 (importing them registers them)
    from pandera.api.checks import Check

    if not isinstance(allowed, Domain):
        return [Check.isin(list(allowed), **options)]
    # An open end leaves out infinity, and NaN, which Polars has above it.
    closed_low = not allowed.open_low and allowed.low > -math.inf
    closed_high = not allowed.open_high and allowed.high < math.inf
    within = Check.in_range(allowed.low, allowed.high, closed_low, closed_high, **options)
    return [within, Check.not_equal_to(0, **options)] if allowed.nonzero else [within]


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


def _values(frame: pl.DataFrame, source: Input | pl.Expr, allowed: Allowed) -> pl.Series | None:
    if not isinstance(source, Input):
        return frame.select(source).to_series()
    # A column that may hold numbers or categories has a range only if it holds numbers.
    values = frame[source.key]
    return values if values.dtype.is_numeric() or not isinstance(allowed, Domain) else None


@dataclass(frozen=True, eq=False)
class Ranges(Reducer):
    """Finds the broken clauses from each column's extremes. If those are in range, so is every value."""

    columns: Sequence[tuple[Input | pl.Expr, Allowed]]

    @classmethod
    def of(cls, clauses: Sequence[Clause]) -> Ranges:
        return cls([(clause.values, clause.allowed) for clause in clauses])

    def partial(self, batch: Batch) -> Array:
        """For each column, three numbers that all merge by their minimum.

        They are the lowest value (NaN if any value is), minus the highest, and 0 if a forbidden 0 occurs.
        """
        ends = np.full((len(self.columns), 3), np.inf)
        for own, (source, allowed) in zip(ends, self.columns, strict=True):
            values: Any = _values(batch.frame, source, allowed)
            if values is not None and values.null_count() < len(values):
                # Polars' minimum passes over NaN, but its sum does not.
                has_nan = values.dtype.is_float() and math.isnan(values.sum())
                own[:2] = math.nan if has_nan else values.min(), -values.max()
                if isinstance(allowed, Domain) and allowed.nonzero and (values == 0).any():
                    own[2] = 0
        return ends

    def merge(self, parts: list[Array]) -> Array:
        return reduce(np.minimum, parts)

    def finish(self, state: Array) -> set[int]:
        """The places of the clauses that pandera refuses. Only their rows need a closer look."""
        deciding = {}
        for at, ((_, allowed), (low, minus_high, zero)) in enumerate(zip(self.columns, state, strict=True)):
            high = -minus_high
            # A column with no values has no ends.
            if low > high:
                continue
            is_range = isinstance(allowed, Domain)
            values = [low, high, low if zero else 0.0] if is_range else np.arange(low, high + 1, dtype=int)
            deciding[at] = pl.Series(values), allowed
        return {at for at, _ in _failures(deciding, _by_checks)}


@dataclass(frozen=True, eq=False)
class Breaches(Offenders):
    """Runs the schema on every row. A failure case counts if a check with that clause reads its row."""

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

    @property
    def width(self) -> int:
        """pandera's cost for each batch is high, so this asks for large ones."""
        return FRAME_ROWS // 4

    def partial(self, batch: Batch) -> dict[int, DataError]:
        frame, errors = batch.frame, {}
        columns = {
            at: (values, allowed)
            for at, (source, allowed, _) in enumerate(self.columns)
            if (values := _values(frame, source, allowed)) is not None
        }
        for at, failed in _failures(columns, _by_schema):
            for place in self.columns[at][2]:
                offence = self.offences[place]
                rows = frame.select((offence.rows & pl.lit(failed)).fill_null(False)).to_series()
                if rows.any():
                    errors[place] = offence.found(batch, rows)
        return errors


def _failures(
    columns: Mapping[int, tuple[pl.Series, Allowed]],
    validate: Callable[[pl.DataFrame, Allowed], Iterable[pl.Series]],
) -> Iterator[tuple[int, pl.Series]]:
    """For each column that pandera refuses, the rows that it refuses.

    pandera spends a millisecond on a column however short it is, so columns that are alike, such as the
    scores of many classes, are validated end to end as one.
    """
    alike: dict[tuple[Allowed, pl.DataType], dict[int, pl.Series]] = defaultdict(dict)
    for at, (values, allowed) in columns.items():
        alike[allowed, values.dtype][at] = values
    for (allowed, _), each in alike.items():
        stacked = pl.concat(each.values(), rechunk=False).to_frame(_VALUES)
        if refusals := [failed for failed in validate(stacked, allowed) if failed.any()]:
            failed = reduce(or_, refusals)
            starts = accumulate(map(len, each.values()), initial=0)
            for (at, values), start in zip(each.items(), starts, strict=False):
                if (own := failed.slice(start, len(values))).any():
                    yield at, own


def _by_checks(frame: pl.DataFrame, allowed: Allowed) -> list[pl.Series]:
    """The schema's checks alone, which spares a valid table the slow import of the rest of pandera."""
    return [failed_rows(check, frame, _VALUES) for check in pandera_checks(allowed)]


def _by_schema(frame: pl.DataFrame, allowed: Allowed) -> list[pl.Series]:
    from pandera.errors import SchemaErrors

    try:
        with switched_on():
            _schema(allowed).validate(frame, lazy=True)
    except SchemaErrors as refusal:
        outputs = [error.check_output for error in refusal.schema_errors]
        if not all(isinstance(output, pl.DataFrame) for output in outputs):
            problem = "The data breaks its contract, and pandera cannot say on which rows."
            raise PolicyError(f"{problem} If its Narwhals backend is switched on, switch it off.") from None
        return [~output.to_series() for output in outputs]
    return []


@lru_cache(maxsize=64)
def _schema(allowed: Allowed) -> pa.DataFrameSchema:
    import pandera.polars as pa

    # Missing values are left to `max_missing`, which judges them by their share of the whole table.
    checks = pandera_checks(allowed, n_failure_cases=EXAMPLES)
    return pa.DataFrameSchema({_VALUES: pa.Column(checks=checks, nullable=True)})
