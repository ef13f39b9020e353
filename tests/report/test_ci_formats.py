import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from modelgate.errors import Location
from modelgate.report.github import render_annotations
from tests.report.samples import REPORTS, crowded, invalid, many_slices, mixed, odd, outcome, report, result


def test_markdown_fits_a_comment():
    text = crowded().render("markdown")
    assert len(text.encode()) < 65_536
    assert re.findall(r"more (\w+) not shown", text) == ["problems", "checks", "notes"]


def test_markdown_drops_slices_before_checks():
    text = report(*[many_slices(100)] * 100).render("markdown")
    assert text.count("80 of 100 slices failed") == 100


def test_markdown_keeps_text_as_text():
    page = MarkdownIt("commonmark").enable("table").render(odd().render("markdown"))
    assert set(re.findall(r"<(\w+)", page)) == {
        "h3",
        "p",
        "code",
        "ul",
        "li",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    cells = re.findall(r"<td.*?>(.*)</td>", page)
    assert (len(cells), cells[7]) == (10, "0.500")
    assert not re.search("@team|#12", re.sub("<code>.*?</code>", "", page))


def cases(report):
    root = ElementTree.fromstring(report.render("junit").encode())
    return root[0].attrib, [(case.get("name"), case[0].tag) for case in root.iter("testcase")]


def test_only_blocking_checks_fail_in_junit():
    totals, found = cases(mixed())
    assert found[:5] == [
        ("auc >= baseline - 0.005", "system-out"),
        ("recall >= 0.7 by region", "failure"),
        ("recall >= 0.8", "failure"),
        ("auto-block is safe: precision >= 0.95", "skipped"),
        ("f1 >= 0.8", "failure"),
    ]
    assert [totals[key] for key in ("tests", "failures", "errors", "skipped")] == ["7", "3", "0", "1"]


def test_invalid_data_is_an_error_in_junit():
    assert cases(invalid())[1] == [("data contract", "error"), ("data contract #2", "error")]


@pytest.mark.parametrize("build", REPORTS)
def test_junit_is_green_only_for_a_pass(build):
    totals, _ = cases(build())
    assert (totals["failures"] == totals["errors"] == "0") == build().passed


def look_alikes():
    check = outcome(
        "recall >= 0.8", *[result("pass", 0.9)] * 3, by={"a": [None, "(missing)", "(missing) #2"]}
    )
    return report(check, check)


def test_prometheus_values():
    lines = mixed().render("prometheus").splitlines()
    gate = 'gate="fraud.yaml",data="predictions.parquet"'
    check = f'{gate},check="recall >= 0.7 by region",metric="recall",severity="error"'
    assert f"modelgate_passed{{{gate}}} 0" in lines
    assert f'modelgate_check_value{{{check},slice="region=APAC"}} 0.641' in lines
    assert f'modelgate_check_slices{{{check},status="waived"}} 1' in lines


def test_prometheus_series_are_distinct_and_bounded():
    for each, count in [(look_alikes(), 6), (report(many_slices(5000)), 1000)]:
        series = re.findall(r"^modelgate_check_value\{.*\}", each.render("prometheus"), re.MULTILINE)
        assert len(series) == len(set(series)) == count


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
@pytest.mark.parametrize("build", [*REPORTS, look_alikes])
def test_promtool_accepts_it(build):
    text = build().render("prometheus").encode()
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_annotations_mark_the_policys_lines(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    commands = render_annotations(mixed())
    assert [command.split()[0] for command in commands] == ["::error"] * 3 + ["::warning"]
    assert (
        commands[1]
        == "::error file=fraud.yaml,line=7,title=recall >= 0.8::0.796 [0.791, 0.801], misses by 0.004"
    )


def test_annotations_are_escaped_and_start_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    monkeypatch.chdir(tmp_path)
    error, check = render_annotations(odd())
    assert check.startswith(f"::error file={tmp_path.name}/a%2Cb%3Ac.yaml,line=3,title=")
    assert "%250A" in check
    assert (error + check).isprintable()


@pytest.mark.parametrize(("count", "last"), [(10, "recall >= 0.8"), (25, "16 more errors")])
def test_annotations_stay_within_githubs_limit(count, last):
    commands = render_annotations(report(*[mixed().outcomes[2]] * count, mixed().outcomes[3]))
    assert [command.split()[0] for command in commands] == ["::error"] * 10 + ["::warning"]
    assert f"title={last}::" in commands[9]


def test_no_text_is_a_command_in_a_log():
    value = "##[error]x"
    found = report(outcome("recall >= 0.8", result("fail", 0.5), by={"a": [value]}))
    for text in [str(found), found.render("markdown"), found.render("json"), *render_annotations(found)]:
        assert ("##[" in text, "error" in text) == (False, True)
    assert found.to_dict()["checks"][0]["slice"] == {"a": value}


def test_a_rule_from_the_command_line_has_no_file():
    check = replace(mixed().outcomes[2], location=Location("-r"))
    assert render_annotations(report(check))[0].startswith("::error title=")
