"""The search for weak slices, from Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from modelgate.api.arguments import as_list, in_utc
from modelgate.api.assessment import check_of, prepared
from modelgate.errors import PolicyError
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
    compares = baseline is not False and (baseline is not None or written.baseline is not None)
    tables = Given(written.data if data is None else data, labels, baseline if compares else None)
    with prepared(written, tables, moment, [metric], roles, settings) as (loaded, given):
        (call,) = load_calls([metric], loaded.task)
        _require_searchable(call)
        check = check_of(call, reference="baseline" if compares else None)
        plan = make_plan(load_policy(replace(loaded, checks=(check,))), [check], given, moment)
        return search(plan, describe(given.data), as_list(columns), top, min_rows)


def _require_searchable(call: Call) -> None:
    if call.metric.direction is None or "reference" in call.reads:
        raise PolicyError(
            f"{call} does not say how well a model does. Choose one such as auc, recall or mae."
        )
    if call["class"] == "each":
        raise PolicyError("The search takes one class at a time. Name it, or choose an average.")
