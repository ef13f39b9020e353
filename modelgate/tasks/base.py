"""What it takes to define a task. Policies, the contract, joins and `init` all follow from this."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from modelgate.errors import PolicyError
from modelgate.metrics.definition import FINITE, Argument, Call, Domain, Metric
from modelgate.tasks.column_names import words_in

if TYPE_CHECKING:
    from modelgate.engine.reducer import Plan
    from modelgate.engine.view import Selection, View
    from modelgate.errors import DataError
    from modelgate.init.guess import Guess
    from modelgate.metrics.naive import Constants
    from modelgate.policy.model import Check, Policy
    from modelgate.table.binding import Binding
    from modelgate.table.inputs import ValueType

# Reads some more roles on a check's rows. It gives None if they are absent, or break the contract.
ReadAgain = Callable[[Sequence[str]], "View | None"]
Shape = Literal["one", "list", "classes", "quantiles"]


@dataclass(frozen=True)
class Role:
    """A part that a column can play, and a key under the policy's `columns`."""

    description: str
    type: ValueType = "number"
    # The numbers that it may hold, whichever metric reads it.
    domain: Domain = FINITE
    # How a policy names its columns: one, a list, one for each class, or one for each quantile.
    shape: Shape = "one"
    # Whether a column with the role's own name plays it, unless the policy maps another.
    by_name: bool = True


SHARED_ROLES = {
    "weight": Role("The column of sampling weights.", by_name=False),
    "id": Role("The column or columns that identify a row.", "id", shape="list", by_name=False),
    "cluster": Role(
        "The column that groups rows which are not independent, such as a user.", "cluster", by_name=False
    ),
    "time": Role("The column of each row's time.", "time", by_name=False),
    "fold": Role("The column of the fold that each row was held out in.", "id", by_name=False),
    "seed": Role("The column that tells several trainings on the same rows apart.", "id", by_name=False),
}


class Task:
    """A kind of model. A subclass needs only a `name`, its `truths`, its `outputs` and its `metrics`."""

    name: ClassVar[str]
    # Roles by name: what was true, what the model said, and anything else that this task's metrics read.
    truths: ClassVar[Mapping[str, Role]]
    outputs: ClassVar[Mapping[str, Role]]
    context: ClassVar[Mapping[str, Role]] = {}
    # The metrics that come with the task. The built-in tasks share theirs, so they list none.
    metrics: ClassVar[Sequence[Metric]] = ()
    # The metrics that `init` writes rules for. If there are none, it chooses among `metrics`.
    starting_metrics: ClassVar[Sequence[str]] = ()

    # Inputs that are no roles, such as a decision. `read` makes them from the truths or from the outputs.
    from_truths: ClassVar[Sequence[str]] = ()
    from_outputs: ClassVar[Sequence[str]] = ()
    # Which of the keys `positive`, `threshold` and `min_class_rows` a policy may use.
    settings: ClassVar[Sequence[str]] = ()
    # The roles of a query and of an item, if rows are the results of queries. Tables are then joined on
    # these two, and need not hold the same items.
    query_and_item: ClassVar[tuple[str, str] | None] = None
    charts: ClassVar[Sequence[Literal["curves", "confusion", "fit", "deciles", "cutoffs", "labels"]]] = ()

    def __str__(self) -> str:
        return self.name

    @property
    def roles(self) -> Mapping[str, Role]:
        return {**self.truths, **self.outputs, **self.context, **SHARED_ROLES}

    def truths_read(self, call: Call) -> list[str]:
        return [name for name in call.reads if name in self.truths or name in self.from_truths]

    def outputs_read(self, call: Call) -> list[str]:
        return [name for name in call.reads if name in (*self.outputs, *self.from_outputs, "outputs")]

    def arguments(self, metric: Metric) -> tuple[Argument, ...]:
        """What a rule can give the metric in this task."""
        return tuple(metric.arguments)

    def faults(self, policy: Policy, check: Check) -> Iterator[str]:
        """What keeps a check from running under this policy, as far as that is known without data."""
        for name in check.rule.call.reads:
            if name in self.roles and not self.roles[name].by_name and name not in policy.columns:
                yield needs_role(check.rule.call.metric.name, name)

    def read(self, binding: Binding, name: str, domain: Domain) -> None:
        """Give the binding a term for something that its metric reads."""
        binding.terms[name] = binding.role(name, domain)

    def read_outputs(self, binding: Binding) -> None:
        """Give the binding a term for each output that is a number, by a name that the baseline shares."""
        numbers = [name for name, role in self.outputs.items() if role.type in ("number", "amount")]
        if not numbers:
            raise PolicyError(f"{binding.call} needs an output that is a number. Name one with column=.")
        model = (binding.compared_with or binding).model
        binding.read_all(list(filter(model.has, numbers)) or numbers[:1])

    def guard(self, binding: Binding, rows: Selection, read_again: ReadAgain) -> Plan[DataError | None]:
        """Look for a slip that leaves every value valid. Its first request shares the contract's pass."""
        yield []
        return None

    def uninformative(self, view: View, call: Call) -> Plan[str | None]:
        """Why the model tells the rows apart no better than a constant would, though its output varies."""
        yield []
        return None

    def naive_models(self, view: View, call: Call) -> Plan[list[Constants]]:
        """Constant models. If one of them meets every rule too, the report says so."""
        yield []
        return []

    def describe_naive(self, constants: Constants, calls: Sequence[Call]) -> str:
        return "always predicts the same"

    def recognise(self, guess: Guess) -> str | None:
        """Why `init` should take the table for this task's. If it is always None, `init` needs --task."""
        return None

    def guess_columns(self, guess: Guess) -> None:
        """Map the roles for `init`. By default, each goes to the column that has its name."""
        for table, roles in ((guess.truths, self.truths), (guess.outputs, self.outputs)):
            for name in (name for name, role in roles.items() if role.by_name):
                guess.map_first(name, (own for own in table.columns if words_in(own) == words_in(name)))
                if name not in guess.columns:
                    raise guess.lacks(f'the role "{name}"', "a column that name")


def needs_role(subject: str, role: str) -> str:
    return f'{subject} needs the role "{role}". Map it: columns: {{{role}: ...}}.'
