"""What each pair of a true and a generated text adds to a metric, for many rows at once."""

from __future__ import annotations

import re
import string
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from modelgate.engine.kernels.hashing import Index, fingerprint
from modelgate.engine.terms import Array
from modelgate.engine.threads import in_parallel
from modelgate.metrics.text import LONGEST_NGRAM, LONGEST_TEXT

# Rows are taken in pieces of about this many bytes, and of at most 2 ** _ROW_BITS rows.
_PIECE_BYTES = 1 << 20
_ROW_BITS = 16
# What Python takes for white space, as the references do. Polars leaves out four control characters.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


class Words(NamedTuple):
    """The words of many texts, end to end, and the row that each is from."""

    values: pl.Series
    rows: Array

    @classmethod
    def of(cls, texts: pl.Series) -> Words:
        return cls(texts, np.arange(len(texts))).split()

    def split(self) -> Words:
        lists = self.values.str.split(" ")
        values = lists.explode(empty_as_null=False)
        is_word = values != ""
        return Words(
            values.filter(is_word), self.rows.repeat(lists.list.len().to_numpy())[is_word.to_numpy()]
        )

    def lengths(self, count: int) -> Array:
        return np.bincount(self.rows, minlength=count)


def in_pieces(
    count: Callable[[pl.Series, pl.Series], Array], normalize: str | None, *texts: pl.Series
) -> pl.Series:
    """`count` of the targets and the predictions, on all cores."""
    # No check reads a row whose text is missing or too long, so it can count as empty.
    target, prediction = (
        own.set((own.str.len_chars() > LONGEST_TEXT).fill_null(True), "").rechunk() for own in texts
    )
    sizes = (target.str.len_bytes() + prediction.str.len_bytes()).to_numpy() + (_PIECE_BYTES >> _ROW_BITS)
    starts = np.flatnonzero(np.diff(sizes.cumsum(dtype=np.int64) // _PIECE_BYTES)) + 1

    def of_piece(span: tuple[int, int]) -> Array:
        pair = (own[slice(*span)] for own in (target, prediction))
        return count(*(map(_as_in_squad, pair) if normalize == "squad" else pair))

    return pl.Series(np.concatenate(list(in_parallel(of_piece, pairwise([0, *starts.tolist(), len(sizes)])))))


def _as_in_squad(texts: pl.Series) -> pl.Series:
    """In Python, since Polars ends a word elsewhere if an accent follows it."""
    plain = (_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)) for text in texts.to_list())
    return pl.Series([" ".join(text.split()) for text in plain], dtype=pl.String)


def exact_match(target: pl.Series, prediction: pl.Series) -> Array:
    return (target == prediction).cast(pl.UInt8).to_numpy()


def token_f1(*texts: pl.Series) -> Array:
    count = len(texts[0])
    true, predicted = (Words.of(own.str.replace_many(dict.fromkeys(_SPACES, " "))) for own in texts)
    total = true.lengths(count) + predicted.lengths(count)
    (shared,) = _shared_ngrams(true, predicted, count, 1)
    return np.where(total > 0, 2 * shared / total.clip(1), 1.0)


def cer(*texts: pl.Series) -> Array:
    """The edits, and the length of the target."""
    target, prediction = (own.str.strip_chars(_SPACES) for own in texts)
    return _side_by_side(_edits(target.to_list(), prediction.to_list()), target.str.len_chars().to_numpy())


def wer(*texts: pl.Series) -> Array:
    """The edits, and the words of the target. As in jiwer, a lone tab or line break does not end a word."""
    count = len(texts[0])
    words = Words.of(pl.concat(texts).str.replace_all(f"[{_SPACES}]{{2,}}", " ").str.strip_chars(_SPACES))
    # rapidfuzz is quickest on strings, so each distinct word becomes one character. A piece has fewer
    # words than Unicode has characters.
    prints = fingerprint([words.values])
    codes = Index(pl.Series(prints).unique().to_numpy()).find(prints)
    letters = codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    lengths = words.lengths(2 * count)
    spelled = [letters[start:end] for start, end in pairwise([0, *lengths.cumsum().tolist()])]
    return _side_by_side(_edits(spelled[:count], spelled[count:]), lengths[:count])


def _edits(targets: list[str], predictions: list[str]) -> Array:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    return np.asarray(cpdist(targets, predictions, scorer=Levenshtein.distance))


def bleu(*texts: pl.Series) -> Array:
    """The tokens of the target; the prediction's n-grams of each length; and those of them that match."""
    count = len(texts[0])
    true, predicted = map(_bleu_tokens, texts)
    lengths = predicted.lengths(count)
    ngrams = ((lengths - shorter).clip(0) for shorter in range(LONGEST_NGRAM))
    return _side_by_side(true.lengths(count), *ngrams, *_shared_ngrams(true, predicted, count, LONGEST_NGRAM))


@cache
def _tokenizer() -> Callable[[str], str]:
    from sacrebleu.metrics.bleu import BLEU

    tokenizer: Callable[[str], str] = BLEU().tokenizer
    return tokenizer


def _bleu_tokens(texts: pl.Series) -> Words:
    """No rule of sacreBLEU's tokenizer reaches across a space, so it needs to see each word only once."""
    words = Words.of(texts.str.strip_chars_end(_SPACES))
    distinct = words.values.unique()
    tokens = pl.Series(list(map(_tokenizer(), distinct.to_list())), dtype=pl.String)
    places = Index(fingerprint([distinct])).find(fingerprint([words.values]))
    return Words(tokens.gather(places), words.rows).split()


def _shared_ngrams(true: Words, predicted: Words, count: int, longest: int) -> list[Array]:
    """For each length: how many n-grams a row's two texts share, each as often as both have it."""
    words = pl.concat([true.values, predicted.values])
    prints = fingerprint([words]).view(np.int64)
    # A text is numbered by its row, and then by whether it is the prediction.
    texts = np.concatenate([2 * true.rows, 2 * predicted.rows + 1]).astype(np.uint64)
    shared, ngrams = [], prints
    for shorter in range(longest):
        if shorter:
            ngrams = fingerprint([pl.Series(ngrams[:-1]), pl.Series(prints[shorter:])])
        own = texts[shorter:]
        # A key holds the row, the n-gram and the side, so that sorting brings a row's equal n-grams together.
        keys = (own >> 1 << (64 - _ROW_BITS)) | (ngrams.view(np.uint64) >> (_ROW_BITS + 1) << 1) | (own & 1)
        keys = np.sort(keys[own == texts[: len(own)]])
        starts = np.flatnonzero(np.diff(keys, prepend=~keys[:1]))
        distinct, times = keys[starts], np.diff(starts, append=len(keys))
        in_both = np.flatnonzero(distinct[:-1] ^ distinct[1:] == 1)
        rows = (distinct[in_both] >> (64 - _ROW_BITS)).astype(np.intp)
        shared.append(np.bincount(rows, np.minimum(times[in_both], times[in_both + 1]), count))
    return shared


def _side_by_side(*counts: Array) -> Array:
    """No count is large enough to lose a digit in 32 bits."""
    return np.column_stack(counts).astype(np.float32)
