"""The results of one check, as arrays over its slices, while they are being decided."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from modelgate.engine.terms import Array
from modelgate.gate.measured import Sizes
from modelgate.inference.estimate import Explain
from modelgate.report.outcome import PERIODS, SHARES, STATUSES, Result, Status

NUMBERS = [each.name for each in fields(Result) if each.type == "float | None"]
# Only a check's worst results are explained, so that many slices stay cheap.
MOST_EXPLAINED = 10
# Gives a list of named tuples for each of a few results.
Describe = Callable[[list[int]], Sequence[Sequence[Any]]]


class Results:
    """Each slice starts as a failure. `mark` sets its status, and later marks overrule earlier ones."""

    def __init__(self, sizes: Sizes, explain: Explain | None = None) -> None:
        self._explain = explain
        rows = self.rows = sizes.rows
        self._missing = sizes.missing
        self._numbers: dict[str, Any] = dict.fromkeys(NUMBERS, np.nan)
        self._status = np.full(len(rows), STATUSES.index("fail"))
        self._reason = np.zeros(len(rows), dtype=int)
        self._reasons: list[str | None] = [None]
        # A watch sets these two.
        self.since = _nulls(pl.String(), len(rows))
        self.periods: Describe | None = None

    def mark(self, slices: Any, status: Status, reason: str | None = None) -> None:
        if np.any(slices):
            slices = np.broadcast_to(slices, self.rows.shape)
            self._status[slices] = STATUSES.index(status)
            self._reason[slices] = len(self._reasons)
            self._reasons.append(reason)

    def record(self, **numbers: Any) -> None:
        self._numbers |= {name: values for name, values in numbers.items() if values is not None}

    def erase(self, slices: Array, *names: str) -> None:
        if slices.any():
            self.record(**{name: np.where(slices, np.nan, self._numbers[name]) for name in names})

    def are(self, *statuses: Status) -> Array:
        return np.array([status in statuses for status in STATUSES]).take(self._status)

    def table(self) -> pl.DataFrame:
        blank = _nulls(pl.Float64(), len(self.rows))

        def finite(values: Any) -> pl.Series:
            known = np.isfinite(values)
            if not known.any():
                return blank
            return pl.Series(np.where(known, values, np.nan) + np.zeros(len(self.rows)), nan_to_null=True)

        return pl.DataFrame(
            {
                "status": pl.Series(STATUSES)[self._status],
                "rows": self.rows.astype(np.int64),
                "missing": self._missing.astype(np.int64),
                **{name: finite(values) for name, values in self._numbers.items()},
                "reason": pl.Series(self._reasons, dtype=pl.String)[self._reason],
                "shares": self._of_worst(self._explain, SHARES),
                "since": self.since.set(pl.Series(self.are("skipped")), None),
                "periods": self._of_worst(self.periods, PERIODS),
            }
        )

    def _of_worst(self, describe: Describe | None, dtype: pl.DataType) -> pl.Series:
        if not describe:
            return _nulls(dtype, len(self.rows))
        margin = np.broadcast_to(self._numbers["margin"], self.rows.shape)
        measured = np.flatnonzero(~self.are("undefined", "skipped") & np.isfinite(margin))
        worst = measured[np.lexsort((margin[measured], self._status[measured]))[:MOST_EXPLAINED]]
        found = [[part._asdict() for part in own] or None for own in describe(worst.tolist())]
        places = np.full(len(self.rows), len(worst))
        places[worst] = np.arange(len(worst))
        return pl.Series([*found, None], dtype=dtype).gather(places)


def _nulls(dtype: pl.DataType, count: int) -> pl.Series:
    return _null(dtype).new_from_index(0, count)


@cache
def _null(dtype: pl.DataType) -> pl.Series:
    """Cached, since making a series of a nested type takes longer than measuring a small table."""
    return pl.Series([None], dtype=dtype)


def unmeasured(sizes: Sizes | int, reason: str, status: Status = "undefined") -> Results:
    results = Results(Sizes.of(np.array([sizes])) if isinstance(sizes, int) else sizes)
    results.mark(True, status, reason)
    return results
