"""`modelgate evaluate` measures a model without judging it."""

from __future__ import annotations

from typing import Any

import click

from modelgate.cli import options
from modelgate.cli.options import Command
from modelgate.cli.output import invalid_report_printed, print_lines, print_text
from modelgate.cli.progress import progress_bar


@click.command(cls=Command)
@options.data
@options.metric(
    "metrics",
    multiple=True,
    help='Such as auc or "fbeta(beta=2)". Repeatable. Default: all that the columns allow.',
)
@options.column("--by", multiple=True, help="Slice by this column. Repeat it for a cross.")
@click.option("--sweep", is_flag=True, help="Add counts and rates at thresholds 0, 0.1, ... 1.")
@options.policy(help="Take tables, columns and shaping from it.")
@options.roles()
@options.weight
@options.labels
@options.positive
@options.threshold
@options.task(help="Such as multiclass. Default: what the columns imply.")
@options.drift_from
@options.now
@options.output()
def evaluate(output: str, **given: Any) -> None:
    """Show metrics, a confusion matrix and a threshold sweep.

    If neither a policy nor an option names a column, it guesses as init does, and says so.
    Nothing is judged: it exits 0 unless the command line (2) or the data (3) is wrong.
    """
    from modelgate.cli.evaluation_formats import as_json, as_lines, guess_lines
    from modelgate.cli.guessing import assess_or_guess

    with invalid_report_printed(output), progress_bar():
        found, guess = assess_or_guess(**given)
    if output == "json":
        print_text(as_json(found, guess))
    else:
        print_lines(*([*guess_lines(guess), ""] if guess else []), *as_lines(found))
