"""Refuses a job that will not fit, before the system kills it."""

from __future__ import annotations

import re
from pathlib import Path

from modelgate.errors import BadData, DataError

# Smaller jobs are not worth asking the system about.
NEGLIGIBLE = 32 << 20


def require_memory(size: int, purpose: str) -> None:
    free = free_memory() if size > NEGLIGIBLE else None
    if free is not None and size > free:
        problem = f"{purpose} needs about {size / 1e6:,.0f} MB of memory, and {free / 1e6:,.0f} MB is free"
        raise BadData(DataError(problem, hint="Use a larger machine, or run on Spark: --engine spark"))


def free_memory() -> int | None:
    """What Linux says is available; None elsewhere."""
    meminfo = Path("/proc/meminfo")
    found = re.search(r"MemAvailable:\s+(\d+)", meminfo.read_text()) if meminfo.exists() else None
    return int(found[1]) * 1024 if found else None
