"""Report files: the extension that picks each format, and writing a file whole or not at all."""

import os
from pathlib import Path
from typing import Literal, get_args

from modelgate.errors import PolicyError

Format = Literal["text", "json", "html", "markdown", "junit", "prometheus"]

EXTENSIONS: dict[str, Format] = {
    ".json": "json",
    ".html": "html",
    ".md": "markdown",
    ".xml": "junit",
    ".prom": "prometheus",
}
FORMATS: tuple[Format, ...] = get_args(Format)


def require_format(format: str) -> None:
    if format not in FORMATS:
        raise PolicyError(f'unknown report format "{format}": use one of {", ".join(FORMATS)}')


def format_of(path: str | os.PathLike[str]) -> Format:
    """The format of a report file. Raises PolicyError for an unknown extension."""
    extension = Path(path).suffix.lower()
    if extension not in EXTENSIONS:
        raise PolicyError(f"{os.fspath(path)}: a report's name must end in one of {', '.join(EXTENSIONS)}")
    return EXTENSIONS[extension]


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write bytes or UTF-8, creating parent folders. After any failure the old file, if any, is as it was."""
    # Links are followed, so that a link stays a link and its target gets the text.
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("xb") as file:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        # Name the user's file rather than the draft.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
