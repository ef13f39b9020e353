"""What other tools call a check."""

import re
from collections.abc import Iterable

import polars as pl

from modelgate.gate.naming import outcome_of
from modelgate.policy.model import Check
from modelgate.report import wording


def check_title(check: Check) -> str:
    """The title that the check will have in the report, for tools that ask before the gate runs."""
    return wording.title(outcome_of(check, pl.DataFrame()), signs=False)


def identifiers(texts: Iterable[str], *, ascii_only: bool = False) -> list[str]:
    """Short, distinct names of letters, digits and underscores. A repeat ends in `__2`, `__3` and so on."""
    words = (re.findall(r"[^\W_]+", text, re.ASCII if ascii_only else 0) for text in texts)
    return [name.replace(" #", "__") for name in wording.unique_names("_".join(own)[:70] for own in words)]
