"""Metrics of ranked results, averaged over queries, by the conventions of trec_eval."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from modelgate.engine.grouped import Members
from modelgate.engine.kernels.sorting import Runs
from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Array
from modelgate.engine.view import View
from modelgate.inference.estimate import Estimate
from modelgate.metrics.definition import FINITE, RATE, Argument, Call, Domain, Metric
from modelgate.metrics.means import groups_of, mean_over_groups, with_counts

ROLES = ("item", "score", "label")
# The k of a rule that gives none. It is finite, since an item that was not retrieved has an infinite rank.
UNCUT = 1e18


class Hits(NamedTuple):
    """The relevant items of some queries, from the best ranked down. Nothing else affects a metric."""

    query: Array
    # From 1; infinite for an item that was not retrieved.
    rank: Array
    gain: Array
    # Its place among its query's relevant items, from 1, and the gain at that place in the ideal ranking.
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
    order = _ranked(members)
    found = np.flatnonzero((label > 0).take(order))
    query, rows = members.group.take(found), order.take(found)
    gain, relevant = label.take(rows), Runs(query)
    rank = np.where(np.isnan(score.take(rows)), np.inf, found - members.starts.take(query) + 1)
    by_query = members.count(~np.isnan(score)), np.bincount(query, minlength=len(members.starts))
    judged = members.count(~np.isnan(label)) > 0
    return Hits(query, rank, gain, relevant.place + 1, gain[relevant.by_descending(gain)], *by_query, judged)


def _ranked(members: Members) -> Array:
    """Each query's rows by descending score, and those that tie by descending item, as text."""
    order = members.by_descending(members["score"])
    with_next = members.neighbours(np.equal, members["score"].take(order))
    if with_next.any():
        # Imported here because it loads Polars, which `modelgate lint` does not need.
        from modelgate.engine.kernels.hashing import by_value

        with_previous = np.roll(with_next, 1)
        tied = np.flatnonzero(with_next | with_previous)
        items = members.frame["item"].gather(order[tied])
        item_rank = by_value(lambda own: own.cast(str).rank("dense"), items).to_numpy()
        ties = Runs(np.cumsum(~with_previous[tied]))
        order[tied] = order[tied][ties.by_descending(item_rank.astype(float))]
    return order


def is_all_ties(views: Iterable[View]) -> Plan[bool]:
    """Whether scores tie within every query, although some query has results of different relevance."""

    def differences(members: Members) -> tuple[bool, bool]:
        def within_a_query(values: Array) -> bool:
            lowest, highest = (end.reduceat(values, members.starts) for end in (np.fmin, np.fmax))
            return bool((lowest < highest).any())

        score = members["score"]
        # Nearly always, the first two rows settle it.
        if ((members.lengths[:1] > 1).any() and abs(score[1] - score[0]) > 0) or within_a_query(score):
            return True, False
        return False, within_a_query(np.where(np.isnan(score), np.nan, np.fmax(members["label"], 0)))

    answers = yield list(dict.fromkeys(groups_of(view, "query", ROLES) for view in views))
    found = [piece for groups in answers for piece in groups.map(differences)]
    return not any(scores for scores, _ in found) and any(gains for _, gains in found)


def _ranking(
    name: str,
    summary: str,
    formula: str,
    fraction: Callable[[Hits, float], tuple[Array, Array | float]],
    *aliases: str,
) -> Metric:
    def measure(view: View, call: Call) -> Plan[Estimate]:
        def per_query(members: Members) -> dict[str, Array]:
            hits = members.once(_hits)
            top, bottom = fraction(hits, call["k"] or UNCUT)
            value = np.where(top > 0, top / bottom, 0.0)
            return {"value": value, "counts": hits.judged, "unanswered": hits.judged & (hits.retrieved == 0)}

        estimate, each = yield from mean_over_groups(view, "query", ROLES, per_query, RATE)
        counts = {
            "queries with no judged item are left out, as in trec_eval": (~each["counts"]).sum(),
            "judged queries with no results score 0": each["unanswered"].sum(),
        }
        return with_counts(estimate, counts)

    reads = dict.fromkeys(("query", *ROLES), FINITE)
    cut = Argument("k", "integer", Domain(1))
    return Metric(name, summary, formula, ("ranking",), "higher", RATE, reads, measure, (cut,), aliases)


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
