"""The results of queries, ordered by score. A row is one query and one item."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from modelgate.engine.reducer import Plan
from modelgate.engine.terms import Array, apply
from modelgate.engine.view import View
from modelgate.metrics.definition import Call, Domain
from modelgate.metrics.ranking import is_all_ties
from modelgate.tasks import column_names as names
from modelgate.tasks.base import Role, Task
from modelgate.tasks.classifier import LABEL, SCORE, likely_scores

if TYPE_CHECKING:
    from modelgate.init.guess import Guess
    from modelgate.table.binding import Binding


class Ranking(Task):
    name = "ranking"
    truths = {"label": Role(LABEL, "amount")}
    outputs = {"score": SCORE}
    context = {
        "query": Role("The column of queries, for ranking.", "id"),
        "item": Role("The column of ranked items.", "id"),
    }
    query_and_item = ("query", "item")
    starting_metrics = ("ndcg(k=10)", "map", "mrr")
    charts = ("cutoffs",)

    def read(self, binding: Binding, name: str, domain: Domain) -> None:
        if name == "query":
            binding.terms[name] = binding.group_by(name, [binding.model.required_name(name)])
            binding.is_grouped = True
            return
        if name not in ("item", "score", "label"):
            super().read(binding, name, domain)
            return
        # Removing a row would move the others up. An item with no score was not retrieved, and one
        # with no label was not judged.
        column = binding.terms[name] = binding.role(name, domain, keeps_row=True)
        if name == "item":
            # Ties go by the item's own spelling.
            binding.terms[name] = replace(column, as_stored=True)
        elif name == "score" and binding.check.where and not binding.model.side:
            binding.terms[name] = apply(_if_picked, column, binding.own_filter())

    def uninformative(self, view: View, call: Call) -> Plan[str | None]:
        if "query" in call.reads and (yield from is_all_ties([view])):
            return "the score is the same throughout each query, so only the items' names rank them"
        return None

    def recognise(self, guess: Guess) -> str | None:
        has_both = all(names.named(guess.outputs.columns, words) for words in (names.QUERIES, names.ITEMS))
        return "it has queries and items" if has_both else None

    def guess_columns(self, guess: Guess) -> None:
        guess.map_truth("label")
        guess.map_first("query", names.named(guess.free(), names.QUERIES))
        guess.map_first("item", names.named(guess.free(), names.ITEMS))
        guess.map_output("score", likely_scores(guess), guess.skill_in_queries)


def _if_picked(score: Array, picked: Array) -> Array:
    """A result that the check's `where` drops was not retrieved."""
    return np.where(picked == 0, np.nan, score)
