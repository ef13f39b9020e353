"""JUnit XML: a test case for each check, which fails only if the check blocks."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from modelgate.report import wording
from modelgate.report.findings import summary_lines
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome


def render_junit(report: Report) -> str:
    gate = wording.printable(report.policy or report.data, 200)
    suite = Element("testsuite", name=gate, timestamp=f"{report.time:%Y-%m-%dT%H:%M:%S}", time="0")

    def case(name: str) -> Element:
        return SubElement(suite, "testcase", classname=gate, name=name, time="0")

    # GitLab keeps only the first of the cases that share a name.
    names = wording.unique_names("data contract" for _ in report.data_errors)
    for name, error in zip(names, report.data_errors, strict=True):
        _add_fault(case(name), "error", "invalid", wording.error_lines(error))
    names = wording.unique_names(wording.title(outcome, signs=False) for outcome in report.outcomes)
    for name, outcome in zip(names, report.outcomes, strict=True):
        _add_outcome(case(name), outcome)
    if not len(suite):
        _add_fault(case("checks"), "failure", "fail", [wording.headline(report)])

    totals = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {key: str(len(suite.findall(path))) for key, path in totals.items()}
    about = [wording.subject(report), *wording.facts(report), *map(wording.printable, report.notes)]
    SubElement(suite, "system-out").text = "\n".join(about)
    root = Element("testsuites", {key: suite.attrib[key] for key in ("tests", "failures", "errors")})
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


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
