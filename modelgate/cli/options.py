"""The arguments and options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


class Command(click.Command):
    """Refuses an option that is given twice, of which click would silently keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [each for each in self.params if isinstance(each, click.Option) and not each.is_flag]
        # A copy of the command whose options may all repeat shows every value that was given.
        repeating: list[click.Parameter] = [
            click.Option([str(o.name), *o.opts], multiple=True) for o in options
        ]
        copy = click.Command(None, params=repeating, add_help_option=False)
        given = copy.make_context(
            None, list(args), resilient_parsing=True, ignore_unknown_options=True
        ).params
        for option in options:
            if len(given[str(option.name)] or ()) > 1 and not (option.multiple or ctx.resilient_parsing):
                raise click.UsageError(f"{'/'.join(option.opts)} is given twice, and takes one value.", ctx)
        return super().parse_args(ctx, args)


def complete_metric(_ctx: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from modelgate.metrics import registry

    return sorted({metric.name for metric in registry.all_metrics() if metric.name.startswith(typed.lower())})


# This type only serves shell completion. Whatever is wrong with a path is said where it is opened.
PATH = click.Path(readable=False)

# Each of these is called with the help that suits the command.
file = partial(click.option, type=PATH, metavar="FILE")
column = partial(click.option, metavar="COLUMN")
policy = partial(file, "-p", "--policy")
metric = partial(click.option, "-m", "--metric", metavar="METRIC", shell_complete=complete_metric)
rules = partial(
    click.option, "-r", "--rule", "rules", multiple=True, metavar="RULE", shell_complete=complete_metric
)
task = partial(click.option, "--task", metavar="TASK")

data = click.argument("data", nargs=-1, type=PATH)
labels = file("--labels", help="The truth, if it is in a table of its own.")
drift_from = file("--drift-from", help="The table that drift is measured from.")
weight = column("--weight", help="Sampling weights.")
positive = click.option(
    "--positive", metavar="CLASS", help="The positive class, unless labels are 0/1 or true/false."
)
threshold = click.option(
    "--threshold", metavar="NUMBER", help="A score of at least this is a positive decision."
)
first_run = click.option(
    "--first-run", is_flag=True, help="Skip rules that lack a baseline or need an earlier run."
)
now = click.option("--now", metavar="TIME", help="Run as if at this time, such as 2026-01-31T09:30Z.")
engine = click.option(
    "--engine", type=click.Choice(["local", "spark"]), help="Where to compute. Default: local."
)

_ROLES = {
    "label": "The true class.",
    "target": "The true number, for regression.",
    "score": "The score of the positive class.",
    "prediction": "The predicted class or number.",
}


def roles(*names: str) -> Callable[[Decorated], Decorated]:
    """An option for each of these roles, or for all four."""

    def add(command: Decorated) -> Decorated:
        # Decorators apply from the last to the first.
        for role in reversed(names or _ROLES):
            command = column(f"--{role}", help=_ROLES[role])(command)
        return command

    return add


def output(*formats: str, help: str = "What to print.") -> Callable[[Decorated], Decorated]:
    """--format, which always offers text and JSON."""
    choices = click.Choice(["text", "json", *formats])
    return click.option("--format", "output", type=choices, default="text", help=help)
