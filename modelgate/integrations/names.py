"""What other tools call a check."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping

import polars as pl

from modelgate.gate.naming import outcome_of
from modelgate.policy.model import Check
from modelgate.report import wording

_LONGEST = 70


def check_title(check: Check) -> str:
    """The title that the check will have in the report, for tools that ask before the gate runs."""
    return wording.title(outcome_of(check, pl.DataFrame()), signs=False)


def identifiers(texts: Iterable[str], *, ascii_only: bool = False) -> list[str]:
    """Short, distinct names of letters, digits and underscores. A repeat ends in `__2`, `__3` and so on."""
    words = (re.findall(r"[^\W_]+", text, re.ASCII if ascii_only else 0) for text in texts)
    return [
        name.replace(" #", "__") for name in wording.unique_names("_".join(own)[:_LONGEST] for own in words)
    ]


def slice_identifier(key: Mapping[str, str | None]) -> str:
    """A name that no other slice of the check has, in this run or in another."""
    (name,) = identifiers([wording.slice_text(key)])
    values = list(key.values())
    # Where the name loses something, as it does of A+ and A-, a digest of the values tells them apart.
    is_plain = all(value and re.fullmatch(r"[^\W_]{1,60}", value) for value in values)
    if is_plain and len(name) < _LONGEST:
        return name
    return f"{name}__{hashlib.sha256(json.dumps(values).encode()).hexdigest()[:8]}"
