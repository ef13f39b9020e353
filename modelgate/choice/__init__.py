"""Choosing before a release: which model, and which threshold."""
