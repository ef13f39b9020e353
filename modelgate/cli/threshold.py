"""`modelgate threshold` finds the best threshold that meets some rules."""

from __future__ import annotations

import json
from typing import Any

import click

from modelgate.cli import options
from modelgate.cli.options import Command
from modelgate.cli.output import invalid_report_printed, print_text
from modelgate.cli.progress import progress_bar


@click.command(cls=Command)
@options.data
@options.metric(required=True, help='What to make best, such as f1 or "cost(fp=4, fn=amount)".')
@options.rules(help="A rule to meet. Repeatable.")
@options.policy(help="Take columns, shaping and rules from it.")
@click.option(
    "--confidence", metavar="LEVEL", help="Count only thresholds proven to meet the rules, as at 0.95."
)
@options.roles("label", "score")
@options.weight
@options.labels
@options.positive
@options.file("--baseline", help="The model that the rules compare with.")
@options.now
@options.output()
@options.engine
@click.pass_context
def threshold(ctx: click.Context, /, data: tuple[str, ...], output: str, **given: Any) -> None:
    """Find the best threshold that meets some rules.

    Every observed score is a candidate. Exits 0 if one meets the rules and 1 if none does; 2 for a
    bad command line or policy, and 3 for invalid data.
    """
    from modelgate.api.thresholds import threshold as choose

    with invalid_report_printed(output), progress_bar():
        found = choose(data or None, **given)
    print_text(json.dumps(found.to_dict(), indent=2) if output == "json" else str(found))
    ctx.exit(found.exit_code)
