"""The JSON report, described by report.schema.json."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

import polars as pl

from modelgate.version import __version__

if TYPE_CHECKING:
    from modelgate.report.model import Report
    from modelgate.report.outcome import Outcome

SCHEMA_VERSION = 1


def render_json(report: Report) -> str:
    """ASCII, with a line for each key and for each entry of `checks`."""
    head = {
        "schema_version": SCHEMA_VERSION,
        "verdict": report.verdict,
        "time": report.time.isoformat(),
        "gate": report.gate,
        "version": __version__,
        "task": report.task,
        "data": report.data,
        "policy": report.policy,
        "digests": report.digests and vars(report.digests) | {"data": dict(report.digests.data)},
        "rows": report.rows,
        "filtered": report.filtered,
        "missing": report.missing,
        "pending": report.pending,
        "decisions": report.decisions,
        "inputs": dict(report.inputs),
        "resolved_policy": report.resolved_policy,
    }
    lists = {
        "checks": [entry for outcome in report.outcomes for entry in _entries(outcome)],
        "data_errors": [json.dumps(asdict(error)) for error in report.data_errors],
        "notes": [json.dumps(note) for note in report.notes],
    }
    return as_document(as_object(head, {key: as_array(items) for key, items in lists.items()}))


def as_object(values: Mapping[str, object], spelled: Mapping[str, str]) -> str:
    """An object with a line for each key. The values of `spelled` are JSON already."""
    members = {key: json.dumps(value) for key, value in values.items()} | dict(spelled)
    return "{\n" + ",\n".join(f'  "{key}": {text}' for key, text in members.items()) + "\n}"


def as_array(items: list[str]) -> str:
    """For a key of such an object: an array with a line for each item, which is JSON already."""
    return "[\n    " + ",\n    ".join(items) + "\n  ]" if items else "[]"


def as_document(text: str) -> str:
    # The escape reads back as the same text, and GitHub Actions does not take it for a command.
    return text.replace("##[", r"##\u005b") + "\n"


def _entries(outcome: Outcome) -> list[str]:
    """Polars spells what differs by slice, many times faster than the json module would."""
    shared: dict[str, object] = {
        "rule": outcome.rule,
        "name": outcome.name,
        "metric": outcome.metric,
        "measure": outcome.measure,
        "severity": outcome.severity,
        "confidence": outcome.confidence,
    }
    bar = pl.col("bar")
    table = outcome.table.select(
        "status",
        "value",
        bar if outcome.upper_bar is None else pl.concat_list(bar, pl.lit(outcome.upper_bar, pl.Float64)),
        _interval("low", "high").alias("interval"),
        "rows",
        "missing",
        "reference",
        _interval("difference_low", "difference_high").alias("difference_interval"),
        "p_value",
        "rows_needed",
        "threshold",
        "reason",
        *["since"] * bool(outcome.watch),
        *["shares"] * outcome.is_explained,
    )
    # Objects are joined as text: [1:] drops an opening brace, and [:-1] a closing one.
    lines = '{"slice":{},' + table.head(1).write_ndjson()[1:] if outcome.overall else ""
    if outcome.slices is not None:
        lines += table[outcome.overall :].insert_column(0, outcome.slices.to_struct("slice")).write_ndjson()
    if not lines.isascii():
        lines = re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], lines)
    opening = json.dumps(shared, separators=(",", ":"))[:-1]
    return [f"{opening},{line[1:]}" for line in lines.splitlines()]


def _interval(low: str, high: str) -> pl.Expr:
    ends = pl.col(low).cast(pl.Float64), pl.col(high).cast(pl.Float64)
    return pl.when(ends[0].is_not_null() | ends[1].is_not_null()).then(pl.concat_list(ends))
