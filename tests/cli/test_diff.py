import json
from pathlib import Path

import pytest

import modelgate
from modelgate.api.policy_diff import diff

STORED = next((Path(__file__).parents[1] / "stored/version-1").iterdir())


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8")


def test_each_change_is_listed_with_its_rank(cli):
    write("old.yaml", "checks: [auc >= 0.8, {check: recall >= 0.7, by: sex}]")
    write("new.yaml", "owner: me\nwhere: age < 60\nchecks: [auc >= 0.75, f1 >= 0.5]")
    result = cli("diff old.yaml new.yaml --format json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["verdict"]) == (1, "looser")
    assert [(each["rank"], each["key"], each["old"], each["new"]) for each in found["changes"]] == [
        ("looser", "where", None, "age < 60"),
        ("looser", "checks", {"check": "auc >= 0.8"}, {"check": "auc >= 0.75"}),
        ("looser", "checks", {"check": "recall >= 0.7", "by": ["sex"]}, None),
        ("tighter", "checks", None, {"check": "f1 >= 0.5"}),
        ("neutral", "owner", None, "me"),
    ]
    assert cli("diff good.yaml strict.yaml").exit_code == 0
    assert cli("diff good.yaml good.yaml").stdout == "NEUTRAL  no change    from good.yaml to good.yaml\n"


def test_a_copy_in_another_folder_is_compared_with_its_own_parent(cli):
    for folder in ("a", "b"):
        write(f"{folder}/gates/p.yaml", "extends: ../base.yaml\ndata: ../p.csv")
        write(f"{folder}/base.yaml", "checks: [auc >= 0.8]")
    assert diff("a/gates/p.yaml", "b/gates/p.yaml").changes == ()
    write("b/base.yaml", "checks: [auc >= 0.7]")
    assert not diff("a/gates/p.yaml", "b/gates/p.yaml")


def test_a_report_stands_for_the_policy_that_it_was_judged_by(cli):
    write("gates/p.yaml", "data: ../p.csv\nchecks: [recall >= 0.7]")
    cli("check -p gates/p.yaml -r auc>=0.6 --report r.json")
    assert cli("diff gates/p.yaml r.json").exit_code == 0
    assert cli("diff r.json gates/p.yaml").exit_code == 1
    report = modelgate.check(policy="gates/p.yaml")
    assert diff(report, "gates/p.yaml").changes == diff(report.to_dict(), report).changes == ()


def test_a_secret_is_no_change_from_a_report_and_is_never_shown(cli):
    for name in ("hunter2", "hunter3"):
        write(f"{name[-1]}.yaml", f"data: https://host/p.csv?sig={name}\nchecks: [recall >= 0.7]")
    cli("check p.csv -p 2.yaml --report r.json")
    assert cli("diff r.json 2.yaml").exit_code == 0
    for output in ("text", "markdown", "json"):
        result = cli(f"diff 2.yaml 3.yaml --format {output}")
        assert result.exit_code == 1
        assert "hunter" not in result.output


def test_a_policy_may_be_json(cli):
    write("policy.json", '{"checks": ["recall >= 0.7"]}')
    assert cli("diff policy.json good.yaml").exit_code == 0


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (STORED.read_text("utf-8"), "holds no policy"),
        ('{"schema_version": 1, "gates": []}', "several gates"),
        ('{"schema_version": 2}', "this version"),
        ('{"schema_version": 1, "resolved_policy": {"new": 1}}', 'r.json: in its policy: Unknown key "new"'),
        ('{"schema_version": 1, "resolved_policy": {}}', "no checks"),
        ('{"schema_version": 1, "res', "r.json"),
        ("", "r.json"),
    ],
    ids=range(7),
)
def test_what_cannot_be_compared_is_refused(cli, text, says):
    write("r.json", text)
    for result in (cli("diff r.json good.yaml"), cli("diff good.yaml r.json")):
        assert result.exit_code == 2
        assert says in result.stderr


def test_users_text_stays_text(cli):
    write("new.yaml", json.dumps({"owner": "\x1b[2J\n```\n@all ##[error]", "checks": ["recall >= 0.7"]}))
    shown = r"+ owner: \x1b[2J\n```\n@all ##\x5berror]"
    assert cli("diff good.yaml new.yaml").stdout.endswith(f"\n  {shown}\n")
    markdown = cli("diff good.yaml new.yaml --format markdown").stdout
    assert "\n````diff\n" in markdown
    assert markdown.endswith(f"\n{shown}\n````\n")
    assert "##[" not in cli("diff good.yaml new.yaml --format json").stdout
