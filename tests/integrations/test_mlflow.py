import json
from contextlib import nullcontext
from pathlib import Path

import pytest

import modelgate

# MLflow's database store uses parts of SQLAlchemy that are deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
mlflow = pytest.importorskip("mlflow", reason="needs the mlflow extra")

from modelgate.integrations.mlflow import log_report  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    mlflow.set_tracking_uri(f"sqlite:///{folder}/runs.db")
    mlflow.set_experiment(experiment_id=mlflow.create_experiment("gates", folder.as_uri()))


def logged(report, **options):
    with mlflow.start_run() as run:
        log_report(report, **options)
    return mlflow.get_run(run.info.run_id)


def artifact(run, path):
    return mlflow.artifacts.load_text(f"{run.info.artifact_uri}/{path}")


def test_metrics_tags_and_artifacts(project):
    sliced = {"check": "recall >= 0.7", "by": "site"}
    run = logged(modelgate.check("predictions.csv", ["recall >= 0.7", "recall <= 0.9", "auc >= 0.9", sliced]))
    metrics = run.data.metrics
    assert {key: value for key, value in metrics.items() if not key.endswith((".low", ".high"))} == {
        "modelgate.passed": 0,
        "modelgate.recall": 3 / 4,
        "modelgate.auc": pytest.approx(22 / 24),
        # The north has no positives, so its recall is undefined.
        "modelgate.recall_by_site.site_east": 1,
        "modelgate.recall_by_site.site_west": 1 / 2,
    }
    assert metrics["modelgate.recall.low"] < 3 / 4 < metrics["modelgate.recall.high"]
    assert run.data.tags["modelgate.verdict"] == "fail"
    assert json.loads(artifact(run, "modelgate/report.json"))["verdict"] == "fail"
    assert "<svg" in artifact(run, "modelgate/report.html")


def test_many_odd_slices_are_bounded_and_legal():
    odd = ["../a", "a", "a?", "東京\n%", None, "x" * 500]
    groups = [*odd, *map(str, range(3000))]
    errors = [*(9.0 for _ in odd), *(index / 3000 for index in range(3000))]
    data = {"g": groups, "target": [0.0] * len(groups), "prediction": errors}
    run = logged(modelgate.check(data, [{"check": "max_error <= 5", "by": "g"}]), name="errors")
    values = [value for key, value in run.data.metrics.items() if key.startswith("errors.max_error_by_g.")]
    assert (len(values), values.count(9.0)) == (20, len(odd))
    assert len(json.loads(artifact(run, "errors/report.json"))["checks"]) == len(groups)


def test_a_slice_has_a_key_of_its_own_in_every_run():
    def keys(errors):
        data = {"g": list(errors), "target": [0.0] * len(errors), "prediction": list(errors.values())}
        metrics = logged(modelgate.check(data, [{"check": "max_error <= 0.5", "by": "g"}])).data.metrics
        return {value: key for key, value in metrics.items() if "_by_g." in key}

    together = keys({"A": 1.0, "A+": 2.0, "A-": 3.0})
    assert together[1] == "modelgate.max_error_by_g.g_A"
    assert keys({"A+": 2.0, "A": 1.0}) | keys({"A-": 3.0, "A": 1.0}) == together


@pytest.mark.parametrize("now", ["2026-01-01T00:00Z", "2026-02-01T00:00Z"])
def test_the_report_that_is_logged_last_is_shown(project, now):
    model = "predictions.csv"
    with mlflow.start_run() as run:
        log_report(modelgate.check(model, ["recall >= 0.7"], now="2026-02-01T00:00Z", model=model))
        log_report(modelgate.check(model, ["recall >= 0.8"], now=now))
    data = mlflow.get_run(run.info.run_id).data
    assert (data.metrics["modelgate.passed"], data.tags["modelgate.verdict"]) == (0, "fail")
    assert "modelgate.model_digest" not in data.tags


def test_invalid_data_is_logged_to_a_given_run(project):
    report = modelgate.check("absent.csv", ["recall >= 0.7"])
    with pytest.raises(ValueError, match="No MLflow run is active"):
        log_report(report)
    with mlflow.start_run() as run:
        pass
    log_report(report, run.info.run_id)
    data = mlflow.get_run(run.info.run_id).data
    assert (data.metrics, data.tags["modelgate.verdict"]) == ({"modelgate.passed": 0}, "invalid")


def test_the_documented_example(example, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    exec(example("pipelines.md", "log_report"), {})
    found = mlflow.search_runs(filter_string="tags.`modelgate.verdict` = 'pass'", output_format="list")
    assert [run.info.run_id for run in found] == [mlflow.last_active_run().info.run_id]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("file", "passes"), [("cancer.csv", True), ("cancer_weak.csv", False)])
def test_the_migrated_gate_agrees_with_mlflows_own(project, example, file, passes):
    table = pytest.importorskip("pandas").read_csv(Path(__file__).parents[2] / "examples" / file)
    table = table.select_dtypes("number")
    table["prediction"] = (table["score"] >= 0.5).astype(int)
    table["champion"] = (table["champion_score"] >= 0.5).astype(int)
    refused = pytest.raises(mlflow.models.evaluation.validation.ModelValidationFailedException)
    with mlflow.start_run(), nullcontext() if passes else refused:
        exec(example("migrating.md", "validate_evaluation_results"), {"table": table})
    (project / "policy.yaml").write_text(example("migrating.md", "recall_score >= 0.8"))
    assert modelgate.check(table, "policy.yaml").verdict == ("pass" if passes else "fail")
