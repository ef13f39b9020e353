"""TREC's run and relevance files: fixed columns, no header, any whitespace."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from modelgate.engine.threads import with_results
from modelgate.readers.blocks import Block, line_at, utf8_blocks, with_line_feeds
from modelgate.readers.fast_blocks import FastParser
from modelgate.readers.part import Part, Wanted, refusal

# The header, and the line as trec_eval describes it.
_FORMS = {
    ".run": (["query", "", "item", "rank", "score", ""], "query Q0 item rank score tag"),
    ".qrels": (["query", "", "item", "label"], "query 0 item relevance"),
}


class Trec(Part):
    def __init__(self, path: Path, name: str, suffix: str) -> None:
        self.name, self._path = name, path
        self.header, self._form = _FORMS[suffix]

    def read(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        # Every column is parsed, so that an empty field shows in any of them.
        every: Wanted = {**dict.fromkeys(range(len(self.header)), pl.String), **wanted}
        fast_parser = FastParser(" ", len(self.header), every)

        def parse(block: Block) -> pl.DataFrame | None:
            # A quote means nothing here, but would to a reader of CSV.
            return None if b'"' in block.lines else fast_parser.rows(block.lines.replace(b"\t", b" "))

        rows = 0
        for block, frame in with_results(parse, utf8_blocks(self._path, 0, self.name)):
            # An empty field is a run of spaces, which a TREC line counts as one.
            if frame is None or any(column.has_nulls() for column in frame):
                frame = self._split(block, rows, wanted)
            rows += frame.height
            yield frame

    def _split(self, block: Block, before: int, wanted: Wanted) -> pl.DataFrame:
        lines = pl.Series(with_line_feeds(block.lines).split("\n"))
        fields = lines.str.extract_all(r"[^ \t\x{feff}]+")
        counts, width = fields.list.len(), len(self.header)
        if (bad := ((counts != width) & (counts != 0)).arg_true()).len():
            at = bad[0]
            row, line = before + (counts[:at] != 0).sum() + 1, line_at(self._path, block.offset) + at
            problem = f"row {row} (line {line}) has {counts[at]} fields, but a TREC line has {width}"
            raise refusal(self.name, problem, f"Each line is: {self._form}")
        fields = fields.filter(counts != 0)
        return pl.DataFrame([fields.list.get(at).alias(str(at)) for at in wanted or [0]])
