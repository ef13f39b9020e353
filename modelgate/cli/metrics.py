"""`modelgate metrics`."""

from __future__ import annotations

import click

from modelgate.cli.options import Command, metric_names
from modelgate.cli.output import say, tell
from modelgate.errors import PolicyError


@click.command(cls=Command)
@click.argument("name", required=False, shell_complete=metric_names)
@click.option("--markdown", is_flag=True, help="Print the whole reference as a Markdown page.")
def metrics(name: str | None, markdown: bool) -> None:
    """List the metrics, or give one's formula, domain and direction."""
    from modelgate.cli import reference
    from modelgate.policy.calls import find_metrics
    from modelgate.policy.values import Mistake

    if markdown:
        say(reference.page())
    elif name is None:
        tell(*reference.listing())
    else:
        try:
            tell(*reference.details(find_metrics(name)))
        except Mistake as mistake:
            raise PolicyError(str(mistake)) from None
