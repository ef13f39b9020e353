"""`modelgate evaluate` measures a model without judging it."""

from __future__ import annotations

from typing import Any

import click

from modelgate.cli.options import (
    PATH,
    Command,
    format_option,
    labels_option,
    metric_names,
    positive_option,
    role_options,
    threshold_option,
)
from modelgate.cli.output import print_lines, print_text
from modelgate.cli.progress import progress_bar
from modelgate.errors import InvalidData


@click.command(cls=Command)
@click.argument("data", nargs=-1, type=PATH)
@click.option(
    "-m",
    "--metric",
    "metrics",
    multiple=True,
    metavar="METRIC",
    shell_complete=metric_names,
    help='Such as auc or "fbeta(beta=2)". Repeatable. Default: all that the columns allow.',
)
@click.option("--by", multiple=True, metavar="COLUMN", help="Slice by this column. Repeat it for a cross.")
@click.option("--sweep", is_flag=True, help="Add counts and rates at thresholds 0, 0.1, ... 1.")
@click.option("-p", "--policy", type=PATH, metavar="FILE", help="Take tables, columns and shaping from it.")
@role_options
@click.option("--weight", metavar="COLUMN", help="Sampling weights.")
@labels_option
@positive_option
@threshold_option
@click.option(
    "--task",
    metavar="TASK",
    help="Such as multiclass. Default: what the columns imply.",
)
@click.option("--drift-from", type=PATH, metavar="FILE", help="The table that drift is measured from.")
@click.option("--now", metavar="TIME", help="Run as if at this time, such as 2026-01-31T09:30Z.")
@format_option
def evaluate(output: str, **options: Any) -> None:
    """Show metrics, a confusion matrix and a threshold sweep.

    If neither a policy nor an option names a column, it guesses as init does, and says so.
    Nothing is judged: it exits 0 unless the command line (2) or the data (3) is wrong.
    """
    from modelgate.cli.evaluation_formats import as_json, as_lines, guess_lines
    from modelgate.cli.guessing import examine_or_guess

    try:
        with progress_bar():
            found, guess = examine_or_guess(**options)
    except InvalidData as invalid:
        if output == "json":
            print_text(invalid.report.render("json"))
        raise
    if output == "json":
        print_text(as_json(found, guess))
    else:
        print_lines(*([*guess_lines(guess), ""] if guess else []), *as_lines(found))
