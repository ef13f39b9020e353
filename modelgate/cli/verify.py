"""`modelgate verify` ties a passing report to the model that is deployed."""

from __future__ import annotations

from datetime import timedelta
from pathlib import Path

import click

from modelgate.cli import options
from modelgate.cli.options import PATH, Command
from modelgate.cli.output import print_lines
from modelgate.errors import PolicyError


def _duration(_ctx: click.Context, _option: click.Parameter, text: str | None) -> timedelta | None:
    from modelgate.policy.values import Mistake, seconds

    try:
        return None if text is None else timedelta(seconds=seconds(text))
    except Mistake as mistake:
        raise PolicyError(f"--max-age: {mistake}") from None


@click.command(cls=Command)
@click.argument("report", type=PATH)
@options.file("--model", required=True, help="The file or folder to deploy.")
@options.policy(help="The policy that it must have passed.")
@options.rules(help="As it was given to check.")
@click.option("--max-age", callback=_duration, metavar="DURATION", help="Refuse an older pass, such as 7d.")
@options.roles()
@click.pass_context
def verify(
    ctx: click.Context,
    /,
    report: str,
    model: str,
    policy: str | None,
    rules: tuple[str, ...],
    max_age: timedelta | None,
    **roles: str | None,
) -> None:
    """Was this model the one that passed?

    REPORT is the JSON report of a check with --model. Exits 0 only if it passed for this very
    model, and for this policy if one is given; otherwise 1. Rules and columns that were given to
    check as options are part of its policy, so give them here too. It lists what was waived
    or skipped.
    """
    from modelgate.api import verification
    from modelgate.api.digests import model_digest

    policy_digest = None
    if policy is not None or rules or any(roles.values()):
        from modelgate.policy.digest import digest
        from modelgate.policy.load import load_policy

        policy_digest = digest(load_policy(policy, rules=rules, columns=roles))
    try:
        objections, excused = verification.verify(Path(report), model_digest(model), policy_digest, max_age)
        reasons = [f"{report}: {why}." for why in objections]
    except PolicyError as unreadable:
        reasons = [str(unreadable)]
    if reasons:
        print_lines("NOT VERIFIED", *(f"  {reason}" for reason in reasons))
        ctx.exit(1)
    under = (policy or "these rules") if policy_digest else "a policy that was not compared: give -p"
    print_lines(f"VERIFIED  {report} passed for {model}, under {under}", *(f"  {line}" for line in excused))
