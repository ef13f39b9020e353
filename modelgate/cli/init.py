"""`modelgate init` writes a first policy."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

import click

from modelgate.cli import options
from modelgate.cli.options import PATH, Command
from modelgate.cli.output import print_errors, print_lines
from modelgate.cli.progress import progress_bar
from modelgate.errors import BadData, PolicyError


@click.command(cls=Command)
@click.argument("data", nargs=-1, required=True, type=PATH)
@options.file("-o", "--output", default="policy.yaml", help="Default: policy.yaml.")
@options.roles()
@options.labels
@options.column("--id", "ids", multiple=True, help="Identifies a row. Repeat it for several.")
@options.positive
@options.task(help="The task, such as multiclass.")
@click.option("--schema", is_flag=True, help="Draft a schema and column checks from a trusted table instead.")
def init(
    data: tuple[str, ...],
    output: str,
    labels: str | None,
    ids: tuple[str, ...],
    schema: bool,
    **named: str | None,
) -> None:
    """Write a commented starter policy for a table.

    It guesses the columns, the task and the positive class, unless options name them, and sets
    bars just clear of today's intervals. It overwrites nothing.
    """
    from modelgate.api.arguments import in_utc
    from modelgate.api.inputs import opened_once
    from modelgate.cli.evaluation_formats import guess_lines
    from modelgate.init.draft import draft
    from modelgate.init.guess import Guess
    from modelgate.init.table_draft import draft_table
    from modelgate.table.given import Given

    path = Path(output)
    if os.path.lexists(path):
        raise PolicyError(f"{output} exists, and init overwrites nothing. Name another file with -o.")
    chosen = {key: value for key, value in named.items() if value is not None}
    if schema and (chosen or labels or ids):
        raise PolicyError("--schema describes a table, and not a model. It takes no other option than -o.")
    tables = {"drift_from" if schema else "data": data, "labels": [labels] if labels else []}
    inputs = {
        key: [_seen_from(path.parent.resolve(), name) for name in names]
        for key, names in tables.items()
        if names and all(map(_can_be_written, names))
    }
    words = ["modelgate", "check", *([] if "data" in inputs else ["DATA"]), "-p", output]
    for key, option in {"labels": "--labels LABELS", "drift_from": "--drift-from TRUSTED"}.items():
        words += option.split() if tables.get(key) and key not in inputs else []
    command = shlex.join(words)
    with progress_bar():
        given = opened_once(Given(data, labels))
        if schema:
            policy = draft_table(given, inputs, command, in_utc(None))
            advice = [f"Wrote {output}. Tighten what you know for sure, and run it on the next table:"]
        else:
            found = Guess(given, chosen, list(dict.fromkeys(ids)))
            try:
                policy = draft(found, given, inputs, command, in_utc(None))
            except BadData:
                # The data may be bad only because a guess is wrong.
                print_errors(*guess_lines(found), "")
                raise
            wrote = f"Wrote {output}. Check the guesses, set the bars to what you need, and run:"
            advice = [*guess_lines(found), "", wrote]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(policy)
    except OSError as error:
        raise PolicyError(f"{output} cannot be written: {error.strerror}.") from error

    print_lines(*advice, f"  {command}")


def _can_be_written(name: str) -> bool:
    """A pipe is gone by the next run, and a URL's login or parameters may be a credential."""
    if "://" in name:
        return not set(name) & set("@?")
    return name != "-" and not name.startswith("/dev/")


def _seen_from(folder: Path, name: str) -> str:
    """The table's name as a policy in this folder must write it."""
    if "://" in name or Path(name).is_absolute():
        return name
    # No relative path leads from one Windows drive to another.
    whole = Path(name).absolute()
    return os.path.relpath(name, folder) if whole.drive == folder.drive else str(whole)
