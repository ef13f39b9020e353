"""The classes of each slice, as one flat list, so that a class costs nothing in a slice that lacks it."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelgate.engine.counts import Tally
from modelgate.engine.terms import Array, Term, lookup, sparse_lookup


class SliceClasses:
    """Entries for a slice and a class, in order of slice. Arrays have the entries as their last axis.

    This lists every class in every slice, which is quickest if most of them occur.
    """

    def __init__(self, slices: int, classes: int) -> None:
        self.slices, self.classes = slices, classes
        self.size = slices * classes

    def places(self) -> tuple[Array, Array]:
        """Each entry's slice and class."""
        return np.divmod(np.arange(self.size), self.classes)

    def find(self, number: Array, label: Any) -> Any:
        """The entry for a class in the slice of this number."""
        return number * self.classes + label

    def of_class(self, label: int) -> Any:
        """An index that picks a class's entry in each slice."""
        return np.s_[label :: self.classes]

    def spread(self, by_slice: Array) -> Array:
        """Each entry's value, from its slice's."""
        return by_slice.repeat(self.classes, axis=-1)

    def reduce(self, function: np.ufunc, values: Array) -> Any:
        return function.reduce(values.reshape(*values.shape[:-1], self.slices, self.classes), axis=-1)

    def sum(self, values: Array) -> Any:
        """For each slice, the sum over all classes."""
        return self.reduce(np.add, values)

    def lookup(self, values: Array, label: Term) -> Term:
        """Each row's entry in `values`."""
        return lookup(values.reshape(self.slices, self.classes), label)

    def ranks(self, label: Term) -> tuple[Array, Term]:
        """The place of each entry in its slice, and that of each row's entry."""
        return self.places()[1], label

    def any_slice(self, chosen: Array) -> Array:
        """For each class, whether one of its own entries is chosen."""
        return np.isin(np.arange(self.classes), self.places()[1][chosen])


class _OccurringClasses(SliceClasses):
    """The classes that occur in each slice. Those that it lacks are alike, so the first stands for all."""

    def __init__(self, slices: int, classes: int, number: Array, label: Array) -> None:
        super().__init__(slices, classes)
        occurring = np.unique(number * classes + label)
        number, label = np.divmod(occurring, classes)
        lacked = classes - np.bincount(number, minlength=slices)
        # Up to a slice's first gap, each class's label is also its rank in the slice.
        rank = np.arange(len(number)) - number.searchsorted(number)
        first_gap = np.bincount(number[label == rank], minlength=slices)
        stand_ins = np.arange(slices) * classes + first_gap
        self._cells = np.union1d(occurring, stand_ins[lacked > 0])
        self.size, self._number = len(self._cells), self._cells // classes
        self._starts = self._number.searchsorted(np.arange(slices))
        self._stand_ins = self._cells.searchsorted(stand_ins)
        self._copies = np.ones(self.size)
        self._copies[self._stand_ins[lacked > 0]] = lacked[lacked > 0]

    def places(self) -> tuple[Array, Array]:
        return self._number, self._cells % self.classes

    def find(self, number: Array, label: Any) -> Any:
        cell = number * self.classes + label
        at = self._cells.searchsorted(cell)
        return np.where(self._cells.take(at, mode="clip") == cell, at, self._stand_ins[number])

    def of_class(self, label: int) -> Any:
        return self.find(np.arange(self.slices), label)

    def spread(self, by_slice: Array) -> Array:
        return by_slice.take(self._number, axis=-1)

    def reduce(self, function: np.ufunc, values: Array) -> Any:
        return function.reduceat(values, self._starts, axis=-1)

    def sum(self, values: Array) -> Any:
        return super().sum(values * self._copies)

    def lookup(self, values: Array, label: Term) -> Term:
        return sparse_lookup(self._cells, values, label, self.classes)

    def ranks(self, label: Term) -> tuple[Array, Term]:
        ranks = np.arange(self.size) - self.spread(self._starts)
        return ranks, self.lookup(ranks, label)


def classes_in(tally: Tally) -> SliceClasses:
    """The entries for a tally whose keys are all classes."""
    number, *keys = tally.index
    slices, classes = tally.shape[:2]
    # Each cell adds at most an entry for each key, and each slice one more.
    if slices * classes <= len(keys) * len(number) + 2 * slices:
        return SliceClasses(slices, classes)
    return _OccurringClasses(slices, classes, np.tile(number, len(keys)), np.concatenate(keys))
