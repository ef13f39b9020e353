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
    *("yhat", "hat", "forecast", "estimate", "decision", "scored"),
)
SCORES = (
    *("score", "scores", "probability", "proba", "prob", "probs", "probabilities", "eventprobability"),
    *("confidence", "p", "logit", "risk"),
)
OUTPUTS = (*PREDICTIONS, *SCORES)
IDS = ("id", "key", "uuid")
TIMES = ("ds", "date", "time", "timestamp", "datetime", "day", "week", "month")
# The time at which a forecast was made, which is not the time that it is for.
ORIGINS = ("cutoff", "origin", "forecast")
SERIES = ("series", "id", "store", "sku", "item", "location", *ORIGINS)
LOWER, UPPER = ("lower", "lo"), ("upper", "hi")
MODELS = ("model", "model name", "model id", "model version")
GRADES = ("correct", "passed", "pass", "success", "grade", "rating")
QUERIES = ("query", "qid")
ITEMS = ("item", "doc", "document", "docid", "docno")
POSITIVES = ("yes", "y", "positive", "pos", "1", "true", "t")
FLAGS = ("0", "1", "true", "false")
# The two commonest reasons for a guess.
GIVEN, BY_NAME = "as given", "by its name"
# A column with one of these words describes a row, whatever else its name says.
_DESCRIPTIVE = {"date", "time", "at", "type", "name", "version", "weight", "horizon"}


def words_in(name: str) -> list[str]:
    # H2O calls its probabilities p0 and p1.
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^p)(?=\d$)", " ", name).casefold())


def with_word(columns: Iterable[str], known: Sequence[str]) -> list[str]:
    """The columns with a known word in their names, in the table's order."""
    return [column for column in columns if set(words_in(column)).intersection(known)]


def named(columns: Iterable[str], known: Sequence[str]) -> list[str]:
    """The columns with a known word in their names: those with no other word first, then the shortest."""
    ranks = {}
    for column in columns:
        own = words_in(column)
        found = [known.index(word) for word in own if word in known]
        if found and not _DESCRIPTIVE.intersection(own):
            ranks[column] = (len(own) > 1, min(found), len(own))
    return sorted(ranks, key=ranks.__getitem__)


def class_columns(columns: Iterable[str], classes: Iterable[str], truth: str = "") -> dict[str, str]:
    """The columns named after a class, by class: cat, p_cat or prob(cat); or P_Petcat if the truth is Pet."""
    found: dict[str, str] = {}
    by_words = {tuple(words_in(name)): name for name in classes}
    for column in columns:
        words = words_in(column)
        spellings = [words, words[1:]] if words and words[0] in OUTPUTS else [words]
        for own in (words, words_in(column.replace(truth, " ", 1)) if truth else []):
            spellings.append([word for word in own if word not in (*OUTPUTS, "class")])
        if name := next(filter(None, (by_words.get(tuple(own)) for own in spellings if own)), None):
            found.setdefault(name, column)
    return found


def label_of(column: str) -> str:
    """What a column of truths is about: "cat" for is_cat, and nothing for y_true."""
    return "_".join(word for word in words_in(column) if word not in TRUTHS)
