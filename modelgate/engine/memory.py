"""Refuses a job that will not fit, before the system kills it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from modelgate.errors import BadData, DataError

if TYPE_CHECKING:
    import polars as pl

# Smaller jobs are not worth asking the system about.
NEGLIGIBLE = 32 << 20
# What the batches in flight need, beside anything that is kept.
WORKING_ROOM = 128 << 20
# Rows of one frame are told apart by 32-bit numbers.
MOST_FRAME_ROWS = 2**31 - 1
HINT = "Use a larger machine, or run on Spark: --engine spark"

# For cgroups v2 ("") and v1 ("memory"): the files with the limit and the usage, and the page cache's keys.
_CGROUPS = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}
_RLIMITS = {"Max address space": "VmSize:", "Max data size": "VmData:"}


def require_memory(size: float, purpose: str) -> None:
    """Refuse unless `size` more bytes fit. Call it once for all that is about to be allocated."""
    free = free_memory() if size > NEGLIGIBLE else None
    if free is not None and (size := size + WORKING_ROOM) > free:
        problem = f"{purpose} needs about {size / 1e6:,.0f} MB of memory, and {free / 1e6:,.0f} MB is free"
        raise BadData(DataError(problem, hint=HINT))


def is_worth_dropping(size: float, before: float = 0) -> bool:
    """Whether memory is too short to keep a cache that has just grown from `before` to `size` bytes."""
    # Asking takes half a millisecond, which is too much for every batch.
    free = free_memory() if size // NEGLIGIBLE > before // NEGLIGIBLE else None
    return free is not None and free < size + WORKING_ROOM


def require_frame(frames: Sequence[pl.DataFrame], purpose: str, *, bytes_a_row: int) -> None:
    """Refuse to combine these frames unless there is room for a copy, and `bytes_a_row` more."""
    rows = sum(frame.height for frame in frames)
    if rows > MOST_FRAME_ROWS:
        problem = f"{purpose} takes at most {MOST_FRAME_ROWS:,} rows on one machine"
        raise BadData(DataError(problem, hint="Run on Spark: --engine spark"))
    require_memory(sum(frame.estimated_size() for frame in frames) + bytes_a_row * rows, purpose)


@contextmanager
def within_memory() -> Iterator[None]:
    """Turns a MemoryError into a refusal like that of `require_memory`."""
    try:
        yield
    except MemoryError:
        raise BadData(DataError("needs more memory than is free", hint=HINT)) from None


def free_memory(root: Path = Path("/")) -> int | None:
    """The bytes that the machine, the container and `ulimit` all leave free. Only Linux tells."""
    rooms = [*_cgroup_rooms(root), *_rlimit_rooms(root / "proc/self")]
    if (available := _number(root / "proc/meminfo", "MemAvailable:")) is not None:
        rooms.append(available * 1024)
    return max(min(rooms), 0) if rooms else None


def _cgroup_rooms(root: Path) -> Iterator[int]:
    for controller, path in re.findall(r"(?m)^\d+:(|memory):/(.*)$", _text(root / "proc/self/cgroup")):
        limit_file, usage_file, cache = _CGROUPS[controller]
        # The limit may be set on a parent group. In a container, the group is the top of the mount.
        for group in (path, *PurePosixPath(path).parents):
            folder = root / "sys/fs/cgroup" / controller / group
            limit, usage = _number(folder / limit_file), _number(folder / usage_file)
            if limit is not None and usage is not None:
                # Cached files count as free, since the kernel drops them before it kills a process.
                yield limit - usage + sum(_number(folder / "memory.stat", key) or 0 for key in cache)


def _rlimit_rooms(process: Path) -> Iterator[int]:
    for name, used in _RLIMITS.items():
        if (limit := _number(process / "limits", name)) is not None:
            yield limit - 1024 * (_number(process / "status", used) or 0)


def _number(file: Path, key: str = "") -> int | None:
    """The number after `key` at the start of a line. None for "max" and "unlimited"."""
    found = re.search(rf"(?m)^{key}\s*(\d+)", _text(file))
    return int(found[1]) if found else None


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""
