"""`modelgate verify`."""

from __future__ import annotations

from pathlib import Path

import click

from modelgate.cli.options import PATH, Command, role_options
from modelgate.cli.output import tell
from modelgate.errors import PolicyError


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

    demanded = None
    if policy is not None or rules or any(roles.values()):
        from modelgate.policy.digest import digest
        from modelgate.policy.load import load_policy

        demanded = digest(load_policy(policy, rules=rules, columns=roles))
    try:
        reasons = [f"{report}: {why}." for why in objections(Path(report), model_digest(model), demanded)]
    except PolicyError as unreadable:
        reasons = [str(unreadable)]
    if reasons:
        tell("NOT VERIFIED", *(f"  {reason}" for reason in reasons))
        ctx.exit(1)
    under = (
        f"under {policy or 'these rules'}" if demanded else "under a policy that was not compared: give -p"
    )
    tell(f"VERIFIED  {report} passed for {model}, {under}")
