"""The forms that a caller's arguments may take."""

from __future__ import annotations

import os
from datetime import UTC, datetime
from typing import Any, Literal

from modelgate.errors import PolicyError

EngineName = Literal["local", "spark"]
PathLike = str | os.PathLike[str]


def as_list(given: Any) -> list[Any]:
    """Where a list is taken, so is one text or path alone."""
    return [] if given is None else [given] if isinstance(given, str | os.PathLike) else list(given)


def in_utc(now: datetime | str | None) -> datetime:
    """A time without a zone is UTC, as in the data."""
    try:
        moment = datetime.now(UTC) if now is None else datetime.fromisoformat(str(now))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise PolicyError(f"--now must be a time such as 2026-01-31T09:30:00Z, not {now!r}.") from None
