"""From opened tables to a dataset that metrics can read."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from modelgate.table.dataset import Dataset, survey
from modelgate.table.demand import Demand
from modelgate.table.notes import survey_notes
from modelgate.table.reference import attach_reference
from modelgate.table.roles import Model
from modelgate.table.tables import Tables


def load(tables: Tables, now: datetime) -> Dataset:
    dataset = _numbered(tables, now)
    if tables.reference:
        if dataset.admitted.counts["missing"]:
            tables = _for_drift_alone(tables)
            dataset.for_drift = _numbered(tables, now)
        attach_reference(dataset.for_drift or dataset, tables)
    if dataset.for_drift:
        dataset.for_drift.seal()
        dataset.notes += dataset.for_drift.notes
    dataset.seal()
    return dataset


def _numbered(tables: Tables, now: datetime) -> Dataset:
    dataset = survey(tables, now)
    for slicing in dataset.demand.slicings:
        dataset.number_slices(slicing)
    dataset.notes += survey_notes(dataset)
    dataset.number_groups()
    dataset.number_classes()
    return dataset


def _for_drift_alone(tables: Tables) -> Tables:
    """Missing values are drift, so drift checks keep the rows that are dropped for other checks' sake."""
    # The budget has been met already.
    policy, columns = replace(tables.demand.policy, max_missing=1.0), tables.model.columns
    demand, model = Demand(policy), Model(policy, policy.columns, None, columns, columns)
    for check in tables.demand.readings:
        if "reference" in check.rule.call.reads:
            demand.add(check, model, None)
    return replace(tables, baseline=None, demand=demand)
