"""Finds where a model is weak: candidates come from one half of the rows, and proof from the other."""
