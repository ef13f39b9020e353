"""Every metric against its independent reference."""

from functools import cache

import numpy as np
import pytest
import sklearn

from modelgate.metrics import registry
from modelgate.tasks.registry import BUILT_IN
from tests.metrics.cases import CASES, calls
from tests.metrics.tables import ROWS, measure, table


@cache
def measured(task, weighted):
    data = table(task)
    results = measure(task, calls(task), data, columns={"weight": "weight"} if weighted else {})
    return {column.name: column.to_numpy() for column in data}, results


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_value_agrees_with_the_reference_and_lies_in_its_interval(case):
    for weighted in (False, True):
        columns, results = measured(case.task, weighted)
        with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
            expected = case.reference(columns, columns["weight"] if weighted else np.ones(ROWS))
        found = results[case.call].row(0, named=True)
        assert found["value"] == pytest.approx(expected, rel=1e-9), f"weighted: {weighted}"
        if case.metric.exact:
            assert found["low"] is found["high"] is None
        else:
            lowest, highest = case.metric.limits
            assert lowest <= found["low"] <= found["value"] <= (found["high"] or highest) <= highest


def test_every_metric_has_a_case_for_each_of_its_tasks_and_averages():
    for metric in (metric for family in registry.FAMILIES.values() for metric in family):
        if metric.compares:
            # These need two models, and have their references in test_changes.py.
            continue
        if metric in registry.FAMILIES["Samples"]:
            continue  # These need the role cluster, so test_samples.py has their cases.
        own = [case for case in CASES if case.metric is metric]
        assert own, f"add {metric.name} to tests/metrics/cases.py"
        for task in {"multiclass", "multilabel"} & set(metric.tasks if metric.averages is not None else ()):
            written = [case.call for case in own if case.task == task]
            choices = {argument.name: argument.choices for argument in BUILT_IN[task].arguments(metric)}
            for average in choices.get("average", ()):
                assert any(f"average={average}" in call for call in written), (metric.name, task, average)
            if task in metric.overall:
                assert metric.name in written, (metric.name, task)
