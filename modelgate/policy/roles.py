"""The roles that a column can play in each task."""

from __future__ import annotations

from collections.abc import Mapping

from modelgate.metrics.definition import Task
from modelgate.policy.model import Columns

_SHARED = ("weight", "id", "cluster", "time")
ROLES: dict[Task, tuple[str, ...]] = {
    "binary": ("label", "score", "prediction", "top_score", *_SHARED),
    "regression": ("target", "prediction", "series", "lower", "upper", "quantiles", *_SHARED),
    "multiclass": ("label", "scores", "prediction", "top_score", *_SHARED),
    "multilabel": ("labels", "scores", *_SHARED),
    "ranking": ("query", "item", "score", "label", *_SHARED),
}
TRUTHS = ("label", "labels", "target")
OUTPUTS = ("score", "scores", "prediction", "top_score", "lower", "upper", "quantiles")


def columns_of(columns: Columns, role: str) -> list[str]:
    """The columns, or the pattern, mapped to a role."""
    mapped = getattr(columns, role) or ()
    if isinstance(mapped, str):
        return [mapped]
    return list(mapped.values() if isinstance(mapped, Mapping) else mapped)
