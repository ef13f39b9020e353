"""Policies: the rule grammar, the file, and the immutable result. Reads no data."""
