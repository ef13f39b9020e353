"""The forms that a caller's arguments may take."""

from __future__ import annotations

import os
from datetime import UTC, datetime
from typing import Any, Literal

from modelgate.errors import PolicyError

EngineName = Literal["local", "spark"]
PathLike = str | os.PathLike[str]


def as_list(given: Any) -> list[Any]:
    """An argument that takes a list also takes None, or a single text or path."""
    return [] if given is None else [given] if isinstance(given, str | os.PathLike) else list(given)


def in_utc(now: datetime | str | None, option: str = "--now") -> datetime:
    """None is the present. A time without a zone is in UTC, as in the data."""
    try:
        moment = datetime.now(UTC) if now is None else datetime.fromisoformat(str(now))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise PolicyError(f"{option} must be a time such as 2026-01-31T09:30:00Z, not {now!r}.") from None
