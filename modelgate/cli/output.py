"""What the command gives back: text, and the exit codes that no verdict has."""

from __future__ import annotations

import signal
import sys
from contextlib import suppress

from modelgate.errors import PolicyError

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


def _printable(lines: tuple[str, ...]) -> str:
    from modelgate.report.wording import printable

    return "\n".join(printable(line, 10_000) for line in lines)
