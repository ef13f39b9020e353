import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

CHECK = "check p.csv --model model.bin --report r.json"
VERIFY = "verify r.json --model model.bin"


def refused(result, why):
    return result.exit_code == 1 and why in result.stdout


def test_the_model_and_policy_that_passed(cli):
    cli(f"{CHECK} -p good.yaml")
    Path("same.yaml").write_text("# Moved, and spelt another way.\nchecks: [Sensitivity ≥ 70%]", "utf-8")
    assert [cli(f"{VERIFY} {more}").exit_code for more in ("", "-p good.yaml", "-p same.yaml")] == [0, 0, 0]
    assert refused(cli(f"{VERIFY} -p strict.yaml"), "another policy")
    Path("model.bin").write_bytes(b"Weights")
    assert refused(cli(VERIFY), "another model")
    Path("model.bin").unlink()
    assert refused(cli(VERIFY), "cannot be read")


def test_options_are_part_of_the_policy(cli):
    cli(f"{CHECK} -p good.yaml -r auc>0.6 --score score")
    assert refused(cli(f"{VERIFY} -p good.yaml"), "another policy")
    assert cli(f"{VERIFY} -p good.yaml -r auc>0.6 --score score").exit_code == 0


def test_a_report_that_did_not_pass_or_names_no_model(cli):
    cli(f"{CHECK} -p strict.yaml")
    assert refused(cli(VERIFY), "verdict is fail")
    Path("r.json").write_text(json.dumps(json.loads(Path("r.json").read_text()) | {"verdict": "pass"}))
    assert refused(cli(VERIFY), "its checks do not")
    cli("check p.csv -p good.yaml --report r.json")
    assert refused(cli(VERIFY), "records no model")


@pytest.mark.parametrize(
    "text", [b"", b"[]", b'{"schema_version": 1, "verdict": "pass"}', b"\xff{", b"[" * 99_999]
)
def test_a_damaged_report(cli, text):
    Path("r.json").write_bytes(text)
    assert refused(cli(VERIFY), "damaged")


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda folder: (folder / "a").touch(), 0),
        (lambda folder: (folder / "a").rename(folder / "b"), 1),
        (lambda folder: (folder / "inner" / "c").write_text("3"), 1),
        (lambda folder: (folder / ".hidden").touch(), 1),
    ],
)
def test_a_folder_is_its_files_names_and_bytes(cli, change, code):
    Path("model/inner").mkdir(parents=True)
    Path("model/a").write_text("1")
    Path("model/inner/c").write_text("2")
    cli("check p.csv -p good.yaml --model model --report r.json")
    change(Path("model").rename("deployed"))
    assert cli("verify r.json --model deployed").exit_code == code


@pytest.mark.parametrize(
    ("hours_ago", "why"), [(0, None), (167, None), (169, "more than 7d ago"), (-1, "in the future")]
)
def test_only_a_recent_pass_is_fresh(cli, hours_ago, why):
    cli(f"{CHECK} -p good.yaml --now {(datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()}")
    result = cli(f"{VERIFY} --max-age 1w")
    assert refused(result, why) if why else result.exit_code == 0
    assert cli(VERIFY).exit_code == 0


def test_an_age_needs_a_unit(cli):
    cli(f"{CHECK} -p good.yaml")
    result = cli(f"{VERIFY} --max-age 7")
    assert result.exit_code == 2
    assert '--max-age: "7" is not a duration' in result.stderr
    assert refused(cli(f"{VERIFY} --max-age 0s"), "more than 0d ago")


def test_it_lists_what_was_let_through(cli):
    Path("p.csv").write_text("label,prediction,site\n1,1,a\n0,0,a\n1,0,b\n0,1,b\n1,0,c\n0,1,c\n1,1,d\n")
    waivers = [{"until": "2999-01-01", "reason": "new", "slice": s, "approved_by": s * 3} for s in "bc"]
    checks = [
        {"check": "accuracy >= 0.9", "by": "site", "min_rows": 2, "waiver": waivers},
        {"check": "recall >= 0.9", "severity": "warn"},
        "recall >= baseline",
    ]
    Path("lax.yaml").write_text(json.dumps({"checks": checks}))
    cli(f"{CHECK} -p lax.yaml --first-run")
    result = cli(VERIFY)
    assert result.exit_code == 0
    assert result.stdout.splitlines()[1:] == [
        "  waived: accuracy >= 0.9 in site=b (until 2999-01-01, approved by bbb: new)",
        "  waived: accuracy >= 0.9 in site=c (until 2999-01-01, approved by ccc: new)",
        "  skipped: accuracy >= 0.9 in site=d (fewer than 2 rows)",
        "  warning: recall >= 0.9",
        "  skipped: recall >= baseline (a first run was asked for, so no baseline value is read)",
    ]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda report: report | {"gates": [report]}, "several gates"),
        (lambda report: [report], "not the JSON report of one gate"),
        (lambda report: report | {"schema_version": 2}, "another version"),
        (lambda report: report | {"checks": [report["checks"][0] | {"status": "new"}]}, "its checks do not"),
        (lambda report: report | {"time": "2026-01-01"}, "damaged"),
    ],
)
def test_what_it_does_not_understand_is_refused(cli, change, why):
    cli(f"{CHECK} -p good.yaml")
    Path("r.json").write_text(json.dumps(change(json.loads(Path("r.json").read_text()))))
    assert refused(cli(f"{VERIFY} --max-age 1d"), why)
