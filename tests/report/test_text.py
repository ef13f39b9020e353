import io
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from modelgate.report.findings import findings
from modelgate.report.text import outcome_lines, render_text, text_for
from tests.report.samples import REPORTS, invalid, many_slices, mixed, odd, outcome, passing, report, result


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_verdict_and_failures_come_first():
    assert squeezed(render_text(mixed())) == [
        "FAIL 2 of 7 checks failed, 1 inconclusive, 1 warning fraud.yaml on predictions.parquet, "
        "1,204,311 rows, 40 filtered out, score >= 0.5",
        "",
        "✗ recall ≥ 0.7 by region 1 of 4 slices failed, 1 waived, 1 skipped",
        "✗ region=APAC 0.641 [0.617, 0.664] misses by 0.059; 1,000 rows",
        "~ region=US 0.600 [0.500, 0.690] waived: relabelling under way",
        "- region=(missing) skipped: fewer than 200 rows",
        "✗ recall ≥ 0.8 0.796 [0.791, 0.801] misses by 0.004",
        "? f1 ≥ 0.8 0.810 [0.780, inf] inconclusive; about 12,000 rows would settle it",
        "! auto-block is safe: precision ≥ 0.95 0.900 [0.850, 0.930] warning; misses by 0.050",
        "✓ auc ≥ baseline − 0.005 0.913 [0.911, 0.915] "
        "baseline 0.908, bar 0.903, difference +0.005 [0.002, 0.008], p = 0.004",
        "✓ prevalence between 1% and 5% 0.0213 [0.0208, 0.0219]",
        "✓ staleness ≤ 26h 2.50h",
        "",
        "note: The naive model would pass too.",
    ]


def test_data_errors_have_examples_and_hints():
    assert squeezed(render_text(invalid()))[2:5] == [
        '✗ p.csv: column "label" must be 0 or 1 (2 rows)',
        "row 17: 2 (missing)",
        "Name the positive class with `positive`.",
    ]


def test_repr_is_short():
    assert repr(passing()) == "<Report pass: 1 of 1 check passed>"


def test_many_slices_take_a_few_lines():
    lines = outcome_lines(many_slices(100_000))
    assert "80,000 of 100,000 slices failed" in lines[0]
    assert re.findall(r"shop=(\d+)", "".join(lines)) == [f"{n:06}" for n in range(5)]


def test_a_passing_check_shows_its_narrowest_slice():
    check = outcome("recall >= 0.8", result("pass", 0.9), result("pass", 0.81), by={"shop": ["a", "b"]})
    assert [found.slice for found in findings(check)] == ["shop=b"]


@pytest.mark.parametrize(
    ("value", "bar", "unit", "printed"),
    [
        (0.79996, 0.8, None, "0.79996"),
        (0.80004, 0.8, None, "0.80004"),
        (0.1 + 0.2, 0.3, None, "0.300"),
        (0.123449, 0.12344, None, "0.12345"),
        (0.9996, 0.9, None, "1.000"),
        (1204.0, 1000, None, "1,204"),
        (1234.56, 1234.6, None, "1,234.56"),
        (-1.234e-9, 0, None, "-1.23e-09"),
        (3.21e20, 1, None, "3.21e+20"),
        (45, 60, "seconds", "45s"),
        (93_601, 93_600, "seconds", "26.0003h"),
        (907_200, 93_600, "seconds", "10.5d"),
    ],
)
def test_printed_values(value, bar, unit, printed):
    assert findings(outcome("m >= 1", result("pass", value, bar=bar), unit=unit))[0].value == printed


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.floats(-1e15, 1e15), st.lists(st.floats(-11, 0), min_size=3, max_size=3), st.booleans())
def test_printed_numbers_stay_on_their_side_of_the_bar(bar, exponents, above):
    assume(abs(bar) > 1e-15)
    low, value, high = sorted(bar + abs(bar) * 10**e * (1 if above else -1) for e in exponents)
    (found,) = findings(outcome("m >= 1", result("pass", value, (low, high), bar)))
    for printed in [found.value, *found.interval.strip("[]").split(", ")]:
        number = float(printed.replace(",", ""))
        assert number > bar if above else number < bar


def test_a_gap_comes_before_the_slices_that_it_left_out():
    gap = result("pass", 0.02, bar=0.05)
    check = outcome("gap(fpr) <= 0.05", gap, result("skipped", reason="too few rows"), by={"sex": ["x"]})
    assert squeezed("\n".join(outcome_lines(check))) == [
        "✓ gap(fpr) ≤ 0.05 by sex 0.0200 1 slice not compared",
        "- sex=x skipped: too few rows",
    ]


def test_a_strict_rule_fails_on_the_bar():
    assert findings(outcome("recall > 0.8", result("fail", 0.8)))[0].remarks == "equals the bar"


def test_an_operator_inside_an_argument_is_left_alone():
    check = outcome('share(where="a >= 1 - b") >= 0.5', result("pass", 0.6), operator=">=")
    assert 'share(where="a >= 1 - b") ≥ 0.5' in outcome_lines(check)[0]


def test_an_allowed_inconclusive_says_so():
    text = render_text(report(outcome("f1 >= 0.8", result("inconclusive", 0.8), inconclusive_passes=True)))
    assert text.startswith("PASS  0 of 1 check passed, 1 inconclusive")
    assert "which the policy allows" in text


def test_control_characters_are_spelt_out():
    text = render_text(odd())
    assert text.replace("\n", "").isprintable()
    assert r"\x1b[31m\x00\r\n" in text
    assert not re.search(r"^\s*::", text, re.MULTILINE)


@pytest.mark.parametrize("build", REPORTS)
def test_an_ascii_stream_gets_ascii(build, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", stream)
    assert text_for(build(), stream).isascii()
    assert str(build()).isascii()


@pytest.mark.parametrize(
    ("terminal", "no_color", "painted"), [(True, "", True), (True, "1", False), (False, "", False)]
)
def test_colour_is_only_for_terminals(monkeypatch, terminal, no_color, painted):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    text = text_for(mixed(), stream)
    assert ("\x1b[" in text) == painted
    assert re.sub(r"\x1b\[[\d;]+m", "", text) == render_text(mixed())
