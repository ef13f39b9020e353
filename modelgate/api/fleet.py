"""Several gates in one run."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelgate.api.arguments import PathLike, as_list, in_utc
from modelgate.api.report_files import ReportFiles
from modelgate.errors import Location, PolicyError, Problem
from modelgate.report.files import format_of
from modelgate.version import __version__

if TYPE_CHECKING:
    from datetime import datetime

    from modelgate.api.gate_files import FoundGate
    from modelgate.api.lazy_report import LazyReport
    from modelgate.api.prepared_gate import PreparedGate
    from modelgate.report.fleet import FleetReport, GateResult


def check_all(
    policies: PathLike | Sequence[PathLike],
    *,
    data: object = None,
    now: datetime | str | None = None,
    report: PathLike | Sequence[PathLike] | None = None,
    **options: Any,
) -> FleetReport:
    """Run each policy file, and each folder's *.gate.yaml files. A broken gate does not stop the others.

    The keywords are those of `check`, and each applies to every gate.
    """
    named = [data, *map(options.get, ("labels", "baseline", "drift_from"))]
    with ReportFiles(as_list(report), options.get("rows"), named) as files:
        from modelgate.api.gate_files import find_gates
        from modelgate.api.prepared_gate import Options, PreparedGate
        from modelgate.report.fleet import FleetReport

        shared, moment, paths = Options(**options), in_utc(now), as_list(policies)
        if (
            not paths
            or isinstance(policies, Mapping)
            or not all(isinstance(p, str | os.PathLike) for p in paths)
        ):
            raise PolicyError("check_all takes a folder of gates, or a list of folders and policy files.")
        found, notes = find_gates([os.fspath(path) for path in paths], is_data_given=data is not None)
        results = _blank_results(found)
        ready: dict[GateResult, PreparedGate] = {}
        for file, result in zip(found, results, strict=True):
            with _errors_recorded(result):
                if file.problem:
                    raise PolicyError(file.problem)
                ready[result] = PreparedGate(Path(file.path), data, shared)
        files.refuse_inputs(
            [path for gate in ready.values() for path in gate.inputs],
            [shared.history, *(gate.history for gate in ready.values())],
            all_known=len(ready) == len(results),
        )
        files.blank()
        _refuse_sharing(ready)
        draws = "html" in map(format_of, files.paths)
        rows = {}
        for result, gate in ready.items():
            if not result.errors:
                with _errors_recorded(result):
                    result.report = done = _run(gate, moment, hash_data=bool(files.paths), draws=draws)
                    if done.extras.rows is not None:
                        rows[result.name] = done.extras.rows
        if files.rows is not None:
            from modelgate.report.rows_file import of_gates

            files.write_rows(of_gates(rows) if rows else None)
        fleet = FleetReport(moment, tuple(results), tuple(notes))
        files.write(fleet)
        return fleet


def _blank_results(found: Sequence[FoundGate]) -> list[GateResult]:
    """Gates that have the same name are told apart by their files."""
    from modelgate.report.fleet import GateResult
    from modelgate.report.wording import printable, unique_names

    counts = Counter(file.name for file in found)
    names = (file.name if counts[file.name] == 1 else f"{file.name} ({file.path})" for file in found)
    unique = unique_names(printable(name, 200) for name in names)
    return [GateResult(name, file.path) for name, file in zip(unique, found, strict=True)]


def _run(gate: PreparedGate, now: datetime, *, hash_data: bool, draws: bool) -> LazyReport:
    """Runs a gate and then drops its table, since memory would otherwise grow with each gate."""
    report = gate.run(now, hash_data=hash_data)
    if draws:
        report.extras.draw()
    report.extras.table = None
    return report


def _refuse_sharing(ready: Mapping[GateResult, PreparedGate]) -> None:
    """Gates that would read the same pipe, or take each other's runs for their own, do not run."""
    users: dict[tuple[str, ...], list[GateResult]] = {}
    for result, gate in ready.items():
        with _errors_recorded(result):
            for claim in _claims(gate):
                users.setdefault(claim, []).append(result)
    for (why, *_), sharing in users.items():
        for result in sharing if len(sharing) > 1 else ():
            other = next(each for each in sharing if each is not result)
            result.errors += (Problem(f"It shares with {other.policy} {why}", Location(result.policy)),)


def _claims(gate: PreparedGate) -> Iterator[tuple[str, ...]]:
    """The things that no other gate may share. Each is an error message, followed by what identifies it."""
    from modelgate.api.inputs import pipes

    for name in pipes(gate.given):
        yield "a pipe, which can be read only once. Save the table to a file.", name
    if gate.history is not None:
        from modelgate.run_history.folder import gate_name

        folder = Path(gate.history).expanduser()
        why = "a name and a history, so their runs would be mixed. Give each a `name:` of its own."
        yield why, os.path.realpath(folder), gate_name(gate.policy, folder)


@contextmanager
def _errors_recorded(result: GateResult) -> Iterator[None]:
    """Whatever stops this gate is recorded. Only an interrupt stops the others too."""
    try:
        yield
    except KeyboardInterrupt:
        raise
    except PolicyError as error:
        result.errors += error.problems
    except BaseException as error:  # Neither a Polars panic nor a metric's sys.exit(0) is an Exception.
        result.errors += tuple(map(Problem, bug_report(error)))
        result.crashed = True


def bug_report(error: BaseException) -> list[str]:
    """The exception's own text is left out: it may quote a connection string or a row of data."""
    from traceback import extract_tb

    places = [
        f"  {Path(*Path(frame.filename).parts[-2:])}:{frame.lineno} in {frame.name}"
        for frame in extract_tb(error.__traceback__)[-4:]
    ]
    return [
        f"modelgate {__version__} hit a bug, and gives no verdict: {type(error).__name__} at",
        *places,
        "Please report it with these lines. From Python, modelgate.check shows the whole error.",
    ]
