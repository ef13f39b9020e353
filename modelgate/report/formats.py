"""The formats, and the extension that picks each. Light enough to import before a run."""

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


def format_of(path: str | os.PathLike[str]) -> Format:
    """The format of a report file. Raises PolicyError for an unknown extension."""
    extension = Path(path).suffix.lower()
    if extension not in EXTENSIONS:
        raise PolicyError(f"{os.fspath(path)}: a report's name must end in one of {', '.join(EXTENSIONS)}")
    return EXTENSIONS[extension]
