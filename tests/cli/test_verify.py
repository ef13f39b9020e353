import json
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
