"""`match: cluster`: the baseline has rows of its own, and only whole clusters are paired with the model's."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from modelgate.contract.validate import validate
from modelgate.engine.counts import Counts
from modelgate.engine.reducer import Engine, Plan, both, together
from modelgate.engine.terms import Array
from modelgate.errors import BadData, DataError, Example, PolicyError
from modelgate.policy.model import Policy
from modelgate.readers.source import Source
from modelgate.table.numbering import places
from modelgate.table.planner import plan_for
from modelgate.table.roles import Model, baseline_model, model_of
from modelgate.table.spelling import as_name
from modelgate.table.table import CheckRows, Table

_SLICE, _KEEP = "\x1fslice of the model", "\x1fin a slice of the model"
_MISSING = "\x1fmissing for either model"


def with_partners(
    table: Table, model: Model, other: Source | None, labels: Source | None, now: datetime
) -> Table:
    """Gives each check that compares with the baseline that model's rows, numbered as its own are."""
    # Seen from the baseline, a rule points the other way. That decides what a lost sample counts as.
    checks = {
        c: replace(c, rule=replace(c.rule, reference=None, operator="<=" if ">" in c.rule.operator else ">="))
        for c in table.checks
        if c.rule.reference == "baseline"
    }
    if other is None and not (model.policy.baseline and model.policy.baseline.where):
        raise PolicyError(
            "match: cluster pairs a baseline that has rows of its own. Give --baseline, or its `where`."
        )
    source = other or model.source
    own = model_of(_baseline_policy(model, other), source, labels)
    try:
        theirs = validate(plan_for(own, list(dict.fromkeys(checks.values())), now, source, labels))
        pairs = together(
            _paired(table.checks[c], theirs.checks[mirrored], model) for c, mirrored in checks.items()
        )
        paired = dict(zip(checks, Engine().run(pairs), strict=True))
    except BadData as bad:
        raise BadData(*(replace(e, source=e.source or source.name) for e in bad.errors)) from None
    return replace(table, checks={**table.checks, **paired})


def _baseline_policy(model: Model, other: Source | None) -> Policy:
    """The policy under which the baseline is read as a model of its own."""
    policy, baseline = model.policy, baseline_model(model, other)
    where = policy.baseline.where if policy.baseline else None
    if not where and policy.where and baseline.holds_all(policy.where):
        where = policy.where
    read = replace(policy.read, types={n: t for n, t in policy.read.types.items() if n in baseline.available})
    own = {"columns": baseline.columns, "threshold": baseline.threshold, "where": where, "read": read}
    return replace(policy, baseline=None, schemas=(), **own)  # type: ignore[arg-type]


def _paired(own: CheckRows, other: CheckRows, model: Model) -> Plan[CheckRows]:
    ours, theirs = own.reading.model.decisions, other.reading.model.decisions
    if ours != theirs and not model.policy.baseline:
        problem = f"its decisions would come from {theirs}, and the model's come from {ours}"
        raise BadData(DataError(problem, hint="Say how it decides, under `baseline:`."))
    if list(own.model.classes) != list(other.model.classes):
        raise BadData(DataError("does not have the same classes as the model's table"))
    clusters = _same_clusters(own, other, model)
    # A cluster that one model has lost may be a hard one, so it is left out for both.
    lost, lost_by_other = yield from both(_lost_clusters(own), _lost_clusters(other))
    lost = np.union1d(lost, clusters[lost_by_other])
    selection, cluster, slices = other.model.selection, other.numbered["cluster"].term.key, None
    if own.slices is not None and other.slices is not None:
        slices = np.append(places(other.slices, own.slices), [-1])
    keep, slice_key = selection.keep, selection.slice

    def renumbered(frame: pl.DataFrame) -> pl.DataFrame:
        """Gives the baseline's rows the model's numbers. Rows of a slice that it lacks are not kept."""
        numbers = np.zeros(frame.height, int)
        if slice_key and slices is not None:
            numbers = slices.take(frame[slice_key].to_numpy())
        kept = pl.Series(_KEEP, numbers >= 0)
        return frame.with_columns(
            pl.Series(cluster, clusters.take(frame[cluster].to_numpy())),
            pl.Series(_SLICE, numbers.clip(0)),
            kept & frame[keep] if keep else kept,
        )

    selection = replace(
        selection,
        table=selection.table.map(renumbered),
        keep=_KEEP,
        slice=selection.slice and _SLICE,
        slice_count=own.model.selection.slice_count,
        cluster_count=own.model.selection.cluster_count,
    )
    partner = replace(other, model=replace(other.model, selection=selection, paired=True))
    return replace(_without(own, lost), partner=_without(partner, lost))


def _lost_clusters(rows: CheckRows) -> Plan[Array]:
    """The clusters that `max_missing` has left with no row."""
    if rows.missing is None:
        return np.zeros(0, int)
    clusters = rows.numbered["cluster"]
    missing, used = yield [
        Counts(replace(own, weight=None), (clusters.term,), (clusters.count,))
        for own in (rows.missing[0], rows.model.selection)
    ]
    named = clusters.names.to_series().is_not_null().arg_true().to_numpy()
    return np.intersect1d(np.setdiff1d(missing.index[1], used.index[1]), named)


def _without(rows: CheckRows, clusters: Array) -> CheckRows:
    """The rows of these clusters become missing ones, so `max_missing` limits them in each slice too."""
    if not clusters.size:
        return rows
    used, cluster = rows.model.selection, rows.numbered["cluster"].term.key
    is_used = pl.col(used.keep) if used.keep else pl.lit(True)
    is_lost = pl.col(cluster).is_in(clusters.tolist())
    was_missing = pl.col(rows.missing[0].keep) if rows.missing and rows.missing[0].keep else False
    masks = {_KEEP: is_used & ~is_lost, _MISSING: (is_used & is_lost) | was_missing}
    left = replace(used, table=used.table.map(lambda frame: frame.with_columns(**masks)), keep=_KEEP)
    missing = replace(left, keep=_MISSING, weight=None), rows.missing[1] if rows.missing else used
    return replace(rows, model=replace(rows.model, selection=left), missing=missing)


def _same_clusters(own: CheckRows, other: CheckRows, model: Model) -> Array:
    """The model's number for each of the baseline's clusters."""
    ours, theirs = (
        as_name(rows.numbered["cluster"].names.to_series()).to_frame("name") for rows in (own, other)
    )
    for have, lack, problem in (
        (ours, theirs, "lacks clusters that the model has"),
        (theirs, ours, "has clusters that the model lacks"),
    ):
        if (alone := have.filter(places(have, lack) < 0).drop_nulls()).height:
            examples = tuple(Example(None, name) for name in alone["name"].head(3))
            hint = "Both models must have rows in every cluster."
            problem = f"{problem} ({alone.height:,})"
            raise BadData(DataError(problem, model.columns["cluster"], examples=examples, hint=hint))
    return places(theirs, ours).clip(0)
