"""Times in a policy's SQL. A text file's dates arrive as ISO text, and must work as stored ones do."""

from __future__ import annotations

import re
from collections.abc import Iterator

import polars as pl

from modelgate.errors import BadData, DataError
from modelgate.policy.sql import columns_read
from modelgate.readers.times import as_datetime

_TIME_LITERAL = re.compile(r"(?:\b(?:date|timestamp)\s+)?'(\d{4}-\d\d-\d\d[^']*)'", re.IGNORECASE)
_TIME_FUNCTION = re.compile(
    r"\b(extract|date_part|strftime)\s*\(|\binterval\s+'|(\bas\s+|::\s*)(date|time)", re.IGNORECASE
)
_TEXT = r"'[^']*'"
_COMPARED = rf"[<>=!]+\s*{_TEXT}|(?:not\s+)?(?:between\s*{_TEXT}\s*and\s*{_TEXT}|in\s*\([^)]*\))"


def readings_as_times(frame: pl.DataFrame, sql: str) -> Iterator[tuple[pl.DataFrame, str]]:
    """The ways to take text for times, likeliest first. Each may fail, as left(day, 10) does."""
    if _TIME_LITERAL.search(sql):
        # Times compare as moments in UTC, however the column and the literal spell them.
        yield _with_times(frame, columns_read(sql)), _TIME_LITERAL.sub(_moment, sql)
    if _TIME_FUNCTION.search(sql):
        texts = [name for name in columns_read(sql) if frame[name].dtype == pl.String]
        # One batch of a column of dates may hold nothing but gaps.
        gaps = {name: pl.lit(None, pl.Datetime("us")) for name in texts if not frame[name].count()}
        yield _with_times(frame, texts).with_columns(**gaps), sql


def _with_times(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    times = {name: as_datetime(frame[name]) for name in names}
    return frame.with_columns(time.alias(name) for name, time in times.items() if time is not None)


def _moment(literal: re.Match[str]) -> str:
    time = as_datetime(pl.Series([literal[1]]))
    return literal[0] if time is None else f"cast('{time[0]:%Y-%m-%dT%H:%M:%S.%f}' as timestamp)"


def require_iso_literals(column: pl.Series, word: str, sql: str) -> None:
    """As text, '2026-1-2' comes after '2026-03-01'. `word` is a pattern for the column's name."""
    comparisons = re.findall(rf"{word}\s*(?:{_COMPARED})|{_TEXT}\s*[<>=!]+\s*{word}", sql, re.IGNORECASE)
    literals = [text for text in re.findall(_TEXT, " ".join(comparisons)) if re.search(r"\d", text)]
    if not literals or as_datetime(column.drop_nulls().head(1)) is None:
        return
    # Names, such as those of releases, may be dates in part. Only an order among them is in doubt.
    is_ordered = re.search(r"<(?!>)|(?<!<)>|between", " ".join(comparisons), re.IGNORECASE)
    for literal in literals:
        if as_datetime(pl.Series([literal.strip("'")])) is None and (
            is_ordered or as_datetime(column) is not None
        ):
            problem = f"holds times, and `{sql}` compares it with {literal}, which is not an ISO time"
            hint = "Write it in full, as '2026-01-31' or '2026-01-31T09:30:00Z'."
            raise BadData(DataError(problem, column.name, hint=hint))
