"""What only a real process shows: imports, signals, pipes and terminals."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from modelgate.cli import progress
from modelgate.engine.local import LocalBatches

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")
CHECK = ["check", "p.csv", "-p", "good.yaml"]

# A metric that says when it has started, and then spends minutes in one native call.
STUCK = """
import hashlib, modelgate.gate.run as gate
from modelgate.cli import run

def stuck(*_, **__):
    print("stuck", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)

gate.validate = stuck
run()
"""


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-v", "-m", "modelgate", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0
    return {
        line.split("'")[1].partition(".")[0]
        for line in done.stderr.splitlines()
        if line.startswith("import '")
    }


@pytest.mark.parametrize(
    ("arguments", "needed", "unwanted"),
    [
        (["--help"], "click", {"polars", "numpy", "pydantic", "rich"}),
        (["lint", "good.yaml"], "yaml", {"polars", "pandera", "rich"}),
        (CHECK, "pandera", {"pandas", "hypothesis", "rich"}),
    ],
)
def test_imports_are_lazy(cli, arguments, needed, unwanted):
    imported = imported_by(*arguments)
    assert needed in imported
    assert not imported & unwanted


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_native_call_and_leaves_nothing(cli, number):
    cli(" ".join(CHECK), "--report", "r.json")
    Path("spool").mkdir()
    command = [sys.executable, "-c", STUCK, "check", "-", "-p", "good.yaml", "--report", "r.json"]
    environment = os.environ | {"TMPDIR": str(Path("spool").absolute())}
    with (
        Path("p.csv").open() as table,
        subprocess.Popen(command, stdin=table, stdout=subprocess.PIPE, env=environment) as process,
    ):
        try:
            assert process.stdout.readline() == b"stuck\n"
            assert list(Path("spool").iterdir())
            process.send_signal(number)
            assert process.wait(30) == 128 + number
        finally:
            process.kill()
    assert not list(Path("spool").iterdir())
    assert not Path("r.json").exists()


@posix_only
def test_a_broken_pipe_is_no_pass(cli):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "modelgate", *CHECK], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("is_terminal", "patience", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_progress_shows_only_for_a_long_run_at_a_terminal(monkeypatch, is_terminal, patience, shown):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", patience)
    with progress.progress_bar():
        table = LocalBatches.of([pl.DataFrame({"a": range(rows)}) for rows in (1000, 500)])
        for _ in range(2):
            table.collect("a test")
    assert ("pass 2" in stream.getvalue() and "1,500 rows" in stream.getvalue()) == shown


# Only click is told that this is Windows.
ON_WINDOWS = """
import os, types, click.core
from modelgate.cli import run

click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
run()
"""


def test_a_quoted_pattern_stays_with_its_option_on_windows(cli):
    Path("old").mkdir()
    Path("new.csv").write_text("label,prediction,x\n1,0,1\n0,1,2\n")
    for name in "ab":
        Path(f"old/{name}.csv").write_text("label,prediction,x\n" + "1,1,1\n0,0,2\n" * 50)
    arguments = [
        "check",
        "new.csv",
        "--drift-from",
        "old/*.csv",
        "-r",
        "accuracy >= 0.9",
        "-r",
        "psi(column=x) <= 1",
    ]
    done = subprocess.run([sys.executable, "-c", ON_WINDOWS, *arguments], capture_output=True)
    assert done.returncode == 1
    assert b" 2 rows" in done.stdout
