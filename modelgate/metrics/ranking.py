"""Metrics of ranked results, averaged over queries, by the conventions of trec_eval."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from modelgate.inference.estimate import Estimate
from modelgate.metrics.definition import FINITE, RATE, Argument, Call, Domain, Metric
from modelgate.metrics.groups import mean_over_groups
from modelgate.summary.grouped import Members
from modelgate.summary.reducer import Plan
from modelgate.summary.terms import Array
from modelgate.summary.view import View


@dataclass(frozen=True)
class Hits:
    """The relevant items of some queries, from the best ranked down. Nothing else affects a metric."""

    query: Array
    # From 1; infinite for an item that was not retrieved.
    rank: Array
    gain: Array
    # Which of its query's relevant items it is, from 1; and the gain there in the ideal ranking.
    number: Array
    ideal_gain: Array
    # By query.
    retrieved: Array
    relevant: Array
    judged: Array

    def sum(self, values: Array) -> Array:
        return np.bincount(self.query, values, len(self.relevant))


def _hits(members: Members) -> Hits:
    score, label = members["score"], members["label"]
    order = members.order(-score)
    ordered, gain = score[order], np.fmax(label, 0)[order]
    if ((ordered[1:] == ordered[:-1]) & (gain[1:] != gain[:-1]) & (members.place[1:] > 0)).any():
        frame = members.frame.with_row_index().with_columns(
            members.frame["score"].fill_nan(None), group=members.group
        )
        by_item = frame.sort("group", "score", "item", descending=[False, True, True], nulls_last=True)
        gain = np.fmax(label, 0)[by_item["index"].to_numpy()]
    found = np.flatnonzero(gain > 0)
    query, gain = members.group[found], gain[found]
    relevant = np.bincount(query, minlength=len(members.starts))
    rank = np.where(np.isnan(ordered[found]), np.inf, members.place[found] + 1)
    number = np.arange(1, len(found) + 1) - (np.cumsum(relevant) - relevant)[query]
    ideal_gain = gain[np.lexsort((-gain, query))]
    retrieved, judged = members.sum(~np.isnan(score)), members.sum(~np.isnan(label)) > 0
    return Hits(query, rank, gain, number, ideal_gain, retrieved, relevant, judged)


def _ranking(
    name: str,
    summary: str,
    formula: str,
    fraction: Callable[[Hits, float], tuple[Array, Array | float]],
    *aliases: str,
) -> Metric:
    def measure(view: View, call: Call) -> Plan[Estimate]:
        def per_query(members: Members) -> tuple[Array, Array]:
            hits = members.once(_hits)
            top, bottom = fraction(hits, call["k"] or UNCUT)
            return np.where(top > 0, top / bottom, 0.0), hits.judged

        estimate, unjudged = yield from mean_over_groups(
            view, "query", ("item", "score", "label"), per_query, RATE
        )
        note = f"queries with no judged item are left out, as in trec_eval: {unjudged:,}"
        return replace(estimate, notes=(note,) if unjudged else ())

    reads = dict.fromkeys(("query", "item", "score", "label"), FINITE)
    cut = Argument("k", "integer", Domain(1))
    return Metric(name, summary, formula, ("ranking",), "higher", RATE, reads, measure, (cut,), aliases)


# Deeper than any rank, but not as deep as an item that was not retrieved.
UNCUT = 1e18

METRICS = [
    _ranking(
        "ndcg",
        "Gain, discounted by rank, as a share of the ideal ranking's.",
        "Σ relevance / log₂(1 + rank), over the same for the ideal ranking",
        lambda h, k: (
            h.sum((h.rank <= k) * h.gain / np.log2(1 + h.rank)),
            h.sum((h.number <= k) * h.ideal_gain / np.log2(1 + h.number)),
        ),
        "ndcg_score",
        "ndcg_at_k",
    ),
    _ranking(
        "map",
        "Mean average precision.",
        "Σ precision at each relevant result / relevant items",
        lambda h, k: (h.sum((h.rank <= k) * h.number / h.rank), h.relevant),
        "mean_average_precision",
    ),
    _ranking(
        "mrr",
        "Mean reciprocal rank of the first relevant result.",
        "1 / rank of the first relevant result",
        lambda h, k: (h.sum(((h.rank <= k) & (h.number == 1)) / h.rank), 1.0),
        "mean_reciprocal_rank",
        "recip_rank",
    ),
    _ranking(
        "hit_rate",
        "The share of queries with a relevant result.",
        "1 if any result is relevant",
        lambda h, k: (h.sum((h.rank <= k) & (h.number == 1)), 1.0),
        "success",
    ),
    _ranking(
        "precision",
        "The share of the first k places, or of all results, that are relevant.",
        "relevant results / k",
        lambda h, k: (h.sum(h.rank <= k), h.retrieved if k == UNCUT else k),
        "precision_at_k",
    ),
    _ranking(
        "recall",
        "The share of the relevant items that are retrieved.",
        "relevant results / relevant items",
        lambda h, k: (h.sum(h.rank <= k), h.relevant),
        "recall_at_k",
    ),
]
