"""What a case is made of: contenders that do the same work, and targets that compare them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

K, M = 1_000, 1_000_000
OURS, FLOOR = "modelgate", "the floor"
INTERFACES = ("command", "python", "pytest")


@dataclass(frozen=True, kw_only=True)
class Contender:
    name: str
    # Whose environment it runs in.
    tool: str = OURS
    # Load the tables first, and time the call alone.
    in_memory: bool = False
    # Runs once, however many repeats the others get.
    slow: bool = False
    # Without --full, runs at the case's largest size alone.
    largest_only: bool = False
    # In place of the case's table, and a share of the case's rows.
    table: str | None = None
    share: float = 1
    # Whether it computes the same values as modelgate does on the case's own table.
    agrees: bool = False


@dataclass(frozen=True, kw_only=True)
class Gate(Contender):
    """modelgate on a policy."""

    name: str = OURS
    policy: Mapping[str, object]
    # The extension of a report to write.
    report: str | None = None
    stored_runs: int = 0
    exit_code: int = 0


@dataclass(frozen=True, kw_only=True)
class Script(Contender):
    """A function in scripts/, run in a tool's environment."""

    script: str
    job: str
    options: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Program(Contender):
    """A command line in modelgate's environment, in a folder that holds `files`. "{data}" is the table."""

    line: Sequence[str]
    files: Mapping[str, str] = field(default_factory=dict)
    # Patterns that the output must match, by the name of the value that a peer gives as True.
    finds: Mapping[str, str] = field(default_factory=dict)


def peer(tool, job, *, in_memory=False, slow=False, **options):
    script = "with_" + tool.lower().replace("-", "_")
    traits = {"in_memory": in_memory, "slow": slow, "agrees": True}
    return Script(name=tool, tool=tool, script=script, job=job, options=options, **traits)


def floor():
    return Script(name=FLOOR, script="floor", job="columns")


@dataclass(frozen=True)
class Target:
    """`against` names contenders; the best of them counts. Without a bound, a figure is only shown."""

    kind: Literal["faster", "leaner", "time", "memory", "extra", "peak", "size"]
    bound: float | None = None
    against: Sequence[str] = ()


@dataclass(frozen=True)
class Case:
    name: str
    # A kind of table in scripts/tables.py, and its format if that is not Parquet.
    table: str | None
    rows: Sequence[int]
    # modelgate comes first.
    contenders: Sequence[Contender]
    targets: Sequence[Target] = ()
    # What the work needs from the table; empty for every column.
    columns: Sequence[str] = ()
    # More tables, by modelgate's keyword for them.
    others: Mapping[str, str] = field(default_factory=dict)
    interfaces: Sequence[str] = ("command",)
    repeats: int = 3
    # What --sizes cannot exceed.
    max_rows: float = float("inf")
    opt_in: bool = False
    # Shown in the published table, such as the reason for a miss.
    note: str = ""

    def sizes(self, wanted=None):
        return [rows for rows in (wanted if wanted and self.table else self.rows) if rows <= self.max_rows]

    def key(self, rows, interface):
        return re.sub(r"\W+", "-", f"{self.name} {short(rows)} {interface}".replace(",", "").lower())


def short(rows):
    units = ((K * M, "B"), (M, "M"), (K, "k"), (1, ""))
    return next(f"{rows // unit}{letter}" for unit, letter in units if rows % unit == 0) if rows else "0"
