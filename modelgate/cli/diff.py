"""`modelgate diff` tells whether a policy has been loosened."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Literal

import click

from modelgate.cli import options
from modelgate.cli.options import PATH, Command
from modelgate.cli.output import print_text


@click.command(cls=Command)
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@options.output("markdown")
@click.pass_context
def diff(ctx: click.Context, old: str, new: str, output: Literal["text", "markdown", "json"]) -> None:
    """Is the new policy looser than the old one?

    OLD and NEW are policies or JSON reports. Each change is listed as looser, tighter or neutral.
    Exits 0 only if every model that NEW passes, OLD would pass too; otherwise 1. A change that cannot
    be ranked, such as another `where`, counts as looser.
    """
    from modelgate.api import policy_diff

    found = policy_diff.diff(Path(old), Path(new))
    encoding = sys.stdout.encoding or "utf-8"
    print_text(found.render(output).encode(encoding, "backslashreplace").decode(encoding))
    ctx.exit(0 if found.passed else 1)
