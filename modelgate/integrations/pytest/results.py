"""One run of a gate, as the plain text that its tests show and xdist's workers share."""

import json
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TypedDict

import modelgate
from modelgate.errors import PolicyError
from modelgate.policy.model import Policy
from modelgate.report import wording
from modelgate.report.findings import summary_lines
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.report.text import outcome_lines

# Seconds that a worker waits for another to finish the same gate: as long as SQLite allows.
_PATIENCE = 2_000_000


class Shown(TypedDict):
    # "blocks", or else what `wording.standing` says.
    standing: str
    summary: str
    text: str


class Results(TypedDict):
    # Why nothing was checked, or empty if the gate ran.
    error: str
    checks: list[Shown]
    remarks: str


def run_gate(policy: Policy, options: Mapping[str, Any]) -> Results:
    try:
        report = modelgate.check(policy=policy, **options)
    except PolicyError as error:
        hint = "Under pytest, options start with --gate-, as in --gate-first-run."
        return Results(error=f"{error}\n{hint}", checks=[], remarks="")
    if report.data_errors:
        return Results(error=str(report), checks=[], remarks="")
    return Results(error="", checks=list(map(_shown, report.outcomes)), remarks=_remarks(report))


def _shown(outcome: Outcome) -> Shown:
    lines = outcome_lines(outcome)
    if outcome.location:
        lines.append(f"  at {wording.printable(str(outcome.location))}")
    standing = "blocks" if outcome.blocks else wording.standing(outcome)
    return Shown(standing=standing, summary=summary_lines(outcome)[0], text="\n".join(lines))


def _remarks(report: Report) -> str:
    """Warnings, waivers, skipped slices and notes, which no failing test would show."""
    unusual = [o for o in report.outcomes if not o.blocks and o.counts["pass"] < o.table.height]
    lines = [line for outcome in unusual for line in outcome_lines(outcome)]
    lines += [f"note: {wording.printable(note)}" for note in report.notes]
    if not (lines or report.filtered or report.missing or report.pending):
        return ""
    return "\n  ".join([", ".join([wording.subject(report), *wording.facts(report)]), *lines])


def once(folder: str | None, gate: str, run: Callable[[], Results]) -> Results:
    """The first worker to ask runs the gate; the others wait for its results."""
    # A worker on another machine does not see the folder.
    if folder is None or not Path(folder).is_dir():
        return run()
    import hashlib
    import sqlite3

    # SQLite is the standard library's only file lock for every system, and a crash releases it.
    file = Path(folder, hashlib.sha256(ascii(gate).encode()).hexdigest())
    with closing(sqlite3.connect(file.with_suffix(".lock"), timeout=_PATIENCE)) as lock:
        lock.execute("begin exclusive")
        if not file.exists():
            file.write_text(json.dumps(run()), encoding="ascii")
        results: Results = json.loads(file.read_text(encoding="ascii"))
        return results
