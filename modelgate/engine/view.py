"""What a metric is computed on: which rows, in which slices, from which model's columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from modelgate.engine.terms import Array, Term

if TYPE_CHECKING:
    import polars as pl

    from modelgate.engine.reducer import Batches
    from modelgate.metrics.estimated import Calibration


@dataclass(frozen=True)
class Selection:
    """Rows of a table. Every summary is an array over the slices; the whole table is one slice."""

    table: Batches
    # A Boolean column: the rows to use.
    keep: str | None = None
    # A column that numbers the slices from 0.
    slice: str | None = None
    slice_count: int = 1
    # Positive on every row that is kept; but a query or a series keeps its rows of weight 0.
    weight: Term | None = None
    # Numbers the clusters from 0.
    cluster: Term | None = None
    cluster_count: int = 0
    # A hint that no interval will be asked for. It changes no value.
    values_only: bool = field(default=False, compare=False)

    @property
    def unclustered(self) -> Selection:
        return replace(self, cluster=None, cluster_count=0)


@dataclass(frozen=True)
class View:
    """A selection, and the term that plays each role. A baseline or a naive model only rebinds terms."""

    selection: Selection
    inputs: Mapping[str, Term]
    # With many classes: for each, the inputs of the binary problem "this class against the rest".
    classes: Mapping[str, Mapping[str, Term]] = field(default_factory=dict)
    # Whether each row is in exactly one of those classes. `inputs` then holds the classes' numbers.
    exclusive: bool = False
    # The class that is being measured alone, if any.
    focus: str | None = None
    # Whether each row's influence will be wanted, as it is to compare two models.
    paired: bool = False
    # Whether it will be wanted to average this class with others.
    averaged: bool = False
    # If this is a baseline: the model that it is compared with.
    rival: View | None = None
    # The baseline's inputs on the same rows, for a metric that `compares`.
    baseline: View | None = None
    # The same inputs in the table that drift is measured from.
    reference: View | None = None
    # The names of the drifting column's categories, with null last; None if it holds numbers.
    categories: pl.Series | None = None
    # In a reference whose drifting column holds numbers: some of them, from all over the table.
    sample: Array | None = None
    # What the scores meant in that table, for a metric that is estimated without labels.
    calibration: Calibration | None = None
    # The policy's `classes`, from the lowest to the highest, spelled as the data's are.
    class_order: tuple[str, ...] = ()
    # The values behind each series' number; and each series' scale, if the reference gives it.
    series_names: pl.DataFrame | None = None
    scales: Array | None = None
    # Seconds since 1970.
    now: float = 0.0

    def __getitem__(self, role: str) -> Term:
        if self.focus is not None and role in self.classes[self.focus]:
            return self.classes[self.focus][role]
        return self.inputs[role]

    @property
    def multilabel(self) -> bool:
        """Whether a row can be in several classes."""
        return bool(self.classes) and not self.exclusive

    def each_class(self, role: str) -> list[Term]:
        return [inputs[role] for inputs in self.classes.values()]
