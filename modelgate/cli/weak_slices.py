"""`modelgate weak-slices` finds where a model is worst."""

from __future__ import annotations

import json
import sys
from typing import Any

import click

from modelgate.cli import options
from modelgate.cli.options import Command
from modelgate.cli.output import print_text


@click.command("weak-slices", cls=Command)
@options.data
@options.metric(required=True, help="Such as auc or mae.")
@options.policy(help="Take columns, shaping and tables from it.")
@options.roles()
@options.labels
@options.positive
@options.threshold
@options.task(help="Such as multiclass. Default: regression if the metric says so, else binary.")
@options.file("--baseline", help="Find where the model has lost against this one.")
@click.option("--no-baseline", is_flag=True, help="Ignore the policy's baseline.")
@click.option("--since", metavar="TIME", help="Find where the rows from this time on are worse than before.")
@options.column("--time", help="Each row's time, for --since.")
@options.column("--column", "columns", multiple=True, help="Search only these. Repeatable.")
@click.option("--top", type=click.IntRange(1), default=5, metavar="N", help="The most slices. Default: 5.")
@click.option(
    "--min-rows", type=click.IntRange(1), default=50, metavar="N", help="The smallest slice. Default: 50."
)
@click.option("--now", metavar="TIME", help="Count the policy's label_delay back from this time.")
@options.output()
def weak_slices(data: tuple[str, ...], output: str, no_baseline: bool, **given: Any) -> None:
    """Find where the model is worst, or what has changed.

    Searches each column and pair of columns on half of the rows, confirms the candidates on the
    other half, and prints them as checks to paste into a policy.

    Exits 0 whatever it finds, 2 for a bad command line or policy and 3 for invalid data.
    """
    if no_baseline and given["baseline"] is not None:
        raise click.UsageError("Give --baseline or --no-baseline, not both.")

    from modelgate.api.weak_slices import weak_slices as search
    from modelgate.report.text import needs_ascii

    if no_baseline:
        given["baseline"] = False
    found = search(data or None, **given)
    if output == "json":
        print_text(json.dumps(found.to_dict(), indent=2))
    else:
        print_text(found.text(ascii_only=needs_ascii(sys.stdout)))
