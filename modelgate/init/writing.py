"""The pieces of a commented policy. Names and values are the user's text, and stay text."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import yaml

from modelgate.errors import PolicyError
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
    """On one line, and text to any YAML reader."""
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
    """A metric of a column, as a rule spells it. Rules have no escapes, but several kinds of quote."""
    if re.fullmatch(r"[^\W\d][\w.]*", name):
        return f"{metric}(column={name})"
    for opens, closes in ('""', "''", "“”"):
        if closes not in name:
            return f"{metric}(column={opens}{name}{closes})"
    raise PolicyError(f"The column {name} has every kind of quote in its name, so no rule can name it.")


def sql_name(name: str) -> str:
    """A nested field, as SQL spells it."""
    return (
        name if re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", name) else '"' + name.replace('"', '""') + '"'
    )
