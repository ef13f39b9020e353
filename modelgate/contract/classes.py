"""The clauses about classes, which are known only once the whole table has been read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from modelgate.contract.clauses import Clause, offence
from modelgate.engine.distinct import Tallies
from modelgate.errors import BadData, DataError, PolicyError, did_you_mean, listed
from modelgate.table.first_pass import FirstPass, class_inputs, class_rows
from modelgate.table.inputs import Input
from modelgate.table.masks import Mask, among
from modelgate.table.spelling import as_class, binary_class, in_class_order

MOST_CANDIDATES = 50


class _Column(NamedTuple):
    """An input, the rows on which it is read, and its distinct values there."""

    read: Input
    mask: Mask
    values: pl.Series


def broken_class_clauses(found: FirstPass) -> list[Clause]:
    """Gives only the clauses that some value breaks, since finding the rows costs a pass."""
    # Checks that read the same columns, and have scores for the same classes, share their clauses.
    by_check = {}
    for reading in found.plan.readings.values():
        reads = [(read, class_rows(read, reading, found.masks)) for read in class_inputs(reading)]
        scored = next((tuple(binding.scores) for binding in reading.bindings if binding.scores), ())
        by_check[tuple(reads), scored] = reading
    if (positive := found.plan.policy.positive) is not None:
        reads = list(dict.fromkeys(pair for pairs, _ in by_check for pair in pairs))
        return list(_two_classes(found, _with_values(found, reads), positive))
    clauses = _listed_classes if found.plan.policy.classes else _many_classes
    return [
        clause for reads, scored in by_check for clause in clauses(found, _with_values(found, reads), scored)
    ]


def _with_values(found: FirstPass, reads: Sequence[tuple[Input, Mask]]) -> list[_Column]:
    """The truth comes first."""
    ordered = sorted(reads, key=lambda pair: pair[0].part != "truth")
    return [
        _Column(read, mask, found.values([read], mask).to_series().drop_nulls()) for read, mask in ordered
    ]


def _if_broken(
    found: FirstPass, column: _Column, known: pl.Series, problem: str, hint: str
) -> Iterator[Clause]:
    read, mask, values = column
    if not known.all():
        allowed = tuple(values.filter(known).cast(pl.String))
        yield Clause(
            read.col.cast(pl.String), allowed, (offence(found.plan, read, among([mask]), problem, hint),), {}
        )


def _listed_classes(found: FirstPass, columns: Sequence[_Column], scored: Sequence[str]) -> Iterator[Clause]:
    """With `classes`, every class must have a place in that order."""
    order = as_class(pl.Series(found.plan.policy.classes))
    if len(twice := order.filter(order.is_duplicated())):
        raise PolicyError(f'`classes` spells the class "{twice[0]}" in two ways. List it once.')
    hint = f"It lists: {listed(order)}. Add the class in its place, or correct the values."
    if unlisted := [name for name in scored if name not in order]:
        problem = f"has score columns for classes that `classes` lacks: {listed(unlisted)}"
        raise BadData(DataError(problem, hint=hint))
    for column in columns:
        known = as_class(column.values).is_in(order.implode())
        yield from _if_broken(found, column, known, "holds a class that `classes` lacks", hint)
    yield from _many_classes(found, columns, scored)


def _many_classes(found: FirstPass, columns: Sequence[_Column], scored: Sequence[str]) -> Iterator[Clause]:
    true = {name for read, _, values in columns if read.part == "truth" for name in as_class(values)}
    known = in_class_order(true.union(scored))
    for column in columns:
        read, names = column.read, as_class(column.values)
        if read.part == "truth" and scored:
            hint = f"There are columns for: {listed(scored)}."
            yield from _if_broken(
                found, column, names.is_in(scored), "holds a class that has no score column", hint
            )
        elif len(true) > 1 and not names.is_in(known).any():
            # Such as numbers for names: every decision would be wrong, and any model would beat this one.
            hint = f"The classes are: {listed(known)}. Recode the predictions, for instance with `derive`."
            yield from _if_broken(found, column, names.is_in(known), "shares no class with the truth", hint)


def _two_classes(found: FirstPass, columns: Sequence[_Column], positive: str) -> Iterator[Clause]:
    """The negative class is the commonest other one in the truth."""
    name = binary_class(pl.Series([positive]))[0]
    seen = {each for _, _, values in columns for each in binary_class(values)}
    others = sorted(seen - {name})
    if len(others) > 1:
        read, _, values = columns[0]
        spelled = binary_class(values)
        rows = {
            f"={other}": read.col.is_in(values.filter(spelled == other).implode())
            for other in others[:MOST_CANDIDATES]
        }
        (sizes,) = found.raw.answer([Tallies(rows)])
        others.sort(key=lambda other: -sizes[f"={other}"])
    hint = "Correct `positive` or the values; for more than two classes set `task: multiclass`."
    for column in columns:
        names, negative = binary_class(column.values), others[:1]
        # A misspelt `positive` would make every row a negative, and every negative decision right.
        if name not in names and [other.casefold() for other in negative] == [name.casefold()]:
            negative = []
        example = f', such as "{negative[0]}"' if negative else ""
        problem = f'must be "{positive}", the positive class, or one other class{example}'
        near = "" if name in seen else did_you_mean(positive, seen)
        yield from _if_broken(found, column, names.is_in([name, *negative]), problem, hint + near)
