"""Metrics of generated text against a true text. `text_counts` has a function of the same name for each."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelgate.engine.reducer import Plan, both
from modelgate.engine.sums import Sum, count_rows
from modelgate.engine.terms import Array, Term, apply, lookup
from modelgate.engine.view import View
from modelgate.inference.estimate import Doubt, Estimate, Influence
from modelgate.inference.units import heavy_share
from modelgate.metrics.definition import FINITE, LOSS, RATE, Argument, Call, family
from modelgate.metrics.means import mean, proportion, ratio

# In characters. The time for an edit distance grows with the square of the length.
LONGEST_TEXT = 100_000
LONGEST_NGRAM = 4
# The term that holds what each row adds to the metric.
COUNTS = "counts"
# The package of the `text` extra that a metric needs.
PACKAGES = {"wer": "rapidfuzz", "cer": "rapidfuzz", "bleu": "sacrebleu"}
_READS = {"target": FINITE, "prediction": FINITE}
_NO_TEXT = "every target is empty"


def _count(view: View, place: int) -> Term:
    return apply(np.take, view[COUNTS], place, 1)


def error_rate(view: View, call: Call) -> Plan[Estimate]:
    edits = ratio(view.selection, _count(view, 0), _count(view, 1), why=_NO_TEXT)
    estimate, share = yield from both(edits, heavy_share(view.selection.unclustered))
    # A model can get a text all wrong, or run on past its end, and the sample may hold no such row.
    return estimate.stepping_up(share)


def bleu(view: View, call: Call) -> Plan[Estimate]:
    selection, width = view.selection, 1 + 2 * LONGEST_NGRAM
    counts = [_count(view, place) for place in range(width)]
    unweighted = [count_rows(selection, term) for term in counts[1 : 1 + LONGEST_NGRAM]]
    sums = np.array((yield [*(Sum(selection, term) for term in counts), *unweighted]), dtype=float)
    (true_length,), ngrams, matches, plain_ngrams = np.split(sums, [1, 1 + LONGEST_NGRAM, width])
    unmatched, length = matches == 0, ngrams[0]
    # sacreBLEU's smoothing: the first length without a match gets half of one, and the next a quarter.
    precisions = np.where(unmatched, 0.5 ** unmatched.cumsum(axis=0) / plain_ngrams, matches / ngrams)
    shortfall = np.maximum(true_length / length - 1, 0)
    value = np.where(unmatched[0], 0.0, np.exp(np.log(precisions).mean(axis=0) - shortfall))

    # The derivatives of ln(bleu) by each of the sums.
    by_true_length = np.where(shortfall > 0, -1 / length, 0.0)
    by_ngrams = -1 / ngrams / LONGEST_NGRAM
    by_ngrams[0] -= by_true_length * true_length / length
    by_matches = np.where(unmatched, 0.0, 1 / matches / LONGEST_NGRAM)
    slopes = value * np.vstack([by_true_length, by_ngrams, by_matches])

    def gradient() -> Term:
        return apply(_dot, view[COUNTS], *map(lookup, slopes))

    return (
        Estimate(value, influence=Influence(selection, gradient, 0.0, 0.0, RATE, "unbounded"), shown=0.0)
        .unless(true_length == 0, _NO_TEXT)
        .unless(ngrams[-1] == 0, f"no prediction has {LONGEST_NGRAM} words")
        .doubting(Doubt(unmatched[-1], f"no {LONGEST_NGRAM} words in a row match, so the value is a guess"))
    )


def _dot(counts: Array, *slopes: Any) -> Any:
    return sum(own * slope for own, slope in zip(counts.T, slopes, strict=True))


text = family(tasks=("text",), direction="higher", limits=RATE, reads=_READS)


_NORMALIZE = (Argument("normalize", "choice", default="none", choices=("none", "squad")),)
_OF_ERRORS = {"direction": "lower", "limits": LOSS, "fraction": "always"}

METRICS = [
    text(
        "exact_match",
        "The share of predictions that equal their target.",
        "mean(ŷ = y)",
        lambda view, call: proportion(view.selection, view[COUNTS]),
        arguments=_NORMALIZE,
    ),
    text(
        "token_f1",
        "How far a prediction and its target have the same words, in any order.",
        "mean(2 × shared words / (words of ŷ + words of y))",
        lambda view, call: mean(view.selection, view[COUNTS], RATE),
        arguments=_NORMALIZE,
    ),
    text(
        "wer",
        "Word error rate of the whole corpus, as in jiwer. Insertions can take it above 1.",
        "Σ word edits / Σ words of y",
        error_rate,
        aliases=("word_error_rate",),
        **_OF_ERRORS,
    ),
    text(
        "cer",
        "Character error rate of the whole corpus, as in jiwer.",
        "Σ character edits / Σ characters of y",
        error_rate,
        aliases=("character_error_rate",),
        **_OF_ERRORS,
    ),
    text(
        "bleu",
        "BLEU of the whole corpus, as in sacreBLEU but from 0 to 1.",
        "brevity penalty × (p₁ p₂ p₃ p₄)^¼, where pₙ is the precision of n-grams",
        bleu,
    ),
]
