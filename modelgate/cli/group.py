"""The `modelgate` command: finds its subcommands, and turns each way to go wrong into an exit code."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click

from modelgate.cli import exits
from modelgate.cli.output import complain
from modelgate.errors import BadData, GateFailed, PolicyError
from modelgate.version import __version__

# Each is a module of this package, imported when it is needed.
_COMMANDS = ("check", "evaluate", "init", "lint", "metrics", "verify", "weak-slices")


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"modelgate.cli.{name}"), name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except SystemExit as stop:
            # A custom metric's sys.exit(0) is no pass.
            ctx.exit(stop.code if isinstance(stop.code, int) and stop.code else _explain(stop))
        except BaseException as error:  # A Polars panic is no Exception.
            ctx.exit(_explain(error))


def _explain(error: BaseException) -> int:
    """Say what happened, and return the exit code."""
    match error:
        case PolicyError():
            complain(*(f"error: {problem}" for problem in error.problems))
            return exits.BAD_USAGE
        case GateFailed():
            complain(*str(error.report).splitlines())
            return error.report.exit_code
        case BadData():
            from modelgate.report.wording import error_lines

            complain(*(line for each in error.errors for line in error_lines(each)))
            return exits.INVALID_DATA
        case MemoryError():
            complain("error: the data does not fit in memory. Use a larger machine, or --engine spark.")
            return exits.INVALID_DATA
        case BrokenPipeError():
            return exits.BROKEN_PIPE
        case KeyboardInterrupt() | click.Abort():
            return exits.INTERRUPTED
    complain(*_bug_report(error))
    return exits.BUG


def _bug_report(error: BaseException) -> list[str]:
    """The exception's own text is left out: it may quote a connection string or a row of data."""
    from pathlib import Path
    from traceback import extract_tb

    places = [
        f"  {Path(*Path(frame.filename).parts[-2:])}:{frame.lineno} in {frame.name}"
        for frame in extract_tb(error.__traceback__)[-4:]
    ]
    return [
        f"modelgate {__version__} hit a bug, and gives no verdict: {type(error).__name__} at",
        *places,
        "Please report it with these lines. The same call from Python shows the whole error.",
    ]


@click.group("modelgate", cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="modelgate %(version)s")
def main() -> None:
    """The release gate for machine-learning models: predictions and a policy in, a verdict out.

    \b
    Start with:
      modelgate init predictions.csv
      modelgate check predictions.csv -r "recall >= 0.8"
    """
