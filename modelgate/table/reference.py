"""The table that drift is measured from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from modelgate.engine.terms import Array
from modelgate.engine.view import View
from modelgate.errors import BadData, DataError
from modelgate.policy.model import Check, Columns, Policy
from modelgate.readers.source import Source
from modelgate.table.convert import as_number
from modelgate.table.first_pass import FirstPass
from modelgate.table.inputs import Input
from modelgate.table.masks import among
from modelgate.table.numbering import Codebook, places, slice_names, sorted_names
from modelgate.table.offenders import Offence, Offenders
from modelgate.table.plan import TablePlan
from modelgate.table.planner import plan_for
from modelgate.table.roles import model_of
from modelgate.table.spelling import as_class
from modelgate.table.table import CheckRows, Encoder, Table, build_table


def reference_plan(plan: TablePlan, source: Source) -> tuple[TablePlan, dict[Check, Check]]:
    """The plan for the drift checks on the reference, and what each check is there."""
    policy = plan.policy
    available = {*source.columns, *policy.derive}
    weight = {"weight": policy.columns["weight"]} if policy.columns.get("weight") in available else {}
    read = replace(policy.read, types={n: type for n, type in policy.read.types.items() if n in available})
    own = Policy((), policy.task, Columns(weight), read=read, derive=policy.derive)
    # The roles stay, so that `psi(column=score)` finds the same column here.
    model = replace(model_of(own, source), columns=policy.columns)

    def on_reference(check: Check) -> Check:
        """The reference is from another time, so neither `last` nor calendar slices apply to it."""
        if not _is_drift(check):
            return replace(check, last=None, by=(), where=None)
        can_slice = all(not key.period and key.column in available for key in check.by)
        return replace(check, last=None, by=check.by if can_slice else ())

    checks = {check: on_reference(check) for check in plan.readings if "reference" in check.rule.call.reads}
    return plan_for(model, list(dict.fromkeys(checks.values())), plan.now, source), checks


def with_reference(
    data: FirstPass, reference: FirstPass, checks: dict[Check, Check], carried: Sequence[str] = ()
) -> Table:
    """The data's table, in which drift checks also see the reference, in the same slices and categories."""
    encoders: tuple[dict[str, Encoder], dict[str, Encoder]] = {}, {}
    categories: dict[Check, pl.Series | None] = dict.fromkeys(checks)
    for check, twin in checks.items():
        reads = [_compared(found, own) for found, own in ((data, check), (reference, twin))]
        if reads[0].name != reads[1].name:
            problem = "is in only one of the data and this table"
            raise BadData(DataError(problem, reads[1].name, source=reference.plan.model.data.name))
        if _is_drift(check):
            needs_numbers = "drifting number" in check.rule.call.reads
            categories[check] = _align(reads, (data, reference), encoders, needs_numbers=needs_numbers)
    table = build_table(data, encoders[0], carried)

    for check, twin in checks.items():
        rows, reading = table.checks[check], reference.plan.readings[twin]
        if reading.slicing and rows.reading.slicing and rows.slices is not None:
            masks, key = reference.masks.of[twin], rows.reading.slicing.key
            values = reference.values(reading.slicing.inputs, masks.placed)
            book = Codebook(
                reference.as_kept(values),
                places(slice_names(reading.slicing, values), rows.slices),
                unknown=-1,
            )
            encoders[1][f"data {key}"] = book
            encoders[1][f"in data {key}"] = partial(_in_a_slice, book, among([masks.used]))
    earlier = build_table(reference, encoders[1])

    views, notes = dict(table.checks), list(table.notes)
    for check, twin in checks.items():
        rows = table.checks[check]
        view = _sliced_as(rows, earlier.checks[twin])
        if _is_drift(check) and categories[check] is None:
            view = replace(view, sample=_sample(reference, twin, encoders[1]))
        model = replace(rows.model, reference=view, categories=categories[check])
        views[check] = replace(rows, model=model)
        if twin.by != check.by and _is_drift(check):
            keys, name = ", ".join(map(str, check.by)), reference.plan.model.data.name
            notes.append(f"each slice by {keys} is compared with the whole of {name}")
    return replace(table, checks=views, notes=tuple(notes))


def _is_drift(check: Check) -> bool:
    """Any other check looks values up, and does so in all of the reference: a leak is a leak in any slice."""
    return any(name.startswith("drifting") for name in check.rule.call.reads)


def _compared(found: FirstPass, check: Check) -> Input:
    (read,) = found.plan.readings[check].model.optional
    return read


def _sample(found: FirstPass, check: Check, encoders: dict[str, Encoder]) -> Array:
    """The numbers that the first pass has kept, in the precision that both tables have."""
    read = _compared(found, check)
    values = found.values([read], found.masks.kept)
    numbers = encoders[read.key](values) if read.key in encoders else values.to_series()
    return numbers.drop_nulls().cast(pl.Float64).to_numpy()


def _in_a_slice(book: Codebook, used: pl.Expr, frame: pl.DataFrame) -> pl.Series:
    return frame.select(used & pl.lit(book(frame) >= 0)).to_series()


def _sliced_as(data: CheckRows, reference: CheckRows) -> View:
    """Rows of the reference that are in none of the data's slices are left out."""
    if not (reference.reading.slicing and data.reading.slicing):
        return reference.model
    key, count = data.reading.slicing.key, data.model.selection.slice_count
    selection = replace(
        reference.model.selection, keep=f"in data {key}", slice=f"data {key}", slice_count=count
    )
    return replace(reference.model, selection=selection)


def _align(
    reads: Sequence[Input],
    sides: Sequence[FirstPass],
    encoders: Sequence[dict[str, Encoder]],
    *,
    needs_numbers: bool,
) -> pl.Series | None:
    """Give a column one type in both tables, or one numbering of its categories, whose names are returned."""
    values = [
        side.values([read], side.masks.kept).to_series() for read, side in zip(reads, sides, strict=True)
    ]
    texts = [at for at, column in enumerate(values) if column.count() and not column.dtype.is_float()]
    if not texts:
        # A Float32 0.1 is not the 0.1 of its own export until both have the lower precision.
        dtype = pl.Float32() if any(column.dtype == pl.Float32 for column in values) else pl.Float64()
        for own, column in zip(encoders, values, strict=True):
            if column.dtype != dtype:
                own[column.name] = partial(_cast, column.name, dtype)
        return None
    if needs_numbers or any(column.count() and column.dtype.is_float() for column in values):
        as_text = f"read: {{types: {{{reads[0].name}: text}}}}"
        hint = (
            "ks_distance needs numbers; psi and js_distance take categories too."
            if needs_numbers
            else f"The other table holds numbers. Mend this one, or take both as categories: {as_text}"
        )
        raise BadData(*(_text_among_numbers(reads[at], values[at], sides[at], hint) for at in texts))
    values = [column if column.has_nulls() else column.extend_constant(None, 1) for column in values]
    spelled = [as_class(column).to_frame("category") for column in values]
    names = sorted_names(spelled)
    for own, column, spelling in zip(encoders, values, spelled, strict=True):
        own[column.name] = Codebook(column.to_frame(), places(spelling, names))
    return names.to_series()


def _cast(key: str, dtype: pl.DataType, frame: pl.DataFrame) -> pl.Series:
    return frame[key].cast(dtype, strict=False)


def _text_among_numbers(read: Input, values: pl.Series, side: FirstPass, hint: str) -> DataError:
    """With the rows that hold text, which costs a pass."""
    source, row = side.plan.origin(read)
    error = DataError("holds text where numbers are expected", read.name, hint=hint, source=source)
    text, cell = values.cast(pl.String), pl.col(read.raw).cast(pl.String)
    is_text = cell.is_in(text.filter(as_number(text).is_nan()).implode()) & among([side.masks.kept])
    (found,) = side.raw.answer([Offenders([Offence(is_text, error, cell, row)])])
    return next(iter(found.values()), error)
