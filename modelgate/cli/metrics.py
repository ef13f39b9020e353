"""`modelgate metrics` describes the metrics."""

from __future__ import annotations

import sys

import click

from modelgate.cli import options
from modelgate.cli.options import Command
from modelgate.cli.output import print_lines, print_text
from modelgate.errors import PolicyError


@click.command(cls=Command)
@click.argument("name", required=False, shell_complete=options.complete_metric)
@click.option("--markdown", is_flag=True, help="Print the whole reference as a Markdown page.")
def metrics(name: str | None, markdown: bool) -> None:
    """List the metrics, or give one's formula and domain."""
    from modelgate.cli import metric_reference as reference
    from modelgate.policy.calls import find_metrics
    from modelgate.policy.values import Mistake
    from modelgate.report.text import needs_ascii

    if markdown:
        print_text(reference.page())
        return
    try:
        lines = reference.listing() if name is None else reference.details(find_metrics(name))
    except Mistake as mistake:
        raise PolicyError(str(mistake)) from None
    print_lines(*(line.translate(reference.ASCII) if needs_ascii(sys.stdout) else line for line in lines))
