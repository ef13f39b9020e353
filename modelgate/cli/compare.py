"""`modelgate compare` ranks models."""

from __future__ import annotations

from typing import Any

import click

from modelgate.cli import options
from modelgate.cli.options import PATH, Command
from modelgate.cli.output import invalid_report_printed, print_text
from modelgate.cli.progress import progress_bar


@click.command(cls=Command)
@options.data
@options.metric(required=True, help="What to rank by.")
@options.column(
    "--candidate",
    "candidates",
    multiple=True,
    help='A model\'s column, or a pattern such as "p_*". Repeatable.',
)
@options.column("--candidates-in", help="The column that names each row's model.")
@click.option("--better", type=click.Choice(["higher", "lower"]), help="For a metric such as mean(column=).")
@options.column("--id", multiple=True, help="Match candidates' rows on it. Repeatable.")
@options.policy(help="Gate each candidate by this policy.")
@options.rules(help="One more check. Repeatable.")
@options.roles()
@options.labels
@options.positive
@options.threshold
@options.task(help="Such as multiclass. Default: binary, or regression.")
@options.file("--baseline", help="The model that the checks compare with.")
@options.first_run
@options.drift_from
@options.now
@click.option("--report", type=PATH, multiple=True, help="Write a report: .json, .md or .html. Repeatable.")
@options.output("markdown")
@options.engine
@click.pass_context
def compare(ctx: click.Context, /, data: tuple[str, ...], output: str, **given: Any) -> None:
    """Rank models, and say which are tied with the best.

    The candidates are columns of DATA (--candidate), or its stacked rows (--candidates-in). With
    neither option, each DATA is one candidate.

    Exits 0 if there is a best candidate and, with checks, if one passes; 4 if none passes but one is
    inconclusive; and otherwise 1. Exits 2 for a bad command line or policy, and 3 for invalid data.
    """
    from modelgate.api.comparison import compare as rank

    with invalid_report_printed(output), progress_bar():
        found = rank(data or None, **given)
    print_text(str(found) if output == "text" else found.render(output))
    ctx.exit(found.exit_code)
