"""How the commands print, and the exit codes for a run that ends in an error."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from modelgate.errors import InvalidData, PolicyError

BAD_USAGE = 2
INVALID_DATA = 3
BUG = 70
# A shell reports a process that a signal ended as 128 plus the signal's number.
SIGNALLED = 128
INTERRUPTED = SIGNALLED + signal.SIGINT
BROKEN_PIPE = 141


def print_text(text: str) -> None:
    """Print text that is safe already, such as a rendered report."""
    try:
        print(text.removesuffix("\n"), flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PolicyError(f"standard output cannot be written: {error.strerror}.") from error


def print_lines(*lines: str) -> None:
    """Print lines that may hold users' text, with control characters spelt out."""
    print_text(_printable(lines))


def print_errors(*lines: str) -> None:
    """As `print_lines`, but to standard error. The exit code must not depend on whether that works."""
    with suppress(OSError):
        print(_printable(lines), file=sys.stderr, flush=True)


@contextmanager
def invalid_report_printed(output: str) -> Iterator[None]:
    """A program that asked for JSON or Markdown gets it for invalid data too. Text goes to standard error."""
    try:
        yield
    except InvalidData as invalid:
        if output != "text":
            print_text(invalid.report.render("json" if output == "json" else "markdown"))
        raise


def _printable(lines: tuple[str, ...]) -> str:
    from modelgate.report.wording import printable

    return "\n".join(printable(line, 10_000) for line in lines)
