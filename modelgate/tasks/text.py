"""Generated text against a true text: a transcript, a translation or an answer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from modelgate.errors import PolicyError
from modelgate.metrics.definition import Domain
from modelgate.metrics.text import COUNTS, LONGEST_TEXT, PACKAGES
from modelgate.tasks import column_names as names
from modelgate.tasks.base import Role, Task
from modelgate.tasks.classifier import PREDICTION

if TYPE_CHECKING:
    import polars as pl

    from modelgate.init.guess import Guess
    from modelgate.policy.model import Check, Policy
    from modelgate.table.binding import Binding

_TRUTHS = ("target", "reference", "ref", *names.TRUTHS, "expected", "transcript", "answer")
_OUTPUTS = (
    *names.PREDICTIONS,
    "hypothesis",
    "hyp",
    "output",
    "generated",
    "completion",
    "response",
    "answer",
)
_LENGTH = Domain(high=LONGEST_TEXT, hint="Split such a text into parts, a row each.")
# To `init`, a column holds sentences if its texts typically have this many words, and seldom repeat.
FEWEST_WORDS, LEAST_DISTINCT = 3, 0.5


class Text(Task):
    name = "text"
    truths = {"target": Role("The column of true texts.", "text")}
    outputs = {"prediction": Role(PREDICTION, "text")}
    starting_metrics = ("exact_match", "token_f1", "wer", "bleu")

    def faults(self, policy: Policy, check: Check) -> Iterator[str]:
        yield from super().faults(policy, check)
        if check.rollup:
            yield "rollup adds up numbers, and texts cannot be added up."

    def read(self, binding: Binding, name: str, domain: Domain) -> None:
        if name not in ("target", "prediction"):
            super().read(binding, name, domain)
            return
        # Metrics read the counts. The guards need to know only which texts are equal.
        binding.terms[name] = binding.compute("fingerprint", _fingerprint, [binding.role(name)])
        if name == "prediction":
            _read_counts(binding)

    def recognise(self, guess: Guess) -> str | None:
        target, prediction = _likely_columns(guess)
        if not (target and prediction) or "score" in guess.given:
            return None
        are_sentences = _are_sentences(guess.truths.columns[target])
        return "the truth is sentences that seldom repeat" if are_sentences else None

    def guess_columns(self, guess: Guess) -> None:
        target, prediction = _likely_columns(guess)
        if target and not guess.given.keys() & {"label", "target"}:
            guess.truth = target, names.BY_NAME
        guess.map_truth("target")
        guess.map_first("prediction", [prediction])


def _read_counts(binding: Binding) -> None:
    from modelgate.metrics import text_counts

    name, normalize = binding.call.metric.name, binding.call["normalize"]
    if name in PACKAGES and not find_spec(PACKAGES[name]):
        raise PolicyError(
            f'{name} needs the "text" extra, which is not installed. '
            'Install it from a clone of modelgate:  pip install ".[text]"'
        )
    texts = [binding.role(role) for role in ("target", "prediction")]
    for column in texts:
        binding.require(_length, [column], _LENGTH, f"must have at most {LONGEST_TEXT:,} characters")
    count = partial(text_counts.in_pieces, getattr(text_counts, name), normalize)
    binding.terms[COUNTS] = binding.compute(f"{name} {normalize}", count, texts)


def _length(texts: pl.Expr) -> pl.Expr:
    return texts.str.len_chars().cast(float)


def _fingerprint(texts: pl.Series) -> pl.Series:
    """All blank texts are alike, so that an output of nothing but spaces is constant too."""
    prints = texts.set((texts.str.strip_chars() == "").fill_null(False), "").hash()
    return prints.set(texts.is_null(), None)


def _likely_columns(guess: Guess) -> tuple[str | None, str | None]:
    """The truth and the prediction, as given or else by their names."""
    target = guess.given.get("target") or guess.given.get("label")
    # A gold_output is a truth, and a predicted_answer is not.
    outputs = [name for name in names.named(guess.outputs.columns, _OUTPUTS) if name != target]
    outputs.sort(key=lambda name: bool(names.with_word([name], _TRUTHS)))
    prediction = guess.given.get("prediction") or next(iter(outputs), None)
    truths = (name for name in names.named(guess.truths.columns, _TRUTHS) if name != prediction)
    return target or next(truths, None), prediction


def _are_sentences(column: pl.Series) -> bool:
    texts = column.cast(str).drop_nulls()
    is_long = texts.str.count_matches(r"\S*\p{L}\S*") >= FEWEST_WORDS
    return 2 * is_long.sum() > len(texts) and texts.n_unique() > LEAST_DISTINCT * len(texts)
