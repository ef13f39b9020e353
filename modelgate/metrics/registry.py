"""Every metric, by name."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from modelgate.errors import PolicyError
from modelgate.metrics import (
    association,
    changes,
    columns,
    decisions,
    drift,
    forecasts,
    operating,
    probabilities,
    ranking,
    regression,
    samples,
    scores,
    table,
    text,
)
from modelgate.metrics.definition import Metric

# Each entry point names a module, which registers its metrics or its tasks when it is imported.
ENTRY_POINTS = ("modelgate.metrics", "modelgate.tasks")

FAMILIES: dict[str, list[Metric]] = {
    "Decisions": decisions.METRICS,
    "Scores": scores.METRICS,
    "Probabilities": probabilities.METRICS,
    "Operating points": operating.METRICS,
    "Regression": regression.METRICS,
    "Association": association.METRICS,
    "Forecasts": forecasts.METRICS,
    "Ranking": ranking.METRICS,
    "Text": text.METRICS,
    "Samples": samples.METRICS,
    "Against the baseline": changes.METRICS,
    "The table and any column": table.METRICS,
    "Data quality": columns.METRICS,
    "Drift": drift.METRICS,
}
# Users' metrics, by the task that came with them or else by their own name.
_own: dict[tuple[str, str], Sequence[Metric]] = {}


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


@cache
def _built_in() -> dict[str, list[Metric]]:
    by_name: dict[str, list[Metric]] = {}
    for family in FAMILIES.values():
        for metric in family:
            for name in (metric.name, *metric.aliases):
                by_name.setdefault(name, []).append(metric)
    return by_name


def register(*metrics: Metric, task: str | None = None) -> None:
    """One metric, or all of a task's. They may be defined again, as in a notebook, but never replace ours."""
    taken = {*_built_in(), "gap", "ratio"}
    for name in (name for metric in metrics for name in (metric.name, *metric.aliases)):
        if _key(name) in taken or not re.fullmatch(r"[^\W\d]\w*", _key(name)):
            how = f"rename it in the task {task}" if task else 'use @modelgate.metric(name="...")'
            raise PolicyError(f'"{name}" is taken or is not a plain name: {how}')
        taken.add(_key(name))
    _own[("task", task) if task else ("metric", _key(metrics[0].name))] = metrics


@cache
def load_plugins() -> None:
    from importlib.metadata import entry_points

    installed = entry_points()
    for entry in (entry for group in ENTRY_POINTS for entry in installed.select(group=group)):
        try:
            entry.load()
        except Exception as error:  # Another package's code.
            raise PolicyError(f'the plugin "{entry.value}" could not be loaded: {error}') from error


def find(name: str) -> list[Metric]:
    """The metrics with this name or alias: several where tasks share one, and none if it is unknown."""
    key = _key(name)
    if key in _built_in():
        return _built_in()[key]
    if not _own_named(key):
        load_plugins()
    return _own_named(key)


def _own_named(key: str) -> list[Metric]:
    return [metric for metric in _all_own() if key in map(_key, (metric.name, *metric.aliases))]


def _all_own() -> list[Metric]:
    return [metric for metrics in _own.values() for metric in metrics]


def families() -> dict[str, list[Metric]]:
    load_plugins()
    return FAMILIES | ({"Your own": _all_own()} if _all_own() else {})


def all_metrics() -> list[Metric]:
    return [metric for family in families().values() for metric in family]


def names() -> list[str]:
    return list(dict.fromkeys(name for metric in all_metrics() for name in (metric.name, *metric.aliases)))
