"""`modelgate history` shows the gates in a history folder, and their runs."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import click

from modelgate.cli import options
from modelgate.cli.options import PATH, Command
from modelgate.cli.output import print_text
from modelgate.errors import PolicyError


@click.command(cls=Command)
@click.argument("folder", type=PATH, metavar="DIR")
@click.option("--gate", metavar="NAME", help="Show only this gate, with all its runs.")
@click.option("--now", metavar="TIME", help="Show the gates as they stood at this time.")
@options.file("--report", help="Draw the gates on one .html page.")
@options.output()
def history(folder: str, gate: str | None, now: str | None, report: str | None, output: str) -> None:
    """Show the gates in a history folder, failing first.

    DIR is a folder that "check --history" writes to. Nothing in it is changed.

    Exits 0 whatever the gates' states, and 2 for a bad command line or a folder that cannot be read.
    """
    if report is not None and Path(report).suffix.lower() != ".html":
        raise click.UsageError("--report needs a name that ends in .html. For JSON, give --format json.")

    from modelgate.api.arguments import in_utc
    from modelgate.report.files import write_atomically
    from modelgate.run_history.fleet import read_fleet
    from modelgate.run_history.page import fleet_page
    from modelgate.run_history.text import fleet_text

    fleet = read_fleet(folder, in_utc(now))
    if gate is not None:
        fleet = fleet.only(gate)
    if report is not None:
        try:
            write_atomically(report, fleet_page(fleet))
        except OSError as error:
            raise PolicyError(f"{report}: the page cannot be written: {error.strerror}.") from error
    if output == "json":
        print_text(json.dumps(fleet.to_dict(), indent=2))
    else:
        print_text(fleet_text(fleet, sys.stdout, every_run=gate is not None))
