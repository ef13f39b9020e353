"""What people call the columns of a table of predictions, for `init`. Earlier names are likelier."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

TRUTHS = (
    *("label", "target", "truth", "true", "actual", "actuals", "observed", "obs", "y", "gold"),
    *("labels", "outcome", "response", "relevance", "class", "is"),
)
PREDICTIONS = (
    *("prediction", "predicted", "pred", "preds", "predictions", "predict"),
    *("yhat", "hat", "forecast", "estimate", "decision"),
)
SCORES = ("score", "scores", "probability", "proba", "prob", "probs", "confidence", "p", "logit", "risk")
OUTPUTS = (*PREDICTIONS, *SCORES)
IDS = ("id", "key", "uuid")
QUERIES = ("query", "qid")
ITEMS = ("item", "doc", "document", "docid", "docno")
POSITIVES = ("yes", "y", "positive", "pos", "1", "true", "t")
FLAGS = ("0", "1", "true", "false")
# The two commonest reasons for a guess.
GIVEN, BY_NAME = "as given", "by its name"
# A column with one of these words describes a row, whatever else its name says.
_DESCRIPTIVE = {"date", "time", "at", "type", "name", "version", "weight", "horizon"}


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def named(columns: Iterable[str], known: Sequence[str]) -> list[str]:
    """The columns with a known word in their names: those with no other word first, then the shortest."""
    ranks = {}
    for column in columns:
        own = words_in(column)
        found = [known.index(word) for word in own if word in known]
        if found and not _DESCRIPTIVE.intersection(own):
            ranks[column] = (len(own) > 1, min(found), len(own))
    return sorted(ranks, key=ranks.__getitem__)


def class_columns(columns: Iterable[str], classes: Iterable[str]) -> dict[str, str]:
    """The columns named after a class, such as cat, p_cat or prob(cat), by class."""
    found: dict[str, str] = {}
    by_words = {tuple(words_in(name)): name for name in classes}
    for column in columns:
        own = [word for word in words_in(column) if word not in (*SCORES, *PREDICTIONS, "class")]
        if name := by_words.get(tuple(words_in(column))) or (own and by_words.get(tuple(own))):
            found.setdefault(name, column)
    return found


def label_of(column: str) -> str:
    """What a column of truths is about: "cat" for is_cat, and nothing for y_true."""
    return "_".join(word for word in words_in(column) if word not in TRUTHS)
