"""Metrics: one file a family, each a function of summaries."""
