"""The first pass over a table: it counts the rows of each mask, and lists the values to be numbered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from modelgate.engine.distinct import CategoriesOrSample, Distinct, Tallies
from modelgate.engine.kernels.hashing import fingerprint
from modelgate.engine.reducer import Batches, Reducer
from modelgate.errors import DataError
from modelgate.readers.part import frame_of
from modelgate.table.inputs import BASELINE, LABEL_ROW, NUMBERED, ROW, Input, has_row
from modelgate.table.masks import Mask, Masks, among
from modelgate.table.numbering import SmallCodes
from modelgate.table.plan import TablePlan
from modelgate.table.read import agreement_key, read_rows
from modelgate.table.reading import Reading

MOST_SLICES = 2_000_000
MOST_CLASSES = 100_000
_LIMITS = {
    "slice": (MOST_SLICES, "slices", "Slice by a coarser column; `derive` can make one."),
    "class": (MOST_CLASSES, "classes", "It must hold class names, not scores."),
    "any": (MOST_SLICES, "categories", "Drift needs categories or numbers, not ids."),
}
_LIMITS |= {"day": _LIMITS["slice"], "binary": _LIMITS["class"]}
_FEW_VALUED = ("binary", "class", "slice", "day")
_UNANSWERED = "\x1funanswered"

# Some inputs, and the rows among which their distinct values are listed.
Listing = tuple[tuple[Input, ...], Mask]


class RowCounts(NamedTuple):
    # The rows that have all that every check needs.
    rows: int
    # The rows that `where` removed.
    filtered: int
    # The rows that lack a value for some check.
    missing: int
    # The rows that await a label.
    pending: int


@dataclass(frozen=True)
class FirstPass:
    plan: TablePlan
    masks: Masks
    # Every row with its raw values, which is read again when it is used; and the rows that `where` keeps.
    raw: Batches
    kept: Batches
    # By mask, and by the names in `_tallies`.
    counts: Counter[str]
    distinct: Mapping[Listing, pl.DataFrame]
    small_codes: Mapping[str, SmallCodes]

    @property
    def row_counts(self) -> RowCounts:
        counts, kept = self.counts, self.size(self.masks.kept)
        complete = kept - counts["missing"] - counts["pending"] - counts["unretrieved"]
        return RowCounts(complete, counts["rows"] - kept, counts["missing"], counts["pending"])

    def size(self, mask: Mask) -> int:
        return self.counts[mask or "rows"]

    def values(self, inputs: Sequence[Input], mask: Mask) -> pl.DataFrame:
        return self.distinct[tuple(inputs), mask]

    def as_kept(self, values: pl.DataFrame) -> pl.DataFrame:
        """Slices or classes, as the `kept` table holds them."""
        return _with_small_codes(values, self.small_codes)


def masked_rows(plan: TablePlan, masks: Masks, *, numbered: bool = False) -> tuple[Batches, int]:
    """As `read_rows`, with the masks."""
    rows, filtered = read_rows(plan, numbered=numbered)
    columns = dict(masks.columns)
    if plan.query and masks.missing:
        columns[_UNANSWERED] = ~has_row(ROW).any().over(plan.query.key)
    return rows.map(lambda frame: frame.with_columns(**columns)) if columns else rows, filtered


def first_pass(
    plan: TablePlan,
    masks: Masks,
    rows: tuple[Batches, int],
    also: Sequence[Reducer],
    carried: Sequence[str] = (),
) -> tuple[FirstPass, list[Any]]:
    """`rows` are the `masked_rows`. The answers to `also` come from the same pass."""
    (raw, filtered), kept = rows, masks.kept
    listings = {
        listing: _distinct(*listing, plan)
        for reading in plan.readings.values()
        for listing in _listings(reading, masks)
    }
    reducers = [Tallies(_tallies(plan, masks)), *listings.values(), *also]
    inputs = {*plan.ids, *plan.keys, *(read for reading in plan.readings.values() for read in reading.inputs)}
    # A metric may read the text of such an id, as ranking does to break ties. Others need only be told apart.
    spelled = {
        read
        for reading in plan.readings.values()
        for read in reading.model.by_role.values()
        if read.type == "id"
    }
    small_codes = {read.key: SmallCodes() for read in _few_valued(plan, inputs)}
    compacted = {read.key for read in inputs - spelled if read.type in NUMBERED} - small_codes.keys()
    bindings = [binding for reading in plan.readings.values() for binding in reading.bindings]
    computed = {key: each for binding in bindings for key, each in binding.computed.items()}
    # Texts are large, and metrics read only what is computed from them.
    texts = [read.key for read in inputs if read.type == "text"]
    keys = [*sorted(read.key for read in inputs), *masks.columns, *carried]

    def keep(frame: pl.DataFrame) -> pl.DataFrame:
        present = set(frame.columns)
        columns = {key: frame[key] for key in keys if key in present}
        frame = frame_of(columns, frame.height)
        frame = frame.filter(kept) if kept else frame
        if computed:
            made = {key: make(*(frame[read.key] for read in own)) for key, (make, own) in computed.items()}
            frame = frame.with_columns(**made).drop(texts)
        frame = _with_small_codes(frame, small_codes)
        return frame.with_columns(_compact(frame[key]) for key in compacted if frame[key].dtype == pl.String)

    is_grouped = any(reading.model.is_grouped for reading in plan.readings.values())
    (counts, *answers), table = raw.first_pass(
        reducers, keep, keep="if it fits" if is_grouped or computed else "if small"
    )
    counts["rows"] += filtered
    distinct = dict(zip(listings, answers, strict=False))
    return FirstPass(plan, masks, raw, table, counts, distinct, small_codes), answers[len(listings) :]


def _few_valued(plan: TablePlan, inputs: set[Input]) -> list[Input]:
    """The slices and classes. None on Spark, whose executors would each give a value their own number."""
    groups = {read for own in plan.readings.values() for reads in own.numbered.values() for read in reads}
    return [read for read in inputs - groups if read.type in _FEW_VALUED and plan.model.data.ordered]


def _with_small_codes(frame: pl.DataFrame, small_codes: Mapping[str, SmallCodes]) -> pl.DataFrame:
    """Slices and classes as small numbers, so that more tables fit in memory between passes."""
    columns = [
        small_codes[own.name](own).alias(f"{own.name}\x1fshort")
        if own.name in small_codes and not own.dtype.is_integer()
        else own
        for own in frame
    ]
    return frame_of(columns, frame.height)


def _compact(text: pl.Series) -> pl.Series:
    """Text takes half the memory, or less, as its fingerprints."""
    return pl.Series(text.name, fingerprint([text]))


def class_inputs(reading: Reading) -> list[Input]:
    return [read for read in reading.required if read.type in ("class", "binary")]


def class_rows(read: Input, reading: Reading, masks: Masks) -> Mask:
    """A true class whose rows are all missing is still there, and undefined."""
    own = masks.of[reading.check]
    return own.selected if read.part == "truth" or own.missing is None else own.used


def _listings(reading: Reading, masks: Masks) -> Iterator[Listing]:
    if slicing := reading.slicing:
        yield slicing.inputs, masks.of[reading.check].placed
        if reading.scope.last:
            yield slicing.inputs, masks.of[reading.check].at_any_time
    for inputs in reading.numbered.values():
        yield inputs, masks.kept
    for read in class_inputs(reading):
        yield from (((read,), mask) for mask in (masks.kept, class_rows(read, reading, masks)))
    yield from (((read,), masks.kept) for read in reading.model.optional if read.type == "any")


def _distinct(inputs: tuple[Input, ...], mask: Mask, plan: TablePlan) -> Distinct:
    limit = None
    if inputs[0].type in _LIMITS:
        most, what, hint = _LIMITS[inputs[0].type]
        names = ", ".join(read.name for read in inputs)
        limit = most, DataError(f"gives more than {most:,} {what}", names, hint=hint)
    keys = list(dict.fromkeys(read.key for read in inputs))
    where = pl.col(mask) if mask else None
    if inputs[0].type != "any":
        return Distinct(keys, where, limit)
    # A sample grows with the table, so Spark's driver is not sent one.
    return CategoriesOrSample(keys, where, limit, samples=plan.model.data.ordered)


def _differ(output: Input, truth: Input) -> pl.Expr:
    dtype = pl.Float64 if truth.type in ("number", "amount") else pl.String
    return output.col.cast(dtype) != truth.col.cast(dtype)


def _tallies(plan: TablePlan, masks: Masks) -> dict[str, pl.Expr]:
    readings, kept = plan.readings.values(), among([masks.kept])
    missing = pl.col(masks.missing) if masks.missing else pl.lit(False)
    young = masks.young() if any(reading.scope.waits for reading in readings) else None
    tallies = {key: pl.col(key) for key in masks.columns}
    if masks.missing:
        tallies["missing"] = missing
    if young is not None:
        tallies |= {"young": kept & young, "pending": kept & young & ~missing}
    if plan.query:
        tallies["unretrieved"] = kept & ~has_row(ROW) & ~missing & (True if young is None else ~young)
    if plan.query and masks.missing:
        tallies["unanswered"] = missing & pl.col(_UNANSWERED)
    if plan.is_joined:
        tallies["predicted"] = has_row(ROW)
    if plan.query and plan.baseline and plan.model.labels:
        tallies["judged in baseline"] = has_row(BASELINE + ROW) & has_row(LABEL_ROW)
    for truth, copy in plan.copies.items():
        if truth.part == "truth":
            tallies["confirmed"] = pl.col(agreement_key(copy)) == 1
    tallies |= {output.key + truth.key: kept & _differ(output, truth) for output, truth in plan.related}
    weight = Input(plan.policy.columns["weight"], "number") if "weight" in plan.policy.columns else None
    if weight and any(reading.weight == weight for reading in readings):
        tallies |= {"weightless": kept & (weight.col == 0), "weighted": kept & (weight.col > 0)}
    return tallies
