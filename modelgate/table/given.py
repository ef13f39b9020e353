"""The tables of a run as the user gave them, and how they are opened."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from modelgate.engine.threads import require_live_threads
from modelgate.policy.model import Policy
from modelgate.policy.sql import columns_read
from modelgate.readers.options import ReadOptions
from modelgate.readers.source import Opener, Source, open_local
from modelgate.table.declared import with_declared_types


@dataclass(frozen=True)
class Given:
    """Paths, URLs, queries or frames."""

    data: object
    labels: object = None
    baseline: object = None
    drift_from: object = None
    opener: Opener = open_local
    # Whether rows keep their numbers, so that those behind a failure can be found again.
    numbered: bool = False

    def __post_init__(self) -> None:
        require_live_threads()

    def open(self, table: object, policy: Policy, also_expected: Sequence[str] = ()) -> Source:
        source = self.opener(table, [*expected_names(policy), *also_expected], policy.read)
        return with_declared_types(source, policy) if policy.schemas else source


@contextmanager
def released(given: Given) -> Iterator[Given]:
    """The same tables. Each one that is opened is released at the end."""

    def opener(table: object, expected: Sequence[str], options: ReadOptions) -> Source:
        source = given.opener(table, expected, options)
        stack.callback(source.release)
        return source

    with ExitStack() as stack:
        yield replace(given, opener=opener)


def expected_names(policy: Policy) -> list[str]:
    """Every column that the policy might read, by which a text file's header is found."""
    names = [*policy.columns.names(), *(name for name, role in policy.task.roles.items() if role.by_name)]
    names += [*policy.read.types, *(name for schema in policy.schemas for name in schema.names)]
    sql = [policy.where, *policy.derive.values()]
    if policy.baseline:
        names += policy.baseline.columns.names()
        sql.append(policy.baseline.where)
    names += [name for check in policy.checks for name in check.named_columns()]
    return list(dict.fromkeys([*names, *(name for text in sql if text for name in columns_read(text))]))
