"""The metric reference, from the registry: for the terminal, and as the docs page."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator

from modelgate.metrics import registry
from modelgate.metrics.definition import FINITE, Argument, Call, Domain, Metric

# The signs in formulas, for a terminal that lacks them.
ASCII = str.maketrans("−–·×₁₂₃₄ₙᵢⱼ", "--**1234nij") | str.maketrans(
    {
        "¼": "1/4",
        "²": "^2",
        "ŷ": "y_hat",
        "ȳ": "y_mean",
        "Σ": "sum ",
        "β": "beta",
        "√": "sqrt",
        "≤": "<=",
        "≥": ">=",
    }
)
_KINDS = {
    "integer": "a whole number",
    "amount": "a column or a number",
    "column": "a column",
    "sql": "a SQL condition",
}
_PREFACE = """# Metrics

<!-- Generated from the registry: modelgate metrics --markdown > docs/metrics.md -->

`modelgate metrics NAME` prints any entry below. Names ignore case. Rates are fractions, so `80%` is 0.8.
A metric refuses data outside what it *reads*, and missing, NaN and infinite values. A zero denominator
makes it undefined, which never passes. *Refuses* lists what a rule cannot use with the metric: `naive`, for
instance, where no constant model is defined for it."""


def listing() -> Iterator[str]:
    families = registry.families()
    width = max(len(_signature(metric)) for metric in registry.all_metrics())
    for family, metrics in families.items():
        yield family
        yield from (f"  {_signature(metric):<{width}}  {metric.summary}" for metric in metrics)
        yield ""
    yield '"modelgate metrics NAME" gives the formula, domain and direction.'


def details(metrics: Iterable[Metric]) -> Iterator[str]:
    for number, metric in enumerate(metrics):
        if number:
            yield ""
        yield from (f"{_signature(metric)}: {metric.summary}", "")
        yield from (f"  {topic:<11}{text}" for topic, text in _facts(metric).items())


def page() -> str:
    contents = ["| Family | Metrics |", "|---|---|"]
    for family, metrics in registry.FAMILIES.items():
        names = " ".join(dict.fromkeys(f"`{metric.name}`" for metric in metrics))
        contents.append(f"| [{family}](#{family.lower().replace(' ', '-')}) | {names} |")
    blocks = [_PREFACE, "\n".join(contents)]
    for family, metrics in registry.FAMILIES.items():
        blocks.append(f"## {family}")
        for metric in metrics:
            facts = (f"- {topic.capitalize()}: {_escaped(text)}" for topic, text in _facts(metric).items())
            has_twin = sum(other.name == metric.name for other in metrics) > 1
            tasks = f" ({', '.join(metric.tasks)})" if has_twin else ""
            blocks += [f"### `{_signature(metric)}`{tasks}", _escaped(metric.summary), "\n".join(facts)]
    return "\n\n".join(blocks) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[*\\]|<(?=\w)", r"\\\g<0>", text)


def _signature(metric: Metric) -> str:
    shown = [f"{a.name}=" for a in metric.arguments if a.required]
    shown += [f"{a.name}={a.default}" for a in metric.arguments if a.default is not None]
    return f"{metric.name}({', '.join(shown)})" if shown else metric.name


def _facts(metric: Metric) -> dict[str, str]:
    better = f"{metric.direction} is better" if metric.direction else "neither higher nor lower is better"
    exact = "; a fact of the table, with no interval" if metric.exact else ""
    facts = {
        "formula": metric.formula,
        "values": f"{_limits(metric)}; {better}{exact}",
        "reads": _reads(metric),
        "tasks": ", ".join(metric.tasks) or "all",
        "arguments": "; ".join(map(_argument, metric.arguments)),
        "classes": _classes(metric),
        "aliases": ", ".join(metric.aliases),
        "refuses": ", ".join(sorted(metric.cannot)),
    }
    return {topic: text for topic, text in facts.items() if text}


def _limits(metric: Metric) -> str:
    low, high = metric.limits
    if low > -math.inf:
        return str(Domain(low, high))
    return "any number" if high == math.inf else f"<= {high:g}"


def _reads(metric: Metric) -> str:
    if metric.reads_in_words:
        return metric.reads_in_words
    if callable(metric.reads) and any(argument.required for argument in metric.arguments):
        return "what its arguments call for"
    reads = Call(metric).reads.items()
    return ", ".join(role.removeprefix("column:") + ("" if d == FINITE else f" {d}") for role, d in reads)


def _argument(argument: Argument) -> str:
    kind = " or ".join(argument.choices) or _KINDS.get(argument.kind, "a number")
    domain = "" if argument.domain == FINITE else f" {argument.domain}"
    default = "optional" if argument.default is None else f"default {argument.default}"
    return f"{argument.name}= {kind}{domain}{'' if argument.required else f' ({default})'}"


def _classes(metric: Metric) -> str:
    if metric.averages is None:
        return ""
    average = f"average= ({', '.join(metric.averages)}) or " if metric.averages else ""
    overall = [task for task in metric.overall if task != "binary" and metric.fits(task)]
    neither = f"; or neither, if {' or '.join(overall)}" if overall else ""
    return f"with two, class= is optional; with many, give {average}class={neither}"
