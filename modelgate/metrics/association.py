"""How closely predictions follow the targets, and how well they order them."""

from modelgate.metrics.definition import Metric

METRICS: list[Metric] = []
