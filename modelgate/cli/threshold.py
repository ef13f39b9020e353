"""`modelgate threshold` finds the best threshold that meets some rules."""

from __future__ import annotations

import json
from typing import Any

import click

from modelgate.cli.options import PATH, Command, format_option, labels_option, metric_names, positive_option
from modelgate.cli.output import print_text
from modelgate.cli.progress import progress_bar
from modelgate.errors import InvalidData


@click.command(cls=Command)
@click.argument("data", nargs=-1, type=PATH)
@click.option(
    "-m",
    "--metric",
    required=True,
    metavar="METRIC",
    shell_complete=metric_names,
    help='What to make best, such as f1 or "cost(fp=4, fn=amount)".',
)
@click.option("-r", "--rule", "rules", multiple=True, metavar="RULE", help="A rule to meet. Repeatable.")
@click.option("-p", "--policy", type=PATH, metavar="FILE", help="Take columns, shaping and rules from it.")
@click.option(
    "--confidence", metavar="LEVEL", help="Count only thresholds proven to meet the rules, as at 0.95."
)
@click.option("--label", metavar="COLUMN", help="The true class.")
@click.option("--score", metavar="COLUMN", help="The score of the positive class.")
@click.option("--weight", metavar="COLUMN", help="Sampling weights.")
@labels_option
@positive_option
@click.option("--baseline", type=PATH, metavar="FILE", help="The model that the rules compare with.")
@click.option("--now", metavar="TIME", help="Run as if at this time.")
@format_option
@click.option("--engine", type=click.Choice(["local", "spark"]), help="Where to read. Default: local.")
@click.pass_context
def threshold(ctx: click.Context, /, data: tuple[str, ...], output: str, **options: Any) -> None:
    """Find the best threshold that meets some rules.

    Every observed score is a candidate. Exits 0 if one meets the rules and 1 if none does; 2 for a
    bad command line or policy, and 3 for invalid data.
    """
    from modelgate.api.thresholds import threshold as choose

    try:
        with progress_bar():
            found = choose(data or None, **options)
    except InvalidData as invalid:
        if output == "json":
            print_text(invalid.report.render("json"))
        raise
    print_text(json.dumps(found.to_dict(), indent=2) if output == "json" else str(found))
    ctx.exit(found.exit_code)
