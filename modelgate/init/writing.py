"""Writes the pieces of a commented policy. Names and values come from the table, so they are quoted."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import yaml

from modelgate.policy.grammar import spell_value
from modelgate.report.wording import printable


def opening(
    header: str, notes: Iterable[str], command: str, inputs: Mapping[str, Sequence[str]]
) -> list[str]:
    """The comments at the top, and the keys that name tables."""
    remarks = [*(f"Note: {note}." for note in notes), f"Run it with: {command}"]
    lines = [header + "".join(f"# {printable(line, 1000)}\n" for line in remarks)]
    return lines + [f"{key}: {one_or_list(names)}" for key, names in inputs.items()]


def commented(lines: Mapping[str, str]) -> list[str]:
    return [f"{line:<32}  # {printable(comment)}" if comment else line for line, comment in lines.items()]


def scalar(text: str) -> str:
    """A YAML value on one line, which every YAML reader takes for this text."""
    if re.fullmatch(r"(?:[^\W\d]|\.*/)[\w./-]*|\d+%", text) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()


def one_or_list(texts: Sequence[str]) -> str:
    items = ", ".join(map(scalar, texts))
    return items if len(texts) == 1 else f"[{items}]"


def sentence(text: str) -> str:
    """A rule or SQL, which is easier to read without quotes around it."""
    is_plain = re.fullmatch(r"[a-z]+[ (][^:#]*\S", text) and text.isprintable()
    return text if is_plain else scalar(text)


def on_column(metric: str, name: str) -> str:
    """A metric of a column, as a rule spells it."""
    return f"{metric}(column={spell_value(name)})"


def sql_name(name: str) -> str:
    """A nested field, as SQL spells it."""
    return (
        name if re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", name) else '"' + name.replace('"', '""') + '"'
    )
