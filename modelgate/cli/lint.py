"""`modelgate lint` checks policies without data."""

from __future__ import annotations

from pathlib import Path

import click

from modelgate.cli.options import PATH
from modelgate.cli.output import BAD_USAGE, print_errors, print_lines
from modelgate.errors import PolicyError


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
