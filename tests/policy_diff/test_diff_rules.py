"""How each kind of change is ranked."""

import pytest
import yaml

from modelgate.api.policy_diff import diff
from modelgate.policy import keys
from modelgate.policy_diff.checks import CHECK_RULES
from modelgate.policy_diff.settings import SETTING_RULES
from modelgate.tasks import registry

LOOSER, TIGHTER, NEUTRAL = "looser", "tighter", "neutral"
# The verdicts from the first policy to the second, and back.
TIGHTENED, SAME, UNRANKED = (TIGHTER, LOOSER), (NEUTRAL, NEUTRAL), (LOOSER, LOOSER)


def both_ways(old, new):
    return diff(old, new).verdict, diff(new, old).verdict


def policy(settings="", checks="auc >= 0.8"):
    return {"columns": {"time": "at"}} | yaml.load(f"{{checks: [{checks}], {settings}}}", yaml.BaseLoader)


def test_every_key_has_a_rule():
    # A resolved policy has no `extends`, and the other two have modules of their own.
    assert {*SETTING_RULES, "extends", "checks", "schema"} == set(keys.POLICY)
    assert set(CHECK_RULES) == set(keys.CHECK)
    assert set(WAIVER_CHANGES) == set(keys.WAIVER)
    assert set(READ_CHANGES) == set(keys.READ)
    assert keys.BASELINE.keys() - keys.COLUMNS.keys() == {"data", "threshold", "where"}


@pytest.mark.parametrize(
    ("old", "new", "verdicts"),
    [
        ("auc >= 0.8", "ROC_AUC ≥ 80%", SAME),
        ("auc >= 0.8, f1 > 0.5", "f1 > 0.5, auc >= 0.8, auc >= 0.7", SAME),
        ("auc >= 0.8", "auc >= 0.81", TIGHTENED),
        ("auc >= 0.8", "auc > 0.8", TIGHTENED),
        ("auc > 0.8", "auc >= 0.81", TIGHTENED),
        ("fpr <= 0.1", "fpr < 0.1", TIGHTENED),
        ("auc >= 0.8", "auc <= 0.9", UNRANKED),
        ("auc >= 0.8", "auc >= 0.8, f1 >= 0.5", TIGHTENED),
        ("auc >= 0.8", "auc between 0.8 and 0.99", TIGHTENED),
        ("auc between 0.7 and 0.9", "auc >= 0.7, auc <= 0.9", SAME),
        ("auc between 0.7 and 0.9", "auc between 0.8 and 0.95", UNRANKED),
        ("fbeta(beta=2) >= 0.5", "fbeta(beta=3) >= 0.6", UNRANKED),
        ("share(where='a<1') <= 0.1", "share(where='(a < 1)') <= 0.1", SAME),
        ("psi(column=a) <= 0.2", "psi(column='*') <= 0.2", UNRANKED),
        ("psi(column='*') <= 0.2", "psi(column='*') <= 0.1", TIGHTENED),
        ("auc >= 0.5", "estimated(auc) >= 0.5", UNRANKED),
        ("auc >= 0.5", "auc >= baseline", UNRANKED),
        ("auc >= baseline", "auc >= reference", UNRANKED),
        ("auc >= reference - 0.02", "auc >= reference - 0.01", TIGHTENED),
        ("brier <= baseline + 2%", "brier <= baseline + 1%", TIGHTENED),
        # An AUC is at most 1, so 1% of it is at most 0.01. A log loss has no such limit.
        ("auc >= baseline - 0.01", "auc >= baseline - 1%", TIGHTENED),
        ("auc >= baseline - 0.01", "auc >= baseline - 2%", UNRANKED),
        ("log_loss <= baseline + 5", "log_loss <= baseline + 1%", UNRANKED),
        ("auc >= baseline + 0.01", "auc >= baseline + 50%", UNRANKED),
    ],
)
def test_rules(old, new, verdicts):
    assert both_ways(policy(checks=old), policy(checks=new)) == verdicts


@pytest.mark.parametrize(
    ("old", "new", "verdicts"),
    [
        ("", "name: a, owner: b, description: c", SAME),
        ("severity: warn", "", TIGHTENED),
        ("", "by: a", UNRANKED),
        ("by: a", "by: [a, b]", UNRANKED),
        ("by: [a, b], expect: [[1, 2]]", "by: [b, a], expect: [[2, 1]]", SAME),
        ("by: [a, b], expect: [[1, 2]]", "by: [b, a], expect: [[1, 2]]", UNRANKED),
        ("by: a, expect: x", "by: a, expect: [x, y]", TIGHTENED),
        ("by: a, min_rows: 10", "by: a, min_rows: 20", UNRANKED),
        ("by: a", "by: a, min_class_rows: 20", UNRANKED),
        ("where: a>1", "where: a > 1", SAME),
        ("where: a > 1", "where: a > 2", UNRANKED),
        ("last: 7d", "last: 1w", SAME),
        ("last: 7d", "last: 8d", UNRANKED),
        ("", "confidence: 0.9", TIGHTENED),
        ("confidence: 0.9", "confidence: 0.99", TIGHTENED),
        ("confidence: 0.99, inconclusive: pass", "confidence: 0.9", TIGHTENED),
        ("confidence: 0.99, inconclusive: pass", "confidence: 0.9, inconclusive: pass", TIGHTENED),
        ("", "inconclusive: pass", SAME),
        ("last: 365d", "watch: day", UNRANKED),
        ("watch: day", "watch: week", UNRANKED),
        ("watch: day, inconclusive: pass", "watch: day", TIGHTENED),
    ],
)
def test_options(old, new, verdicts):
    assert both_ways(*(policy(checks=f"{{check: auc >= 0.8, {each}}}") for each in (old, new))) == verdicts


def test_passing_what_is_inconclusive_is_looser_than_no_confidence():
    lenient = {"confidence": 0.95, "inconclusive": "pass", "checks": ["auc >= 0.8"]}
    assert both_ways(lenient, ["auc >= 0.8"]) == TIGHTENED


@pytest.mark.parametrize(
    ("old", "new", "verdicts"),
    [
        ("recall >= 0.9", "recall >= 0.99", TIGHTENED),
        ("recall >= 0.9", "recall >= 1", UNRANKED),
        ("mean(column=a) <= 0.1", "mean(column=a) <= 0", UNRANKED),
        ("positives >= 10", "positives >= 20", TIGHTENED),
        ("auc >= baseline - 0.02", "auc >= baseline", TIGHTENED),
        ("auc >= baseline - 2%", "auc >= baseline - 1%", UNRANKED),
    ],
)
def test_rules_under_confidence(old, new, verdicts):
    assert both_ways(policy("confidence: 0.95", old), policy("confidence: 0.95", new)) == verdicts


WAIVER_CHANGES = {
    "until": ("2030-01-30", TIGHTENED),
    "slice": ("EU", TIGHTENED),
    "reason": ("another", SAME),
    "approved_by": ("Ana", SAME),
}


@pytest.mark.parametrize("key", WAIVER_CHANGES)
def test_waivers(key):
    value, verdicts = WAIVER_CHANGES[key]
    plain, waiver = {"check": "auc >= 0.8", "by": "region"}, {"until": "2030-01-31", "reason": "new"}
    changed = [plain | {"waiver": waiver | {key: value}}]
    assert both_ways([plain | {"waiver": waiver}], changed) == verdicts
    assert both_ways(changed, [plain]) == TIGHTENED


WARNING = "{check: precision >= 0.9, severity: warn}"
WATCH = "{check: recall >= 0.8, watch: day}"
ON_REFERENCE = WATCH.replace("0.8", "reference")


@pytest.mark.parametrize(
    ("settings", "old", "new", "verdicts"),
    [
        ("", WARNING, WARNING.replace("0.9", "0.1"), SAME),
        ("", "recall >= 0.5", f"recall >= 0.5, {WARNING}", SAME),
        ("", "auc >= 0.5", "auc >= 0.5, {check: mean(column=a) <= 1, severity: warn}", (NEUTRAL, LOOSER)),
        (
            "",
            "recall >= 0.5",
            "recall >= 0.5, {check: regressions <= 0.1, severity: warn}",
            (NEUTRAL, LOOSER),
        ),
        ("", "fn <= 5", f"fn <= 5, {WARNING}", SAME),
        ("columns: {seed: run}", "fn <= 5", f"fn <= 5, {WARNING}", (NEUTRAL, LOOSER)),
        ("", "rows <= 100", "rows <= 100, auc >= 0.5", TIGHTENED),
        ("max_missing: 0.1", "rows >= 100", "rows >= 100, auc >= 0.5", TIGHTENED),
        ("max_missing: 0.1", "rows <= 100", "rows <= 100, auc >= 0.5", UNRANKED),
        ("", WATCH, WATCH.replace("0.8", "0.9"), UNRANKED),
        ("", WATCH, f"{WATCH}, auc >= 0.5", TIGHTENED),
        ("", WATCH, f"{WATCH}, {{check: auc >= 0.5, watch: day}}", UNRANKED),
        ("", "auc >= 0.5", f"{WATCH}, auc >= 0.5", TIGHTENED),
    ],
)
def test_checks_among_others(settings, old, new, verdicts):
    assert both_ways(policy(settings, old), policy(settings, new)) == verdicts


@pytest.mark.parametrize(
    ("checks", "old", "new", "verdicts"),
    [
        ("auc >= 0.8", "", "owner: a, description: b, model: c, name: d, history: e, drift_from: f", SAME),
        ("auc >= previous", "name: a", "name: b", UNRANKED),
        ("auc >= previous", "history: a", "history: b", UNRANKED),
        ("auc >= reference", "drift_from: a", "drift_from: b", UNRANKED),
        ("psi(column=a) <= 1", "drift_from: a", "drift_from: b", UNRANKED),
        ("estimated(auc) >= 0.8", "drift_from: a", "drift_from: b", UNRANKED),
        ("auc >= 0.8", "data: a", "data: ./a", SAME),
        ("auc >= 0.8", "data: a", "data: [a, b]", UNRANKED),
        ("auc >= 0.8", "data: 'https://a/b?day=1'", "data: 'https://a/b?day=2'", UNRANKED),
        ("auc >= 0.8", "data: {uri: a, query: b}", "data: {uri: a, query: c}", UNRANKED),
        ("auc >= 0.8", "data: {uri: a, query: b}", "data: {uri: c, query: b}", UNRANKED),
        ("auc >= 0.8", "", "labels: a", UNRANKED),
        ("auc >= 0.8", "", "where: a < 60", UNRANKED),
        ("auc >= 0.8", "where: a<60", "where: a < 60", SAME),
        ("auc >= 0.8", "", "label_delay: 1d", UNRANKED),
        ("auc >= 0.8", "", "positive: a", UNRANKED),
        ("auc >= 0.8", "", "match: row", UNRANKED),
        ("f1 >= 0.8", "", "threshold: 0", UNRANKED),
        ("accuracy >= 0.8", "", "task: multiclass", UNRANKED),
        ("auc >= 0.8", "allow_constant: true", "", TIGHTENED),
        ("auc >= 0.8", "max_missing: 1%", "", TIGHTENED),
        ("auc >= 0.8", "", "confidence: 0.95", TIGHTENED),
        ("auc >= 0.8", "", "false_alarms: 1%", SAME),
        (WATCH, "false_alarms: 1%", "", TIGHTENED),
        (ON_REFERENCE, "false_alarms: 1%", "", UNRANKED),
        ("auc >= 0.8", "", "baseline: {data: a, threshold: 0.3}", SAME),
        ("auc >= 0.8", "", "baseline: {score: a}", (NEUTRAL, LOOSER)),
        ("f1 >= 0.8", "", "baseline: {score: prediction}", UNRANKED),
        ("psi(column='*') <= 1", "", "baseline: {score: a}", UNRANKED),
        ("auc >= baseline", "baseline: {score: a}", "baseline: {score: b}", UNRANKED),
        ("auc >= baseline", "baseline: {data: a}", "baseline: {data: b}", UNRANKED),
        ("auc >= 0.8", "", "derive: {a: b + 1}", SAME),
        ("auc >= 0.8", "", "derive: {Score: label}", UNRANKED),
        ("mean(column='f_*') <= 1", "", "derive: {f_1: 0}", UNRANKED),
        ("auc >= 0.8", "derive: {a: b, score: a}", "derive: {a: c, score: a}", UNRANKED),
        ("auc >= 0.8", "derive: {a: b, score: a}", "derive: {score: a, a: b}", UNRANKED),
        ("auc >= 0.8", "derive: {a: b, score: c}", "derive: {score: c, a: b}", SAME),
        ("auc >= 0.8", "schema: {columns: {a: {}}}", "schema: {columns: {a: {}}}, derive: {a: 1}", UNRANKED),
    ],
)
def test_settings(checks, old, new, verdicts):
    assert both_ways(policy(old, checks), policy(new, checks)) == verdicts


READ_CHANGES = {
    "encoding": "cp1252",
    "sheet": "b",
    "records": "a.b",
    "separator": ";",
    "decimal": ",",
    "types": {"a": "text"},
    "time_format": "%Y",
}


@pytest.mark.parametrize("key", READ_CHANGES)
def test_reading_files_in_another_way_cannot_be_ranked(key):
    assert both_ways(policy(), policy() | {"read": {key: READ_CHANGES[key]}}) == UNRANKED


@pytest.mark.parametrize("task", registry.BUILT_IN.values(), ids=str)
def test_another_column_for_any_role_cannot_be_ranked(task):
    for name, role in task.roles.items():
        shapes = {"classes": lambda column: f"{column}*", "quantiles": lambda column: {0.5: column}}
        old, new = (
            {
                "task": task.name,
                "columns": {name: shapes.get(role.shape, str)(column)},
                "checks": "count >= 1",
            }
            for column in "ab"
        )
        assert [(each.rank, each.key) for each in diff(old, new).changes] == [(LOOSER, f"columns.{name}")]


@pytest.mark.parametrize(
    ("old", "new", "verdicts"),
    [
        ("{columns: {a: {}}}", "{columns: {a: {}, b: {}}}", TIGHTENED),
        ("{columns: {a: {}, b: {}}}", "[{columns: {b: {}}}, {columns: {a: {}}}]", SAME),
        ("{columns: {a: {nullable: true}}}", "{columns: {a: {}}}", TIGHTENED),
        ("{columns: {a: {required: false}}}", "{columns: {a: {}}}", TIGHTENED),
        ("{columns: {a: {}}}", "{columns: {a: {unique: true}}}", TIGHTENED),
        ("{columns: {a: {}}}", "{columns: {a: {regex: true}}}", UNRANKED),
        ("{columns: {a: {ge: 1}}}", "{columns: {a: {ge: 1, dtype: int64}}}", TIGHTENED),
        ("{columns: {a: {dtype: int64, coerce: true}}}", "{columns: {a: {dtype: int64}}}", TIGHTENED),
        ("{columns: {a: {dtype: str}}}", "{columns: {a: {dtype: int64}}}", UNRANKED),
        ("{columns: {a: {ge: 9}}}", "{columns: {a: {ge: 18}}}", TIGHTENED),
        ("{columns: {a: {ge: 9}}}", "{columns: {a: {gt: 9}}}", TIGHTENED),
        ("{columns: {a: {le: 9}}}", "{columns: {a: {lt: 9}}}", TIGHTENED),
        ("{columns: {a: {le: 2027-01-01}}}", "{columns: {a: {le: 2026-01-01}}}", TIGHTENED),
        ("{columns: {a: {ge: 1, le: 9}}}", "{columns: {a: {in_range: [1, 9]}}}", SAME),
        ("{columns: {a: {isin: [x, y]}}}", "{columns: {a: {isin: [x]}}}", TIGHTENED),
        ("{columns: {a: {notin: [x]}}}", "{columns: {a: {notin: [x, y]}}}", TIGHTENED),
        ("{columns: {a: {str_length: [1, 9]}}}", "{columns: {a: {str_length: [1, 10]}}}", UNRANKED),
        ("{columns: {a: {str_matches: x}}}", "{columns: {a: {str_matches: y}}}", UNRANKED),
        ("{columns: {a: {ge: {value: 1, raise_warning: true}}}}", "{columns: {a: {ge: 1}}}", TIGHTENED),
        ("{columns: {a: {}}}", "{columns: {a: {}}, strict: true, ordered: true}", TIGHTENED),
        ("{columns: {a: {}}, strict: true}", "{columns: {a: {}, b: {}}, strict: true}", UNRANKED),
        ("{columns: {a: {}}}", "{columns: {a: {}}, unique: [a, b]}", TIGHTENED),
        ("{columns: {a: {}}}", "{columns: {a: {}}, checks: {ge: 0}}", TIGHTENED),
    ],
)
def test_schemas(old, new, verdicts):
    assert both_ways(policy(f"schema: {old}"), policy(f"schema: {new}")) == verdicts
