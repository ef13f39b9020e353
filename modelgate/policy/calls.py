"""From a metric's name and arguments, as written, to the metric of a task."""

from __future__ import annotations

from modelgate.errors import did_you_mean
from modelgate.metrics import registry
from modelgate.metrics.definition import Argument, Call, Metric
from modelgate.metrics.estimated import estimated
from modelgate.policy import sql, values
from modelgate.policy.grammar import CallSyntax
from modelgate.policy.values import Mistake, quoted
from modelgate.tasks import registry as tasks
from modelgate.tasks.base import Task


def find_metrics(name: str) -> list[Metric]:
    if found := registry.find(name):
        return found
    hint = did_you_mean(name, registry.names()) or ' "modelgate metrics" lists them.'
    raise Mistake(f"Unknown metric {quoted(name)}.{hint}")


def bind_call(syntax: CallSyntax, task: Task) -> Call:
    metric = _metric_for(syntax, task)
    arguments = {argument.name: argument for argument in task.arguments(metric)}
    given = {}
    for name, text in syntax.arguments.items():
        if name not in arguments:
            raise Mistake(_unknown_argument(name, syntax, metric, task))
        try:
            given[name] = _value(arguments[name], text)
        except Mistake as mistake:
            raise Mistake(f"{name}: {mistake}") from None
    if missing := [f"{a.name}=" for a in arguments.values() if a.required and a.name not in given]:
        raise Mistake(f"{metric.name} needs {' and '.join(missing)}.")
    # A task with a positive class measures that one unless it is told otherwise.
    if "class" in arguments and "positive" not in task.settings:
        _check_average(metric, arguments.get("average"), set(given), task)
    call = Call(
        metric, tuple(sorted(item for item in given.items() if item[1] != arguments[item[0]].default))
    )
    if metric.refuse and (reason := metric.refuse(call)):
        raise Mistake(reason)
    return _estimated(call, task) if syntax.estimated else call


def _estimated(call: Call, task: Task) -> Call:
    metric = call.metric
    if "positive" not in task.settings:
        raise Mistake(f"estimated is for binary tasks, and the task here is {task}.")
    if "label" not in call.reads:
        raise Mistake(f"{metric.name} reads no label, so it needs no estimate.")
    if metric.exact or metric.compares or "weight" in metric.cannot or call["class"] is not None:
        raise Mistake(f"{call} cannot be estimated.")
    return estimated(call)


def _metric_for(syntax: CallSyntax, task: Task) -> Metric:
    found = find_metrics(syntax.name)
    for metric in found:
        if metric.fits(task.name):
            return metric
    fitting = " or ".join(other for metric in found for other in metric.tasks)
    raise Mistake(f'{found[0].name} is a metric for "task: {fitting}", and the task here is {task}.')


def _unknown_argument(name: str, syntax: CallSyntax, metric: Metric, task: Task) -> str:
    if name == "to":
        return f"to= belongs to ratio, as in ratio({metric.name}, to=...)."
    known = [argument.name for argument in task.arguments(metric)]
    others = [
        other.name
        for namesake in registry.find(syntax.name)
        for other in tasks.known().values()
        if namesake.fits(other.name) and any(argument.name == name for argument in other.arguments(namesake))
    ]
    if others:
        return f'{metric.name} takes {name}= with "task: {" or ".join(others)}", and the task here is {task}.'
    hint = did_you_mean(name, known) or f" It takes {', '.join(known) or 'none'}."
    return f"{metric.name} has no argument {quoted(name)}.{hint}"


def _value(argument: Argument, text: str) -> float | str:
    if "%" in text and values.is_number(text) and argument.domain.high > 1 and argument.name != "threshold":
        raise Mistake(f"{quoted(text)} would not be a share of anything here. Give a plain number.")
    if argument.kind == "integer":
        return values.integer(text, argument.domain)
    if argument.kind == "number" or (argument.kind == "amount" and values.is_number(text)):
        return values.number_in(text, argument.domain)
    if argument.kind == "choice":
        return values.choice(text, argument.choices)
    return sql.condition(text) if argument.kind == "sql" else text


def _check_average(metric: Metric, average: Argument | None, given: set[str], task: Task) -> None:
    if {"average", "class"} <= given:
        raise Mistake("Give average= or class=, not both.")
    if not given & {"average", "class"} and task.name not in metric.overall:
        either = f"average= ({', '.join(average.choices)}) or " if average else ""
        example = f"average={average.choices[0]}" if average else "class=each"
        raise Mistake(
            f"With task {task}, {metric.name} needs {either}class= (a name, or each), "
            f"as in {metric.name}({example})."
        )
