"""The rows inside a JSON document or an Inspect archive, copied to JSON Lines one at a time."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from modelgate.errors import did_you_mean, listed
from modelgate.readers.evaluation_logs import (
    TOOLS,
    Row,
    Tool,
    absent_rows,
    refuse_unfinished,
    sample_key,
)
from modelgate.readers.json_syntax import JsonStream, parse
from modelgate.readers.locate import in_order
from modelgate.readers.names import Names
from modelgate.readers.part import ENCODING_HINT, refusal
from modelgate.readers.unpack import Scratch, opened_zip

# Each file of an archive is parsed whole, which takes several times its size in memory.
MOST_SAMPLE_BYTES = 256 << 20
# Inspect compresses with Zstandard, which the standard library reads from Python 3.14.
_ZIPFILE = "zipfile" if sys.version_info >= (3, 14) else "backports.zstd.zipfile"
_HEADER, _SAMPLES = "header.json", "samples"


def copy_document(path: Path, name: str, records: str | None, names: Names, scratch: Scratch) -> Path:
    """`records` is the path of the list of rows. An evaluation log needs none."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            stream = JsonStream(file, name)
            rows = _rows(stream.items(), stream.outline, records, names, name)
            return _write_lines(rows, stream.lists, records, name, scratch)
    except UnicodeError:
        raise refusal(name, "is not UTF-8 text", ENCODING_HINT) from None


def copy_archive(path: Path, name: str, records: str | None, names: Names, scratch: Scratch) -> Path:
    """An Inspect archive is a zip file, with a header and one JSON file for each sample."""
    with opened_zip(path, name, _ZIPFILE) as archive:
        # A sample that was run again is written again, and its last copy counts.
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        samples = [own for own in sizes if own.startswith(f"{_SAMPLES}/") and own.endswith(".json")]
        for member in (_HEADER, *samples):
            if sizes.get(member, 0) > MOST_SAMPLE_BYTES:
                limit = f"{MOST_SAMPLE_BYTES >> 20} MB"
                raise refusal(name, f"is too large: its {member} unpacks to more than {limit}")

        def load(member: str) -> Any:
            return parse(archive.read(member).decode(), f"{name}: {member}")

        # Inspect writes the header last, so an archive without one is from a run that did not finish.
        header = load(_HEADER) if _HEADER in sizes else {"status": "started"}
        refuse_unfinished({"eval": {}} | header, name)
        by_epoch = sorted(in_order(samples), key=lambda member: member.rpartition("_epoch_")[2].zfill(20))
        items = ((_SAMPLES, load(member)) for member in by_epoch)
        rows = _rows(items, header, records, names, name)
        return _write_lines(rows, {_SAMPLES: len(samples)}, records, name, scratch)


def _rows(
    items: Iterable[tuple[str, Any]], outline: Row, records: str | None, names: Names, source: str
) -> Iterator[Row]:
    """The rows among the `items` of a document's lists, and then one for each sample that a log lacks.

    The `outline` is the rest of the document, and is complete only once the `items` have been read.
    """

    @cache
    def unused(tool: Tool) -> list[str]:
        return [key for key in tool.transcripts if not names.count([key]) and not names.below(key)]

    used, found, seen = None, 0, set()
    for path, item in items:
        tool = TOOLS.get(path)
        is_sample = tool and (tool is used or tool.wrote(item))
        found += bool(is_sample)
        if path != records and (records or not tool):
            continue
        if not isinstance(item, dict):
            raise refusal(
                source, f"has {json.dumps(item)[:40]} in its list {path}, where each row must be an object"
            )
        if tool and is_sample:
            used = tool
            seen.add(sample_key(item))
            item |= tool.graded(item)
            for key in unused(tool):
                item.pop(key, None)
        yield item
    refuse_unfinished(outline, source, records)
    if used:
        yield from absent_rows(used, outline, found, seen, source)


def _write_lines(
    rows: Iterable[Row], lists: dict[str, int], records: str | None, name: str, scratch: Scratch
) -> Path:
    with (copy := scratch.new()).open("w", encoding="ascii") as out:
        out.writelines(json.dumps(row) + "\n" for row in rows)
    if copy.stat().st_size:
        return copy
    problem = "has no samples" if not records else f"has no rows in {records}"
    if records and records not in lists:
        problem = f"has no list at {records}, which read.records names"
    raise refusal(name, problem, lists_hint(lists) + did_you_mean(records or "", lists.keys() - {records}))


def lists_hint(lists: dict[str, int]) -> str:
    longest = [f"{path} ({lists[path]:,})" for path in sorted(lists, key=lambda path: -lists[path])]
    return f"Its lists, with their lengths, are: {listed(longest)}." if lists else "It has no list."
