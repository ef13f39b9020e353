"""Lint warnings, the digest and the JSON Schema."""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import jsonschema
import pytest
import yaml

from modelgate.policy import keys
from modelgate.policy.digest import digest
from modelgate.policy.editor import SCHEMA_FILE, json_schema
from modelgate.policy.lint import warnings
from modelgate.policy.load import load_policy
from modelgate.policy.sql_syntax import FUNCTIONS

TODAY = date(2027, 1, 2)


@pytest.mark.parametrize(
    ("checks", "says"),
    [
        ("recall >= 0", "cannot fail"),
        ("fpr <= 100%", "cannot fail"),
        ("mcc between -1 and 1", "cannot fail"),
        ("auc >= baseline - 100%", "cannot fail"),
        ("auc >= baseline - 1", "cannot fail"),
        ("{check: gap(fpr) <= 1, by: g}", "cannot fail"),
        ("recall > 1", "cannot pass"),
        ("rmse >= 3", "Did you mean <="),
        ("auc < baseline", "Did you mean >="),
        ("{check: ratio(fpr) <= 0.8, by: g}", "Higher is better"),
        ("{check: auc > 0.7, severity: warn}", "No check blocks"),
        ("{check: auc > 0.7, waiver: {until: 2027-01-02, reason: x}}", "No check blocks"),
        ("{check: auc > 0.7, waiver: {until: 2027-01-01, reason: x}}", "ended on 2027-01-01"),
        ("auc > 0.7, {check: f1 > 0.7, waiver: {until: 2028-01-03, reason: x}}", "more than a year"),
        ("{check: auc > 0.7, inconclusive: pass}", "no effect"),
        ("auc > 0.7, recall >= previous - 3%", "fixed bar"),
        ("{check: recall > 0.7, severity: warn}, recall >= previous", "fixed bar"),
        ("auc > 0.7, AUC > 70%", "repeats"),
    ],
)
def test_warnings(load, checks, says):
    (warning,) = warnings(load(f"checks: [{checks}]"), TODAY)
    assert says in warning.message
    assert warning.location.source == "policy.yaml"


@pytest.mark.parametrize(
    "checks",
    [
        "recall > 0, fpr <= 0, prevalence <= 0.5",
        "recall >= 0.7, recall >= previous - 3%",
        "{check: [gap(recall) <= 0.1, ratio(fpr) >= 0.8, ratio(recall, to=a) <= 1.25], by: g}",
        "mape <= 10%, r2 >= 0",
    ],
)
def test_no_warnings(load, checks):
    assert warnings(load(f"checks: [{checks}]"), TODAY) == []


def test_an_unused_baseline(load):
    assert "no rule compares" in warnings(load("baseline: {score: old}\nchecks: [auc > 0.7]"))[0].message


def test_the_digest_ignores_where_things_are_kept(load):
    written = load("extends: company.yaml\ndata: p.csv\nchecks: [AUC ≥ 70%]", company="checks: [f1 > .5]")
    assert digest(written) == digest(load_policy(["f1 > 0.5", "auc >= 0.7"]))
    first, second = ({"data": {"uri": uri, "query": "q"}, "checks": ["f1 > 0.5"]} for uri in "ab")
    assert digest(load_policy(first)) == digest(load_policy(second))


def test_whatever_could_change_a_verdict_changes_the_digest():
    settings = [
        {"name": "a"},
        {"positive": "a"},
        {"threshold": 0},
        {"allow_constant": True},
        {"columns": {"time": "t", "weight": "w"}},
        {"baseline": {"score": "a"}},
        {"read": {"sheet": "a"}},
        {"derive": {"a": "b"}},
        {"where": "a"},
        {"max_missing": 0.1},
        {"label_delay": "1d"},
        {"data": {"uri": "u", "query": "a"}},
        {"data": {"uri": "u", "query": "b"}},
    ]
    options = [
        {},
        {"check": "f1 >= 0.5"},
        {"check": "f1(threshold=0.4) > 0.5"},
        {"severity": "warn"},
        {"by": "day(g)"},
        {"min_rows": 1},
        {"min_class_rows": 1},
        {"expect": None},
        {"expect": "null"},
        {"confidence": 0.9},
        {"inconclusive": "pass"},
        {"where": "a"},
        {"last": "1d"},
        {"waiver": {"until": TODAY, "reason": "a"}},
        {"waiver": {"until": TODAY, "reason": "a", "slice": None}},
    ]
    base = {"columns": {"time": "t"}, "checks": {"check": "f1 > 0.5", "by": "g"}}
    changes = [*settings, *({"checks": base["checks"] | option} for option in options)]
    assert len({digest(load_policy(base | change)) for change in changes}) == len(changes)


def test_the_shipped_schema_is_current():
    assert json.loads(SCHEMA_FILE.read_text()) == json_schema(), "run python -m modelgate.policy.editor"


@pytest.mark.parametrize(
    ("written", "is_valid"),
    [
        ("checks: [auc > 0.7, {check: [f1 > 0.5], by: g, expect: [NO, null, 7]}]", True),
        ("checks: [{check: f1 > 0.5, waiver: {until: '2027-01-01', reason: x}}]", True),
        ("{positive: yes, max_missing: 2%, columns: {id: [a, b]}, data: {uri: u, query: q}}", True),
        ("treshold: 0.5", False),
        ("task: binery", False),
        ("checks: [{check: f1 > 0.5, severity: low}]", False),
        ("checks: [{check: f1 > 0.5, waiver: {reason: x}}]", False),
    ],
)
def test_the_schema_as_an_editor_uses_it(written, is_valid):
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA_FILE.read_text()))
    assert validator.is_valid(yaml.safe_load(written)) is is_valid


def test_the_reference_names_every_key_and_function():
    page = (Path(__file__).parents[2] / "docs/policy.md").read_text(encoding="utf-8")
    sections = [keys.POLICY, keys.CHECK, keys.COLUMNS, keys.READ, keys.WAIVER]
    names = {name for section in sections for name in section}
    assert {name for name in names if f"`{name}`" not in page} == set()
    page = (Path(__file__).parents[2] / "docs/sql.md").read_text(encoding="utf-8")
    assert {name for name in FUNCTIONS if f"`{name}`" not in page} == set()


def test_a_policy_without_sql_loads_without_polars():
    script = (
        "import sys; from modelgate.policy import lint, load;"
        "lint.warnings(load.load_policy(['auc > 0.7'])); sys.exit('polars' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_policy_file_loads_without_pydantic():
    script = (
        "import sys; from modelgate.policy.load import load_policy;"
        "load_policy(sys.argv[1]); sys.exit('pydantic' in sys.modules)"
    )
    policy = Path(__file__).parents[2] / "policies/binary.yaml"
    assert subprocess.run([sys.executable, "-c", script, policy], check=False).returncode == 0


def test_rules_alone_load_without_yaml_or_pydantic():
    script = (
        "import sys; from modelgate.policy.load import load_policy;"
        "load_policy(None, rules=['auc > 0.7']); sys.exit(bool({'yaml', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(("today", "until"), [(TODAY, "2028-01-02"), (date(2028, 2, 29), "2029-02-28")])
def test_a_waiver_may_last_a_whole_year(load, today, until):
    policy = load(f"checks: [auc > 0.7, {{check: f1 > 0.7, waiver: {{until: {until}, reason: x}}}}]")
    assert warnings(policy, today) == []
