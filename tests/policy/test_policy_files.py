from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pytest

import modelgate
from modelgate.errors import PolicyError
from modelgate.metrics import registry
from modelgate.policy.digest import digest
from modelgate.policy.layers import has_data
from modelgate.policy.load import load_policy
from modelgate.policy.model import Baseline, Columns, SliceKey, Waiver
from modelgate.readers.options import Query, ReadOptions

RULE = "checks: [recall >= 0.8]\n"
CLEAN = "positive: fraud\nchecks:\n  - recall >= 0.8\n  - check: auc >= 0.7\n    by: region\n"


def texts(policy):
    return [check.rule.text for check in policy.checks]


def test_every_key(load):
    policy = load("""\
name: nightly
columns: {label: y, score: p, id: [a, b], time: t, weight: w}
positive: NO
threshold: 1e-3
allow_constant: True
baseline: {score: old, threshold: 0.4}
confidence: 90%
inconclusive: pass
read: {encoding: cp1252, separator: tab, decimal: ",", types: {010: text}}
derive: {clipped: greatest(p, 0)}
where: split = 'test'
max_missing: 2%
label_delay: 2w
checks:
  - recall >= 0.8
  - check:
      - auc >= baseline
      - f1 >= 0.5
    name: on
    severity: warn
    by: [region, month(t)]
    min_rows: 010
    min_class_rows: 2e1
    expect: [[NO, 2026-09], {month(t): "null", region: ~}]
    waiver: {slice: [null, 2026-09], until: 2027-03-31, reason: relabelling}
    confidence: off
    inconclusive: block
    where: amount > 0
    last: 30d
""")
    assert policy.columns == Columns(label="y", score="p", id=("a", "b"), time="t", weight="w")
    assert (policy.name, policy.positive, policy.threshold) == ("nightly", "NO", 0.001)
    assert policy.allow_constant
    assert policy.baseline == Baseline(Columns(score="old"), threshold=0.4)
    assert policy.read == ReadOptions("cp1252", separator="\t", decimal=",", types={"010": "text"})
    assert (policy.derive, policy.where) == ({"clipped": "greatest(p, 0)"}, "split = 'test'")
    assert (policy.max_missing, policy.label_delay) == (0.02, timedelta(days=14))
    assert [str(check.location) for check in policy.checks] == [f"policy.yaml:{n}" for n in (15, 17, 18)]
    plain, _, last = policy.checks
    assert (plain.confidence, plain.inconclusive_passes, plain.severity) == (0.9, True, "error")
    assert (last.confidence, last.inconclusive_passes, last.severity, last.name) == (
        None,
        False,
        "warn",
        "on",
    )
    assert last.by == (SliceKey("region"), SliceKey("t", "month"))
    assert (last.min_rows, last.min_class_rows, last.where, last.last.days) == (10, 20, "amount > 0", 30)
    assert last.expect == (("NO", "2026-09"), (None, "null"))
    assert last.waivers == (Waiver(date(2027, 3, 31), "relabelling", (None, "2026-09")),)


@pytest.mark.parametrize(
    ("written", "scores"),
    [("{no: p0, 1: p1}", {"no": "p0", "1": "p1"}), ("[a, b]", ("a", "b")), ("p_*", "p_*")],
)
def test_many_classes(load, written, scores):
    policy = load(f"""\
task: multiclass
columns:
  scores: {written}
checks:
  - check: recall(class=each) >= 0.5
    by: g
    waiver:
      - {{slice: [EU, fox], until: 2027-01-01, reason: rare}}
      - {{until: 2026-01-01, reason: new}}
""")
    assert policy.columns["scores"] == scores
    assert [waiver.slice for waiver in policy.checks[0].waivers] == [("EU", "fox"), None]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace(": ", ":\t").replace(" >= ", "\t>=\t"),
        f"---\n# a comment\n{CLEAN}...\n",
        '{"checks": ["recall ≥ 80%", {"by": ["region"], "check": "AUC>=.7"}], "positive": "fraud"}',
    ],
)
def test_a_file_as_people_save_it(load, saved):
    assert digest(load(saved)) == digest(load(CLEAN))


def test_commas_in_brackets_do_not_split_a_value(load):
    policy = load("""\
name: größe ≥
checks: [cost(fp=4,fn=x) <= 6, {check: cost(fp=4,
  fn=x) <= 7, by: g, expect: [a (b, c]}, auc > 0.5]
""")
    assert texts(policy) == ["cost(fn=x, fp=4) <= 6", "cost(fn=x, fp=4) <= 7", "auc > 0.5"]
    assert policy.checks[1].expect == (("a (b",), ("c",))


def test_aliases(load):
    policy = load("checks:\n- {check: auc > 0.5, by: &keys [a, b]}\n- {check: f1 > 0.5, by: *keys}")
    assert policy.checks[1].by == (SliceKey("a"), SliceKey("b"))


def test_all_problems_come_together_in_order(refusal):
    lines = refusal("""\
checks:
  - recal >= 0.8
  - check: precision >= 80
    severty: warn
treshold: 0.9
positive: a
positive: b
""")
    assert [line.split(": ")[0] for line in lines] == [f"policy.yaml:{n}" for n in (2, 3, 4, 5, 7)]


@pytest.mark.parametrize(
    ("written", "says"),
    [
        ("treshold: 0.9", 'Did you mean "threshold"'),
        ("by: region", "on one check"),
        ("label: y", 'under "columns"'),
        ("- auc >= 0.5", "Not valid YAML"),
        ("auc >= 0.5: x", "list item"),
        ("checks: [auc > 0.5]", "given twice, first on line 1"),
        ("threshold:", "No value"),
        ("columns:", "No value"),
        ("positive: ~", "null is not a value"),
        ("positive: [a, b]", "one value"),
        ("positive: “fraud”", "straight quotes"),
        ("positive: !!python/name:os.getcwd x", "tags"),
        ("positive: a\x00", "control character"),
        ("\tpositive: a", "not tabs"),
        ("---", "one YAML document"),
        ("allow_constant: yes", "neither true nor false"),
        ("confidence: 95", "Did you mean 95%"),
        ("confidence: 0.05", "in [0.5, 1)"),
        ("confidence: 1", "in [0.5, 1)"),
        ("inconclusive: warn", '"block", "pass"'),
        ("max_missing: 100%", "in [0, 1)"),
        ("task: multi-class", 'Did you mean "multiclass"'),
        ("baseline: champion", "Its keys are score"),
        ("columns: {scores: *p}", "Quote text"),
        ("columns: {scores: p}", "pattern"),
        ("columns: {quantiles: {90: p90}}", "in (0, 1)"),
        ("columns: {target: y}", 'Use "label"'),
        ("columns: {label: y, score: Y}", "both the truth"),
        ("columns: {prediction: label}", "both the truth"),
        ("baseline: {prediction: label}", "both the truth"),
        ("baseline: {where: model = 'old'}", 'role "id"'),
        ("baseline: {prediction: old, threshold: 0.3}", "only one"),
        ("label_delay: 14d", 'role "time"'),
        ("label_delay: 14", "not a duration"),
        ("read: {encoding: klingon}", "not an encoding"),
        ("read: {separator: ab}", "one ASCII character"),
        ("read: {types: {zip: string}}", '"text", "number"'),
        ("derive: {z: sum(a)}", "derive.z"),
        ("where: 1 = 1", "reads no column"),
        ("data: []", "Expected a path"),
        ("data: {uri: x}", '"query" is missing'),
    ],
)
def test_a_bad_setting_is_one_located_problem(refusal, written, says):
    (line,) = refusal(f"{RULE}{written}\n")
    assert line.startswith("policy.yaml:2: ")
    assert says in line


@pytest.mark.parametrize(
    ("written", "says"),
    [
        ("", "Each check is a rule"),
        ("recall: 0.8", "not a colon"),
        ("recall: >= 0.8", "no colon"),
        ("share(where=\"note = 'a: b'\") >= 0.5", "in quotes"),
        ("{by: g}", '"check" is missing'),
        ("{check: [], by: g}", "No value"),
        ("{check: auc > 0.5, name: f(a, b): c}", 'Unknown key "b)"'),
        ("{check: gap(auc) < 0.1}", 'needs "by"'),
        ("{check: gap(auc) < 0.1, by: }", "No value"),
        ("{check: auc > 0.5, min_rows: 9}", "rows >= 9"),
        ("{check: auc > 0.5, expect: [a]}", 'This is about slices, so it needs "by"'),
        ("{check: auc > 0.5, by: [g, g]}", "twice"),
        ("{check: auc > 0.5, by: hour(t)}", "day, week"),
        ("{check: auc > 0.5, by: g, min_rows: 5%}", "whole number"),
        ("{check: auc > 0.5, by: [g, h], expect: [[a]]}", "one value for each"),
        ("{check: auc > 0.5, by: g, expect: [{h: a}]}", 'has the keys "g"'),
        ("{check: ratio(auc, to=a) > 0.5, by: [g, h]}", "one value for each"),
        ("{check: rmse < 1, by: g, min_class_rows: 5}", "binary and multiclass"),
        ("{check: auc > 0.5, waiver: {until: 2027-01-01}}", '"waiver.reason" is missing'),
        ("{check: auc > 0.5, waiver: {reason: x}}", '"waiver.until" is missing'),
        ("{check: auc > 0.5, waiver: {until: 01/02/2027, reason: x}}", "year-month-day"),
        ("{check: auc > 0.5, waiver: {until: 2027-01-01, reason: x, slice: a}}", 'needs "by"'),
        ("{check: auc > 0.5, by: g, waiver: {until: 2027-01-01, reason: x, slice: }}", "Write null"),
        ("{check: gap(auc) < 1, by: g, waiver: {until: 2027-01-01, reason: x, slice: a}}", "one result"),
        ("{check: auc > 0.5, last: 7d}", 'role "time"'),
        ("mcc > naive", "cannot be compared with naive"),
        ("staleness < 1d", 'role "time"'),
        ("mase < 1", 'role "time"'),
        ("prevalence > baseline", "reads no output"),
        ("rows > naive", "reads no output"),
    ],
)
def test_a_bad_check_is_one_located_problem(refusal, written, says):
    (line,) = refusal(f"checks:\n  - {written}\n")
    assert line.startswith("policy.yaml:2: ")
    assert says in line


@pytest.mark.parametrize(
    ("written", "says"),
    [
        ("", "no checks"),
        ("checks: []", "no checks"),
        ("checks:", "No rule"),
        ("- recall >= 0.8", 'under "checks:"'),
        ("checks:\n  - recall >= 0.8\n    by: g", '"- check: RULE"'),
        ("checks: [recall >= 0,8]", "decimal comma"),
        ("checks: [recall >= 0.8, rmse <= 1]", "task: regression"),
        ("threshold: 0.5\ncolumns: {prediction: p}\n" + RULE, "only one"),
        ("threshold: 0.5\nchecks: [rmse <= 1]", "binary and multilabel"),
        ("positive: a\nchecks: [rmse <= 1]", "binary tasks"),
        ("columns: {lower: a}\nchecks: [coverage > 0.8]", 'role "upper"'),
        ("task: multiclass\nchecks: [log_loss < 1]", 'role "scores"'),
        ("name: é\n".encode("cp1252"), "policy.yaml:1: This is not UTF-8"),
        pytest.param("#" * 1_000_001, "1,000,000 bytes", id="size"),
        pytest.param("checks: " + "[" * 20 + "]" * 20, "16 deep", id="depth"),
        pytest.param("a: &a [*a]", "no anchor", id="recursion"),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "aliases expanded",
            id="expansion",
        ),
    ],
)
def test_a_bad_policy(refusal, written, says):
    (line,) = refusal(written)
    assert says in line


def test_a_gate_without_labels_may_predict_into_a_column_called_label(load):
    assert load("columns: {prediction: label}\nchecks: [rows > 5]").columns["prediction"] == "label"


@pytest.mark.parametrize(
    ("feature", "written", "says"),
    [
        ("by", "checks: [{check: auc > 0.5, by: g}]", "cannot be sliced"),
        ("weight", "columns: {weight: w}\nchecks: [auc > 0.5]", "cannot take weights"),
        ("baseline", "checks: [auc > baseline]", "cannot be compared"),
        ("confidence", "confidence: 0.9\nchecks: [auc > 0.5]", "confidence: off"),
    ],
)
def test_what_a_metric_cannot_do_is_refused(monkeypatch, refusal, feature, written, says):
    limited = replace(registry.find("auc")[0], cannot=frozenset({feature}))
    monkeypatch.setattr(registry, "find", lambda name: [limited])
    (line,) = refusal(written)
    assert says in line


def test_the_task_is_inferred():
    assert load_policy(["rows > 5", "rmse < 1"]).task.name == "regression"
    assert load_policy(["rows > 5"], columns={"target": "y"}).task.name == "regression"
    assert load_policy(["rows > 5"]).task.name == "binary"


def test_python_values():
    waiver = {"until": date(2027, 1, 1), "reason": "x", "slice": False}
    check = {
        "check": "auc > 0.5",
        "by": "g",
        "expect": (None, 7),
        "waiver": waiver,
        "last": timedelta(hours=3),
    }
    policy = load_policy(
        {"positive": 1, "threshold": 1e-7, "data": Path("p.csv"), "columns": {"time": "t"}, "checks": [check]}
    )
    assert (policy.positive, policy.threshold, policy.data, policy.path) == ("1", 1e-7, ("p.csv",), None)
    assert policy.checks[0].expect == ((None,), ("7",))
    assert policy.checks[0].waivers == (Waiver(date(2027, 1, 1), "x", ("false",)),)
    assert policy.checks[0].last == timedelta(hours=3)


def test_other_sources():
    assert texts(load_policy("recall >= 0.8")) == ["recall >= 0.8"]
    assert load_policy(None, require_checks=False).checks == ()
    endless = []
    endless.append(endless)
    for source, says in [
        (7, "type int"),
        ("absent.yaml", "No such file"),
        (endless, "deep"),
        (CLEAN, "YAML text"),
    ]:
        with pytest.raises(PolicyError, match=says):
            load_policy(source)


@pytest.mark.parametrize("prepare", [dict, load_policy])
def test_extra_rules_and_columns(prepare):
    source = prepare({"confidence": 0.9, "columns": {"label": "y", "score": "p"}, "checks": ["auc > 0.5"]})
    policy = load_policy(source, rules=["f1 > 0.5"], columns={"score": "q", "label": None})
    assert policy.columns == Columns(label="y", score="q")
    assert policy.checks[1].confidence == 0.9
    assert [check.location.source for check in policy.checks] == ["policy", "-r"]
    with pytest.raises(PolicyError, match=r"^--score: .*both the truth"):
        load_policy(source, columns={"score": "y"})


def test_data_is_relative_to_the_policy(tmp_path):
    path = tmp_path / "gate.yaml"
    path.write_text(RULE + "data: [a/*.csv, s3://bucket//p.csv, '-']")
    assert load_policy(path).data == (str(tmp_path / "a/*.csv"), "s3://bucket//p.csv", "-")


def test_a_database(load):
    assert load(RULE + "data: {uri: ${DB}, query: select 1}").data == Query("${DB}", "select 1")


@pytest.mark.parametrize(
    "written",
    [
        "data: {uri: postgres://me:a,hunter2@host/db, query: q}",
        "data: {url: postgres://me:hunter2@host/db, query: q}",
        "data: {uri: [postgres://me:hunter2@host/db], query: q}",
        'data: {uri: "postgres://me:hunter2@host/db, query: q}',
        "data: {uri:postgres://me:hunter2@host/db}",
        "uri: postgres://me:hunter2@host/db",
        "task: postgres://me:hunter2@host/db",
        "extends: https://me:hunter2@host/p.yaml",
    ],
)
def test_no_error_shows_a_password(refusal, written):
    assert "hunter2" not in "".join(refusal(RULE + written))


def test_terminal_codes_are_shown_as_text(refusal):
    assert '"\\x1b[2J"' in refusal(RULE + '"\\e[2J": 1')[0]


@pytest.mark.parametrize(
    ("written", "expected"), [(RULE, False), ("data: p.csv", True), ("a: [", True), ("dta: p.csv", True)]
)
def test_has_data(tmp_path, written, expected):
    (tmp_path / "a.yaml").write_text(written)
    (tmp_path / "b.yaml").write_text("extends: a.yaml")
    assert has_data(tmp_path / "a.yaml") is has_data(tmp_path / "b.yaml") is expected


def test_an_output_derived_from_the_truth_alone_is_refused_with_the_table(load):
    report = modelgate.check({"label": [0, 1]}, load("derive: {prediction: label}\n" + RULE))
    assert report.exit_code == 3
    assert "truth" in str(report)
