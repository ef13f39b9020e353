"""What several commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

Decorated = TypeVar("Decorated", bound=Callable[..., Any])

# Only for shell completion: whatever is wrong with a path is said where it is opened.
PATH = click.Path(readable=False)

labels_option = click.option(
    "--labels", type=PATH, metavar="FILE", help="The truth, if it is in a table of its own."
)
positive_option = click.option(
    "--positive", metavar="CLASS", help="The positive class, unless labels are 0/1 or true/false."
)
threshold_option = click.option(
    "--threshold", metavar="NUMBER", help="A score of at least this is a positive decision."
)
format_option = click.option(
    "--format", "output", type=click.Choice(["text", "json"]), default="text", help="What to print."
)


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


def metric_names(_ctx: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    """For shell completion."""
    from modelgate.metrics import registry

    return sorted({metric.name for metric in registry.all_metrics() if metric.name.startswith(typed.lower())})


def role_options(command: Decorated) -> Decorated:
    # Decorators apply from the last to the first, so --help shows these in reverse.
    helps = {
        "prediction": "The predicted class or number.",
        "score": "The score of the positive class.",
        "target": "The true number, for regression.",
        "label": "The true class.",
    }
    for role, text in helps.items():
        command = click.option(f"--{role}", metavar="COLUMN", help=text)(command)
    return command
