"""`modelgate weak-slices` finds where a model is worst."""

from __future__ import annotations

import json
import sys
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
from modelgate.cli.output import print_text


@click.command("weak-slices", cls=Command)
@click.argument("data", nargs=-1, type=PATH)
@click.option(
    "-m", "--metric", required=True, metavar="METRIC", shell_complete=metric_names, help="Such as auc or mae."
)
@click.option("-p", "--policy", type=PATH, metavar="FILE", help="Take columns, shaping and tables from it.")
@role_options
@labels_option
@positive_option
@threshold_option
@click.option(
    "--task",
    metavar="TASK",
    help="Such as multiclass. Default: regression if the metric says so, else binary.",
)
@click.option("--baseline", type=PATH, metavar="FILE", help="Find where the model has lost against this one.")
@click.option("--no-baseline", is_flag=True, help="Ignore the policy's baseline.")
@click.option("--since", metavar="TIME", help="Find where the rows from this time on are worse than before.")
@click.option("--time", metavar="COLUMN", help="Each row's time, for --since.")
@click.option("--column", "columns", multiple=True, metavar="COLUMN", help="Search only these. Repeatable.")
@click.option("--top", type=click.IntRange(1), default=5, metavar="N", help="The most slices. Default: 5.")
@click.option(
    "--min-rows", type=click.IntRange(1), default=50, metavar="N", help="The smallest slice. Default: 50."
)
@click.option("--now", metavar="TIME", help="Count the policy's label_delay back from this time.")
@format_option
def weak_slices(data: tuple[str, ...], output: str, no_baseline: bool, **options: Any) -> None:
    """Find where the model is worst, or what has changed.

    Searches each column and pair of columns on half of the rows, confirms the candidates on the
    other half, and prints them as checks to paste into a policy.

    Exits 0 whatever it finds, 2 for a bad command line or policy and 3 for invalid data.
    """
    if no_baseline and options["baseline"] is not None:
        raise click.UsageError("Give --baseline or --no-baseline, not both.")

    from modelgate.api.weak_slices import weak_slices as search
    from modelgate.report.text import needs_ascii

    if no_baseline:
        options["baseline"] = False
    found = search(data or None, **options)
    if output == "json":
        print_text(json.dumps(found.to_dict(), indent=2))
    else:
        print_text(found.text(ascii_only=needs_ascii(sys.stdout)))
