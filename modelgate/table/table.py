"""A table that has met its contract, and each check's view of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from modelgate.engine.memory import require_frame
from modelgate.engine.reducer import Batches, Engine, together
from modelgate.engine.terms import Array, Column, Term, apply
from modelgate.engine.view import Selection, View
from modelgate.errors import listed
from modelgate.policy.model import Check, Policy
from modelgate.policy.values import spell_seconds
from modelgate.readers.part import frame_of
from modelgate.table.binding import Binding
from modelgate.table.deciles import by_decile
from modelgate.table.first_pass import FirstPass, RowCounts, class_inputs, class_rows
from modelgate.table.inputs import NUMBERED, Input
from modelgate.table.masks import Mask
from modelgate.table.numbering import Codebook, case_notes, number_groups, places, slice_names, sorted_names
from modelgate.table.reading import Reading
from modelgate.table.spelling import as_class, binary_class, in_class_order

# The numbers of so many slices fit in 16 bits, even once each is cut into deciles.
FEW_SLICES = 1000
# Makes one column of a batch from the others.
Encoder = Callable[[pl.DataFrame], pl.Series]


@dataclass(frozen=True)
class Numbered:
    """Each row's number among the combinations of some columns' values, which `names` lists."""

    term: Column
    names: pl.DataFrame

    @property
    def count(self) -> int:
        return self.names.height


@dataclass(frozen=True)
class CheckRows:
    """The rows of one check, as its metric sees them."""

    reading: Reading
    model: View
    baseline: View | None
    # A column for each slice key; None for the whole table.
    slices: pl.DataFrame | None
    # The classes of the truth and of the model, without those that only the baseline has. With a named
    # positive class: the other, and that.
    classes: Sequence[str]
    # The missing rows, and the used rows together with those. None if no row is missing.
    missing: tuple[Selection, Selection] | None
    # The missing rows whose class is known, by the role that gives it.
    missing_by_class: Mapping[str, Selection]
    # If the metric is a mean over queries or series: their numbers, and how many there are.
    groups: tuple[Term, int] | None
    # Its rows without its own `where` and `last`, which the contract has not vouched for.
    unfiltered: Selection
    # By the names in `Reading.numbered`.
    numbered: Mapping[str, Numbered]
    # The rows that its filters select, and those of them whose slice is known. None if that is all of them.
    placing: tuple[Selection, Selection] | None
    # With `match: cluster`: the baseline's own rows.
    partner: CheckRows | None = None

    @property
    def unsliced(self) -> Selection:
        return replace(self.model.selection, slice=None, slice_count=1)

    def on(self, batches: Batches) -> CheckRows:
        """The same views of other rows that have the same columns."""
        model, baseline = (
            view and replace(view, selection=replace(view.selection, table=batches))
            for view in (self.model, self.baseline)
        )
        return replace(self, model=model or self.model, baseline=baseline, missing=None, missing_by_class={})


@dataclass(frozen=True)
class Table:
    policy: Policy
    batches: Batches
    checks: Mapping[Check, CheckRows]
    counts: RowCounts
    notes: tuple[str, ...]


def build_table(
    found: FirstPass, encoders: Mapping[str, Encoder] | None = None, carried: Sequence[str] = ()
) -> Table:
    """Replaces values by their numbers, and keeps only what metrics read. `encoders` add more columns."""
    return _Builder(found).table(encoders or {}, carried)


class _Builder:
    def __init__(self, found: FirstPass) -> None:
        self.found, self.policy, self.masks = found, found.plan.policy, found.masks
        self.encoders: dict[str, Encoder] = {}
        self.notes: list[str] = []
        self.slices: dict[str, pl.DataFrame] = {}
        self.numbered: dict[tuple[str, tuple[Input, ...]], Numbered] = {}
        self.classes: dict[Check, list[str]] = {}
        self.all_classes: list[str] = []
        self.class_order = tuple(as_class(pl.Series(self.policy.classes))) if self.policy.classes else ()
        for reading in found.plan.readings.values():
            self._number_slices(reading)
            self._number_groups(reading)
        self._number_classes()

    def table(self, more: Mapping[str, Encoder], carried: Sequence[str]) -> Table:
        readings = self.found.plan.readings
        encoders = self.encoders | dict(more)
        kept = self._columns_in_use()

        def encode(frame: pl.DataFrame) -> pl.DataFrame:
            present = set(frame.columns)
            columns = {key: frame[key] for key in (*sorted(kept), *carried) if key in present}
            return frame_of(
                columns | {key: encoder(frame) for key, encoder in encoders.items()}, frame.height
            )

        batches = self.found.kept.map(encode, keep="if small") if encoders else self.found.kept
        batches = batches.sized(self.found.size(self.masks.kept))
        checks = {check: self._rows(reading, batches) for check, reading in readings.items()}
        if cut := [check for check in checks if any(key.is_decile for key in check.by)]:
            checks |= zip(cut, Engine().run(together(by_decile(checks[check]) for check in cut)), strict=True)
        weightless = self.found.counts["weightless"]
        if weightless and not all(reading.model.is_grouped for reading in readings.values()):
            self.notes.append(f"rows with a weight of 0 count for nothing: {weightless:,}")
        return Table(self.policy, batches, checks, self.found.row_counts, tuple(dict.fromkeys(self.notes)))

    def _columns_in_use(self) -> set[str]:
        """Those that metrics read as they are, with no encoder."""
        keys: set[Mask] = set()
        for check, reading in self.found.plan.readings.items():
            keys |= {read.key for read in reading.inputs if read.type not in NUMBERED}
            keys |= {read.key for read in reading.model.by_role.values()}
            keys |= {key for binding in reading.bindings for key in binding.computed}
            masks = self.masks.of[check]
            rows = (masks.used, masks.missing, masks.wanted, masks.unfiltered)
            keys |= {*map(self._needed, (masks.selected, masks.placed) if self._unplaced(check) else ())}
            keys |= {*map(self._needed, [*rows, *masks.missing_by_class.values()]), *masks.one_sided.values()}
        return set(filter(None, keys))

    def _unplaced(self, check: Check) -> int:
        """How many rows are in no slice, since the table with that column lacks them."""
        masks = self.masks.of[check]
        return 0 if self.found.plan.query else self.found.size(masks.selected) - self.found.size(masks.placed)

    def _needed(self, mask: Mask) -> Mask:
        """A mask that has turned out to hold every row is dropped, so that its checks share their sums."""
        return None if self.found.size(mask) == self.found.size(self.masks.kept) else mask

    def _number_slices(self, reading: Reading) -> None:
        if not (slicing := reading.slicing) or slicing.key in self.slices:
            return
        masks = self.masks.of[reading.check]
        values = self.found.values(
            slicing.inputs, masks.at_any_time if slicing.keeps_stalled else masks.placed
        )
        spelled = slice_names(slicing, values)
        names = self.slices[slicing.key] = sorted_names([spelled])
        dtype = np.int16 if names.height <= FEW_SLICES else np.int32
        self.encoders[slicing.key] = Codebook(self.found.as_kept(values), places(spelled, names), dtype=dtype)
        self.notes += [*case_notes(names), *self._slice_notes(reading, names)]

    def _slice_notes(self, reading: Reading, names: pl.DataFrame) -> Iterator[str]:
        slicing, masks, keys = reading.slicing, self.masks.of[reading.check], ", ".join(names.columns)
        assert slicing is not None
        if count := self._unplaced(reading.check):
            yield f"rows in no slice by {keys}, since the table with that column lacks them: {count:,}"
        # A slice may have been retired, or its feed may have stalled. Calendar slices are meant to age out.
        if reading.scope.last and not any(key.period for key in slicing.keys):
            ever = sorted_names([slice_names(slicing, self.found.values(slicing.inputs, masks.at_any_time))])
            if (gone := ever.filter(places(ever, names) < 0)).height:
                spelled = ["/".join(value or "null" for value in row) for row in gone.iter_rows()]
                window = spell_seconds(reading.scope.last.total_seconds())
                yield (
                    f"slices by {keys} with no rows to evaluate in the last {window} "
                    f"are not checked, unless `expect` lists them: {listed(spelled, 5)}"
                )

    def _number_groups(self, reading: Reading) -> None:
        for role, inputs in reading.numbered.items():
            if (role, inputs) not in self.numbered:
                # Only rollups differ from check to check.
                key = f"\x1f{role}" + (f" {len(self.numbered)}" if role == "rollup" else "")
                values = self.found.values(inputs, self.masks.kept)
                require_frame([values], f"numbering each {role}", bytes_a_row=120)
                self.encoders[key], names = number_groups(values)
                self.numbered[role, inputs] = Numbered(Column(key), names)

    def _class_names(self, read: Input, mask: Mask) -> pl.Series:
        return as_class(self.found.values([read], mask).to_series()).alias("class")

    def _seen(self, reading: Reading, inputs: Sequence[Input]) -> set[str]:
        columns = (self._class_names(read, class_rows(read, reading, self.masks)) for read in inputs)
        return {name for column in columns for name in column.drop_nulls()}

    def _number_classes(self) -> None:
        """Each check has the classes of its own rows. Most have the same, and then share their numbers."""
        readings = self.found.plan.readings.values()
        for reading in readings:
            scored = next((list(binding.scores) for binding in reading.bindings if binding.scores), [])
            rest = self._seen(reading, class_inputs(reading)) - set(scored)
            self.classes[reading.check] = [*scored, *in_class_order(rest)]
        self.all_classes = list(dict.fromkeys(name for names in self.classes.values() for name in names))
        names = pl.DataFrame({"class": self.all_classes}, {"class": pl.String})
        for read in {read for reading in readings for read in class_inputs(reading)}:
            values = self.found.as_kept(self.found.values([read], self.masks.kept))
            spelled = self._class_names(read, self.masks.kept)
            if read.type == "class":
                self.encoders[read.key] = Codebook(values, places(spelled.to_frame(), names))
                self.notes += case_notes(names)
            else:
                is_positive = binary_class(spelled) == binary_class(pl.Series([self.policy.positive]))[0]
                if any(read in reading.sampled for reading in readings):
                    codes = is_positive.cast(pl.Float32).set(spelled.is_null(), None).to_numpy()
                    self.encoders[read.key] = Codebook(values, codes, dtype=np.float32)
                else:
                    flags = is_positive.fill_null(False).to_numpy()
                    self.encoders[read.key] = Codebook(values, flags, dtype=np.uint8)

    def _rows(self, reading: Reading, batches: Batches) -> CheckRows:
        masks, slicing = self.masks.of[reading.check], reading.slicing
        slices = self.slices[slicing.key] if slicing else None
        plain = Selection(batches)
        if slicing and slices is not None:
            # A filter that matches nothing leaves no slice; arrays then hold an empty one.
            plain = replace(plain, slice=slicing.key, slice_count=max(slices.height, 1))

        def only(mask: Mask) -> Selection:
            return replace(plain, keep=self._needed(mask))

        selection = only(masks.used)
        if reading.weight:
            selection = replace(selection, weight=Column(reading.weight.key))
        numbered = {role: self.numbered[role, inputs] for role, inputs in reading.numbered.items()}
        if cluster := numbered.get("cluster"):
            selection = replace(selection, cluster=cluster.term, cluster_count=cluster.count)
        missing = None
        if masks.missing and self.found.size(masks.missing):
            missing = only(masks.missing), only(masks.wanted)
        by_class = {
            role: only(mask) for role, mask in masks.missing_by_class.items() if self.found.size(mask)
        }
        groups = next(((numbered[role].term, numbered[role].count) for role in reading.model.groups), None)
        model, *baseline = (self._view(reading, binding, selection) for binding in reading.bindings)
        if rollup := numbered.get("rollup"):
            model = replace(model, inputs={**model.inputs, "rollup": rollup.term})
        flags = {name: Column(mask) for name, mask in masks.one_sided.items() if mask}
        model = replace(model, inputs={**model.inputs, **flags})
        unfiltered = Selection(batches, self._needed(masks.unfiltered))
        return CheckRows(
            reading,
            model,
            next(iter(baseline), None),
            slices,
            self._own_classes(reading),
            missing,
            by_class,
            groups,
            unfiltered,
            numbered,
            (only(masks.selected), only(masks.placed)) if self._unplaced(reading.check) else None,
        )

    def _own_classes(self, reading: Reading) -> list[str]:
        own = self._seen(reading, [read for read in class_inputs(reading) if read in reading.model.required])
        if (positive := self.policy.positive) is not None:
            names = pl.Series(sorted(own), dtype=pl.String)
            others = names.filter(binary_class(names) != binary_class(pl.Series([positive]))[0])
            return [others[0] if len(others) else f"not {positive}", positive]
        own |= {*reading.model.scores, *reading.model.classes}
        return [name for name in self.classes[reading.check] or reading.model.classes if name in own]

    def _view(self, reading: Reading, binding: Binding, selection: Selection) -> View:
        rule, now = reading.check.rule, self.found.plan.now.timestamp()
        series = self.numbered.get(("series", reading.numbered.get("series", ())))
        view = View(
            selection,
            binding.terms,
            binding.classes,
            paired=rule.reference in ("baseline", "naive") and not rule.across,
            class_order=self.class_order,
            series_names=series.names if series else None,
            now=now,
        )
        if not any(role.type == "class" for role in self.policy.task.roles.values()):
            return view
        names, terms = self.classes[reading.check], dict(binding.terms)
        if names != self.all_classes[: len(names)]:
            own_number = {name: number for number, name in enumerate(names)}
            numbers = tuple(own_number.get(name, -1) for name in self.all_classes)
            columns = {Column(read.key) for read in class_inputs(reading)}
            terms |= {
                role: apply(_renumbered, term, numbers) for role, term in terms.items() if term in columns
            }
        roles = [role for role in ("label", "decision") if role in terms]
        classes: dict[str, dict[str, Term]] = {
            name: {
                **{role: apply(np.equal, terms[role], number) for role in roles},
                **binding.classes.get(name, {}),
            }
            for number, name in enumerate(names)
            if name in binding.classes or not binding.classes
        }
        return replace(view, inputs=terms, classes=classes, exclusive=True)


def _renumbered(codes: Array, numbers: Sequence[int]) -> Array:
    return np.array(numbers, dtype=np.int32).take(codes)
