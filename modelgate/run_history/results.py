"""A history as one table, with a row for each result of each run."""

from __future__ import annotations

from itertools import islice
from typing import Any

import polars as pl

from modelgate.run_history.folder import read_runs
from modelgate.run_history.summaries import Entry, bars_of, run_of, text_or_none

_RUN: dict[str, Any] = {
    **dict.fromkeys(("gate", "gate_id"), pl.String),
    "time": pl.Datetime("us", "UTC"),
    **dict.fromkeys(("verdict", "policy_digest", "file"), pl.String),
}
_TEXTS = ("rule", "name", "metric", "measure", "severity", "status", "reason")
_RESULT: dict[str, Any] = {
    **dict.fromkeys((*_TEXTS, "slice"), pl.String),
    **dict.fromkeys(("value", "low", "high", "bar", "upper_bar", "reference"), pl.Float64),
    "rows": pl.Int64,
}
_FIRST = ("gate", "time", "verdict", "rule", "slice", "status", "value")
# Rows take many times more memory as Python objects, so only this many runs are held that way.
_RUNS_AT_ONCE = 500


def read_results(folder: str, unread: dict[str, str]) -> pl.DataFrame:
    """By gate, then by time, then in the policy's order. `unread` gets the files that hold no run."""
    runs, parts = read_runs(folder, _parse, unread), [pl.DataFrame(schema=_RUN | _RESULT)]
    turns: dict[str, int] = {}
    while batch := list(islice(runs, _RUNS_AT_ONCE)):
        turns |= {file.name: file.turn for file, _ in batch}
        facts = pl.DataFrame([(*run, file.name) for file, (run, _) in batch], _RUN, orient="row")
        results = pl.DataFrame([row for _, (_, rows) in batch for row in rows], _RESULT, orient="row")
        parts.append(facts[[n for n, (_, (_, rows)) in enumerate(batch) for _ in rows]].hstack(results))
    turn = pl.col("file").replace_strict(turns, return_dtype=pl.Int64)
    ordered = pl.concat(parts).sort("gate", "time", turn, "file", maintain_order=True)
    return ordered.select(*_FIRST, pl.exclude(_FIRST))


def _parse(report: Entry) -> tuple[tuple[object, ...], list[tuple[object, ...]]]:
    run = run_of(report)
    # A run with no results, as an invalid one is, still has a row.
    blank = tuple((dict.fromkeys(_RESULT) | {"reason": run.problem}).values())
    facts = (run.gate.rpartition("@")[0], run.gate, run.time, run.verdict, run.policy_digest)
    return facts, [_result(entry) for entry in report["checks"]] or [blank]


def _result(entry: Entry) -> tuple[object, ...]:
    low, high = entry["interval"] or (None, None)
    bar, upper_bar, *_ = (*bars_of(entry), None, None)
    numbers = (entry["value"], low, high, bar, upper_bar, entry["reference"])
    cells = (f"{key}={'(missing)' if value is None else value}" for key, value in entry["slice"].items())
    return (
        *(text_or_none(entry[key]) for key in _TEXTS),
        ", ".join(cells) or None,
        *(None if number is None else float(number) for number in numbers),
        int(entry["rows"]),
    )
