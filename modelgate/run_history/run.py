"""A run that is compared with the earlier ones in a folder, and then joins them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import polars as pl

from modelgate.errors import DataError, PolicyError
from modelgate.gate.run import Run, blank_report, run
from modelgate.policy.model import Policy
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.run_history.folder import Damaged, History, gate_name, read_file
from modelgate.run_history.identity import Identity
from modelgate.run_history.previous import previous_values
from modelgate.run_history.summaries import worst_value
from modelgate.table.given import Given

# Trends go back only this far, so that a long history of large reports does not slow a run.
TREND_RUNS = 90
TREND_BYTES = 4 << 20


def run_with_history(
    folder: str | os.PathLike[str],
    policy: Policy,
    given: Given,
    now: datetime,
    *,
    first_run: bool,
    finish: Callable[[Run], Report],
) -> Report:
    """`finish` completes the report before it is stored. If it cannot be stored, the verdict is `invalid`."""
    if not os.fspath(folder) or "://" in os.fspath(folder):
        raise PolicyError("--history needs a folder on this machine. Mount a bucket, or sync it to one.")
    path = Path(folder).expanduser()
    gate = gate_name(policy, path)
    try:
        runs = History(path, gate, now)
    except OSError as error:
        report = replace(blank_report(policy, given, now), gate=gate)
        return _unusable(finish(Run(report)), path, "read", error)

    done = run(policy, given, now, first_run=first_run, previous=partial(previous_values, runs, first_run))
    outcomes = tuple(map(_skipped_on_first_run, done.report.outcomes)) if first_run else done.report.outcomes
    report = _with_trends(replace(done.report, gate=gate, outcomes=outcomes), runs)
    report = replace(report, notes=(*report.notes, *_restart_notes(report, runs)))
    report = finish(replace(done, report=report))
    try:
        runs.store(report)
    except OSError as error:
        return _unusable(report, path, "written", error)
    return report


def _unusable(report: Report, folder: Path, verb: str, error: OSError) -> Report:
    hint = "--history needs a folder that this user can read and write, on a disk with room."
    problem = DataError(f"the history cannot be {verb}: {error.strerror}", hint=hint, source=str(folder))
    return replace(report, data_errors=(*report.data_errors, problem))


def _skipped_on_first_run(outcome: Outcome) -> Outcome:
    """A `previous` rule is undefined on a first run, since no earlier value is read."""
    if outcome.reference != "previous":
        return outcome
    return replace(
        outcome, table=outcome.table.with_columns(pl.col("status").replace("undefined", "skipped"))
    )


def _with_trends(report: Report, runs: History) -> Report:
    outcomes = {outcome.measure: outcome for outcome in reversed(report.outcomes) if outcome.operator}
    trends: dict[str, list[tuple[datetime, float]]] = {}
    damaged, room = list(runs.unidentified), TREND_BYTES
    for file in runs.newest_first[:TREND_RUNS]:
        try:
            room -= (runs.path / file.name).stat().st_size
            if room < 0:
                break
            stored = runs.read(file)
        except OSError:
            continue  # Removed since it was listed.
        except Damaged as error:
            damaged.append(error)
            continue
        for measure in outcomes.keys() & stored.values.keys():
            values = [each.value for each in stored.values[measure].values()]
            outcome = outcomes[measure]
            bars = [outcome.table["bar"][0] or 0.0, outcome.upper_bar or 0.0]
            worst = worst_value(values, outcome.operator or "", bars)
            trends.setdefault(measure, []).insert(0, (stored.time, worst))
    notes = [str(error) for error in damaged[:3]]
    notes += [f"{len(damaged) - 3:,} more files in {runs.path} cannot be read"] if len(damaged) > 3 else []
    return replace(report, trends=trends, notes=(*report.notes, *notes))


def _restart_notes(report: Report, runs: History) -> Iterator[str]:
    """On a gate's first run, says if it seems to take over from another gate in the folder."""
    if runs.newest_first:
        return
    own = Identity.of(vars(report))
    for file in runs.last_of_each_gate():
        with suppress(Damaged):
            if note := own.restart_from(read_file(runs.path / file.name, Identity.of)):
                yield note
                return
