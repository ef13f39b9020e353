"""`modelgate evaluate`."""

from __future__ import annotations

from typing import Any

import click

from modelgate.cli.options import (
    PATH,
    TASK,
    Command,
    format_option,
    labels_option,
    metric_names,
    positive_option,
    role_options,
    threshold_option,
)
from modelgate.cli.output import say, tell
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
@click.option("-p", "--policy", type=PATH, metavar="FILE", help="Take columns and shaping from this policy.")
@role_options
@click.option("--weight", metavar="COLUMN", help="Sampling weights.")
@labels_option
@positive_option
@threshold_option
@click.option("--task", type=TASK, help="Default: regression if the truth is a target, else binary.")
@format_option
def evaluate(data: tuple[str, ...], metrics: tuple[str, ...], output: str, **options: Any) -> None:
    """Show metrics, a confusion matrix and a threshold sweep.

    Nothing is judged: it exits 0 unless the command line (2) or the data (3) is wrong.
    """
    from modelgate.api.evaluation import examine
    from modelgate.cli.evaluation_formats import as_json, as_lines

    roles = {role: options.pop(role) for role in ("label", "target", "score", "prediction", "weight")}
    settings = {key: options.pop(key) for key in ("task", "positive", "threshold")}
    try:
        with progress_bar():
            found = examine(
                data or None, metrics or None, roles=roles, settings=settings, confusion=True, **options
            )
    except InvalidData as invalid:
        if output == "json":
            say(invalid.report.render("json"))
        raise
    if output == "json":
        say(as_json(found))
    else:
        tell(*as_lines(found))
