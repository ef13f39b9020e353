"""A schema and column checks from a trusted table, as commented YAML."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal

import polars as pl
import yaml

from modelgate.errors import listed
from modelgate.gate.run import run
from modelgate.init import margins
from modelgate.init.preview import open_unknown
from modelgate.init.profile import Profile, profiles
from modelgate.init.writing import commented, on_column, opening, scalar, sentence
from modelgate.metrics.bins import MOST_CODES
from modelgate.policy.load import load_policy
from modelgate.policy.values import spell_number
from modelgate.readers.auto import are_dates
from modelgate.readers.source import Source
from modelgate.readers.table import Field
from modelgate.table.given import Given
from modelgate.tasks import column_names as names
from modelgate.tasks import registry

_HEADER = """\
# A first policy for a table, from `modelgate init --schema`. It leaves room for chance, and for rare values
# that the trusted table lacks. Tighten what you know for sure, as with `nullable: false` or `isin: [a, b]`.
"""
# A column with exactly one of these names holds ids.
_ID_NAMES = ("account", "customer", "index", "order", "patient", "row", "session", "transaction", "user")
_SECONDS_SINCE_1970 = (1e9, 4e9)
# A column of whole numbers with exactly one of these names holds times.
_PERIODS = ("year", "quarter", "month", "week", "day", "date", "period")
# As in 202601, 20260131 or 2026013109.
_DATE_DIGITS = r"^(19|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(\d\d){0,3})?(\.0+)?$"

# A code is one of a few whole numbers, which may be counts or may be categories.
# Ids and times are new in every table, so neither their range nor their drift is checked.
Kind = Literal["number", "code", "category", "id", "time", "other"]


def draft_table(given: Given, inputs: Mapping[str, Sequence[str]], command: str, now: datetime) -> str:
    """`inputs` is the policy's `drift_from`, and `command` runs it. Raises BadData or GateFailed."""
    source = open_unknown(given, given.data, ())
    columns = profiles(source)
    kinds = {column.name: _kind(column) for column in columns}
    described = {}
    for own in columns:
        rules = ", ".join(_rules(own, kinds[own.name], source, len(columns)))
        described[f"    {scalar(own.name)}: {{{rules}}}"] = _contents(own, kinds[own.name])

    def checks(metric: str, bar: Callable[[Profile], float | None], *suited: Kind) -> Iterator[str]:
        bars = {own.name: bar(own) for own in columns if not suited or kinds[own.name] in suited}
        for name, most in _with_patterns(bars, source.columns).items():
            spelled = spell_number(most, percent=metric == "unseen")
            above = "reference + " if metric == "missing" else ""
            yield f"  - {sentence(f'{on_column(metric, name)} <= {above}{spelled}')}"

    rows = columns[0].rows
    compared = [
        *checks("missing", margins.missing_margin),
        *checks("psi", margins.psi_bar, "number", "code", "category"),
        *checks("unseen", margins.unseen_bar, "category", "code"),
    ]
    notes = (
        []
        if compared
        else ["the table has too few values to compare another with, so only its types are checked"]
    )
    lines = opening(_HEADER, notes, command, inputs if compared else {})
    lines += ["", "schema:", "  columns:", *commented(described), "", "checks:"]
    lines += [*commented({f"  - count >= {max(rows // 2, 1)}": f"half of today's {rows:,} rows"}), *compared]
    text = "\n".join(lines) + "\n"

    # The trusted table must pass its own policy. The gate refuses a table as its own reference, so the
    # reference is a stand-in that opens the same data.
    second_copy = object()
    both = replace(
        given,
        drift_from=second_copy if compared else None,
        opener=lambda _, expected, options: given.opener(given.data, expected, options),
    )
    run(load_policy(yaml.safe_load(text)), both, now).report.raise_for_verdict()
    return text


def _kind(column: Profile) -> Kind:
    values = column.sample
    if values.is_empty() or values.dtype in (pl.Duration, pl.Time):
        return "other"
    if values.dtype.is_temporal() or (values.dtype == pl.String and are_dates(values)):
        return "time"
    is_id = bool(names.named([column.name], names.IDS)) or column.name.casefold() in _ID_NAMES
    if (ends := column.summary.ends) is None:
        if margins.unseen_bar(column) is not None:
            return "category"
        return "id" if is_id else "other"
    return _kind_of_numbers(column, ends, is_id=is_id)


def _kind_of_numbers(column: Profile, ends: pl.Series, *, is_id: bool) -> Kind:
    values, counts = column.sample, column.summary.counts
    is_row_number = ends[-1] - ends[0] + 1 == column.rows > 5 and values.is_unique().all()
    if _are_times(column, ends, is_id=is_id or is_row_number):
        return "time"
    if not column.summary.is_whole:
        return "number" if ends.is_finite().all() else "other"
    if is_id or column.has_long_integers:
        return "category" if counts is not None and 20 * counts.height < column.summary.present else "id"
    is_code = counts is not None and counts.height <= MOST_CODES
    return "id" if is_row_number else "code" if is_code else "number"


def _are_times(column: Profile, ends: pl.Series, *, is_id: bool) -> bool:
    """Whether the numbers are times since 1970, dates written as digits, or the numbers of periods."""
    (first, last), low, high, is_whole = _SECONDS_SINCE_1970, ends[0], ends[-1], column.summary.is_whole
    is_instant = any(first * unit < low and high < last * unit for unit in (1, 1e3, 1e6, 1e9))
    is_date = is_whole and column.sample.cast(pl.String).str.contains(_DATE_DIGITS).all()
    if (is_instant or is_date) and names.with_word([column.name], (*names.TIMES, "ts", "at", "epoch")):
        return True
    # Ten years of times differ by a fifth, while amounts as large as these differ by far more.
    if not is_id and (is_date or (is_instant and high < 1.2 * low)):
        return True
    # A year of birth is a measurement, and has a wider range than the years of a feed.
    is_year = 1900 < low <= high < min(low + 5, 2100) and bool(names.with_word([column.name], ("year", "yr")))
    return is_whole and (is_year or column.name.casefold() in _PERIODS)


def _rules(column: Profile, kind: Kind, source: Source, columns: int) -> Iterator[str]:
    if dtype := _dtype(column, kind, source):
        yield f"dtype: {dtype}"
    yield "unique: true" if kind == "id" and _is_key(column, source) else "nullable: true"
    ends = margins.value_range(column, columns) if kind in ("number", "code") else (None, None)
    yield from (
        f"{key}: {spell_number(end)}" for key, end in zip(("ge", "le"), ends, strict=True) if end is not None
    )


def _dtype(column: Profile, kind: Kind, source: Source) -> str | None:
    values, stored = column.sample, source.dtype(column.name)
    if values.is_empty() or values.dtype in (pl.Duration, pl.Time):
        return None
    if values.dtype.is_numeric():
        # Whole numbers may only be so by chance if they are few, or nearly all alike.
        is_proven = column.summary.is_whole and (kind == "time" or (values != values.mode()[0]).sum() >= 20)
        is_integer = stored.is_integer() if stored else is_proven
        fits = column.summary.ends is not None and (column.summary.ends.abs() < 2.0**63).all()
        return "int64" if is_integer and fits else "float64"
    if kind == "time" and stored != pl.String:
        return "date" if (values.cast(pl.String).str.len_chars() == len("2026-01-31")).all() else "datetime"
    return "bool" if values.dtype == pl.Boolean else "str"


def _is_key(column: Profile, source: Source) -> bool:
    """Whether ids are unique by design. Those of a few customers among very many are so only by luck."""
    if column.summary.present < column.rows or column.sample.is_duplicated().any():
        return False
    digits = column.sample.cast(pl.String).str.strip_suffix(".0").str.replace_all(r"[^0-9]", "")
    numbers = digits.str.head(30).cast(pl.Float64, strict=False).drop_nulls().sort()
    span = numbers[-1] - numbers[0] + 1 if len(numbers) else 1
    repeats_by_chance = column.rows**2 / (2 * span)
    if column.rows < 20 or 0.001 < repeats_by_chance < 10:
        return False
    return not source.read([Field(column.name, "auto")]).repeated([column.name], 0)[0]


def _contents(column: Profile, kind: Kind) -> str:
    """What the trusted table holds, as a comment."""
    _, counts, ends, _ = summary = column.summary
    parts = []
    if kind in ("number", "code") and ends is not None:
        low, high = (f"{end:,.0f}" if 1e5 <= abs(end) < 1e16 else f"{end:g}" for end in (ends[0], ends[-1]))
        parts.append(f"{low} to {high}")
    elif kind == "category" and counts is not None:
        commonest = counts.sort("count", "value", descending=[True, False])["value"]
        parts.append(listed([text[:40] for text in commonest.cast(pl.String)], 6))
    if missing := column.rows - summary.present:
        parts.append(f"{missing:,} missing")
    return f"today {'; '.join(parts)}" if parts else ""


def _with_patterns(bars: Mapping[str, float | None], header: Sequence[str]) -> dict[str, float]:
    """The bars, with a pattern such as `f_*` in place of its columns if their bars are much the same."""
    left = {name: bar for name, bar in bars.items() if bar is not None}
    starts = [found[0] for name in left if (found := re.match(r"[^\W\d_]+[_.]?", name))]
    # `*` leaves out a column that has a role by its name, such as `score`.
    roles = {name for name, role in registry.DEFAULT.roles.items() if role.by_name}
    patterns = {}
    for start in dict.fromkeys(["", *starts]):
        matched = [name for name in header if name.casefold().startswith(start.casefold())]
        matched = [name for name in matched if start or name.casefold() not in roles]
        own = [left[name] for name in matched if name in left]
        if len(own) == len(matched) > 2 and max(own) <= 1.5 * min(own):
            patterns[f"{start}*"] = max(own)
            left = {name: bar for name, bar in left.items() if name not in matched}
    return patterns | left
