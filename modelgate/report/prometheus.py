"""Prometheus text, for the node exporter's textfile collector or a Pushgateway."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from modelgate.report import wording
from modelgate.report.model import EXIT_CODES, Report
from modelgate.report.outcome import STATUSES, Outcome

if TYPE_CHECKING:
    from modelgate.report.fleet import FleetReport

# Every slice costs the server several series.
MOST_SLICES = 1000
_NO_VERDICT = "none"

_GAUGES = {
    "passed": "1 if the verdict is pass.",
    "verdict": "1 for the verdict of the run.",
    "run_timestamp_seconds": "When the run happened.",
    "rows": "Rows by what became of them.",
    "data_errors": "Ways in which the data was unreadable or broke the contract.",
    "check_holds": "1 if the check holds on all of its slices.",
    "check_slices": "Slices by status. The whole table is one slice.",
    "check_value": "The value of the metric.",
    "check_low": "The lower end of the interval of the value.",
    "check_high": "The upper end of the interval of the value.",
    "check_bar": "The resolved bar; with between, the lower one.",
    "check_upper_bar": "The upper bar of between.",
    "check_reference": "The baseline, naive or previous value.",
}

# A gauge, its labels and its value.
_GaugeValue = tuple[str, str, float | None]


def render_prometheus(report: Report, file: str | None = None) -> str:
    """The node exporter serves one of two equal series, so each also names its data and its `file`."""
    gate = wording.printable(report.gate or report.policy or "default")
    return _text(_samples(report, _in_file(_report_labels(report, gate), file)))


def render_fleet(fleet: FleetReport, path: Path | None = None) -> str:
    """A gate that could not run has no verdict, under the labels that it had in the file at `path`."""
    file, earlier = path.name if path else None, []
    with suppress(OSError):
        earlier = _gates_in(path.read_text("utf-8", "replace")) if path and path.is_file() else []
    samples: list[_GaugeValue] = []
    for gate in fleet.gates:
        if gate.report is None:
            own = _labels(gate=gate.name)
            labels = next((labels for labels in earlier if labels.startswith(f"{own},")), own)
            samples += _verdict_samples(_in_file(labels, file), _NO_VERDICT, fleet.time.timestamp())
        else:
            samples += _samples(gate.report, _in_file(_report_labels(gate.report, gate.name), file))
    return _text(samples)


def render_no_verdict(file: str, earlier: str) -> str:
    """A run with no verdict. It keeps the labels of the file's `earlier` text, so that alerts match it."""
    gates = [_in_file(labels, file) for labels in _gates_in(earlier) or [_labels(gate="default")]]
    return _text(sample for gate in gates for sample in _verdict_samples(gate, _NO_VERDICT, time.time()))


def _gates_in(text: str) -> list[str]:
    """The labels of each gate in a report, without that of its file."""
    return re.findall(r'^modelgate_passed\{(.*?)(?:,file=".*")?\} \d$', text, re.MULTILINE)


def _report_labels(report: Report, gate: str) -> str:
    return _labels(gate=gate, data=wording.printable(report.data, 200))


def _in_file(labels: str, file: str | None) -> str:
    return labels if file is None else _labels(labels, file=wording.printable(file))


def _text(samples: Iterable[_GaugeValue]) -> str:
    lines: dict[str, list[str]] = {name: [] for name in _GAUGES}
    for name, labels, value in samples:
        if value is not None:
            lines[name].append(f"modelgate_{name}{{{labels}}} {value!r}\n")
    return "".join(
        f"# HELP modelgate_{name} {_GAUGES[name]}\n# TYPE modelgate_{name} gauge\n{''.join(own)}"
        for name, own in lines.items()
        if own
    )


def _verdict_samples(gate: str, verdict: str, seconds: float) -> Iterator[_GaugeValue]:
    yield "passed", gate, int(verdict == "pass")
    for each in (*EXIT_CODES, _NO_VERDICT):
        yield "verdict", _labels(gate, verdict=each), int(each == verdict)
    yield "run_timestamp_seconds", gate, seconds


def _samples(report: Report, gate: str) -> Iterator[_GaugeValue]:
    yield from _verdict_samples(gate, report.verdict, report.time.timestamp())
    yield "rows", _labels(gate, state="evaluated"), report.rows
    for state in ("filtered", "missing", "pending"):
        yield "rows", _labels(gate, state=state), getattr(report, state)
    yield "data_errors", gate, len(report.data_errors)
    names = wording.unique_names(
        wording.printable(o.name) if o.name else wording.rule_text(o, signs=False) for o in report.outcomes
    )
    for name, outcome in zip(names, report.outcomes, strict=True):
        yield from _check_samples(
            outcome, _labels(gate, check=name, metric=outcome.metric, severity=outcome.severity)
        )


def _check_samples(outcome: Outcome, check: str) -> Iterator[_GaugeValue]:
    yield "check_holds", check, int(outcome.holds)
    yield "check_upper_bar", check, outcome.upper_bar
    for status in STATUSES:
        yield "check_slices", _labels(check, status=status), outcome.counts[status]
    results = outcome.results() if outcome.table.height <= MOST_SLICES else outcome.worst(MOST_SLICES)
    names = wording.unique_names(wording.slice_text(result.slice) for result in results)
    for name, result in zip(names, results, strict=True):
        labels = _labels(check, slice=name) if name else check
        # An undefined precision shows 0, which a dashboard would take for a measurement.
        if result.status != "undefined":
            for field in ("value", "low", "high", "bar", "reference"):
                yield f"check_{field}", labels, getattr(result, field)


def _labels(*formatted: str, **more: str) -> str:
    """Appends `more` to labels that are formatted already."""
    escaped = {key: value.replace("\\", r"\\").replace('"', r"\"") for key, value in more.items()}
    return ",".join([*formatted, *(f'{key}="{value}"' for key, value in escaped.items())])
