"""Notices a table that is not one row for each prediction of one model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from modelgate.errors import listed
from modelgate.tasks import column_names as names

if TYPE_CHECKING:
    from modelgate.init.guess import Guess

# Another column is taken for a second model's output if it ranks the truth this well, or is named like one.
LIKE_A_MODEL = 0.9


def choose_stacked_model(guess: Guess) -> str | None:
    """If several models' rows are stacked, keeps one model's, and returns the column that names them."""
    table = guess.outputs
    column = next((own for own in guess.free() if " ".join(names.words_in(own)) in names.MODELS), None)
    if column is None or len(models := table.classes(column)) < 2:
        return None
    outputs = [column, *names.named(table.columns, names.OUTPUTS)]
    rest = [name for name in table.columns if name not in outputs and table.repeats([name])]
    # The model of a car is a feature. Stacked models each describe the same rows, once.
    distinct = table.key([*rest, column]).n_unique()
    is_once_each = distinct > 0.9 * len(table.columns[column])
    if not (rest and is_once_each and distinct >= 1.5 * table.key(rest).n_unique()):
        guess.notes.append(
            f'"{column}" has {len(models):,} values: if they are models, choose one with `where`'
        )
        return None
    value = models[0] if column in table.numbers else "'" + models[0].replace("'", "''") + "'"
    has_gaps = table.count(column, models) < len(table.columns[column])
    known = f' and "{column}" is not null' if has_gaps else ""
    guess.set("where", f'"{column}" = {value}{known}', f"these models are stacked: {listed(models, 8)}")
    table.keep(table.key([column]) == models[0])
    return column


def grades(guess: Guess) -> list[str]:
    """The columns that grade each answer. A table with a model's scores has none: it lacks its truth."""
    table = guess.outputs
    if names.named(table.numbers, names.OUTPUTS):
        return []
    named = names.named(table.columns, names.GRADES)
    return [name for name in named if name in table.numbers or table.mostly_holds(name, names.FLAGS)]


def other_models(guess: Guess) -> Iterator[str]:
    role = next((role for role in ("score", "prediction") if role in guess.columns), None)
    if role is None:
        return
    table, free = guess.outputs, guess.free()
    if guess.columns[role] in table.numbers:
        free = guess.free_numbers()
    others = names.named(free, names.OUTPUTS)
    if "target" in guess.columns and guess.columns[role] in table.numbers:
        others += [name for name in free if name not in others and guess.ranking_skill(name) > LIKE_A_MODEL]
    else:
        of_class = names.class_columns(others, guess.classes, guess.truth[0]).values()
        others = [name for name in others if name not in of_class]
    if others:
        yield f"these may be other models: {listed(others, 8)}. Choose one with --{role}"


def repeated_ids(guess: Guess) -> Iterator[str]:
    for name in names.named(guess.free(), names.IDS):
        if guess.outputs.repeats([name]):
            yield (
                f'"{name}" repeats. If rows that share it are not independent, intervals are too narrow '
                "until a policy maps it as `cluster`"
            )
