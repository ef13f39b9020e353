import re
import runpy
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from threadpoolctl import threadpool_limits

import modelgate
from modelgate.policy.lint import warnings
from modelgate.policy.load import load_policy

ROOT = Path(__file__).parent.parent
POLICIES = sorted((ROOT / "policies").glob("*.yaml"))
# The nightly policy needs a time, and is replayed in tests/gate/test_nightly.py.
STANDALONE = [path for path in POLICIES if path.stem != "nightly"]


@pytest.mark.parametrize("policy", POLICIES, ids=lambda path: path.stem)
def test_a_policy_is_lint_clean(policy):
    assert warnings(load_policy(policy)) == []


@pytest.mark.parametrize("policy", STANDALONE, ids=lambda path: path.stem)
def test_a_policy_passes_the_example_in_its_comment(policy):
    command = re.search(rf"modelgate check (\S+) -p policies/{policy.name}", policy.read_text("utf-8"))
    report = modelgate.check(ROOT / command[1], policy)
    assert (report.verdict, [note for note in report.notes if "rows fixed" not in note]) == ("pass", [])


@pytest.mark.parametrize(
    ("table", "policy"),
    [
        ("cancer_weak", "binary"),
        ("cancer_weak", "fairness"),
        ("cancer_weak", "champion_challenger"),
        ("diabetes", "demand"),
        ("orders_broken", "features"),
    ],
)
def test_a_weak_model_fails(table, policy):
    assert modelgate.check(ROOT / f"examples/{table}.csv", ROOT / f"policies/{policy}.yaml").verdict == "fail"


def test_the_script_makes_the_tables():
    for make in runpy.run_path(str(ROOT / "examples/make_examples.py"))["TABLES"]:
        # On tables this small, threads only wait for each other.
        with threadpool_limits(1):
            made = pl.DataFrame(make())
        saved = pl.read_csv(ROOT / f"examples/{make.__name__}.csv", schema=made.schema)
        # Solvers stop at slightly different places on other machines and versions.
        assert_frame_equal(made, saved, abs_tol=0.02, rel_tol=0.02)
