"""Every task, by name."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeVar, get_args

from modelgate.errors import PolicyError, did_you_mean
from modelgate.metrics import registry as metrics
from modelgate.metrics.definition import Domain, Metric
from modelgate.tasks.base import SHARED_ROLES, Role, Shape, Task
from modelgate.tasks.binary import Binary
from modelgate.tasks.multiclass import Multiclass
from modelgate.tasks.multilabel import Multilabel
from modelgate.tasks.ranking import Ranking
from modelgate.tasks.regression import Regression
from modelgate.tasks.text import Text

T = TypeVar("T", bound=type[Task])

# A policy has the default task unless it, its metrics or its roles say otherwise.
DEFAULT, _REGRESSION, _TEXT = Binary(), Regression(), Text()
BUILT_IN = {each.name: each for each in (DEFAULT, _REGRESSION, Multiclass(), Multilabel(), Ranking(), _TEXT)}
# Keys of `baseline:`, and names that metrics read which are no roles.
_RESERVED = ("threshold", "where", "reference", "outputs")
_ROLE_TYPES = ("number", "amount", "flag", "binary", "class", "id", "time")
_own: dict[str, Task] = {}


def task(definition: T) -> T:
    """Register a subclass of `Task`, and its metrics. It may be defined again, but never replaces ours."""
    if not (isinstance(definition, type) and issubclass(definition, Task)):
        raise PolicyError("@modelgate.task goes on a subclass of modelgate.Task")
    new = definition()
    if fault := next(chain(_attribute_faults(new), _role_faults(new), _metric_faults(new)), None):
        raise PolicyError(f"the task {definition.__name__}: {fault}")
    # Unless a metric says otherwise, it reads the truths and then the outputs.
    usual = [*new.truths, *new.outputs]
    own = [replace(metric, tasks=(new.name,), reads=metric.reads or usual) for metric in new.metrics]
    metrics.register(*own, task=new.name)
    _own[new.name] = new
    return definition


def _attribute_faults(new: Task) -> Iterator[str]:
    if absent := [name for name in ("name", "truths", "outputs") if not getattr(new, name, None)]:
        yield f"it needs {' and '.join(absent)}"
    elif new.name in BUILT_IN or not re.fullmatch(r"[a-z]\w*", new.name):
        yield f'the name "{new.name}" is taken, or is not a plain name in lower case'
    for part in ("truths", "outputs", "context"):
        own = getattr(new, part, {})
        if not (isinstance(own, Mapping) and all(isinstance(role, Role) for role in own.values())):
            yield f'its {part} must be a dict of roles, as {{"name": Role("What the column holds.")}}'
    if not (isinstance(new.metrics, Sequence) and all(isinstance(each, Metric) for each in new.metrics)):
        yield "its metrics must be a list of modelgate.Metric"


def _role_faults(new: Task) -> Iterator[str]:
    own = [*new.truths, *new.outputs, *new.context]
    elsewhere = roles(other for other in known(plugins=False).values() if other.name != new.name)
    for name in own:
        role = new.roles[name]
        if name in (*SHARED_ROLES, *_RESERVED) or own.count(name) > 1:
            yield f'it cannot have a role called "{name}": the name is taken'
        if role.type not in _ROLE_TYPES:
            yield f'the type of the role "{name}" must be one of {", ".join(_ROLE_TYPES)}'
        if role.shape not in get_args(Shape) or not isinstance(role.domain, Domain):
            yield f'the role "{name}" needs a Domain as its domain, and a shape among {get_args(Shape)}'
        if elsewhere.get(name, role).shape != role.shape:
            yield f'the role "{name}" must have the shape that it has in other tasks'


def _metric_faults(new: Task) -> Iterator[str]:
    readable = [*new.roles, *new.from_truths, *new.from_outputs]
    for metric in new.metrics:
        arguments = [argument.name for argument in metric.arguments]
        for name in () if callable(metric.reads) else metric.reads:
            if name not in (*readable, *arguments) and not name.startswith("column:"):
                yield f'{metric.name} reads "{name}", which is no role.{did_you_mean(name, readable)}'


def known(*, plugins: bool = True) -> Mapping[str, Task]:
    """Looking for other packages' tasks takes time, so it can be left until a name is not found."""
    if plugins:
        metrics.load_plugins()
    return BUILT_IN | _own


def roles(tasks: Iterable[Task]) -> dict[str, Role]:
    """Where tasks share a role's name, it is the first task's."""
    found: dict[str, Role] = {}
    for each in tasks:
        for name, role in each.roles.items():
            found.setdefault(name, role)
    return found


def with_setting(key: str) -> str:
    """The tasks in which a policy may use this key, in words."""
    return " and ".join(name for name, each in known().items() if key in each.settings)


def in_guessing_order() -> list[Task]:
    """`init` takes the first that recognises a table, so the most particular come first."""
    built_in = ("multilabel", "ranking", "text", "binary", "regression", "multiclass")
    metrics.load_plugins()
    return [*_own.values(), *(BUILT_IN[name] for name in built_in)]


def for_roles(names: Collection[str]) -> Task:
    """The task to assume of a policy or a table that has these roles, and names no task."""
    return _REGRESSION if "target" in names else DEFAULT


def for_metrics(names: Iterable[str]) -> Task | None:
    """The first metric that is for only one of binary classification, regression and text decides."""
    for name in names:
        fitting = [
            t for t in (DEFAULT, _REGRESSION, _TEXT) if any(m.fits(t.name) for m in metrics.find(name))
        ]
        if len(fitting) == 1:
            return fitting[0]
    return None
