"""JUnit XML: a test case for each check, which fails only if the check blocks."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from modelgate.report import policy, wording
from modelgate.report.findings import summary_lines
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome

if TYPE_CHECKING:
    from modelgate.report.fleet import FleetReport


def render_junit(report: Report) -> str:
    return _document([_report_suite(report, wording.printable(report.policy or report.data, 200))])


def render_fleet(fleet: FleetReport) -> str:
    """A suite for each gate. One that could not run has a single case, which is an error."""
    suites = []
    for gate in fleet.gates:
        if gate.report is None:
            suites.append(_suite(gate.name, fleet.time))
            _add_fault(_case(suites[-1], "the gate runs"), "error", "error", gate.error_lines)
        else:
            suites.append(_report_suite(gate.report, gate.name))
    return _document(suites)


def _document(suites: list[Element]) -> str:
    root = Element("testsuites")
    root.extend(suites)
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *suites):
        element.attrib |= {key: str(len(element.findall(f".//{tag}"))) for key, tag in totals.items()}
    # The JUnit schema has no such count on the root.
    del root.attrib["skipped"]
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(name: str, time: datetime) -> Element:
    return Element("testsuite", name=name, timestamp=f"{time:%Y-%m-%dT%H:%M:%S}", time="0")


def _case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=name, time="0")


def _report_suite(report: Report, gate: str) -> Element:
    suite = _suite(gate, report.time)
    if entries := policy.properties(report):
        SubElement(suite, "properties").extend(Element("property", name=k, value=v) for k, v in entries)
    # GitLab keeps only the first of the cases that share a name.
    names = wording.unique_names("data contract" for _ in report.data_errors)
    for name, error in zip(names, report.data_errors, strict=True):
        _add_fault(_case(suite, name), "error", "invalid", wording.error_lines(error))
    names = wording.unique_names(wording.title(outcome, signs=False) for outcome in report.outcomes)
    for name, outcome in zip(names, report.outcomes, strict=True):
        _add_outcome(_case(suite, name), outcome)
    if not (report.data_errors or report.outcomes):
        _add_fault(_case(suite, "checks"), "failure", "fail", [wording.headline(report)])
    about = [wording.subject(report), *wording.facts(report), *map(wording.printable, report.notes)]
    SubElement(suite, "system-out").text = "\n".join(about)
    return suite


def _add_outcome(case: Element, outcome: Outcome) -> None:
    lines = summary_lines(outcome, 50)
    if outcome.blocks:
        _add_fault(case, "failure", outcome.status, lines)
        return
    if outcome.status != "pass":
        SubElement(case, "skipped", message=lines[0])
    SubElement(case, "system-out").text = "\n".join(lines)


def _add_fault(case: Element, tag: str, kind: str, lines: list[str]) -> None:
    SubElement(case, tag, message=lines[0], type=kind).text = "\n".join(lines)
