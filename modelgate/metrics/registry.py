"""Every metric, by name."""

from __future__ import annotations

import re
import unicodedata
from functools import cache

from modelgate.errors import PolicyError
from modelgate.metrics import (
    decisions,
    drift,
    forecasts,
    operating,
    probabilities,
    ranking,
    regression,
    scores,
    table,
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
    "Forecasts": forecasts.METRICS,
    "Ranking": ranking.METRICS,
    "The table and any column": table.METRICS,
    "Drift": drift.METRICS,
}
_own: dict[str, Metric] = {}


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


def register(metric: Metric) -> None:
    """A user's metric may be defined again, as a notebook does, but it never replaces one of ours."""
    key = _key(metric.name)
    if key in (*_built_in(), "gap", "ratio") or not re.fullmatch(r"[^\W\d]\w*", key):
        raise PolicyError(
            f'"{metric.name}" is taken or is not a plain name: use @modelgate.metric(name="...")'
        )
    _own[key] = metric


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
    if key not in _own:
        load_plugins()
    return [_own[key]] if key in _own else []


def families() -> dict[str, list[Metric]]:
    load_plugins()
    return FAMILIES | ({"Your own": list(_own.values())} if _own else {})


def all_metrics() -> list[Metric]:
    return [metric for family in families().values() for metric in family]


def names() -> list[str]:
    return list(dict.fromkeys(name for metric in all_metrics() for name in (metric.name, *metric.aliases)))
