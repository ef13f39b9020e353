"""The `modelgate` command, which turns each kind of error into a message and an exit code."""

from __future__ import annotations

from typing import Any

import click

from modelgate.cli.check import check
from modelgate.cli.compare import compare
from modelgate.cli.diff import diff
from modelgate.cli.evaluate import evaluate
from modelgate.cli.history import history
from modelgate.cli.init import init
from modelgate.cli.lint import lint
from modelgate.cli.metrics import metrics
from modelgate.cli.output import BAD_USAGE, BROKEN_PIPE, BUG, INTERRUPTED, INVALID_DATA, print_errors
from modelgate.cli.threshold import threshold
from modelgate.cli.verify import verify
from modelgate.cli.weak_slices import weak_slices
from modelgate.errors import BadData, GateFailed, PolicyError
from modelgate.version import __version__

# Each command imports what it needs only when it runs, so that `--help` is quick.
_COMMANDS = [check, compare, diff, evaluate, history, init, lint, metrics, threshold, verify, weak_slices]
_SETTINGS = {"help_option_names": ["-h", "--help"]}


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except SystemExit as stop:
            # If a custom metric calls sys.exit(0), that must not look like a pass.
            ctx.exit(stop.code if isinstance(stop.code, int) and stop.code else _explain(stop))
        except BaseException as error:  # A Polars panic does not derive from Exception.
            ctx.exit(_explain(error))


def _explain(error: BaseException) -> int:
    """Say what happened, and return the exit code."""
    match error:
        case PolicyError():
            print_errors(*(f"error: {problem}" for problem in error.problems))
            return BAD_USAGE
        case GateFailed():
            print_errors(*str(error.report).splitlines())
            return error.report.exit_code
        case BadData():
            from modelgate.report.wording import error_lines

            print_errors(*(line for each in error.errors for line in error_lines(each)))
            return INVALID_DATA
        case MemoryError():
            print_errors("error: the data does not fit in memory. Use a larger machine, or --engine spark.")
            return INVALID_DATA
        case BrokenPipeError():
            return BROKEN_PIPE
        case KeyboardInterrupt() | click.Abort():
            return INTERRUPTED
    from modelgate.api.fleet import bug_report

    print_errors(*bug_report(error))
    return BUG


@click.group("modelgate", cls=_Group, commands=_COMMANDS, context_settings=_SETTINGS)
@click.version_option(__version__, message="modelgate %(version)s")
def main() -> None:
    """The release gate for machine-learning models: predictions and a policy in, a verdict out.

    \b
    Start with:
      modelgate init predictions.csv
      modelgate check predictions.csv -r "recall >= 0.8"
    """
