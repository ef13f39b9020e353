from pathlib import Path

import pytest
from click.testing import CliRunner

from modelgate.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in a folder whose p.csv has, at 0.5, 30 tp, 20 fp, 10 fn and 40 tn."""
    monkeypatch.chdir(tmp_path)
    rows = ["1,0.9,a"] * 30 + ["0,0.6,a"] * 20 + ["1,0.4,b"] * 10 + ["0,0.1,b"] * 40
    Path("p.csv").write_text("\n".join(["label,score,site", *rows]) + "\n")
    Path("good.yaml").write_text("checks:\n  - recall >= 0.7\n")
    Path("strict.yaml").write_text("checks:\n  - recall >= 0.9\n")
    Path("model.bin").write_bytes(b"weights")

    def run(command, *more, **options):
        return CliRunner().invoke(main, [*command.split(), *more], catch_exceptions=False, **options)

    return run
