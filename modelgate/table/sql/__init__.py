"""Computes a policy's SQL on batches."""

from modelgate.table.sql.program import Program

__all__ = ["Program"]
