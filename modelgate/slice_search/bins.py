"""Cuts a column into bins, and writes the SQL for each slice that its bins can make."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from modelgate.engine.terms import Array
from modelgate.policy.sql import columns_read, parse_sql
from modelgate.policy.values import Mistake
from modelgate.table.spelling import as_id

MOST_BINS = 250
# Numbers with no more values than this may be codes, so each value is a slice too.
_MOST_CODES = 64
# Quantiles to cut at. They are closer in the tails, where models tend to be weak.
_LEVELS = np.array([2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98]) / 100
_VALUES_FOR_EDGES = 20_000
# A range that holds a larger share of the rows would only say that the other rows are strong.
_WIDEST_RANGE = 0.6

# The bins of a slice, from the first to just before the second, and its SQL.
_Span = tuple[int, int, str]


@dataclass(frozen=True)
class Binned:
    name: str
    # Each row's bin.
    codes: Array
    # The SQL of each slice; and, by slice and bin, 1 where the slice holds the bin.
    clauses: list[str]
    members: Array


def bin_column(column: pl.Series, least: int, nullable: bool) -> Binned:
    """Each slice has at least `least` rows, and so does the rest. If `nullable`, its SQL allows for nulls."""
    name = _identifier(column.name)
    if column.dtype.is_numeric():
        values = column.cast(pl.Float64) if column.dtype in (pl.Decimal, pl.Int128) else column
        codes, bins, spans = _ordered(values, name, _number)
    elif (days := _days(column)) is not None:
        codes, bins, spans = _ordered(
            days, name, lambda day: f"'{np.datetime64(int(day), 'D')}'", exact=False
        )
    else:
        codes, bins, spans = _categories(column, name, least)
    if nullable:
        codes = np.where(column.is_null().to_numpy(), np.uint8(bins), codes)
        spans = [(first, last, f"{name} is not null and {sql}") for first, last, sql in spans]
        spans, bins = [*spans, (bins, bins + 1, f"{name} is null")], bins + 1
    members = np.array([[first <= b < last for b in range(bins)] for first, last, _ in spans], dtype=float)
    rows = members.reshape(-1, bins) @ np.bincount(codes, minlength=bins)
    is_one_bin = np.array([last - first == 1 for first, last, _ in spans], bool)
    is_narrow = is_one_bin | (rows <= _WIDEST_RANGE * len(codes))
    kept = np.flatnonzero((rows >= least) & (rows <= len(codes) - least) & is_narrow)
    return Binned(column.name, codes, [spans[i][2] for i in kept], members[kept])


def _categories(column: pl.Series, name: str, least: int) -> tuple[Array, int, list[_Span]]:
    """The last bin is for the rare values, and is no slice."""
    text = column.cast(pl.String).alias("value")
    counts = text.drop_nulls().value_counts().filter(pl.col("count") >= least)
    common = counts.sort("count", "value", descending=[True, False])["value"].head(MOST_BINS)
    codes = text.cast(pl.Enum(common), strict=False).to_physical().cast(pl.UInt8).fill_null(len(common))
    literals = common if column.dtype == pl.Boolean else ["'" + v.replace("'", "''") + "'" for v in common]
    spans = [(i, i + 1, f"{name} = {literal}") for i, literal in enumerate(literals)]
    return codes.to_numpy(), len(common) + 1, spans


def _days(column: pl.Series) -> pl.Series | None:
    """Days since 1970, for times and for text that spells them the ISO way."""
    if column.dtype == pl.Datetime:
        return column.dt.epoch("s") // 86_400
    if column.dtype == pl.Date:
        return column.to_physical()
    if not as_id(column.drop_nulls().head(100)).str.contains(r"^\d{4}-\d\d-\d\d").all():
        return None
    days = as_id(column).str.head(10).str.to_date("%Y-%m-%d", strict=False).to_physical()
    return days if days.null_count() == column.null_count() else None


def _ordered(
    column: pl.Series, name: str, spell: Callable[[Any], str], *, exact: bool = True
) -> tuple[Array, int, list[_Span]]:
    """Every range between two edges. `exact` says that `=` can pick out one value."""
    present = column.drop_nulls().to_numpy()
    ordered = np.sort(present[:: len(present) // _VALUES_FOR_EDGES + 1])
    ordered = ordered[np.isfinite(ordered)]
    distinct = np.unique(ordered)
    are_codes = exact and len(distinct) <= _MOST_CODES
    cuts = (
        distinct[1:]
        if len(distinct) <= len(_LEVELS) + 1
        else _edges(ordered, rounded=exact and not are_codes)
    )
    edges = distinct[1:] if are_codes else cuts

    values = column.fill_null(0).to_numpy()
    codes = np.zeros(len(values), dtype=np.uint8)
    for edge in edges:
        codes += (values >= edge).view(np.uint8)
    bins = len(edges) + 1
    spans = [(i, i + 1, f"{name} = {spell(value)}") for i, value in enumerate(distinct)] if are_codes else []
    sides = {int(edges.searchsorted(cut)) + 1: (f">= {spell(cut)}", f"< {spell(cut)}") for cut in cuts}
    if exact and not are_codes and edges[0] == distinct[1]:
        sides[1] = (f"> {spell(distinct[0])}", f"<= {spell(distinct[0])}")
    for first, last in combinations([0, *sides, bins], 2):
        ends = [f"{name} {sides[end][side]}" for side, end in enumerate((first, last)) if end in sides]
        if ends and not (are_codes and last - first == 1):
            spans.append((first, last, " and ".join(ends)))
    return codes, bins, spans


def _edges(ordered: Array, *, rounded: bool) -> Array:
    def at(levels: Array) -> Array:
        return np.asarray(ordered[(levels * len(ordered)).astype(int)])

    edges = at(_LEVELS)
    if rounded:
        slack = np.minimum(np.minimum(_LEVELS, 1 - _LEVELS) / 4, 0.025)
        ranges = zip(edges.tolist(), at(_LEVELS - slack).tolist(), at(_LEVELS + slack).tolist(), strict=True)
        edges = np.array([_roundest(*each) for each in ranges], dtype=ordered.dtype)
    # The lowest value may fill many levels, as 0 does in a column of amounts: cut just above it.
    if edges[0] == ordered[0]:
        edges = np.append(edges, ordered[ordered.searchsorted(ordered[0], "right")])
    return np.unique(edges[edges > ordered[0]])


def _roundest(value: float, low: float, high: float) -> float:
    """The number with the fewest digits that is as good an edge."""
    near = (0, *(float(f"{value:.{digits}g}") for digits in range(1, 16)))
    return next((number for number in near if low <= number <= high), value)


def _number(value: Any) -> str:
    if isinstance(value, np.integer):
        return str(value)
    # Digits alone are read as an integer, which must fit 64 bits.
    return np.format_float_positional(value + 0, trim="-" if abs(value) < 1e15 else "0")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def is_nameable(name: str) -> bool:
    # The search holds columns under their own names, and Polars takes these for patterns.
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return False
    try:
        return columns_read(f"{_quoted(name)} is null") == [name]
    except Mistake:
        return False


def _identifier(name: str) -> str:
    """Bare wherever SQL does not take it for a keyword."""
    probe = "{0} is not null and {0} >= -1 and {0} < '1' and {0} = 1"
    try:
        is_plain = name.isascii() and name.isidentifier()
        if is_plain and parse_sql(probe.format(name)) == parse_sql(probe.format(_quoted(name))):
            return name
    except Mistake:
        pass
    return _quoted(name)
