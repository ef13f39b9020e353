"""The fast way through a block of delimited text, for blocks that are provably regular.

Polars pads short rows, and when columns are selected it passes long rows and stray quotes too.
"""

from __future__ import annotations

import re

import numpy as np
import polars as pl

from modelgate.sources.part import POLARS_ERRORS, Wanted

_QUOTE, _LF, _CR = b'"\n\r'


def regular_rows(block: bytes, separator: str, width: int, wanted: Wanted) -> pl.DataFrame | None:
    """The block's rows if each line is one row of `width` fields, and none is blank. Otherwise None."""
    data, mark = np.frombuffer(block, np.uint8), ord(separator)
    if mark > 127 or block[-1] == _CR:
        return None
    if b"\r" in block and ((data[:-1] == _CR) & (data[1:] != _LF)).any():
        return None
    quoted = b'"' in block
    if quoted and not _every_line_fits(data, mark, width):
        return None
    types: Wanted = {width - 1: pl.String, **wanted}
    frame = _parse(block, separator, width, types)
    if frame is None:
        frame = _parse(block, separator, width, dict.fromkeys(types, pl.String))
    if frame is None or not frame.height:
        return None
    if quoted:
        frame = frame.with_columns(pl.col(pl.String).replace("", None))
    elif frame[str(width - 1)].has_nulls():
        if not _every_line_fits(data, mark, width):
            return None
    # Each line has a last field, so none is short; then the count of separators shows that none is long.
    elif np.count_nonzero(data == mark) != frame.height * (width - 1):
        return None
    return None if _may_hold_blank_row(frame) and _has_blank_row(block, separator) else frame


def _parse(block: bytes, separator: str, width: int, types: Wanted) -> pl.DataFrame | None:
    schema = {str(at): types.get(at, pl.String) for at in range(width)}
    try:
        return pl.read_csv(block, has_header=False, separator=separator, schema=schema, columns=sorted(types))
    except (OSError, *POLARS_ERRORS):
        return None


def _has_blank_row(block: bytes, separator: str) -> bool:
    filler = re.escape(separator.encode()) + rb'" \t\r\xc2\xa0'
    return bool(re.search(rb"\n[%s]*+\n" % filler, b"\n" + block.removesuffix(b"\n") + b"\n"))


def _may_hold_blank_row(frame: pl.DataFrame) -> bool:
    if any(column.dtype != pl.String and not column.has_nulls() for column in frame):
        return False
    empty = pl.all().cast(pl.String).str.strip_chars().fill_null("") == ""
    return bool(frame.select(pl.all_horizontal(empty).any()).item())


def _every_line_fits(data: np.typing.NDArray[np.uint8], separator: int, width: int) -> bool:
    """Whether every line has `width` fields, and quotes only around whole fields within one line."""
    if data[-1] != _LF:
        data = np.append(data, np.uint8(_LF))
    places = np.flatnonzero((data == separator) | (data == _LF) | (data == _QUOTE))
    marks = data[places]
    if (is_quote := marks == _QUOTE).any():
        quotes, inside = places[is_quote], np.logical_xor.accumulate(is_quote)
        # Before the first byte comes data[-1], a line feed.
        beside = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
        at_edge = (beside == separator) | (beside == _LF) | (beside == _CR) | (beside == _QUOTE)
        if not at_edge.all() or (inside & (marks == _LF)).any():
            return False
        marks = marks[~(inside | is_quote)]
    ends = marks == _LF
    return bool(len(marks) == np.count_nonzero(ends) * width and ends[width - 1 :: width].all())
