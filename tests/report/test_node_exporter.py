"""What a monitor sees after each way that a run can end."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

import modelgate

GOOD, BAD = ({"label": [1, 0], "score": scores} for scores in ([0.9, 0.1], [0.1, 0.9]))
RULES = ["recall >= 0.5"]
# The command, with a run that ends as the test says.
SCRIPT = """
import os, signal, time, modelgate.cli, modelgate.gate.run
modelgate.gate.run.run = lambda *_, **__: ({}, time.sleep(60))
modelgate.cli.run()
"""


@pytest.fixture
def scrape(tmp_path):
    """The values of `modelgate_passed` that the exporter serves, by file."""
    program = shutil.which("prometheus-node-exporter") or shutil.which("node_exporter")
    if not program:
        pytest.skip("node_exporter is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = ["--collector.disable-defaults", "--collector.textfile", f"--web.listen-address={address}"]

    def scrape():
        for _ in range(300):
            with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://{address}/metrics") as page:
                text = page.read().decode()
                assert "node_textfile_scrape_error 0" in text
                return dict(re.findall(r'^modelgate_passed\{.*file="(.*?)".*\} (\d)', text, re.MULTILINE))
            time.sleep(0.1)
        pytest.fail("node_exporter did not start")

    with subprocess.Popen([program, *options, f"--collector.textfile.directory={tmp_path}"]) as exporter:
        yield scrape
        exporter.terminate()


def test_one_policy_on_two_tables(tmp_path, scrape):
    modelgate.check(GOOD, RULES, report=tmp_path / "a.prom")
    modelgate.check(BAD, RULES, report=tmp_path / "b.prom")
    assert scrape() == {"a.prom": "1", "b.prom": "0"}


@pytest.mark.parametrize(
    ("ending", "more"),
    [
        ("0", "--typo"),
        ("0", "-rrecal>0"),
        ("1 / 0", "--first-run"),
        ("os.kill(os.getpid(), signal.SIGTERM)", "--first-run"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "--first-run"),
    ],
)
def test_a_run_without_a_verdict_has_not_passed(tmp_path, scrape, ending, more):
    modelgate.check(GOOD, RULES, report=[tmp_path / "a.prom", tmp_path / "b.prom"])
    arguments = ["check", "p.csv", "-r", *RULES, "--report=a.prom", "--report=new.prom", more]
    environment = os.environ | {"PYTHONPATH": str(Path(modelgate.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", SCRIPT.format(ending), *arguments], cwd=tmp_path, env=environment)
    assert scrape() == {"a.prom": "0", "b.prom": "1", "new.prom": "0"}


def test_no_file_is_put_among_the_inputs_or_over_anothers(tmp_path):
    (tmp_path / "in").mkdir()
    (other := tmp_path / "other.prom").write_text("up 1\n")
    with pytest.raises(modelgate.PolicyError, match="part of the input"):
        modelgate.check(tmp_path / "in", RULES, report=[other, tmp_path / "in" / "a.prom"])
    assert (list((tmp_path / "in").iterdir()), other.read_text()) == ([], "up 1\n")
