"""A table that has met its contract, and the view of it that each check gets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import polars as pl

from modelgate.engine.memory import require_frame
from modelgate.engine.reducer import Batches
from modelgate.engine.terms import Column, Term, apply, lookup
from modelgate.engine.view import Selection, View
from modelgate.policy.model import Check
from modelgate.readers.part import frame_of
from modelgate.table.admission import Admitted, admit
from modelgate.table.binding import Bound
from modelgate.table.codes import Codebook, places
from modelgate.table.demand import Demand, Reading, Slicing
from modelgate.table.numbering import Numbering, case_notes, spell_slices
from modelgate.table.pairing import pair
from modelgate.table.spelling import as_class, binary_class
from modelgate.table.tables import Tables
from modelgate.table.usage import Usage


@dataclass
class Dataset:
    demand: Demand
    admitted: Admitted
    now: datetime
    # The names of each slicing's slices, a column for each key; of the classes; and how many of each group.
    slices: dict[Slicing, pl.DataFrame] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)
    numbering: Numbering = field(default_factory=Numbering)
    notes: list[str] = field(default_factory=list)
    # For drift checks: the same inputs in the reference table.
    references: dict[Check, View] = field(default_factory=dict)
    # Where missing rows were dropped: the same table with those that drift checks can still read.
    for_drift: Dataset | None = None
    table: Batches = field(init=False)

    def number_slices(self, slicing: Slicing) -> None:
        # A query that nothing describes is in no slice.
        unknown = -1 if self.admitted.counts["unjudged"] else 0
        self.slices[slicing] = self.numbering.add_slices(slicing, self.admitted.distinct[slicing], unknown)

    def follow_slices(self, slicing: Slicing, names: pl.DataFrame) -> None:
        """Use another table's slices. Rows in none of them are left out."""
        values = self.admitted.distinct[slicing]
        codes = places(spell_slices(slicing, values), names)
        self.numbering.books[slicing.key] = Codebook(values, codes, unknown=-1)
        self.slices[slicing] = names

    def number_groups(self) -> None:
        for role in self.demand.numbered:
            values = self.admitted.distinct[role]
            require_frame([values], f"numbering each {role}", bytes_a_row=120)
            self.sizes[role] = self.numbering.add_groups(f"\x1f{role}", values)

    def number_classes(self) -> None:
        policy, found = self.demand.policy, self.admitted.classes
        if policy.positive is not None:
            self.numbering.add_positive(found, binary_class(pl.Series([policy.positive]))[0])
        elif policy.task == "multiclass":
            self.classes = self.numbering.add_classes(found, self.demand.scored)
            self.notes += case_notes(pl.DataFrame({"class": self.classes}, {"class": pl.String}))

    def expected_classes(self, check: Check) -> set[str]:
        """The classes that a check must measure even if none of its rows has them."""
        reading = self.demand.readings[check]
        truths = [] if reading.scope.where or reading.scope.last else reading.model.truths
        return {
            *reading.model.scored,
            *(name for read in truths for name in as_class(self.admitted.classes[read])),
        }

    def seal(self) -> None:
        """Replace values by their numbers, and keep only what metrics read."""
        demand, numbering = self.demand, self.numbering
        kept = [read.key for read in demand.inputs if not demand.is_opaque(read)]
        keeps = {
            key: keep for reading in demand.readings.values() for key, keep in self._keep(reading).items()
        }

        def encode(frame: pl.DataFrame) -> pl.DataFrame:
            codes = numbering.encode(frame)
            columns = {key: frame[key] for key in kept} | codes
            if keeps:
                columns |= frame.with_columns(**codes).select(**keeps).to_dict()
            return frame_of(columns, frame.height)

        table = self.admitted.table
        changes = numbering.books or numbering.casts or keeps
        self.table = table.map(encode, keep="if small") if changes else table
        # The table before numbering can be far larger, and must not be held on to.
        self.admitted = replace(self.admitted, table=self.table)

    def _keep(self, reading: Reading) -> dict[str, pl.Expr]:
        """The column of the rows that a check reads, if not all."""
        parts = [pl.col(reading.scope.key)] if reading.scope.key else []
        name = f"keep\x1f{reading.scope.key}"
        # A weight of 0 removes a row, but not from its ranking or series, which it would change.
        if self.demand.weight and self.admitted.counts["weightless"] and not reading.is_grouped:
            parts.append(pl.col(self.demand.weight.key) > 0)
            name += "\x1fweighted"
        if reading.slicing and self.numbering.books[reading.slicing.key].unknown < 0:
            parts.append(pl.col(reading.slicing.key) >= 0)
            name += reading.slicing.key
        return {name: pl.all_horizontal(parts).fill_null(False)} if parts else {}

    def selection(self, reading: Reading) -> Selection:
        selection = Selection(self.table, next(iter(self._keep(reading)), None))
        if reading.slicing:
            # A filter that matches nothing leaves no slice; arrays then hold an empty one.
            count = max(self.slices[reading.slicing].height, 1)
            selection = replace(selection, slice=reading.slicing.key, slice_count=count)
        if self.demand.weight:
            selection = replace(selection, weight=Column(self.demand.weight.key))
        if "cluster" in self.sizes:
            selection = replace(selection, cluster=Column("\x1fcluster"), cluster_count=self.sizes["cluster"])
        return selection

    def view(self, check: Check, *, baseline: bool = False) -> View:
        reading = self.demand.readings[check]
        bound = reading.baseline if baseline else reading.model
        assert bound is not None
        selection = self.selection(reading)
        groups = {role: Column(f"\x1f{role}") for role in self.sizes}
        inputs = {"series": lookup(np.zeros(selection.slice_count, dtype=int)), **groups, **bound.terms}
        column = bound.terms.get("column")
        return View(
            selection,
            inputs,
            self.demand.policy.task,
            self._classes(bound),
            exclusive=self.demand.policy.task == "multiclass",
            paired=check.rule.reference in ("baseline", "naive") and not check.rule.across,
            reference=self.references.get(check),
            categories=self.sizes.get(column.key, 0) if isinstance(column, Column) else 0,
            now=self.now.timestamp(),
        )

    def _classes(self, bound: Bound) -> Mapping[str, Mapping[str, Term]]:
        if self.demand.policy.task != "multiclass":
            return bound.classes
        roles = [role for role in ("label", "decision") if role in bound.terms]
        return {
            name: {
                **{role: apply(np.equal, bound.terms[role], number) for role in roles},
                **bound.classes.get(name, {}),
            }
            for number, name in enumerate(self.classes)
            if name in bound.classes or not bound.classes
        }


def survey(tables: Tables, now: datetime) -> Dataset:
    """Hold the table to its contract. Its values are not numbered yet."""
    demand = tables.demand
    if tables.baseline:
        shaped, filtered = pair(tables.model, tables.baseline, demand.inputs)
    else:
        shaped, filtered = tables.model.batches(demand.inputs), 0
    admitted = admit(shaped, Usage(demand, tables.model, tables.baseline, now))
    admitted.counts.update(rows=filtered, filtered=filtered)
    return Dataset(demand, admitted, now)
