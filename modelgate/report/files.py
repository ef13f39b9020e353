"""Writing a file so that readers see all of it or none."""

import os
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8, creating parent folders. After any failure the old file, if any, is as it was."""
    # Links are followed, so that a link stays a link and its target gets the text.
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        # Name the user's file rather than the draft.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
