"""Finds where a policy's task, columns, settings and checks do not fit one another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from modelgate.policy.inherit import KeyPath
from modelgate.policy.model import Check, Columns, Policy
from modelgate.policy.rules import reads_baseline
from modelgate.policy.values import quoted
from modelgate.tasks import registry
from modelgate.tasks.base import Task, needs_role

# Roles that are easily taken for one another.
_SIMILAR_ROLES = (("label", "labels", "target"), ("score", "scores", "prediction"))
_LONGEST = {"hour": timedelta(hours=1), "day": timedelta(1), "week": timedelta(7), "month": timedelta(31)}


def setting_faults(policy: Policy) -> Iterator[tuple[KeyPath, str]]:
    """Each fault, with the key that it should be reported at."""
    yield from _model_faults(policy, "columns", policy.columns, policy.threshold)
    if policy.positive is not None and "positive" not in policy.task.settings:
        yield ("positive",), _foreign_setting("positive", policy.task)
    if policy.classes and "classes" not in policy.task.settings:
        yield ("classes",), _foreign_setting("classes", policy.task)
    if twice := [name for name, count in Counter(policy.classes).items() if count > 1]:
        yield ("classes",), f'The class "{twice[0]}" is listed twice. Give each class one place in the order.'
    if policy.match == "cluster" and "cluster" not in policy.columns:
        yield ("match",), needs_role("match: cluster", "cluster")
    if policy.label_delay and "time" not in policy.columns:
        yield ("label_delay",), needs_role("label_delay", "time")
    if policy.match in ("row", "cluster") and policy.task.query_and_item:
        yield ("match",), f"With task {policy.task}, rows are always matched on their query and item."
    if baseline := policy.baseline:
        yield from _model_faults(policy, "baseline", baseline.columns, baseline.threshold)
        if baseline.where and not (
            "id" in policy.columns or policy.match == "cluster" or policy.task.query_and_item
        ):
            yield ("baseline", "where"), needs_role("Matching the baseline's rows with the model's", "id")
        if baseline.where and baseline.where == policy.where:
            yield ("baseline", "where"), "The baseline's where picks the model's own rows."


def check_faults(policy: Policy, check: Check) -> Iterator[str]:
    rule, metric = check.rule, check.rule.call.metric
    yield from policy.task.faults(policy, check)
    if check.last and "time" not in policy.columns:
        yield needs_role("watch" if check.watch else "last", "time")
    if check.watch:
        yield from _watch_faults(check)
    yield from _grouping_faults(policy, check)
    if rule.reference in ("baseline", "naive", "reference") and metric.compares:
        yield f"{metric.name} compares with the baseline already. Give it a number as its bar."
    if metric.compares and "decision" in rule.call.reads and "decision" not in policy.task.from_outputs:
        yield f"Task {policy.task} has no decisions, so {metric.name} needs column=, a grade for each row."
    if rule.reference == "reference" and "reference" in rule.call.reads:
        yield f"{metric.name} compares with the reference already. Give it a number as its bar."
    if rule.reference in ("baseline", "naive") and not _reads_model(policy.task, check):
        yield f"{metric.name} reads no output of a model, so it cannot be compared with {rule.reference}."
        return
    refusals = {
        "by": (check.by, "cannot be sliced with by."),
        "weight": (check.weight or "weight" in policy.columns, "cannot take weights, and it is given one."),
        "baseline": (rule.reference == "baseline", "cannot be compared with baseline."),
        "naive": (rule.reference == "naive", "cannot be compared with naive."),
        "confidence": (
            check.confidence and not metric.exact,
            'has no interval to judge. Give this check "confidence: off".',
        ),
    }
    for feature, (used, refusal) in refusals.items():
        if used and feature in metric.cannot:
            yield f"{metric.name} {refusal}"


def _grouping_faults(policy: Policy, check: Check) -> Iterator[str]:
    """Ways of regrouping the rows that cannot be combined."""
    call = check.rule.call
    repeats = [f"the role {role}" for role in ("fold", "seed") if role in policy.columns]
    by_cluster = ["match: cluster"] * (policy.match == "cluster" and reads_baseline(check.rule))
    if check.rollup and (
        call.metric.compares or not {"target"} <= call.reads.keys() <= {"target", "prediction"}
    ):
        yield f"rollup adds up targets and predictions, and {call.metric.name} reads other columns."
    if by_cluster and call.metric.compares:
        yield f"{call.metric.name} compares single rows, which match: cluster does not pair."
    if "seed" in policy.columns and call.reads.keys() & {"query", "series"}:
        yield f"{call.metric.name} is a mean over queries or series, which cannot repeat under the role seed."
    if (check.watch or check.rollup) and (others := repeats + by_cluster):
        yield f"{'watch' if check.watch else 'rollup'} cannot be combined with {others[0]}."
    if by_cluster and (others := repeats + [str(key) for key in check.by if key.is_decile]):
        yield f"match: cluster cannot be combined with {others[0]}."


def _watch_faults(check: Check) -> Iterator[str]:
    rule, metric = check.rule, check.rule.call.metric
    if metric.exact or "confidence" in metric.cannot:
        yield f"{metric.name} has no interval, so it cannot be watched. Check its newest rows with last: 1d."
    elif "by" in metric.cannot:
        yield f"{metric.name} cannot be sliced, so it cannot be watched period by period."
    if rule.reference == "previous":
        yield "A watch needs a fixed bar, and previous follows a model down. Use a number, or reference."
    if rule.across:
        yield f"{rule.across} cannot be watched. Watch {rule.call} itself, with the same by."
    if periods := [str(key) for key in check.by if key.period and not key.is_decile]:
        yield f"A watch goes through time by itself, so it cannot be sliced by {periods[0]}."
    if check.watch and check.last and check.last < 2 * _LONGEST[check.watch]:
        yield f"A watch reads whole periods only, so its last must span at least two {check.watch}s."


def _reads_model(task: Task, check: Check) -> bool:
    """A column that the metric names counts as an output, since a baseline file has that column too."""
    call = check.rule.call
    return bool(task.outputs_read(call) or (check.measured_columns() and "reference" not in call.reads))


def _model_faults(
    policy: Policy, section: str, columns: Columns, threshold: float | None
) -> Iterator[tuple[KeyPath, str]]:
    task = policy.task
    for role in columns:
        if role not in (task.roles if section == "columns" else task.outputs):
            yield (section, role), _foreign_role(role, task)
    if threshold is not None:
        key = ("threshold",) if section == "columns" else (section, "threshold")
        if "threshold" not in task.settings:
            yield key, _foreign_setting("threshold", task)
        elif "prediction" in columns:
            yield key, "Decisions come from a mapped prediction or from a threshold. Give only one of them."
    if "score" in columns and "top_score" in columns:
        yield (section, "top_score"), "Map score or top_score, not both."
    # If the labels are in a second table, the two tables may use the same name. The planner checks that case.
    if not ("id" in policy.columns or policy.match or task.query_and_item):
        yield from _truth_as_output(policy, section, columns)


def _truth_as_output(policy: Policy, section: str, columns: Columns) -> Iterator[tuple[KeyPath, str]]:
    task = policy.task
    # A gate that reads no truth may have its predictions in a column called "label".
    is_read = any(task.truths_read(check.rule.call) for check in policy.checks)
    for truth in task.truths:
        # Headers are matched in any letter case.
        names = {name.casefold() for name in policy.columns.names(truth) or [truth] * is_read}
        for role in task.outputs:
            if shared := [name for name in columns.names(role) if name.casefold() in names]:
                message = f"{quoted(shared[0])} is both the truth ({truth}) and a model's {role}."
                how = "Map each to a column of its own; or, for --labels, map the id too."
                yield (section, role), f"{message} {how}"


def _foreign_setting(key: str, task: Task) -> str:
    return f"{key} is for {registry.with_setting(key)} tasks, and the task here is {task}."


def _foreign_role(role: str, task: Task) -> str:
    instead = [
        other for similar in _SIMILAR_ROLES if role in similar for other in similar if other in task.roles
    ]
    fitting = " or ".join(name for name, other in registry.known().items() if role in other.roles)
    use = f'Use "{instead[0]}"' if instead else "Remove it"
    return f'The task here is {task}, which has no role "{role}". {use}, or set "task: {fitting}".'
