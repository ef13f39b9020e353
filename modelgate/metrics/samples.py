"""Metrics of several samples of each prompt."""

from modelgate.metrics.definition import Metric

METRICS: list[Metric] = []
