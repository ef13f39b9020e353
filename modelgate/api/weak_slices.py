"""The search for weak slices, from Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from modelgate.api.arguments import as_list, in_utc
from modelgate.api.measuring import check_of, invalid_data, knows_task, require_data, with_settings
from modelgate.errors import BadData, PolicyError
from modelgate.metrics.definition import Call
from modelgate.policy.load import PolicySource, load_calls, load_policy
from modelgate.readers.open import describe
from modelgate.slice_search.findings import WeakSlices
from modelgate.slice_search.search import search
from modelgate.table.given import Given
from modelgate.table.plan import make_plan


def weak_slices(
    data: object,
    metric: str,
    *,
    policy: PolicySource = None,
    label: str | None = None,
    target: str | None = None,
    score: str | None = None,
    prediction: str | None = None,
    task: str | None = None,
    positive: str | int | None = None,
    threshold: float | None = None,
    labels: object = None,
    baseline: object = None,
    columns: str | Sequence[str] = (),
    top: int = 5,
    min_rows: int = 50,
    now: datetime | str | None = None,
) -> WeakSlices:
    """Where `metric` is worst or, with a baseline, has lost most. Raises PolicyError or InvalidData.

    The policy gives columns, shaping and a baseline; its checks are not run. `baseline=False` ignores
    the policy's baseline. `columns` limits the search. Only `label_delay` reads `now`.
    """
    if min(top, min_rows) < 1:
        raise PolicyError("top and min_rows must be at least 1.")
    roles = {"label": label, "target": target, "score": score, "prediction": prediction}
    settings = {"task": task, "positive": positive, "threshold": threshold}
    written, moment = load_policy(policy, require_checks=False), in_utc(now)
    loaded = with_settings(written, settings)
    found, (call,) = load_calls([metric], loaded.task if knows_task(written, settings) else None)
    _require_searchable(call)
    compares = baseline is not False and (baseline is not None or loaded.baseline is not None)
    check = check_of(call, reference="baseline" if compares else None)
    loaded = load_policy(replace(loaded, task=found, checks=(check,)), columns=roles)

    given = Given(loaded.data if data is None else data, labels, baseline if compares else None)
    require_data(given)
    try:
        return search(
            make_plan(loaded, [check], given, moment), describe(given.data), as_list(columns), top, min_rows
        )
    except BadData as bad:
        raise invalid_data(bad, loaded, given, moment) from None


def _require_searchable(call: Call) -> None:
    if call.metric.direction is None or "reference" in call.reads:
        raise PolicyError(
            f"{call} does not say how well a model does. Choose one such as auc, recall or mae."
        )
    if call["class"] == "each":
        raise PolicyError("The search takes one class at a time. Name it, or choose an average.")
