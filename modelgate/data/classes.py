"""The contract's clauses about classes, which are known only once the whole table has been surveyed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl

from modelgate.data.inputs import Input
from modelgate.data.roles import listed
from modelgate.data.spelling import as_class, binary_class
from modelgate.data.survey import Offences, Tallies
from modelgate.data.usage import Usage
from modelgate.errors import DataError, did_you_mean
from modelgate.summary.reducer import Batches

MOST_CANDIDATES = 50


def class_errors(table: Batches, usage: Usage, found: Mapping[Input, pl.Series]) -> list[DataError]:
    """`found` has each column's distinct values. Only offending rows cost a pass."""
    demand, positive = usage.demand, usage.demand.policy.positive
    spell = as_class if positive is None else binary_class
    truth_first = sorted(found, key=lambda read: read not in demand.truths)

    def is_one_of(read: Input, classes: Sequence[str]) -> pl.Expr:
        return pl.col(read.key).is_in(found[read].filter(spell(found[read]).is_in(classes)).implode())

    if positive is None:
        allowed = demand.scored
        checked = [read for read in found if read in demand.truths and allowed]
        problem, hint = "holds a class that has no score column", f"There are columns for: {listed(allowed)}."
    else:
        name = spell(pl.Series([positive]))[0]
        seen = {each for values in found.values() for each in spell(values).drop_nulls()}
        others = sorted(seen - {name})
        if len(others) > 1:
            rows = {f"={other}": is_one_of(truth_first[0], [other]) for other in others[:MOST_CANDIDATES]}
            (sizes,) = table.answer([Tallies(rows)])
            others.sort(key=lambda other: -sizes[f"={other}"])
        # A misspelt `positive` would make every row a negative, and every negative decision right.
        if name not in seen and [other.casefold() for other in others] == [name.casefold()]:
            others = []
        allowed, checked = [name, *others[:1]], truth_first
        example = f', such as "{others[0]}"' if others else ""
        problem = f'must be "{positive}", the positive class, or one other class{example}'
        hint = "Correct `positive` or the values; for more than two classes set `task: multiclass`."
        hint += "" if name in seen else did_you_mean(positive, seen)

    clauses = [
        usage.clause(read, usage.used(demand.scopes_of(read)), is_one_of(read, allowed), problem, hint)
        for read in checked
        if not spell(found[read]).is_in(allowed).all()
    ]
    errors: list[DataError] = table.answer([Offences(clauses)])[0] if clauses else []
    return errors
