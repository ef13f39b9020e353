import pytest

from modelgate.policy.load import load_policy
from modelgate.policy.model import Columns

PARENT = "checks: [recall >= 0.9]\n"
CHILD = "extends: company.yaml\ncolumns: {time: t}\n"


def test_inherited_checks_come_first_and_keep_their_own_terms(load):
    policy = load(
        "extends: team.yaml\ninconclusive: pass\nchecks: [{check: recall >= 0.1, severity: warn}]",
        team="extends: company.yaml\nconfidence: 0.9\nchecks: [auc >= 0.7]",
        company=PARENT,
    )
    assert [(str(c.location), c.confidence, c.inconclusive_passes, c.severity) for c in policy.checks] == [
        ("company.yaml:1", None, False, "error"),
        ("team.yaml:3", 0.9, False, "error"),
        ("policy.yaml:3", 0.9, True, "warn"),
    ]


def test_a_child_describes_its_own_table(load):
    policy = load(
        "extends: company.yaml\ncolumns: {score: p}\nthreshold: 0.3\nwhere: split = 'test'\n"
        "max_missing: 2%\nderive: {b: a + 1}\nread: {sheet: x}",
        company=PARENT
        + "name: all\ncolumns: {label: y, score: s}\nderive: {a: x * 2}\nread: {encoding: cp1252}",
    )
    assert policy.columns == Columns(label="y", score="p")
    assert (policy.threshold, policy.where, policy.max_missing) == (0.3, "split = 'test'", 0.02)
    assert list(policy.derive) == ["a", "b"]
    assert (policy.read.encoding, policy.read.sheet, policy.name) == ("cp1252", "x", None)


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/a.yaml").write_text("extends: b.yaml")
    (tmp_path / "shared/b.yaml").write_text(PARENT + "data: p.csv")
    assert load_policy({"extends": tmp_path / "shared/a.yaml"}).data == (str(tmp_path / "shared/p.csv"),)


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ("allow_constant: false", "allow_constant: true"),
        ("max_missing: 1%", "max_missing: 2%"),
        ("label_delay: 1d", "label_delay: 2d"),
        ("confidence: 0.95", "confidence: 0.9"),
        ("confidence: 0.95", "confidence: off"),
        ("inconclusive: block", "inconclusive: pass"),
    ],
)
def test_a_child_may_tighten_but_not_loosen(load, refusal, strict, loose):
    (line,) = refusal(CHILD + loose, company=PARENT + strict)
    assert line.startswith("policy.yaml:3: ")
    assert "is set at company.yaml:2, and cannot be loosened" in line
    tightened, alone = load(CHILD + strict, company=PARENT + loose), load(CHILD, company=PARENT + strict)
    assert {**vars(tightened), "checks": ()} == {**vars(alone), "checks": ()}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("task: binary", "task: multiclass"),
        ("positive: a", "positive: b"),
        ("threshold: 0.5", "threshold: 0.1"),
        ("where: a = 1", "where: a = 2"),
        ("derive: {a: b}", "derive: {a: c}"),
        ("baseline: {threshold: 0.5}", "baseline: {threshold: 0.9}"),
    ],
)
def test_a_child_may_repeat_but_not_change(load, refusal, first, second):
    assert "cannot be changed" in refusal(CHILD + second, company=PARENT + first)[0]
    assert len(load(CHILD + first, company=PARENT + first).checks) == 1


@pytest.mark.parametrize(
    ("written", "says"),
    [
        ("allow_constant: true", "would loosen"),
        ("where: label = prediction", "could hide failures"),
        ("derive: {easy: abs(score - 0.5) > 0.4}\nwhere: easy", '"score"'),
        ("derive: {label: outcome <> 'paid'}\nwhere: outcome <> 'chargeback'", '"outcome"'),
        ("baseline: {score: champion}\nwhere: champion < 0.5", '"champion"'),
    ],
)
def test_a_child_cannot_hide_failures_from_inherited_checks(refusal, written, says):
    (line,) = refusal(CHILD + written, company=PARENT)
    assert says in line


def test_a_child_cannot_weigh_rows_by_the_models_output(refusal):
    child = "extends: company.yaml\ncolumns: {weight: w}\nderive: {w: 1 - abs(label - prediction)}"
    assert "could hide failures" in refusal(child, company=PARENT)[0]


@pytest.mark.parametrize(
    "rule", ["mean(column=grade) >= 0.9", "share(where=grade < 0.5) <= 1%", "psi(column=grade) <= 0.2"]
)
def test_a_child_cannot_pick_rows_by_what_an_inherited_check_measures(load, refusal, rule):
    (line,) = refusal(CHILD + "where: grade >= 0.9", company=f"checks:\n  - {rule}")
    assert 'picks rows by "grade"' in line
    assert load(CHILD + f"where: grade >= 0.9\nchecks:\n  - {rule}", company=PARENT).where


def test_a_bad_parent(refusal):
    assert refusal(CHILD)[0].startswith('policy.yaml:1: Cannot read the policy "company.yaml"')
    assert refusal(CHILD, company="checks: [recal > 0.5]")[0].startswith("company.yaml:1: ")
    assert "circle" in refusal(CHILD, company="extends: ./policy.yaml")[0]
    chain = {f"p{n}": f"extends: p{n + 1}.yaml" for n in range(20)}
    assert "at most 16" in refusal("extends: p0.yaml", **chain)[0]
