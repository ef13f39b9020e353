import hashlib
import json
from pathlib import Path

import polars as pl
import pytest

import modelgate.api
import modelgate.gate.run

REPORTS = ["r.json", "r.html", "r.md", "r.xml", "r.prom"]
ALL_REPORTS = " ".join(f"--report {name}" for name in REPORTS)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("check p.csv -p good.yaml", 0),
        ("check p.csv -p strict.yaml", 1),
        ("check p.csv -p good.yaml -r precision>0.7", 1),
        ("check p.csv -r recal>0.7", 2),
        ("check p.csv", 2),
        ("check -p good.yaml", 2),
        ("check p.csv -p good.yaml --now yesterday", 2),
        ("check p.csv -p good.yaml --model absent.bin", 2),
        ("check absent.csv -p good.yaml", 3),
        ("check p.csv -p good.yaml --score site", 3),
        ("check p.csv -p unsure.yaml", 4),
        ("", 2),
        ("chek p.csv", 2),
    ],
)
def test_exit_codes(cli, command, code):
    Path("unsure.yaml").write_text("confidence: 0.95\nchecks: [recall >= 0.7]")
    assert cli(command).exit_code == code


@pytest.mark.parametrize(
    "twice", ["-p good.yaml --labels a --labels b", "-p good.yaml --score a --score score"]
)
def test_an_option_given_twice_is_refused(cli, twice):
    result = cli(f"check p.csv {twice}")
    assert (result.exit_code, "given twice" in result.stderr) == (2, True)


def test_formats(cli):
    command = "check p.csv -p strict.yaml --format"
    assert json.loads(cli(command, "json").stdout)["checks"][0]["value"] == 30 / 40
    assert cli(command, "markdown").stdout.startswith("### ")
    text = cli(command, "text").stdout
    assert text.startswith("FAIL")
    assert "\x1b" not in text
    assert cli(command, "github").stdout.removeprefix(text).startswith("::error file=")


def test_a_bad_policy_is_annotated_on_its_line(cli):
    Path("bad.yaml").write_text("checks:\n  - recall >= 80\n")
    assert "bad.yaml,line=2,title=Bad policy::" in cli("check p.csv -p bad.yaml --format github").stdout


def test_reports_record_digests(cli):
    assert cli("check p.csv -p good.yaml --model model.bin --report out/new/r.json").exit_code == 0
    digests = json.loads(Path("out/new/r.json").read_text())["digests"]
    assert digests["model"] == hashlib.sha256(b"weights").hexdigest()
    assert digests["data"] == {"p.csv": hashlib.sha256(Path("p.csv").read_bytes()).hexdigest()}


def test_history_keeps_digests_and_serves_the_next_run(cli):
    command = "check p.csv -p good.yaml -r auc>=previous --history runs"
    assert cli(command, "--first-run").exit_code == 0
    (stored,) = Path("runs").rglob("*.json")
    assert list(json.loads(stored.read_text())["digests"]["data"]) == ["p.csv"]
    assert cli(command).exit_code == 0


def test_reports_are_written_for_invalid_data(cli):
    assert cli(f"check absent.csv -p good.yaml {ALL_REPORTS}").exit_code == 3
    assert all(Path(name).stat().st_size for name in REPORTS)


@pytest.mark.parametrize("path", ["r.txt", "p.csv/r.json", "folder.json"])
def test_a_report_that_cannot_be_written_stops_the_run_at_once(cli, path):
    Path("folder.json").mkdir()
    result = cli("check absent.csv -p good.yaml --report", path)
    assert (result.exit_code, path in result.stderr) == (2, True)


def test_a_full_disk_is_no_pass_and_leaves_no_report(cli, monkeypatch):
    def fail_on_markdown(report, path, write=modelgate.Report.write):
        if path.endswith(".md"):
            raise OSError(28, "No space left on device")
        write(report, path)

    monkeypatch.setattr(modelgate.Report, "write", fail_on_markdown)
    result = cli("check p.csv -p good.yaml --report r.json --report r.md")
    assert (result.exit_code, "No space left" in result.stderr) == (2, True)
    assert not Path("r.json").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        "x.json -p good.yaml --report x.json",
        "x.json -p good.yaml --report link.json",
        "*.json -p good.yaml --report x.json",
        "-p names_data.yaml --report x.json",
        "p.csv -p good.yaml --labels x.json --report x.json",
        "p.csv -p good.yaml --model x.json --report x.json",
        "p.csv -p good.yaml --model . --report new.json",
        "p.csv -p x.json --report x.json",
        "p.csv -p child.yaml --report x.json",
        "x.json -p absent.yaml --report x.json",
    ],
)
def test_a_report_never_replaces_an_input(cli, arguments):
    Path("x.json").write_text(text := '{"checks": ["recall >= 0.5"]}')
    Path("link.json").symlink_to("x.json")
    Path("names_data.yaml").write_text("data: x.json\nchecks: [recall >= 0.5]")
    Path("child.yaml").write_text("extends: x.json")
    assert cli(f"check {arguments}").exit_code == 2
    assert Path("x.json").read_text() == text


@pytest.mark.parametrize("mistake", ["-r recal>0.5", "--typo", "--now 1 --now 2", "--format yaml", "--now"])
def test_an_earlier_pass_does_not_outlive_a_run_without_a_verdict(cli, mistake):
    command = f"check p.csv -p good.yaml {ALL_REPORTS}"
    assert cli(command).exit_code == 0
    assert cli(f"{command} {mistake}").exit_code == 2
    assert list(Path().glob("r.*")) == [Path("r.prom")]
    assert 'modelgate_passed{gate="good.yaml",data="p.csv",file="r.prom"} 0' in Path("r.prom").read_text()


def test_an_earlier_pass_is_gone_before_any_data_is_read(cli, monkeypatch):
    """The system may kill a run that is short of memory, with no chance to tidy up."""
    cli("check p.csv -p good.yaml --report r.json")
    Path("r.json").chmod(0o600)
    seen, run = [], modelgate.gate.run.run
    monkeypatch.setattr(
        modelgate.gate.run, "run", lambda *a, **k: seen.append(Path("r.json").read_text()) or run(*a, **k)
    )
    assert cli("check p.csv -p good.yaml --report r.json").exit_code == 0
    assert seen == [""]
    assert Path("r.json").stat().st_mode & 0o777 == 0o600


def test_a_mistyped_option_before_the_report_removes_it_too(cli):
    cli("check p.csv -p good.yaml --report r.json")
    assert cli("check p.csv --typo 1 --first-run=x --report r.json").exit_code == 2
    assert not Path("r.json").exists()


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (RuntimeError("postgresql://me:hunter2@db"), 70),
        (pl.exceptions.PanicException("hunter2"), 70),
        (SystemExit(0), 70),
        (KeyboardInterrupt(), 130),
        (BrokenPipeError(), 141),
        (MemoryError(), 3),
    ],
)
def test_no_accident_exits_0_or_shows_a_secret(cli, monkeypatch, error, code):
    def crash(*_, **__):
        raise error

    monkeypatch.setattr(modelgate.api, "check", crash)
    result = cli("check p.csv -p good.yaml")
    assert result.exit_code == code
    assert "hunter2" not in result.output
    assert ("Please report it" in result.stderr) == (code == 70)
