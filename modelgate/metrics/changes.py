"""How a model differs from its baseline, row by row."""

from modelgate.metrics.definition import Metric

METRICS: list[Metric] = []
