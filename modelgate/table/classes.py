"""The contract's clauses about classes, which are known only once the whole table has been surveyed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from modelgate.engine.distinct import Tallies
from modelgate.engine.reducer import Batches
from modelgate.errors import DataError, did_you_mean, listed
from modelgate.table.demand import Demand
from modelgate.table.inputs import Input
from modelgate.table.spelling import as_class, binary_class, in_class_order
from modelgate.table.survey import Offences
from modelgate.table.usage import Usage

MOST_CANDIDATES = 50


class Limit(NamedTuple):
    """The classes that a column may hold, and what to say if it holds another."""

    read: Input
    allowed: Sequence[str]
    problem: str
    hint: str


def class_errors(table: Batches, usage: Usage, found: Mapping[Input, pl.Series]) -> list[DataError]:
    """`found` has each column's distinct values. Only offending rows cost a pass."""
    demand, positive = usage.demand, usage.demand.policy.positive
    limits = (
        _many_classes(demand, found) if positive is None else _two_classes(table, demand, found, positive)
    )
    spell = as_class if positive is None else binary_class
    clauses = []
    for read, allowed, problem, hint in limits:
        if not (known := spell(found[read]).is_in(allowed)).all():
            holds = _is_one_of(read, found[read], known)
            clauses.append(usage.clause(read, usage.used(demand.scopes_of(read)), holds, problem, hint))
    errors: list[DataError] = table.answer([Offences(clauses)])[0] if clauses else []
    return errors


def _is_one_of(read: Input, values: pl.Series, chosen: pl.Series) -> pl.Expr:
    return pl.col(read.key).is_in(values.filter(chosen).implode())


def _many_classes(demand: Demand, found: Mapping[Input, pl.Series]) -> Iterator[Limit]:
    names = {read: set(as_class(values).drop_nulls()) for read, values in found.items()}
    true = {name for read in demand.truths & found.keys() for name in names[read]}
    known = in_class_order(true.union(demand.scored))
    for read in found:
        if read in demand.truths and demand.scored:
            hint = f"There are columns for: {listed(demand.scored)}."
            yield Limit(read, demand.scored, "holds a class that has no score column", hint)
        elif len(true) > 1 and names[read].isdisjoint(known):
            # Such as numbers for names: every decision would be wrong, and any model would beat this one.
            hint = f"The classes are: {listed(known)}. Recode the predictions, for instance with `derive`."
            yield Limit(read, known, "shares no class with the truth", hint)


def _two_classes(
    table: Batches, demand: Demand, found: Mapping[Input, pl.Series], positive: str
) -> list[Limit]:
    """The negative class is the commonest other one in the truth."""
    truth_first = sorted(found, key=lambda read: read not in demand.truths)
    name = binary_class(pl.Series([positive]))[0]
    seen = {each for values in found.values() for each in binary_class(values).drop_nulls()}
    others = sorted(seen - {name})
    if len(others) > 1:
        truth, values = truth_first[0], found[truth_first[0]]
        spelled = binary_class(values)
        rows = {
            f"={other}": _is_one_of(truth, values, spelled == other) for other in others[:MOST_CANDIDATES]
        }
        (sizes,) = table.answer([Tallies(rows)])
        others.sort(key=lambda other: -sizes[f"={other}"])
    # A misspelt `positive` would make every row a negative, and every negative decision right.
    if name not in seen and [other.casefold() for other in others] == [name.casefold()]:
        others = []
    example = f', such as "{others[0]}"' if others else ""
    problem = f'must be "{positive}", the positive class, or one other class{example}'
    hint = "Correct `positive` or the values; for more than two classes set `task: multiclass`."
    hint += "" if name in seen else did_you_mean(positive, seen)
    return [Limit(read, [name, *others[:1]], problem, hint) for read in truth_first]
