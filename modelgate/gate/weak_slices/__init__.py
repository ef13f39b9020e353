"""Finds where a model is weak: candidates come from one half of the rows, and proof from the other."""

from modelgate.gate.weak_slices.findings import WeakSlice, WeakSlices
from modelgate.gate.weak_slices.search import weak_slices

__all__ = ["WeakSlice", "WeakSlices", "weak_slices"]
