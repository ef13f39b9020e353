"""Which metrics a table allows, for a caller who names none."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from modelgate.api.measuring import check_of
from modelgate.errors import DataError, PolicyError
from modelgate.metrics import registry
from modelgate.metrics.definition import FINITE, Call, Task
from modelgate.policy.coherence import check_faults
from modelgate.policy.load import load_calls
from modelgate.table.binding import Bound, bind
from modelgate.table.contract import value_clauses
from modelgate.table.roles import Model, mapped_names

_OUTPUTS = {"decision", "score", "prediction", "lower", "upper"}


def allowed_calls(model: Model) -> list[Call]:
    """The metrics that need no argument and no absent column.

    If none of them compares an output with the truth, all are returned: the run then names what is absent.
    """
    policy = model.policy
    # A mapped column that is absent is a mistake to report, and no reason to leave a metric out.
    known = {*model.available, *mapped_names(policy.columns)}
    bound = {}
    for call in _plain_calls(policy.task):
        if not any(check_faults(policy, check_of(call))):
            with suppress(PolicyError):
                bound[call] = bind(model, call)
    allowed = [call for call, own in bound.items() if all(read.name in known for read, _ in own.domains)]
    for calls in (allowed, list(bound)):
        if any(bound[call].truths and call.reads.keys() & _OUTPUTS for call in calls):
            return calls
    raise PolicyError(f"The task {policy.task} needs columns for the truth and the model's output. Map them.")


def _plain_calls(task: Task) -> Iterator[Call]:
    for metric in registry.all_metrics():
        # Over many classes, a metric with no overall meaning is shown as its macro average.
        for text in (metric.name, f"{metric.name}(average=macro)") if task in metric.tasks else ():
            with suppress(PolicyError):
                (call,) = load_calls([text], task)[1]
                if metric.name != "staleness":
                    yield call
                break


def outside_domain(bound: Bound, errors: Collection[DataError]) -> Sequence[DataError]:
    """Those of `errors` that break this metric's own domain, and that others might not mind."""
    clauses = {
        (read.name, problem)
        for read, domain in bound.domains
        if domain != FINITE
        for _, problem, _ in value_clauses(read, domain)
    }
    # Only a forecast's scale needs the rows in order of time.
    ordering = {read.name for read, _ in bound.domains if read.kind == "order"}
    return [
        error
        for error in errors
        if (error.column, error.problem) in clauses
        or (bound.shares and "add up to 1" in error.problem)
        or not ordering.isdisjoint((error.column or "").split(", "))
    ]
