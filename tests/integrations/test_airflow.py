"""The DAG in the docs, run by Airflow."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(find_spec("airflow") is None, reason="needs apache-airflow")

# One process for all cases, because Airflow is slow to start.
DRIVER = """
import json, sys
from datetime import timedelta
from pathlib import Path
from airflow.utils.db import initdb

initdb()
sys.path.insert(0, "dags")
import recipe

found = {}
for case, policy in json.loads(sys.argv[1]).items():
    Path("dags/fraud.gate.yaml").write_text(policy)
    dag = recipe.fraud_model()
    gate = dag.get_task("gate")
    gate.retry_delay = timedelta(0)
    if case == "late":
        gate.on_retry_callback = [lambda context: Path("predictions.csv").rename("late.csv")]
    tasks = {each.task_id: each for each in dag.test().get_task_instances()}
    found[case] = [tasks["gate"].state, tasks["gate"].try_number, tasks["release"].state]
Path("found.json").write_text(json.dumps(found))
"""


def test_invalid_data_is_retried_and_a_failed_model_is_not(project, example):
    (project / "dags").mkdir()
    (project / "dags/recipe.py").write_text(example("pipelines.md", "AirflowFailException"))
    cases = {
        "pass": "data: ../predictions.csv\nchecks: [recall >= 0.7]",
        "fail": "data: ../predictions.csv\nchecks: [recall >= 0.8]",
        "inconclusive": "data: ../predictions.csv\nconfidence: 0.95\nchecks: [recall >= 0.7]",
        "bad policy": "data: ../predictions.csv\nchecks: [recal >= 0.7]",
        "invalid": "data: ../absent.csv\nchecks: [recall >= 0.7]",
        "late": "data: ../late.csv\nchecks: [recall >= 0.7]",
    }
    # Only Airflow's defaults: a developer's own settings could point at a real database.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("AIRFLOW")}
    environment |= {"AIRFLOW_HOME": str(project), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
    done = subprocess.run(
        [sys.executable, "-c", DRIVER, json.dumps(cases)], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert json.loads((project / "found.json").read_text()) == {
        "pass": ["success", 1, "success"],
        "fail": ["failed", 1, "upstream_failed"],
        "inconclusive": ["failed", 1, "upstream_failed"],
        "bad policy": ["failed", 1, "upstream_failed"],
        "invalid": ["failed", 4, "upstream_failed"],
        "late": ["success", 2, "success"],
    }
