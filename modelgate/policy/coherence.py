"""Whether a policy's task, columns, settings and checks fit one another."""

from __future__ import annotations

from collections.abc import Iterator

from modelgate.metrics.definition import TASKS, Call, Task
from modelgate.policy import sql
from modelgate.policy.inherit import Key
from modelgate.policy.model import Check, Columns, Policy
from modelgate.policy.roles import OUTPUTS, ROLES, TRUTHS, columns_of
from modelgate.policy.values import quoted

_READS_MODEL = {"decision", "score", "prediction", "lower", "upper", "quantile", "column", "where"}
# Roles that are easily taken for one another.
_KIN = (TRUTHS, ("score", "scores", "prediction"))


def setting_faults(policy: Policy) -> Iterator[tuple[Key, str]]:
    """Each fault, with the key that it should be reported at."""
    yield from _model_faults(policy, "columns", policy.columns, policy.threshold)
    if policy.positive is not None and policy.task != "binary":
        yield ("positive",), f"positive is for binary tasks, and the task here is {policy.task}."
    if policy.label_delay and not policy.columns.time:
        yield ("label_delay",), _needs("label_delay", "time")
    if baseline := policy.baseline:
        yield from _model_faults(policy, "baseline", baseline.columns, baseline.threshold)
        if baseline.where and not policy.columns.id:
            yield ("baseline", "where"), _needs("Matching the baseline's rows with the model's", "id")
        if baseline.where and baseline.where == policy.where:
            yield ("baseline", "where"), "The baseline's where picks the model's own rows."


def check_faults(policy: Policy, check: Check) -> Iterator[str]:
    rule, metric = check.rule, check.rule.call.metric
    for role in _unmapped_roles(policy, check):
        yield _needs(metric.name, role)
    yield from _output_faults(policy, check)
    if check.last and not policy.columns.time:
        yield _needs("last", "time")
    if rule.reference in ("baseline", "naive") and not _reads_model(rule.call):
        yield f"{metric.name} reads no output of a model, so it cannot be compared with {rule.reference}."
        return
    refusals = {
        "by": (check.by, "cannot be sliced with by."),
        "weight": (policy.columns.weight, "cannot take weights, and columns maps a weight."),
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


def _output_faults(policy: Policy, check: Check) -> Iterator[str]:
    call, quantiles = check.rule.call, policy.columns.quantiles
    if "quantile" in call.reads and quantiles and call["q"] not in quantiles:
        levels = ", ".join(f"{level:g}" for level in quantiles)
        yield f"{call} needs that quantile's column, and only these are mapped: {levels}."
    if check.rule.reference == "baseline" and policy.baseline and "score" in call.reads:
        own = policy.baseline.columns
        if own.prediction and not (own.score or own.scores or own.top_score):
            yield f"{call} needs the baseline's score, and only its prediction is mapped."


def _reads_model(call: Call) -> bool:
    """A column of its own, as in an evaluation table, counts: a baseline file has that column too."""
    return any(role in _READS_MODEL or role.startswith("column:") for role in call.reads)


def _needs(subject: str, role: str) -> str:
    return f'{subject} needs the role "{role}". Map it: columns: {{{role}: ...}}.'


def _unmapped_roles(policy: Policy, check: Check) -> list[str]:
    reads = check.rule.call.reads.keys() - {argument.name for argument in check.rule.call.metric.arguments}
    needed: list[str] = [role for role in ("time", "lower", "upper") if role in reads]
    if policy.task == "multilabel":
        needed += ["labels"] if "label" in reads else []
        needed += ["scores"] if reads & {"score", "decision"} else []
    if policy.task == "multiclass" and "score" in reads and not policy.columns.top_score:
        needed.append("scores")
    return [role for role in needed if not getattr(policy.columns, role)]


def _model_faults(
    policy: Policy, section: str, columns: Columns, threshold: float | None
) -> Iterator[tuple[Key, str]]:
    task = policy.task
    for role, column in vars(columns).items():
        if column and role not in ROLES[task]:
            yield (section, role), _foreign_role(role, task)
    if threshold is not None:
        key = ("threshold",) if section == "columns" else (section, "threshold")
        if task not in ("binary", "multilabel"):
            yield key, f"threshold is for binary and multilabel tasks, and the task here is {task}."
        elif columns.prediction:
            yield key, "Decisions come from a mapped prediction or from a threshold. Give only one of them."
    if columns.score and columns.top_score:
        yield (section, "top_score"), "Map score or top_score, not both."
    yield from _truth_as_output(policy, section, columns)


def _truth_as_output(policy: Policy, section: str, columns: Columns) -> Iterator[tuple[Key, str]]:
    truth = next(role for role in ROLES[policy.task] if role in TRUTHS)
    # A gate that reads no truth may have its predictions in a column called "label".
    is_read = any({"label", "target"} & check.rule.call.reads.keys() for check in policy.checks)
    names = columns_of(policy.columns, truth) or ([truth] if is_read else [])
    truths = {_origin(policy, name) for name in names}
    for role in OUTPUTS:
        derived = [role] if role in policy.derive and section == "columns" else []
        if shared := [
            name for name in columns_of(columns, role) or derived if _origin(policy, name) in truths
        ]:
            message = f"{quoted(shared[0])} is both the truth ({truth}) and a model's {role}."
            yield (section, role), f"{message} Map each to a column of its own."


def _origin(policy: Policy, column: str) -> str:
    """The column that `derive` merely renames, if it does. Headers are matched in any letter case."""
    for name, expression in reversed(list(policy.derive.items())):
        if name == column and expression.strip('"') in sql.columns_read(expression):
            column = expression.strip('"')
    return column.casefold()


def _foreign_role(role: str, task: Task) -> str:
    instead = [other for kin in _KIN if role in kin for other in kin if other in ROLES[task]]
    tasks = " or ".join(other for other in TASKS if role in ROLES[other])
    use = f'Use "{instead[0]}"' if instead else "Remove it"
    return f'The task here is {task}, which has no role "{role}". {use}, or set "task: {tasks}".'
