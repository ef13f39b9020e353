"""`modelgate compare` ranks models."""

from __future__ import annotations

from typing import Any

import click

from modelgate.cli.options import (
    PATH,
    Command,
    labels_option,
    metric_names,
    positive_option,
    role_options,
    threshold_option,
)
from modelgate.cli.output import print_text
from modelgate.cli.progress import progress_bar
from modelgate.errors import InvalidData


@click.command(cls=Command)
@click.argument("data", nargs=-1, type=PATH)
@click.option(
    "-m", "--metric", required=True, metavar="METRIC", shell_complete=metric_names, help="What to rank by."
)
@click.option(
    "--candidate",
    "candidates",
    multiple=True,
    metavar="COLUMN",
    help='A model\'s column, or a pattern such as "p_*". Repeatable.',
)
@click.option("--candidates-in", metavar="COLUMN", help="The column that names each row's model.")
@click.option("--better", type=click.Choice(["higher", "lower"]), help="For a metric such as mean(column=).")
@click.option("--id", multiple=True, metavar="COLUMN", help="Match candidates' rows on it. Repeatable.")
@click.option("-p", "--policy", type=PATH, metavar="FILE", help="Gate each candidate by this policy.")
@click.option("-r", "--rule", "rules", multiple=True, metavar="RULE", help="One more check. Repeatable.")
@role_options
@labels_option
@positive_option
@threshold_option
@click.option("--task", metavar="TASK", help="Such as multiclass. Default: binary, or regression.")
@click.option("--baseline", type=PATH, metavar="FILE", help="The model that the checks compare with.")
@click.option("--first-run", is_flag=True, help="Skip checks that lack a baseline or need an earlier run.")
@click.option("--drift-from", type=PATH, metavar="FILE", help="The table that the checks measure drift from.")
@click.option("--now", metavar="TIME", help="Run as if at this time.")
@click.option("--report", type=PATH, multiple=True, help="Write a report: .json, .md or .html. Repeatable.")
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    help="What to print.",
)
@click.option("--engine", type=click.Choice(["local", "spark"]), help="Where to compute. Default: local.")
@click.pass_context
def compare(ctx: click.Context, /, data: tuple[str, ...], output: str, **options: Any) -> None:
    """Rank models, and say which are tied with the best.

    The candidates are columns of DATA (--candidate), or its stacked rows (--candidates-in). With
    neither option, each DATA is one candidate.

    Exits 0 if there is a best candidate and, with checks, if one passes; 4 if none passes but one is
    inconclusive; and otherwise 1. Exits 2 for a bad command line or policy, and 3 for invalid data.
    """
    from modelgate.api.comparison import compare as rank

    try:
        with progress_bar():
            found = rank(data or None, **options)
    except InvalidData as invalid:
        if output != "text":
            print_text(invalid.report.render("json" if output == "json" else "markdown"))
        raise
    print_text(str(found) if output == "text" else found.render(output))
    ctx.exit(found.exit_code)
