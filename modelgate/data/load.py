"""From opened tables to a dataset that metrics can read."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

import polars as pl

from modelgate.data.codes import Codebook, places, sorted_names
from modelgate.data.convert import as_number
from modelgate.data.dataset import Dataset, survey
from modelgate.data.demand import Demand
from modelgate.data.inputs import Input
from modelgate.data.numbering import case_notes
from modelgate.data.roles import Model
from modelgate.data.shaping import Shaping
from modelgate.data.source import Source
from modelgate.data.spelling import as_class
from modelgate.data.survey import EXAMPLES
from modelgate.data.tables import Tables
from modelgate.errors import BadData, DataError, Example
from modelgate.metrics.definition import FINITE
from modelgate.policy.model import Check, Columns, Policy


def load(tables: Tables, now: datetime) -> Dataset:
    dataset = survey(tables, now)
    for slicing in dataset.demand.slicings:
        dataset.number_slices(slicing)
        dataset.notes += case_notes(dataset.slices[slicing])
    dataset.number_groups()
    dataset.number_classes()
    if tables.reference:
        _attach_reference(dataset, tables.reference)
    dataset.seal()
    return dataset


def _attach_reference(dataset: Dataset, source: Source) -> None:
    """Read the table that drift is measured from, and number its slices and categories as the data's."""
    policy = dataset.demand.policy
    shaping = Shaping(source, policy.derive)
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
                raise BadData(
                    DataError("is in only one of the data and this table", read.name, source=source.name)
                )
            readers = [c for c, r in demand.readings.items() if (read, FINITE) in r.model.domains]
            numeric = any("drifting number" in check.rule.call.reads for check in readers)
            _number_categories(read, dataset, reference, source.name, must_be_numeric=numeric)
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


def _number_categories(
    read: Input, dataset: Dataset, reference: Dataset, name: str, *, must_be_numeric: bool
) -> None:
    sides = (dataset, reference)
    values = [side.admitted.distinct[read].to_series() for side in sides]
    numeric = {column.dtype.is_float() for column in values if column.count()}
    if len(numeric) > 1 or (must_be_numeric and False in numeric):
        problem = (
            f"holds numbers in only one of the data and {name}" if len(numeric) > 1 else "must hold numbers"
        )
        text = pl.concat(column.cast(pl.String).alias("") for column in values if not column.dtype.is_float())
        strays = text.filter(as_number(text).is_nan()).sort().head(EXAMPLES)
        examples = tuple(Example(None, stray) for stray in strays)
        hint = "psi and js_distance take categories too; `read.types` sets a column's type in a text file."
        raise BadData(DataError(problem, read.name, examples=examples, hint=hint))
    if False not in numeric:
        # A Float32 0.1 is not the 0.1 of its own export until both have the lower precision.
        dtype = pl.Float32() if any(column.dtype == pl.Float32 for column in values) else pl.Float64()
        for side, column in zip(sides, values, strict=True):
            if column.dtype != dtype:
                side.numbering.casts[read.key] = dtype
        return
    values = [column if column.has_nulls() else column.extend_constant(None, 1) for column in values]
    spelled = [as_class(column).to_frame("category") for column in values]
    names = sorted_names(spelled)
    for side, column, spelling in zip(sides, values, spelled, strict=True):
        side.numbering.books[read.key] = Codebook(column.to_frame(), places(spelling, names))
    dataset.sizes[read.key] = names.height
