"""The subcommands. Each imports what it needs only when it runs, so that `--help` is quick."""

from __future__ import annotations

import json
import sys
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from modelgate.cli.options import (
    PATH,
    Command,
    format_option,
    labels_option,
    metric_names,
    positive_option,
    role_options,
    threshold_option,
)
from modelgate.cli.output import BAD_USAGE, print_errors, print_lines, print_text
from modelgate.cli.progress import progress_bar
from modelgate.errors import InvalidData, PolicyError

if TYPE_CHECKING:
    from modelgate.report.model import Report


class _Check(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError:
            from modelgate.api.report_files import ReportFiles

            # Even a mistyped option must not leave the last run's report in place.
            words = [part for word in args for part in (word.split("=", 1) if word[:2] == "--" else [word])]
            ReportFiles([path for option, path in pairwise(words) if option == "--report"]).discard()
            raise


@click.command(cls=_Check)
@click.argument("data", nargs=-1, type=PATH)
@click.option("-p", "--policy", type=PATH, metavar="FILE", help="The policy.")
@click.option(
    "-r",
    "--rule",
    "rules",
    multiple=True,
    metavar="RULE",
    shell_complete=metric_names,
    help='One more check, such as "recall >= 0.8". Repeatable.',
)
@role_options
@labels_option
@click.option("--baseline", type=PATH, metavar="FILE", help="The predictions of the model to beat.")
@click.option("--first-run", is_flag=True, help="Skip the rules that need a baseline or an earlier run.")
@click.option("--drift-from", type=PATH, metavar="FILE", help="The table that drift is measured from.")
@click.option("--history", type=PATH, metavar="DIR", help="Keep this run here, and read earlier ones.")
@click.option("--now", metavar="TIME", help="Run as if at this time, such as 2026-01-31T09:30Z.")
@click.option("--model", type=PATH, metavar="FILE", help="Record this file's or folder's digest, for verify.")
@click.option(
    "--report",
    type=PATH,
    multiple=True,
    help="Write a report: .json, .html, .md, .xml (JUnit) or .prom (Prometheus). Repeatable.",
)
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json", "markdown", "github"]),
    default="text",
    help="What to print. github is text with annotations for GitHub Actions.",
)
@click.option("--engine", type=click.Choice(["local", "spark"]), help="Where to compute. Default: local.")
@click.pass_context
def check(ctx: click.Context, /, data: tuple[str, ...], output: str, **options: Any) -> None:
    """Gate a model.

    DATA is files, patterns or folders that make one table; - is standard input. Without it, the
    policy's own "data:" is read.

    Exits 0 for pass, 1 for fail, 2 for a bad command line or policy, 3 for invalid data and 4 for
    inconclusive.
    """
    from modelgate import api

    try:
        with progress_bar():
            report = api.check(data or None, **options)
    except PolicyError as error:
        if output == "github":
            from modelgate.report.github import policy_annotations

            print_lines(*policy_annotations(error.problems))
        raise
    _show(report, output)
    ctx.exit(report.exit_code)


def _show(report: Report, output: str) -> None:
    from modelgate.report.text import text_for

    if output in ("json", "markdown"):
        print_text(report.render("json" if output == "json" else "markdown"))
    else:
        print_text(text_for(report, sys.stdout))
    if output == "github":
        from modelgate.report.github import render_annotations

        for annotation in render_annotations(report):
            print_text(annotation)


@click.command(cls=Command)
@click.argument("data", nargs=-1, type=PATH)
@click.option(
    "-m",
    "--metric",
    "metrics",
    multiple=True,
    metavar="METRIC",
    shell_complete=metric_names,
    help='Such as auc or "fbeta(beta=2)". Repeatable. Default: all that the columns allow.',
)
@click.option("--by", multiple=True, metavar="COLUMN", help="Slice by this column. Repeat it for a cross.")
@click.option("--sweep", is_flag=True, help="Add counts and rates at thresholds 0, 0.1, ... 1.")
@click.option("-p", "--policy", type=PATH, metavar="FILE", help="Take columns and shaping from this policy.")
@role_options
@click.option("--weight", metavar="COLUMN", help="Sampling weights.")
@labels_option
@positive_option
@threshold_option
@click.option(
    "--task",
    metavar="TASK",
    help="Such as multiclass. Default: what the columns imply.",
)
@click.option("--drift-from", type=PATH, metavar="FILE", help="The table that drift is measured from.")
@click.option("--now", metavar="TIME", help="Run as if at this time, such as 2026-01-31T09:30Z.")
@format_option
def evaluate(output: str, **options: Any) -> None:
    """Show metrics, a confusion matrix and a threshold sweep.

    If neither a policy nor an option names a column, it guesses as init does, and says so.
    Nothing is judged: it exits 0 unless the command line (2) or the data (3) is wrong.
    """
    from modelgate.cli.evaluation_formats import as_json, as_lines, guess_lines
    from modelgate.cli.guessing import examine_or_guess

    try:
        with progress_bar():
            found, guess = examine_or_guess(**options)
    except InvalidData as invalid:
        if output == "json":
            print_text(invalid.report.render("json"))
        raise
    if output == "json":
        print_text(as_json(found, guess))
    else:
        print_lines(*([*guess_lines(guess), ""] if guess else []), *as_lines(found))


@click.command()
@click.argument("policies", metavar="POLICY...", nargs=-1, required=True, type=PATH)
@click.pass_context
def lint(ctx: click.Context, policies: tuple[str, ...]) -> None:
    """Check policies without data.

    An error exits 2. A warning, such as a rule that cannot fail, is printed and exits 0.
    """
    from modelgate.policy.lint import warnings
    from modelgate.policy.load import load_policy
    from modelgate.report.numbers import counted

    code = 0
    for path in policies:
        try:
            policy = load_policy(Path(path))
        except PolicyError as error:
            print_errors(*(f"error: {problem}" for problem in error.problems))
            code = BAD_USAGE
            continue
        found = warnings(policy)
        state = counted(len(found), "warning") if found else "ok"
        summary = f"{path}: {counted(len(policy.checks), 'check')}, {state}"
        print_lines(*(f"warning: {warning}" for warning in found), summary)
    ctx.exit(code)


@click.command(cls=Command)
@click.argument("name", required=False, shell_complete=metric_names)
@click.option("--markdown", is_flag=True, help="Print the whole reference as a Markdown page.")
def metrics(name: str | None, markdown: bool) -> None:
    """List the metrics, or give one's formula and domain."""
    from modelgate.cli import reference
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


@click.command(cls=Command)
@click.argument("report", type=PATH)
@click.option("--model", required=True, type=PATH, metavar="FILE", help="The file or folder to deploy.")
@click.option("-p", "--policy", type=PATH, metavar="FILE", help="The policy that it must have passed.")
@click.option("-r", "--rule", "rules", multiple=True, metavar="RULE", help="As it was given to check.")
@role_options
@click.pass_context
def verify(
    ctx: click.Context,
    /,
    report: str,
    model: str,
    policy: str | None,
    rules: tuple[str, ...],
    **roles: str | None,
) -> None:
    """Was this model the one that passed?

    REPORT is the JSON report of a check with --model. Exits 0 only if it passed for this very
    model, and for this policy if one is given; otherwise 1. Rules and columns that were given to
    check as options are part of its policy, so give them here too.
    """
    from modelgate.api.digests import model_digest
    from modelgate.api.verification import objections

    policy_digest = None
    if policy is not None or rules or any(roles.values()):
        from modelgate.policy.digest import digest
        from modelgate.policy.load import load_policy

        policy_digest = digest(load_policy(policy, rules=rules, columns=roles))
    try:
        reasons = [
            f"{report}: {why}." for why in objections(Path(report), model_digest(model), policy_digest)
        ]
    except PolicyError as unreadable:
        reasons = [str(unreadable)]
    if reasons:
        print_lines("NOT VERIFIED", *(f"  {reason}" for reason in reasons))
        ctx.exit(1)
    under = (policy or "these rules") if policy_digest else "a policy that was not compared: give -p"
    print_lines(f"VERIFIED  {report} passed for {model}, under {under}")


@click.command("weak-slices", cls=Command)
@click.argument("data", nargs=-1, type=PATH)
@click.option(
    "-m", "--metric", required=True, metavar="METRIC", shell_complete=metric_names, help="Such as auc or mae."
)
@click.option(
    "-p", "--policy", type=PATH, metavar="FILE", help="Take columns, shaping and a baseline from it."
)
@role_options
@labels_option
@positive_option
@threshold_option
@click.option(
    "--task",
    metavar="TASK",
    help="Such as multiclass. Default: regression if the metric says so, else binary.",
)
@click.option("--baseline", type=PATH, metavar="FILE", help="Find where the model has lost against this one.")
@click.option("--no-baseline", is_flag=True, help="Ignore the policy's baseline.")
@click.option("--column", "columns", multiple=True, metavar="COLUMN", help="Search only these. Repeatable.")
@click.option("--top", type=click.IntRange(1), default=5, metavar="N", help="The most slices. Default: 5.")
@click.option(
    "--min-rows", type=click.IntRange(1), default=50, metavar="N", help="The smallest slice. Default: 50."
)
@click.option("--now", metavar="TIME", help="Count the policy's label_delay back from this time.")
@format_option
def weak_slices(data: tuple[str, ...], output: str, no_baseline: bool, **options: Any) -> None:
    """Find where the model is worst.

    Searches each column and pair of columns on half of the rows, confirms the candidates on the
    other half, and prints them as checks to paste into a policy.

    Exits 0 whatever it finds, 2 for a bad command line or policy and 3 for invalid data.
    """
    if no_baseline and options["baseline"] is not None:
        raise click.UsageError("Give --baseline or --no-baseline, not both.")

    from modelgate.api.weak_slices import weak_slices as search
    from modelgate.report.text import needs_ascii

    if no_baseline:
        options["baseline"] = False
    found = search(data or None, **options)
    if output == "json":
        print_text(json.dumps(found.to_dict(), indent=2))
    else:
        print_text(found.text(ascii_only=needs_ascii(sys.stdout)))
