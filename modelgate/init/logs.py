"""Recognises the log of a tool that evaluates language models, and finds its grades and its repeats."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from modelgate.errors import PolicyError, listed
from modelgate.init.writing import on_column, sql_name
from modelgate.tasks import column_names as names

if TYPE_CHECKING:
    from modelgate.init.guess import Guess

# The numbers that Inspect gives a scorer's words. It takes any other word for 0, but here that is missing.
_INSPECT_GRADES: tuple[dict[str, float], ...] = (
    {"c": 1, "p": 0.5, "i": 0, "n": 0},
    {"yes": 1, "no": 0},
    {"true": 1, "false": 0},
)
_LOWER_IS_BETTER = ("wer", "cer", "ter", "brier", "error", "loss", "perplexity", "toxicity")


class Log(NamedTuple):
    tool: str
    # A pattern for the columns that are worth a look. The others hold the transcripts.
    columns: str
    # Maps the roles, and returns the columns of grades.
    grades: Callable[[Guess], list[str]]


def recognise(columns: Sequence[str]) -> Log | None:
    return next((log for marks, log in _LOGS.items() if set(marks) <= set(columns)), None)


def fill_in(guess: Guess, log: Log) -> None:
    grades = log.grades(guess)
    if not grades:
        raise PolicyError(
            f"{guess.outputs.source.name}: this log of {log.tool} has no grade to set a bar on."
        )
    guess.metrics = [on_column("mean", name) for name in grades]
    guess.notes.insert(0, f"this is a log of {log.tool}, with these grades: {listed(grades)}")


def _map_samples(guess: Guess, case: str, variant: Sequence[str] = (), repeat: Sequence[str] = ()) -> None:
    """Maps `id` and `cluster`.

    The columns `case` and `variant` identify a row. If cases were repeated, `repeat` replaces `case`.
    """
    table, key = guess.outputs, [case, *variant]
    if case not in table.columns:
        return
    if table.repeats(key):
        guess.map("cluster", case, "a sample's repeats are not independent")
        key = [*repeat, *variant] if repeat and set(repeat) <= table.columns.keys() else []
    if key and not table.repeats(key) and not guess.ids:
        guess.map("id", key[0] if len(key) == 1 else key, "pairs each sample with that of a baseline")


def _inspect(guess: Guess) -> list[str]:
    _map_samples(guess, "id", repeat=["id", "epoch"])
    grades = []
    for column, values in guess.outputs.columns.items():
        if not column.startswith("scores.") or not values.count():
            continue
        if values.dtype.is_numeric() and names.with_word([column], _LOWER_IS_BETTER):
            guess.notes.append(f'"{column}" may be better when lower, so it has no bar: set one yourself')
        elif values.dtype != pl.String:
            grades.append(column)
        elif sql := _as_grade(sql_name(column), values):
            name = re.sub(r"\W+", "_", column.removeprefix("scores.").replace(".value", "", 1)) + "_grade"
            while name in guess.derive:
                name += "_"
            guess.derive[name] = sql
            grades.append(name)
        else:
            guess.notes.append(f'"{column}" holds words that are no grades: derive a number from them')
    return grades


def _as_grade(column: str, words: pl.Series) -> str | None:
    """SQL for the kinds of grade that a scorer gave. None if it gave none."""
    spelled = words.str.to_lowercase()
    known = {
        word: grade
        for kind in _INSPECT_GRADES
        if spelled.is_in(list(kind)).any()
        for word, grade in kind.items()
    }
    number = f"try_cast({column} as double)" if words.cast(pl.Float64, strict=False).count() else None
    if not known:
        return number
    cases = [f"when '{word}' then {grade}" for word, grade in known.items()]
    return " ".join([f"case lower({column})", *cases, *([f"else {number}"] if number else []), "end"])


def _promptfoo(guess: Guess) -> list[str]:
    table = guess.outputs
    numbers = sorted(map(int, table.classes("promptIdx"))) if "promptIdx" in table.numbers else []
    if len(numbers) > 1:
        guess.variants = [f"promptIdx = {number}" for number in numbers]
        guess.notes.append(
            f"{len(numbers)} pairs of a prompt and a provider were run, and each is judged alone"
        )
    _map_samples(guess, "case_id", ["promptIdx"] if guess.variants else [], ["testIdx"])
    return ["success"] if table.columns["success"].count() else []


def _deepeval(guess: Guess) -> list[str]:
    _map_samples(guess, "case_id")
    columns = guess.outputs.columns
    graded = columns["success"].is_not_null()
    # A metric's `success` is better when higher, whichever way its score runs. Some metrics grade few cases.
    grades = [name for name in columns if name.endswith("success")]
    return [name for name in grades if graded.any() and not columns[name].filter(graded).has_nulls()]


def _harness(guess: Guess) -> list[str]:
    table = guess.outputs
    if "filter" in table.columns and len(filters := table.classes("filter")) > 1:
        # The task lists its main filter first, and so does the file.
        first = table.columns["filter"].drop_nulls()[0]
        spelled = first.replace("'", "''")
        guess.set(
            "where", f"\"filter\" = '{spelled}'", f"each document has a row for each of: {listed(filters, 8)}"
        )
        table.keep(table.columns["filter"] == first)
    _map_samples(guess, "doc_id")
    shares = [name for name, own in table.numbers.items() if name != "doc_id" and own.is_between(0, 1).all()]
    return [name for name in shares if not names.with_word([name], _LOWER_IS_BETTER)]


# Each log, by the columns that tell it from any other table.
_LOGS = {
    ("id", "epoch", "scores", "error"): Log(
        "Inspect", r"id|epoch|scores\.(?!.*\.metadata\.).+?\.value(\..+)?", _inspect
    ),
    ("case_id", "success", "metrics"): Log("deepeval", r"case_id|success|metrics\..+\.success", _deepeval),
    ("case_id", "success", "score", "namedScores"): Log(
        "promptfoo", "case_id|success|testIdx|promptIdx", _promptfoo
    ),
    ("doc_id", "filtered_resps"): Log(
        "lm-evaluation-harness", r"(?!target$|.*_hash$|doc$|.*resps$)[^.]+", _harness
    ),
}
