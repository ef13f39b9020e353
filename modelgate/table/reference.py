"""The table that drift is measured from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from modelgate.errors import BadData, DataError
from modelgate.metrics.definition import FINITE
from modelgate.policy.model import Check, Columns, Policy
from modelgate.table.codes import Codebook, places, sorted_names
from modelgate.table.convert import as_number
from modelgate.table.dataset import Dataset, survey
from modelgate.table.demand import Demand
from modelgate.table.inputs import WHERE, Input
from modelgate.table.roles import Model
from modelgate.table.shaping import Shaping
from modelgate.table.spelling import as_class
from modelgate.table.survey import Offences, Requirement
from modelgate.table.tables import Tables


def attach_reference(dataset: Dataset, tables: Tables) -> None:
    """Read it, and number its slices and categories as the data's."""
    policy, source = dataset.demand.policy, tables.reference
    assert source is not None
    shaping = Shaping(source, policy.derive, options=policy.read)
    weight = policy.columns.weight if policy.columns.weight in shaping.columns else None
    # With no time column, `last` only tells one check's slices from another's.
    own = Policy((), policy.task, Columns(weight=weight), read=policy.read)
    model = Model(own, policy.columns, None, shaping.columns, shaping.columns)
    checks = {
        c: _on_reference(c, shaping, dataset)
        for c in dataset.demand.readings
        if "reference" in c.rule.call.reads
    }
    demand = Demand(own)
    for check in checks.values():
        demand.add(check, model, None)
    reference = survey(Tables(shaping, None, None, demand), dataset.now)

    for read in demand.inputs:
        if read.kind == "any":
            if read not in dataset.demand.optional:
                problem = "is in only one of the data and this table"
                raise BadData(DataError(problem, read.name, source=source.name))
            readers = [c for c, r in demand.readings.items() if (read, FINITE) in r.model.domains]
            numeric = any("drifting number" in check.rule.call.reads for check in readers)
            _align(read, (dataset, reference), (tables.model, shaping), needs_numbers=numeric)
    readings = {check: demand.readings[twin] for check, twin in checks.items()}
    for check, reading in readings.items():
        if (slicing := dataset.demand.readings[check].slicing) and reading.slicing:
            reference.follow_slices(reading.slicing, dataset.slices[slicing])
    reference.seal()
    dataset.references = {check: reference.view(twin) for check, twin in checks.items()}


def _on_reference(check: Check, shaping: Shaping, dataset: Dataset) -> Check:
    """The reference is from another time, so neither `last` nor calendar slices apply to it."""
    if any(key.period or key.column not in shaping.columns for key in check.by):
        keys = ", ".join(map(str, check.by))
        dataset.notes.append(f"each slice by {keys} is compared with the whole of {shaping.source.name}")
        check = replace(check, by=())
    return check


def _text_among_numbers(read: Input, values: pl.Series, shaping: Shaping, hint: str) -> DataError:
    """With the rows that hold text, which costs a pass."""
    error = DataError(
        "holds text where numbers are expected", read.name, hint=hint, source=shaping.source.name
    )
    text = values.cast(pl.String)
    cell = pl.col(read.raw).cast(pl.String)
    holds = ~cell.is_in(text.filter(as_number(text).is_nan()).implode())
    clause = Requirement(holds | ~pl.col(WHERE) if shaping.where else holds, error, cell)
    found: list[DataError] = shaping.batches([read], numbered=True).answer([Offences([clause])])[0]
    return found[0] if found else error


def _align(
    read: Input, sides: Sequence[Dataset], shapings: Sequence[Shaping], *, needs_numbers: bool
) -> None:
    """Give a column the same type, or the same numbers for its categories, in both tables."""
    values = [side.admitted.distinct[read].to_series() for side in sides]
    texts = [
        (v, own) for v, own in zip(values, shapings, strict=True) if v.count() and not v.dtype.is_float()
    ]
    if not texts:
        # A Float32 0.1 is not the 0.1 of its own export until both have the lower precision.
        dtype = pl.Float32() if any(column.dtype == pl.Float32 for column in values) else pl.Float64()
        for side, column in zip(sides, values, strict=True):
            if column.dtype != dtype:
                side.numbering.casts[read.key] = dtype
        return
    if needs_numbers or any(column.count() and column.dtype.is_float() for column in values):
        as_text = f"read: {{types: {{{read.name}: text}}}}"
        hint = (
            "ks_distance needs numbers; psi and js_distance take categories too."
            if needs_numbers
            else f"The other table holds numbers. Mend this one, or take both as categories: {as_text}"
        )
        raise BadData(*(_text_among_numbers(read, *text, hint) for text in texts))
    values = [column if column.has_nulls() else column.extend_constant(None, 1) for column in values]
    spelled = [as_class(column).to_frame("category") for column in values]
    names = sorted_names(spelled)
    for side, column, spelling in zip(sides, values, spelled, strict=True):
        side.numbering.books[read.key] = Codebook(column.to_frame(), places(spelling, names))
    sides[0].sizes[read.key] = names.height
