"""What it takes to define a metric. Policies, the contract, the docs and the tests derive from this."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from modelgate.errors import PolicyError

if TYPE_CHECKING:
    from modelgate.engine.reducer import Plan
    from modelgate.engine.view import View
    from modelgate.inference.estimate import Estimate
    from modelgate.metrics.naive import Constants

Feature = Literal["by", "weight", "baseline", "naive", "confidence"]
ArgumentKind = Literal["number", "integer", "amount", "column", "sql", "class", "choice"]

ANY_TASK: tuple[str, ...] = ()
CLASSIFIERS = ("binary", "multiclass", "multilabel")


@dataclass(frozen=True)
class Domain:
    """The finite numbers that a metric accepts, from a column or as an argument."""

    low: float = -math.inf
    high: float = math.inf
    open_low: bool = False
    open_high: bool = False
    nonzero: bool = False
    hint: str | None = None

    def holds(self, value: Any) -> Any:
        """Whether a number, or each value of a Polars expression, is inside."""
        above = value > self.low if self.open_low or self.low == -math.inf else value >= self.low
        below = value < self.high if self.open_high or self.high == math.inf else value <= self.high
        return above & below & (value != 0) if self.nonzero else above & below

    def __str__(self) -> str:
        if self.nonzero:
            return "other than 0"
        if self.high < math.inf:
            opening, closing = "(" if self.open_low else "[", ")" if self.open_high else "]"
            return f"in {opening}{self.low:g}, {self.high:g}{closing}"
        return f"{'>' if self.open_low else '>='} {self.low:g}" if self.low > -math.inf else "finite"


FINITE = Domain()
NON_NEGATIVE = Domain(0)
POSITIVE = Domain(0, open_low=True)
FRACTION = Domain(0, 1)
PROBABILITY = Domain(0, 1, hint="This metric needs probabilities. AUC and average precision take any score.")
UNBOUNDED = (-math.inf, math.inf)
LOSS = (0.0, math.inf)
RATE = (0.0, 1.0)


class Argument(NamedTuple):
    """A `key=value` of a rule. `amount` is a number or a column; `sql` is a row-wise condition."""

    name: str
    kind: ArgumentKind = "number"
    domain: Domain = FINITE
    default: float | str | None = None
    required: bool = False
    choices: tuple[str, ...] = ()


def _no_measure(view: View, call: Call) -> Plan[Estimate]:
    """Only a default, so that a missing `measure` gets an error that says what to give."""
    raise NotImplementedError


@dataclass(frozen=True)
class Metric:
    """One metric, for the tasks named. Another task may use the same name for another metric."""

    name: str
    summary: str = ""
    formula: str = ""
    # A metric that is listed in a task's `metrics` is for that task, and need not say so.
    tasks: tuple[str, ...] = ANY_TASK
    direction: Literal["higher", "lower"] | None = None
    limits: tuple[float, float] = UNBOUNDED
    # The inputs, in order: by role, by the argument that names a column, or by "column:" and a column's
    # own name. A mapping also gives the values that each accepts.
    reads: Sequence[str] | Mapping[str, Domain] | Callable[[Call], Mapping[str, Domain]] = ()
    measure: Callable[[View, Call], Plan[Estimate]] = _no_measure
    arguments: Sequence[Argument] = ()
    aliases: tuple[str, ...] = ()
    # With many classes, a rule must choose one of these by `average=`, or a class by `class=`.
    averages: tuple[str, ...] | None = None
    # The tasks in which a rule may leave both out, because the metric has a meaning over all classes.
    overall: tuple[str, ...] = ()
    # Finds the constant outputs among which the `naive` reference is the best.
    naive: Callable[[View, Call], Plan[list[Constants]]] | None = None
    # A fact about this table, such as a count: it has no interval, and is judged by its value.
    exact: bool = False
    cannot: frozenset[Feature] = frozenset()
    # Whether it compares the model with the baseline row by row. Its View then has a `baseline`.
    compares: bool = False
    # Whether it counts only the rows that no check of the policy lacks, as the report's total does.
    complete_rows: bool = False
    # The columns that suit its `column` argument, and that a pattern such as "*" therefore stands for.
    column_type: Literal["number", "any"] | None = None
    unit: Literal["seconds"] | None = None
    # Whether a metric that can exceed 1 is a fraction even so, and takes a per cent as its bar.
    fraction: Literal["always", "sometimes"] | None = None
    # Whether, over all classes, it reads only the highest score and the class that has it.
    top_label: bool = False
    # For the reference, where `reads` alone does not tell.
    reads_in_words: str | None = None
    # Returns what is wrong with a combination of arguments, if anything.
    refuse: Callable[[Call], str | None] | None = None
    # The best value, if a model can miss it on either side.
    ideal: float | None = None

    def __post_init__(self) -> None:
        if fault := next(self._faults(), None):
            raise PolicyError(f'metric "{self.name}": {fault}')
        if self.naive is None:
            object.__setattr__(self, "cannot", self.cannot | {"naive"})

    def _faults(self) -> Iterator[str]:
        if self.measure is _no_measure or not callable(self.measure):
            yield "it needs measure=, such as mean_of(function) or share_of(function)"
        if self.direction not in ("higher", "lower", None):
            yield 'its direction is "higher", "lower" or None'
        if not isinstance(self.limits, Sequence) or len(self.limits) != 2 or self.limits[0] >= self.limits[1]:
            yield "its limits are (low, high)"
        if isinstance(self.reads, str) or isinstance(self.aliases, str):
            yield "its reads and its aliases are lists of names"
        if not all(
            isinstance(each, Argument) and each.kind in get_args(ArgumentKind) for each in self.arguments
        ):
            yield f"its arguments are a list of Argument, each of a kind among {get_args(ArgumentKind)}"

    def fits(self, task: str) -> bool:
        return self.tasks == ANY_TASK or task in self.tasks


def family(**shared: Any) -> Callable[..., Metric]:
    """Returns a function that defines metrics with these fields. Each metric may override some of them."""

    def define(name: str, summary: str, formula: str, measure: Any, **own: Any) -> Metric:
        return Metric(name, summary, formula, measure=measure, **(shared | own))

    return define


@dataclass(frozen=True)
class Call:
    """A metric with the arguments that a rule gave it."""

    metric: Metric = field(hash=False)
    given: tuple[tuple[str, float | str], ...] = ()

    def __getitem__(self, name: str) -> Any:
        """The argument as given, else its default, else None."""
        defaults = {argument.name: argument.default for argument in self.metric.arguments}
        return (defaults | dict(self.given)).get(name)

    @property
    def reads(self) -> Mapping[str, Domain]:
        reads = self.metric.reads
        if callable(reads):
            return reads(self)
        return reads if isinstance(reads, Mapping) else dict.fromkeys(reads, FINITE)

    def __str__(self) -> str:
        """One spelling for every way to write the call: arguments sorted, defaults left out."""
        defaults = {argument.name: argument.default for argument in self.metric.arguments}
        shown = [f"{key}={_spell(value)}" for key, value in sorted(self.given) if value != defaults.get(key)]
        return f"{self.metric.name}({', '.join(shown)})" if shown else self.metric.name


def _spell(value: float | str) -> str:
    if not isinstance(value, str):
        return repr(value).removesuffix(".0")
    if value.replace("_", "").isalnum():
        return value
    return '"' + value.replace('"', '""') + '"'
