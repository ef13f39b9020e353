import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DAGSTER_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}

# At 0.5 the model has 3 true positives, 1 false negative, 2 false positives and 4 true negatives:
# recall 3/4, precision 3/5, accuracy 7/10. Recall is 1 in the east and 1/2 in the west.
# It ranks 22 of the 24 pairs rightly. The column `flat` is a constant model.
PREDICTIONS = """\
id,site,label,score,flat
1,east,1,0.9,0.9
2,east,1,0.8,0.9
3,west,1,0.7,0.9
4,west,1,0.4,0.9
5,east,0,0.6,0.9
6,west,0,0.5,0.9
7,east,0,0.3,0.9
8,west,0,0.2,0.9
9,east,0,0.1,0.9
10,north,0,0.1,0.9
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An otherwise empty working directory with predictions.csv."""
    (tmp_path / "predictions.csv").write_text(PREDICTIONS)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def gate(project):
    """Writes a policy for predictions.csv."""

    def write(*checks, name="model.gate.yaml", head="data: predictions.csv"):
        path = project / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join([head, "checks:", *(f"  - {check}" for check in checks), ""]))
        return path

    return write


@pytest.fixture
def example():
    """Finds the one code block of a docs page that holds some text."""

    def find(page, text):
        blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"), re.S | re.M)
        (block,) = (block for block in blocks if text in block)
        return block

    return find
