"""Mergeable statistics over batches of rows, and the engine that computes each of them once."""
