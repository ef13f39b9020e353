"""The SHA-256 of a model and of data files, which tie a report to them."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from modelgate.errors import PolicyError

# What changes when a file is written or replaced; None if it is gone.
Stamp = tuple[int, ...] | None


def stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def data_digests(files: Mapping[str, tuple[Path, Stamp]]) -> dict[str, str]:
    """The digest of each file, by name. A file that has changed since it was stamped gets none."""
    digests = {}
    for name, (path, before) in files.items():
        with suppress(OSError):
            found = file_digest(path)
            if stamp(path) == before:
                digests[name] = found
    return digests


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def model_digest(model: str | os.PathLike[str], named_by: str = "--model") -> str:
    """A folder's digest covers the name and bytes of every file in it, and nothing else."""
    if not os.fspath(model):
        raise PolicyError(f"{named_by}: no file is named.")
    root = Path(model)
    try:
        files = list(_files(root, named_by))
        if not any(file.stat().st_size for file in files):
            raise PolicyError(f"{named_by}: {root} is empty.")
        if files == [root]:
            return file_digest(root)
        named = sorted((os.fsencode(file.relative_to(root).as_posix()), file) for file in files)
        listing = b"".join(b"%s  %s\0" % (file_digest(file).encode(), name) for name, file in named)
    except OSError as error:
        raise PolicyError(
            f"{named_by}: {error.filename or root} cannot be read: {error.strerror}."
        ) from error
    return hashlib.sha256(listing).hexdigest()


def _files(path: Path, named_by: str) -> Iterator[Path]:
    """Links are followed: a model hub's cache is a folder of them."""
    path.stat()
    if path.is_dir():
        for entry in path.iterdir():
            yield from _files(entry, named_by)
    elif path.is_file():
        yield path
    else:
        raise PolicyError(f"{named_by}: {path} is not a regular file or a folder.")
