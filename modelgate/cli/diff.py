"""`modelgate diff`."""

import click


@click.command(hidden=True)
def diff() -> None:
    raise click.UsageError("This command is not available yet.")
