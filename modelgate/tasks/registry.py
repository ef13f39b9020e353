"""Every task, by name."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from modelgate.errors import PolicyError
from modelgate.metrics import registry as metrics
from modelgate.tasks.base import SHARED_ROLES, Role, Task
from modelgate.tasks.binary import Binary
from modelgate.tasks.multiclass import Multiclass
from modelgate.tasks.multilabel import Multilabel
from modelgate.tasks.ranking import Ranking
from modelgate.tasks.regression import Regression

T = TypeVar("T", bound=type[Task])

BINARY, REGRESSION = Binary(), Regression()
BUILT_IN = {each.name: each for each in (BINARY, REGRESSION, Multiclass(), Multilabel(), Ranking())}
_own: dict[str, Task] = {}


def task(definition: T) -> T:
    """Register a subclass of `Task`, and its metrics. It may be defined again, but never replaces ours."""
    new = definition()
    if absent := [name for name in ("name", "truths", "outputs") if not getattr(new, name, None)]:
        raise PolicyError(f"the task {definition.__name__} needs {' and '.join(absent)}")
    if new.name in BUILT_IN or not re.fullmatch(r"[a-z]\w*", new.name):
        raise PolicyError(f'the task name "{new.name}" is taken, or is not a plain name in lower case')
    own_roles = [*new.truths, *new.outputs, *new.context]
    taken = roles(other for other in known(plugins=False).values() if other.name != new.name)
    for name in own_roles:
        if name in (*SHARED_ROLES, "threshold", "where", "reference") or own_roles.count(name) > 1:
            raise PolicyError(f'the task "{new.name}" cannot have a role called "{name}": the name is taken')
        if taken.get(name, new.roles[name]).shape != new.roles[name].shape:
            raise PolicyError(f'the role "{name}" of "{new.name}" must have the shape that it has elsewhere')
    for metric in new.metrics:
        metrics.register(metric)
    _own[new.name] = new
    return definition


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


def for_roles(names: Collection[str]) -> Task:
    """The task to assume of a policy or a table that has these roles, and names no task."""
    return REGRESSION if "target" in names else BINARY


def for_metrics(names: Iterable[str], fallback: Task = BINARY) -> Task:
    """The first metric that is for only one of regression and binary classification decides."""
    for name in names:
        fitting = [t for t in (BINARY, REGRESSION) if any(m.fits(t.name) for m in metrics.find(name))]
        if len(fitting) == 1:
            return fitting[0]
    return fallback
