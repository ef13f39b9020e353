"""The text metrics by jiwer, by sacreBLEU and in plain Python, of a table and its weights."""

import string
from collections import Counter
from functools import cache, partial
from itertools import groupby

import jiwer
import numpy as np
from sacrebleu import BLEU

SENTENCE_BLEU = BLEU(effective_order=True)


def as_in_squad(text):
    bare = "".join(letter for letter in text.lower() if letter not in string.punctuation)
    runs = ("".join(run) for _, run in groupby(bare, str.isalnum))
    return " ".join("".join(" " if run in ("a", "an", "the") else run for run in runs).split())


def token_f1(target, prediction):
    true, predicted = target.split(), prediction.split()
    if not (shared := (Counter(true) & Counter(predicted)).total()):
        return true == predicted
    return 2 / (len(true) / shared + len(predicted) / shared)


def mean_of(grade, normalize, t, w):
    grades = [grade(*map(normalize, pair)) for pair in zip(t["target"], t["prediction"], strict=True)]
    return np.average(grades, weights=w)


def totals(counts, t, w):
    return w @ np.array([counts(*pair) for pair in zip(t["target"], t["prediction"], strict=True)])


def error_rate(process, t, w):
    def counts(target, prediction):
        found = process(target, prediction)
        wrong = found.substitutions + found.deletions
        return wrong + found.insertions, wrong + found.hits

    edits, length = totals(counts, t, w)
    return edits / length


@cache
def bleu_counts(target, prediction):
    found = SENTENCE_BLEU.sentence_score(prediction, [target])
    return *found.counts, *found.totals, found.sys_len, found.ref_len


def bleu(t, w):
    # sacreBLEU takes whole numbers, so the sums are scaled up. That changes nothing but its smoothing.
    sums = [round(total * 1e12) for total in totals(bleu_counts, t, w)]
    return BLEU.compute_bleu(sums[:4], sums[4:8], *sums[8:], smooth_method="exp").score / 100


TEXT = {
    "exact_match": partial(mean_of, str.__eq__, str),
    "exact_match(normalize=squad)": partial(mean_of, str.__eq__, as_in_squad),
    "token_f1": partial(mean_of, token_f1, str),
    "token_f1(normalize=squad)": partial(mean_of, token_f1, as_in_squad),
    "wer": partial(error_rate, cache(jiwer.process_words)),
    "cer": partial(error_rate, cache(jiwer.process_characters)),
    "bleu": bleu,
}
