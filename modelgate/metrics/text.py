"""Metrics of generated text against a true text."""

from modelgate.metrics.definition import Metric

METRICS: list[Metric] = []
