"""Polars hangs in a process that was forked after it ran."""

import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, modelgate
from modelgate import check, evaluate, weak_slices

data = {"label": [0, 1, 1], "prediction": [0, 1, 0], "x": [1, 2, 3]}
roles = {"label": "label", "prediction": "prediction"}
policy = {"derive": {"y": "x + 1"}, "where": "y > 0 and x in (1, 2, 3)", "checks": ["accuracy >= 0.6"]}

def gate(): return check(data, policy).passed
def look(): return bool(evaluate(data, **roles))
def search(): return bool(weak_slices(data, "accuracy", **roles))
def pair(): return modelgate.precision_recall([0, 1], [0, 1])

def forked(work):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(work).get(60)
        except modelgate.PolicyError as error:
            return "spawn" in str(error) and "refused"

print(forked(gate), gate(), *map(forked, [gate, look, search, pair]), gate())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_worker_works_until_its_parent_has_run_and_is_then_refused():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout.split() == ["True", "True", *["refused"] * 4, "True"], done.stderr
