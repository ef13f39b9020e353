from pathlib import Path

import polars as pl
import pytest

import modelgate

dg = pytest.importorskip("dagster", reason="needs the dagster extra")

from modelgate.integrations import dagster as integration  # noqa: E402

WARNED = {"check": "precision >= 0.9", "severity": "warn"}


@dg.asset
def predictions():
    return pl.read_csv("predictions.csv")


@dg.asset(deps=["predictions"])
def release():
    return 1


def materialize(*definitions):
    """Whether the release ran, and the checks by name."""
    result = dg.materialize([*definitions, release], raise_on_error=False)
    released = bool(result.asset_materializations_for_node("release"))
    return released, {found.check_name: found for found in result.get_asset_check_evaluations()}


def gated(policy, **options):
    return materialize(predictions, integration.asset_checks(predictions, policy, **options))


def standings(checks):
    return {name: "pass" if found.passed else found.severity.value for name, found in checks.items()}


def test_checks_come_from_one_run_and_a_failure_blocks(project, monkeypatch):
    runs = []
    monkeypatch.setattr(integration, "check", lambda *given: runs.append(given) or modelgate.check(*given))
    released, checks = gated(["recall >= 0.7", "precision >= 0.7"])
    assert standings(checks) == {"gate_recall": "pass", "gate_precision": "ERROR", "gate_verdict": "ERROR"}
    assert (released, len(runs)) == (False, 1)
    assert checks["gate_precision"].metadata["value"].value == pytest.approx(3 / 5)
    assert "misses by 0.100" in checks["gate_precision"].description


def test_warnings_waivers_and_skips_do_not_block(project):
    waived = {"check": "accuracy >= 0.9", "waiver": {"until": "2999-01-01", "reason": "relabelling"}}
    released, checks = gated(["recall >= 0.7", WARNED, waived, "auc >= baseline"], first_run=True)
    assert released
    assert list(standings(checks).values()) == ["pass", "WARN", "WARN", "WARN", "pass"]


@pytest.mark.parametrize(
    ("policy", "verdict"),
    [
        ({"columns": {"score": "flat"}, "checks": ["recall >= 0.7"]}, "fail"),
        ({"confidence": 0.95, "checks": ["recall >= 0.7"]}, "inconclusive"),
        ({"columns": {"label": "absent"}, "checks": [WARNED]}, "invalid"),
    ],
)
def test_every_verdict_but_pass_blocks(project, policy, verdict):
    released, checks = gated(policy)
    assert (released, checks["gate_verdict"].metadata["verdict"].value) == (False, verdict)


def test_names_are_legal_and_distinct(project):
    sliced = {"check": "accuracy >= 0.4", "by": "site", "name": "東京: é-ok"}
    released, checks = gated(["recall >= 0.7", sliced], rules=["recall <= 0.8"], name="fair")
    assert released
    assert set(checks) == {"fair_recall", "fair_recall__2", "fair_ok_accuracy_by_site", "fair_verdict"}
    worst = checks["fair_ok_accuracy_by_site"].metadata
    assert (worst["slice"].value, worst["value"].value) == ("site=west", 0.5)


@pytest.mark.parametrize(("bar", "passes"), [(0.7, True), (0.8, False)])
def test_the_policy_can_name_the_data(gate, bar, passes):
    @dg.asset(name="predictions")
    def written() -> None:
        pass

    checks = integration.asset_checks("predictions", gate(f"recall >= {bar}"), load_asset=False)
    released, found = materialize(written, checks)
    assert (released, found["gate_recall"].passed) == (passes, passes)


@pytest.mark.filterwarnings("ignore:Specifying a partitions_def")
def test_a_partition_is_gated_on_its_own_rows(project):
    @dg.asset(partitions_def=dg.StaticPartitionsDefinition(["east", "west"]))
    def scored(context):
        return pl.read_csv("predictions.csv").filter(site=context.partition_key)

    definitions = [scored, integration.asset_checks(scored, ["recall >= 0.7"])]
    runs = [dg.materialize(definitions, partition_key=key, raise_on_error=False) for key in ("east", "west")]
    assert [run.get_asset_check_evaluations()[0].metadata["value"].value for run in runs] == [1, 0.5]
    assert [run.success for run in runs] == [True, False]


def test_a_bad_policy_is_refused_with_the_definitions():
    with pytest.raises(modelgate.PolicyError, match="recall"):
        integration.asset_checks(predictions, ["recal >= 0.7"])


def test_the_documented_example(example, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    names = {}
    exec(example("pipelines.md", "import dagster"), names)
    dg.Definitions.validate_loadable(names["defs"])
    result = dg.materialize([names["predictions"], names["release"], names["gate"]])
    assert [found.passed for found in result.get_asset_check_evaluations()] == [True] * 3


def test_the_policy_names_the_other_inputs(project, gate):
    pl.read_csv("predictions.csv").select("id", score=0.9).write_csv("old.csv")
    head = "baseline: {data: ../old.csv}\nhistory: runs\ncolumns: {id: id}"
    released, checks = gated(gate("accuracy > baseline", name="gates/model.gate.yaml", head=head))
    assert (released, checks["gate_accuracy"].metadata["reference"].value) == (True, pytest.approx(4 / 10))
    assert len(list((project / "gates/runs").iterdir())) == 1
