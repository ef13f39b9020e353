"""The search for weak slices, from Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from modelgate.api.arguments import as_list, in_utc
from modelgate.api.assessment import check_without_bar
from modelgate.api.inputs import given_tables
from modelgate.api.overrides import with_overrides
from modelgate.errors import PolicyError
from modelgate.metrics.estimated import EstimatedCall
from modelgate.policy.load import PolicySource, load_calls, load_policy
from modelgate.policy.model import Check
from modelgate.policy.rules import has_pattern
from modelgate.readers.open import describe
from modelgate.slice_search.findings import WeakSlices
from modelgate.slice_search.search import search
from modelgate.table.given import Given
from modelgate.table.planner import make_plan

# With this as its `last`, a check reads every row, and the contract requires each row to have a time.
_ALL_TIME = timedelta(days=1_000_000)


def weak_slices(
    data: object,
    metric: str,
    *,
    policy: PolicySource = None,
    label: str | None = None,
    target: str | None = None,
    score: str | None = None,
    prediction: str | None = None,
    time: str | None = None,
    task: str | None = None,
    positive: str | int | None = None,
    threshold: float | None = None,
    labels: object = None,
    baseline: object = None,
    since: datetime | str | None = None,
    columns: str | Sequence[str] = (),
    top: int = 5,
    min_rows: int = 50,
    now: datetime | str | None = None,
) -> WeakSlices:
    """Where `metric` is worst or, with a baseline, has lost most. Raises PolicyError or InvalidData.

    The policy gives columns, shaping, tables and a baseline; its checks are not run. `baseline=False` ignores
    the policy's baseline. With `since`, the rows before that time take the baseline's place. `columns`
    limits the search. `label_delay` counts back from `now`.
    """
    if min(top, min_rows) < 1:
        raise PolicyError("top and min_rows must be at least 1.")
    roles = {"label": label, "target": target, "score": score, "prediction": prediction, "time": time}
    settings = {"task": task, "positive": positive, "threshold": threshold}
    written, moment = load_policy(policy, require_checks=False), in_utc(now)
    start = None if since is None else _start(since, baseline, time or written.columns.get("time"))
    has_baseline = any(each is not None for each in (baseline, written.baseline, written.baseline_data))
    compares = has_baseline and baseline is not False and start is None
    named = given_tables(written, data, labels, baseline)
    # The search has no use for a reference table, and runs on this machine.
    tables = Given(named.data, named.labels, named.baseline if compares else None)
    with with_overrides(written, tables, moment, [metric], roles, settings) as (loaded, given):
        (call,) = load_calls([metric], loaded.task)
        check = check_without_bar(call, reference="baseline" if compares else None)
        _require_searchable(check, start)
        check = replace(check, last=_ALL_TIME if start else None)
        plan = make_plan(load_policy(replace(loaded, checks=(check,))), [check], given, moment)
        return search(plan, describe(given.data), as_list(columns), top, min_rows, start)


def _start(since: datetime | str, baseline: object, time: str | None) -> datetime:
    if baseline is not None and baseline is not False:
        raise PolicyError("Give --since or --baseline, not both: each says what to compare with.")
    if time is None:
        raise PolicyError(
            "--since needs each row's time. Give --time COLUMN, or a policy with columns: {time: ...}."
        )
    return in_utc(since, "--since")


def _require_searchable(check: Check, since: datetime | None) -> None:
    call = check.rule.call
    if "reference" in call.reads or (call.metric.direction is None and not since):
        hint = "With --since, a mean, a share or missing will do too."
        raise PolicyError(
            f"{call} does not say how well a model does. Choose one such as auc, recall or mae. {hint}"
        )
    if isinstance(call, EstimatedCall):
        raise PolicyError(f"{call} cannot be searched. Without labels, try mean(column=score) with --since.")
    if has_pattern(check.rule):
        raise PolicyError("The search takes one column at a time. Name it.")
    if call["class"] == "each":
        raise PolicyError("The search takes one class at a time. Name it, or choose an average.")
