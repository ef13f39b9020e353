"""A report as the metrics, tags and artifacts of an MLflow run."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
from mlflow.entities import Metric, RunTag

from modelgate.integrations.names import identifiers, slice_identifier
from modelgate.report import wording
from modelgate.report.model import Report
from modelgate.report.outcome import Outcome, Result

# Each slice becomes three columns of the experiment's table of runs. The JSON artifact has them all.
MOST_SLICES = 20


def log_report(report: Report, run_id: str | None = None, *, name: str = "modelgate") -> None:
    """Log to this run, or else the active one. `name` starts every key, and is the artifacts' folder."""
    if run_id is None:
        if (active := mlflow.active_run()) is None:
            raise ValueError("No MLflow run is active. Call this inside mlflow.start_run(), or give run_id.")
        run_id = active.info.run_id
    client = mlflow.MlflowClient()
    milliseconds = int(report.time.timestamp() * 1000)
    # MLflow shows a metric's last step, and a tag's last value. Both must come from the same report.
    step = 1 + max((each.step for each in client.get_metric_history(run_id, f"{name}.passed")), default=-1)
    metrics = [Metric(f"{name}.{key}", value, milliseconds, step) for key, value in _metrics(report)]
    tags = {f"{name}.{key}": value for key, value in _tags(report).items()}
    given = [RunTag(key, value) for key, value in tags.items() if value]
    client.log_batch(run_id, metrics=metrics, tags=given, synchronous=True)
    for key in tags.keys() & client.get_run(run_id).data.tags.keys():
        if not tags[key]:
            client.delete_tag(run_id, key)
    with TemporaryDirectory() as folder:
        for file in ("report.json", "report.html"):
            report.write(Path(folder, file))
        client.log_artifacts(run_id, folder, name)


def _tags(report: Report) -> dict[str, str | None]:
    return {
        "verdict": report.verdict,
        "summary": wording.headline(report),
        "subject": wording.subject(report),
        "policy_digest": report.digests.policy if report.digests else None,
        "model_digest": report.digests.model if report.digests else None,
    }


def _metrics(report: Report) -> Iterator[tuple[str, float]]:
    yield "passed", float(report.passed)
    # Rules that differ only in their bar measure the same thing.
    measured = {outcome.measure: outcome for outcome in report.outcomes}
    for key, outcome in zip(identifiers(["passed", *measured])[1:], measured.values(), strict=True):
        yield from _check_metrics(key, outcome)


def _check_metrics(key: str, outcome: Outcome) -> Iterator[tuple[str, float]]:
    for result in outcome.led_by_overall(outcome.worst(MOST_SLICES)):
        yield from _numbers(f"{key}.{slice_identifier(result.slice)}" if result.slice else key, result)


def _numbers(key: str, result: Result) -> Iterator[tuple[str, float]]:
    # An undefined precision shows 0, which a chart would take for a measurement.
    if result.status != "undefined":
        for suffix, number in (("", result.value), (".low", result.low), (".high", result.high)):
            if number is not None:
                yield key + suffix, number
