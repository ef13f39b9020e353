"""`modelgate check` gates a model."""

from __future__ import annotations

import os
import sys
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import click

from modelgate.cli import options
from modelgate.cli.options import PATH, Command
from modelgate.cli.output import print_errors, print_lines, print_text
from modelgate.cli.progress import progress_bar
from modelgate.errors import PolicyError

if TYPE_CHECKING:
    from modelgate.report.fleet import FleetReport
    from modelgate.report.model import Report


class _Check(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, list(args))
            # A shell turns -p gates/*.gate.yaml into one policy, and data that is all the others.
            gates = [name for name in ctx.params["data"] or () if name.endswith((".gate.yaml", ".gate.yml"))]
            if gates and not ctx.resilient_parsing:
                raise click.UsageError(
                    f"{gates[0]} is no table. Give each policy a -p, or name their folder."
                )
            return rest
        except click.UsageError:
            from modelgate.api.report_files import ReportFiles

            # Even a mistyped option must not leave the last run's report in place.
            words = [part for word in args for part in (word.split("=", 1) if word[:2] == "--" else [word])]
            pairs = list(pairwise(["", *words]))
            ReportFiles(
                [path for option, path in pairs if option == "--report"],
                dict(pairs).get("--rows"),
                [word for option, word in pairs if option != "--rows"],
            ).discard()
            raise


@click.command(cls=_Check)
@options.data
@click.option(
    "-p",
    "--policy",
    "policies",
    type=PATH,
    multiple=True,
    help="The policy, or a folder whose *.gate.yaml files all run. Repeatable.",
)
@options.rules(help='One more check, such as "recall >= 0.8". Repeatable.')
@options.roles()
@options.labels
@options.file("--baseline", help="The predictions of the model to beat.")
@options.first_run
@options.drift_from
@click.option("--history", type=PATH, metavar="DIR", help="Keep this run here, and read earlier ones.")
@options.now
@options.file("--model", help="Record this file's or folder's digest, for verify.")
@click.option(
    "--report",
    type=PATH,
    multiple=True,
    help="Write a report: .json, .html, .md, .xml (JUnit) or .prom (Prometheus). Repeatable.",
)
@options.file("--rows", help="Write the rows behind a failure: .csv or .parquet.")
@options.output(
    "markdown", "github", help="What to print. github is text with annotations for GitHub Actions."
)
@options.engine
@click.pass_context
def check(
    ctx: click.Context, /, data: tuple[str, ...], policies: tuple[str, ...], output: str, **given: Any
) -> None:
    """Gate a model, or several.

    DATA is files, patterns or folders that make one table; - is standard input. Without it, the
    policy's own "data:" is read. An option wins over the policy's own input, and applies to every gate.

    Exits 0 for pass, 1 for fail, 2 for a bad command line or policy, 3 for invalid data and 4 for
    inconclusive. With several gates, it is the first of 2, 3, 1, 4 and 0 that any of them gives.
    """
    from modelgate import api

    report: Report | FleetReport
    try:
        with progress_bar():
            if len(policies) > 1 or any(map(os.path.isdir, policies)):
                report = api.check_all(policies, data=data or None, **given)
            else:
                report = api.check(data or None, *policies, **given)
    except PolicyError as error:
        if output == "github":
            from modelgate.report.github import policy_annotations

            print_lines(*policy_annotations(error.problems))
        raise
    _show(report, output)
    ctx.exit(report.exit_code)


def _show(report: Report | FleetReport, output: str) -> None:
    from modelgate.report.github import fleet_annotations, render_annotations
    from modelgate.report.model import Report
    from modelgate.report.text import text_for

    text_of = partial(text_for, stream=sys.stdout)
    if output in ("json", "markdown"):
        print_text(report.render("json" if output == "json" else "markdown"))
    else:
        print_text(text_of(report) if isinstance(report, Report) else report.text(text_of))
    if output == "github":
        for line in render_annotations(report) if isinstance(report, Report) else fleet_annotations(report):
            print_text(line)
    # A job that throws its output away still logs why a gate is broken.
    for gate in () if isinstance(report, Report) else report.gates:
        if gate.errors:
            print_errors(f"error: {gate.name} could not run: {gate.errors[0]}")
