"""A run that is compared with the earlier ones in a folder, and then joins them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from modelgate.engine.terms import Array
from modelgate.errors import DataError, PolicyError
from modelgate.gate.run import Run, blank_report, run
from modelgate.inference.distributions import normal_quantile
from modelgate.inference.estimate import Estimate, Reason
from modelgate.inference.interval import Interval
from modelgate.policy.model import Policy
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome
from modelgate.run_history.folder import (
    NO_EARLIER_VALUE,
    Damaged,
    History,
    SliceName,
    StoredValue,
    gate_name,
    read_file,
)
from modelgate.run_history.identity import Identity
from modelgate.run_history.stored import worst_value
from modelgate.table.given import Given
from modelgate.table.spelling import as_name

# Trends go back only this far, so that a long history of large reports does not slow a run.
TREND_RUNS = 90
TREND_BYTES = 4 << 20

T = TypeVar("T")
_ABSENT = StoredValue(np.nan, np.nan, np.nan, 0.5)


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

    done = run(policy, given, now, first_run=first_run, previous=partial(_previous, runs, first_run))
    outcomes = tuple(map(_excused, done.report.outcomes)) if first_run else done.report.outcomes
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


def _excused(outcome: Outcome) -> Outcome:
    """On a first run, a `previous` rule is undefined for want of an earlier value, and counts as skipped."""
    if outcome.reference != "previous":
        return outcome
    return replace(
        outcome, table=outcome.table.with_columns(pl.col("status").replace("undefined", "skipped"))
    )


def _previous(runs: History, first_run: bool, measure: str, slices: pl.DataFrame | None) -> Interval:
    names = [frozenset(name.items()) for name in ([{}] if slices is None else slices.iter_rows(named=True))]
    values, why_not = (
        ({}, "a first run was asked for, so none is read")
        if first_run
        else _last_passing(runs, measure, set(names))
    )
    found = [values.get(name, _ABSENT) for name in names]
    value, low, high, confidence = np.array(found, dtype=float).T
    levels, level = np.unique(confidence, return_inverse=True)
    stored_width = np.array([normal_quantile((1 - each) / 2) for each in levels])[level]

    # The stored interval may be at another level than the one that is asked for now.
    def ends(tail: float) -> tuple[Array, Array]:
        stretch = normal_quantile(tail) / stored_width
        return value + stretch * (low - value), value + stretch * (high - value)

    return Interval(Estimate(value, (Reason(np.isnan(value), f"{NO_EARLIER_VALUE}: {why_not}"),)), ends)


def _respelled(values: dict[SliceName, T], wanted: set[SliceName]) -> dict[SliceName, T]:
    """A stored slice may be spelled another way, as 2.0 is for 2. One that is spelled as today's wins."""
    if not values or wanted <= values.keys():
        return values
    stored = list({value for name in values for _, value in name})
    today = dict(zip(stored, as_name(pl.Series(stored, dtype=pl.String)), strict=True))
    return {
        frozenset((key, today[own]) for key, own in name): value for name, value in values.items()
    } | values


def _last_passing(
    runs: History, measure: str, wanted: set[SliceName]
) -> tuple[dict[SliceName, StoredValue], str]:
    """Each slice's value in the last passing run where it held; and why some have none.

    A slice that has only been inconclusive keeps its oldest such value, which no later run can lower.
    """
    if runs.unidentified:
        return {}, str(runs.unidentified[0])
    passing = [each for each in runs.newest_first if each.verdict == "pass"]
    if not passing:
        return {}, f"{runs.path} has no passing run of this gate; to start one, give --first-run"
    values: dict[SliceName, StoredValue] = {}
    oldest: dict[SliceName, StoredValue] = {}
    why_not = "the last passing run did not measure this"
    for file in passing:
        try:
            stored = runs.read(file)
        except Damaged as damaged:
            return values, str(damaged)
        inconclusive = stored.inconclusive.get(measure, ())
        found = {**stored.values.get(measure, {}), **dict.fromkeys(stored.failing.get(measure, ()))}
        own = _respelled({name: (value, name in inconclusive) for name, value in found.items()}, wanted)
        for name in wanted & own.keys():
            value, is_inconclusive = own[name]
            if value:
                (oldest if is_inconclusive else values)[name] = value
        wanted = {name for name in wanted if name in own and name not in values}
        if not wanted:
            break
        why_not = "the last passing run did not measure this, or it has only been waived or failing"
    return oldest | values, f"{why_not}; to start from here, give --first-run"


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
            trends.setdefault(measure, []).insert(0, (stored.time, _worst(outcomes[measure], values)))
    notes = [str(error) for error in damaged[:3]]
    notes += [f"{len(damaged) - 3:,} more files in {runs.path} cannot be read"] if len(damaged) > 3 else []
    return replace(report, trends=trends, notes=(*report.notes, *notes))


def _worst(outcome: Outcome, values: Sequence[float]) -> float:
    return worst_value(
        values, outcome.operator or "", [outcome.table["bar"][0] or 0.0, outcome.upper_bar or 0.0]
    )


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
