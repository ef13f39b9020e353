"""The first pass: every row is converted and held to the contract, or the table is refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module

import polars as pl

from modelgate.engine.distinct import Distinct, Tallies
from modelgate.engine.kernels.hashing import fingerprint
from modelgate.engine.reducer import Batches
from modelgate.engine.threads import in_background
from modelgate.errors import BadData, DataError
from modelgate.readers.part import frame_of
from modelgate.table.classes import class_errors
from modelgate.table.contract import validity
from modelgate.table.convert import agree, convert
from modelgate.table.inputs import (
    AGREES,
    BASELINE,
    LABEL_ROW,
    MISSING,
    PENDING,
    ROW,
    UNJUDGED,
    WHERE,
    Input,
)
from modelgate.table.numbering import MOST_CLASSES, MOST_SLICES, too_many
from modelgate.table.presence import presence
from modelgate.table.survey import Offences, require_unique
from modelgate.table.usage import Usage


@dataclass(frozen=True)
class Admitted:
    """The rows that checks read, with their converted inputs and scopes."""

    table: Batches
    # "rows" that were read; and those of each kind that `_tallies` names.
    counts: Counter[str]
    # The distinct values of each slicing, numbered role, class input and drifting input.
    distinct: dict[Hashable, pl.DataFrame]

    @property
    def rows(self) -> int:
        left_out = ("filtered", "missing", "pending", "unretrieved")
        return self.counts["rows"] - sum(self.counts[name] for name in left_out)

    @property
    def classes(self) -> dict[Input, pl.Series]:
        found = self.distinct.items()
        return {
            read: values.to_series()
            for read, values in found
            if isinstance(read, Input) and read.kind == "class"
        }


def admit(shaped: Batches, usage: Usage) -> Admitted:
    if usage.model.source.files:
        # Python can import pandera while Polars reads.
        in_background(lambda: import_module("pandera.polars"))
    demand = usage.demand
    inputs, marks, used = demand.inputs, usage.marks(), usage.used()
    present, valid = presence(usage), validity(usage)
    if usage.drops_missing:
        marks.append(
            {MISSING: ~pl.all_horizontal(True, *(clause.holds.fill_null(True) for clause in present))}
        )
    time_format = demand.policy.read.time_format
    scopes = [scope.key for scope in demand.scopes if scope.key]

    def convert_all(frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.hstack([convert(frame[read.raw], read, time_format).alias(read.key) for read in inputs])
        for truth, copy in demand.copies.items():
            frame = frame.hstack([agree(frame[truth.key], frame[copy.key], truth).alias(AGREES + copy.key)])
        for step in marks:
            frame = frame.with_columns(**step)
        return frame

    def clean(frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame if used is None else frame.filter(used)
        columns = {key: frame[key] for key in (*(read.key for read in inputs), *scopes)}
        columns |= {read.key: _compact(frame[read.key]) for read in inputs if demand.is_opaque(read)}
        return frame_of(columns, frame.height)

    converted = shaped.map(convert_all)
    # With a budget, missing values are counted apart, since they may be forgiven.
    clauses = (valid, present) if usage.drops_missing else ([*present, *valid], [])
    distinct = _distinct(usage)
    reducers = [*map(Offences, clauses), _tallies(usage), *distinct.values()]
    is_grouped = any(reading.is_grouped for reading in demand.readings.values())
    (errors, gaps, counts, *values), table = converted.first_pass(
        reducers, clean, keep="if it fits" if is_grouped else "if small"
    )
    admitted = Admitted(table, counts, dict(zip(distinct, values, strict=True)))

    errors = [*_over_budget(gaps, counts, usage), *errors]
    errors += class_errors(converted, usage, admitted.classes)
    if errors or (errors := _emptiness(usage, admitted)):
        raise BadData(*errors)
    for reads, hint in demand.unique.items():
        # Only a repeated fingerprint is worth reading the ids again for.
        if table.repeated([read.key for read in reads], 0)[0]:
            rows = converted if usage.model.labels or usage.baseline else converted.numbered(ROW)
            rows = rows if used is None else rows.map(lambda frame: frame.filter(used))
            require_unique(rows, {read.key: read.name for read in reads}, ROW, usage.model.source.name, hint)
    return admitted


def _compact(column: pl.Series) -> pl.Series:
    """Text takes half the memory, or less, as its fingerprints."""
    return pl.Series(fingerprint([column])) if column.dtype == pl.String else column


def _tallies(usage: Usage) -> Tallies:
    def among(rows: pl.Expr | None, condition: pl.Expr) -> pl.Expr:
        return condition if rows is None else rows & condition

    conditions = {}
    if usage.model.where:
        conditions["filtered"] = ~pl.col(WHERE)
    if usage.model.labels:
        conditions["unpredicted"] = pl.col(ROW).is_null()
    if usage.pools_results:
        is_settled = ~pl.col(PENDING) if usage.has_pending else True
        conditions["unretrieved"] = among(usage.used(), pl.col(ROW).is_null() & is_settled)
        conditions["unjudged"] = pl.col(UNJUDGED)
    if usage.pools_results and usage.baseline:
        conditions["judged in baseline"] = (
            pl.col(BASELINE + ROW).is_not_null() & pl.col(LABEL_ROW).is_not_null()
        )
    if usage.drops_missing:
        conditions["missing"] = pl.col(MISSING)
    if usage.has_pending and (delay := usage.demand.policy.label_delay):
        conditions["pending"] = among(usage.used(), pl.col(PENDING))
        conditions["young"] = among(usage.used(), usage.is_within(delay))
    if weight := usage.demand.weight:
        conditions["weightless"] = among(usage.used(), pl.col(weight.key) == 0)
    return Tallies(conditions)


def _distinct(usage: Usage) -> dict[Hashable, Distinct]:
    demand = usage.demand
    wanted: dict[Hashable, Distinct] = {}
    for slicing in demand.slicings:
        limit = too_many(
            MOST_SLICES, "slices", slicing.inputs, "Slice by a coarser column; `derive` can make one."
        )
        keys = list(dict.fromkeys(read.key for read in slicing.inputs))
        wanted[slicing] = Distinct(keys, usage.sliced(slicing), limit)
        # To name the slices that `last` leaves empty. Calendar slices are meant to age out.
        if slicing.scope.last and demand.time and not any(key.period for key in slicing.keys):
            wanted["at any time", slicing] = Distinct(keys, usage.at_any_time(slicing.scope))
    for role, reads in demand.numbered.items():
        wanted[role] = Distinct([read.key for read in reads], usage.used())
    for read in demand.inputs:
        if read.kind == "class" and read in demand.required:
            limit = too_many(MOST_CLASSES, "classes", [read], "It must hold class names, not scores.")
            # A true class whose rows are all missing is still there, and undefined.
            rows = usage.used(demand.scopes_of(read), complete=read not in demand.truths)
            wanted[read] = Distinct([read.key], rows, limit)
        elif read.kind == "any":
            limit = too_many(MOST_SLICES, "categories", [read], "Drift needs categories or numbers, not ids.")
            wanted[read] = Distinct([read.key], usage.used(), limit, unless_numbers=True)
    return wanted


def _over_budget(gaps: Sequence[DataError], counts: Counter[str], usage: Usage) -> list[DataError]:
    budget = usage.demand.policy.max_missing
    considered = counts["rows"] - counts["filtered"] - counts["pending"] - counts["unretrieved"]
    # Without ids, files of different lengths cannot be lined up at all.
    misaligned = usage.baseline and not usage.model.ids and any(gap.column is None for gap in gaps)
    if counts["missing"] <= budget * considered * (1 + 1e-12) and not misaligned:
        return []
    hint = f"{counts['missing']:,} of {considered:,} rows lack a value; max_missing allows {budget * 100:g}%."
    return list(gaps) if misaligned else [replace(gap, hint=hint) for gap in gaps]


def _emptiness(usage: Usage, admitted: Admitted) -> list[DataError]:
    counts, source = admitted.counts, usage.model.source.name
    if admitted.rows + counts["pending"] == 0 or counts["unpredicted"] == counts["rows"]:
        why = f": `where` kept none of {counts['filtered']:,}" if counts["filtered"] else ""
        return [DataError(f"there are no rows to evaluate{why}", source=source)]
    if usage.pools_results and usage.baseline and not counts["judged in baseline"]:
        hint = (
            "Any model would beat it. Check that it has rows, and spells queries and items as the labels do."
        )
        return [
            DataError("the baseline retrieves no judged item", hint=hint, source=usage.baseline.source.name)
        ]
    weight = usage.demand.weight
    if weight and counts["weightless"] == admitted.rows + counts["pending"] + counts["unretrieved"]:
        return [DataError("is 0 on every row, and weights need a positive sum", weight.name, source=source)]
    return []
