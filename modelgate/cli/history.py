"""`modelgate history`."""

import click


@click.command(hidden=True)
def history() -> None:
    raise click.UsageError("This command is not available yet.")
