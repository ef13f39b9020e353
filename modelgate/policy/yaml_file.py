"""Reads a YAML file as a tree of text, and explains what is not valid YAML."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import yaml

from modelgate.errors import Location, Problem
from modelgate.policy.document import Budget, Node, refuse
from modelgate.policy.grammar import NULLS, looks_like_rule
from modelgate.policy.values import quoted

MAX_BYTES = 1_000_000

# Braces end a value inside { }, so those of ${NAME} are swapped for private characters while parsing.
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_HIDDEN_VARIABLE = re.compile("\\$\ue000(\\w+)\ue001")
_COLON = re.compile(r"\s*+(#.*+\s*+)*+:")
# Text pasted from a web page is indented with no-break spaces, which YAML does not take for spaces.
_LAYOUT_SPACE = re.compile(r"^[- \u00a0]+|:\u00a0", re.MULTILINE)
# JSON writes an emoji as two escapes. That is the one thing in JSON that YAML cannot read.
_SURROGATES = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


def read_yaml(
    path: str, problems: list[Problem], named_at: Location | None = None, what: str = "policy"
) -> Node:
    """Raises PolicyError if the file cannot be parsed at all. Other mistakes are added to `problems`."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "not a file name"
        refuse(f"Cannot read the {what} {quoted(path)}: {reason}.", named_at)
    if len(content) > MAX_BYTES:
        refuse(f"A {what} may have at most {MAX_BYTES:,} bytes. Is this a data file?", Location(path))
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        refuse(
            "This is not UTF-8 text. Save it as UTF-8.",
            Location(path, content.count(b"\n", 0, error.start) + 1),
        )
    if path.endswith(".json"):
        text = _SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    return _Composer(text, path, problems).document()


class _Composer:
    """Builds nodes from the parser's events, so that limits apply before anything is expanded."""

    def __init__(self, text: str, source: str, problems: list[Problem]) -> None:
        text = _LAYOUT_SPACE.sub(lambda found: found[0].replace("\u00a0", " "), re.sub("\r\n?", "\n", text))
        self.text = _VARIABLE.sub("$\ue000\\1\ue001", text)
        self.source = source
        self.problems = problems
        self.budget = Budget()
        self.anchors: dict[str, Node] = {}
        self.events: Iterator[Any] = yaml.parse(self.text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        # Events read ahead, the next one last.
        self.ahead: list[Any] = []

    def document(self) -> Node:
        try:
            self._next()
            if isinstance(self._next(), yaml.StreamEndEvent):
                return Node({}, Location(self.source))
            root = self._node(self._next(), 0, in_flow=False)
            self._next()
            if not isinstance(event := self._next(), yaml.StreamEndEvent):
                refuse('A policy is one YAML document. Remove this "---".', self._locate(event))
            return root
        except yaml.MarkedYAMLError as error:
            self._explain(error)
        except yaml.YAMLError:
            control = re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]", self.text)
            line = self.text.count("\n", 0, control.start()) + 1 if control else None
            refuse(
                "This holds a control character. Save it as plain UTF-8 text.", Location(self.source, line)
            )

    def _explain(self, error: Any) -> NoReturn:
        """Never quotes the line, which may hold a password."""
        lines = self.text.split("\n")
        mark = error.problem_mark
        if error.context_mark and (mark.index >= len(self.text) or "simple key" in error.context):
            mark = error.context_mark
        line = "".join(lines[mark.line : mark.line + 1])
        if "\t" in line:
            hint = "Use spaces, not tabs."
        elif line.startswith("```"):
            hint = "Remove the ``` lines."
        elif re.search(r":\s+[<>]", line):
            hint = 'A rule has no colon: write "- recall >= 0.8".'
        elif "mapping values" in error.problem and looks_like_rule(lines[mark.line - 1]):
            hint = 'A rule with options is written "- check: RULE", with the options lined up under "check".'
        else:
            hint = 'Check the indentation, and quote a value that holds ": ", brackets or quotes.'
        refuse(
            f"Not valid YAML: {error.problem}. {hint}", Location(self.source, min(mark.line + 1, len(lines)))
        )

    def _next(self) -> Any:
        return self.ahead.pop() if self.ahead else next(self.events)

    def _locate(self, event: Any) -> Location:
        return Location(self.source, event.start_mark.line + 1)

    def _node(self, event: Any, depth: int, *, in_flow: bool) -> Node:
        location = self._locate(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                refuse("This alias (*) has no anchor above it. Quote text that starts with *.", location)
            self._count_alias(self.anchors[event.anchor], depth, location)
            return self.anchors[event.anchor]
        self.budget.spend(1, depth, location)
        if event.tag is not None:
            refuse("YAML tags (!) are not supported. Quote text that starts with !.", location)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(self._scalar(event, in_flow), location)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(self._sequence(depth + 1, bool(event.flow_style)), location)
        else:
            node = Node(self._mapping(depth + 1, event.flow_style), location)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _count_alias(self, node: Node, depth: int, location: Location) -> None:
        """Counts an alias against the budget as if it were written out."""
        value = node.value
        self.budget.spend(1 + len(value) // 100 if isinstance(value, str) else 1, depth, location)
        if not isinstance(value, str | None):
            for child in value.values() if isinstance(value, dict) else value:
                self._count_alias(child, depth + 1, location)

    def _sequence(self, depth: int, in_flow: bool) -> list[Node]:
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._node(event, depth, in_flow=in_flow))
        return items

    def _mapping(self, depth: int, in_flow: bool) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                refuse("A key must be plain text.", self._locate(event))
            key, location = event.value.strip(), self._locate(event)
            if key in entries:
                message = f"{quoted(key)} is given twice, first on line {entries[key].location.line}."
                self.problems.append(Problem(message, location))
            value = self._node(self._next(), depth, in_flow=in_flow).value
            entries.setdefault(key, Node(value, location))
        return entries

    def _scalar(self, event: Any, in_flow: bool) -> str | None:
        text: str = event.value
        if not event.style:
            text = (self._rejoin(event) if in_flow else text).strip()
            if text in NULLS:
                return None
            if text.startswith(("“", "‘", "„", "”")):
                self.problems.append(Problem("Use straight quotes, not curly ones.", self._locate(event)))
                text = text.strip("“”‘’„")
        return _HIDDEN_VARIABLE.sub(r"${\1}", text)

    def _rejoin(self, first: Any) -> str:
        """Inside [ ] and { }, YAML cuts cost(fp=4, fn=9) at the comma. Puts such a value together again."""
        pieces, last = [first.value], first
        taken: list[Any] = []
        unclosed = first.value.count("(") - first.value.count(")")
        while 0 < unclosed < 8 and len(taken) < 200:
            taken.append(event := self._next())
            # Only scalars have a style, and plain ones an empty one.
            if getattr(event, "style", True):
                break
            if event.value:
                between = self.text[last.end_mark.index : event.start_mark.index]
                if between.strip() != ",":
                    break
                pieces += [between.replace("\n", " "), event.value]
                unclosed += event.value.count("(") - event.value.count(")")
                last = event
        if unclosed > 0 or (taken and _COLON.match(self.text, last.end_mark.index)):
            self.ahead += reversed(taken)
            return str(first.value)
        # In a mapping, the last piece was read as a key, and its empty value is still to come.
        if taken and getattr(event := self._next(), "value", None) != "":
            self.ahead.append(event)
        return "".join(pieces)
