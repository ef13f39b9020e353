"""Writing to the terminal."""

from __future__ import annotations

import sys
from contextlib import suppress

from modelgate.errors import PolicyError


def say(text: str) -> None:
    """Print to standard output as it is."""
    try:
        print(text.removesuffix("\n"), flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PolicyError(f"standard output cannot be written: {error.strerror}.") from error


def tell(*lines: str) -> None:
    """Print lines that may hold users' text."""
    say(_printable(lines))


def complain(*lines: str) -> None:
    """As `tell`, to standard error. The exit code must not depend on whether that works."""
    with suppress(OSError):
        print(_printable(lines), file=sys.stderr, flush=True)


def _printable(lines: tuple[str, ...]) -> str:
    from modelgate.report.wording import printable

    return "\n".join(printable(line, 10_000) for line in lines)
