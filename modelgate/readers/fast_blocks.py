"""Parses a block of delimited text with Polars, if each of its lines is a well-formed row.

Polars pads short rows and, when columns are selected, accepts long rows and stray quotes too. So the fields
are counted here. For speed, that is done on bit masks that have one bit for each byte, the first byte lowest.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import numpy.typing as npt
import polars as pl

from modelgate.readers.part import READ_ERRORS, Wanted

_QUOTE, _LF, _CR = b'"\n\r'
Bytes = npt.NDArray[np.uint8]
Bits = npt.NDArray[np.uint64]


class FastParser:
    def __init__(self, separator: str, width: int, wanted: Wanted) -> None:
        self._separator, self._width = separator, width
        self._columns = sorted({*wanted, width - 1})
        text: dict[str, type[pl.DataType]] = dict.fromkeys(map(str, range(width)), pl.String)
        typed = {str(at): dtype for at, dtype in wanted.items() if dtype != pl.String}
        # The schemas and null values to try, fastest first. Later blocks start from the one that last worked.
        self._attempts = [(text | typed, None), (text | typed, dict.fromkeys(typed, "NA"))] if typed else []
        self._attempts.append((text, None))
        self._attempt = 0

    def rows(self, lines: bytes) -> pl.DataFrame | None:
        """The block's rows if each line is one row of the right width. Otherwise None."""
        data, mark = np.frombuffer(lines, np.uint8), ord(self._separator)
        if not self._separator.isascii() or (b"\r" in lines and _has_lone_cr(data)):
            return None
        quoted = b'"' in lines
        if quoted and not _every_line_fits(data, mark, self._width):
            return None
        if (frame := self._parse(lines)) is None or not frame.height:
            return None
        if quoted:
            return pl.DataFrame([_without_empty(column) for column in frame])
        return frame if self._unquoted_lines_fit(data, frame) else None

    def _unquoted_lines_fit(self, data: Bytes, frame: pl.DataFrame) -> bool:
        mark = ord(self._separator)
        if frame[str(self._width - 1)].has_nulls():
            return _every_line_fits(data, mark, self._width)
        # Each line has a last field, so none is short; then the count of separators shows that none is long.
        return bool(np.count_nonzero(data == mark) == frame.height * (self._width - 1))

    def _parse(self, lines: bytes) -> pl.DataFrame | None:
        for attempt in range(self._attempt, len(self._attempts)):
            schema, nulls = self._attempts[attempt]
            with suppress(*READ_ERRORS):
                frame = pl.read_csv(
                    lines,
                    has_header=False,
                    separator=self._separator,
                    schema=schema,
                    null_values=nulls,
                    columns=self._columns,
                )
                self._attempt = attempt
                return frame
        return None


def _without_empty(column: pl.Series) -> pl.Series:
    return column.replace("", None) if column.dtype == pl.String and (column == "").any() else column


def _has_lone_cr(data: Bytes) -> bool:
    """Whether a carriage return ends a line by itself, which Polars does not take as a line end."""
    return bool((_bits(data, _CR) & ~_before(_bits(data, _LF))).any())


def _every_line_fits(data: Bytes, separator: int, width: int) -> bool:
    """Whether every line has `width` fields, and quotes only around whole fields within one line."""
    if data[-1] != _LF:
        data = np.append(data, np.uint8(_LF))
    is_end = data == _LF
    ends, separators, quotes = _packed(is_end), _bits(data, separator), _bits(data, _QUOTE)
    if quotes.any():
        inside, edges = _inside(quotes), ends | separators | quotes
        stray = quotes & (inside & ~_after(edges) | ~inside & ~_before(edges | _bits(data, _CR)))
        if stray.any() or (inside & ends).any():
            return False
        separators &= ~inside
    # To count the separators before a line end, add up the 64-bit words as far as its own, and take away
    # the separators that come later in that word.
    places = np.flatnonzero(is_end)
    word = places >> 6
    later_in_word = np.bitwise_count(separators[word] >> (places & 63).view(np.uint64))
    so_far = np.cumsum(np.bitwise_count(separators), dtype=np.int64)[word] - later_in_word
    return bool((np.diff(so_far, prepend=0) == width - 1).all())


def _packed(mask: npt.NDArray[np.bool_]) -> Bits:
    packed = np.packbits(mask, bitorder="little")
    return np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view("<u8")


def _bits(data: Bytes, byte: int) -> Bits:
    return _packed(data == byte)


def _before(bits: Bits) -> Bits:
    """The bytes that come just before the marked ones."""
    shifted: Bits = bits >> np.uint64(1)
    shifted[:-1] |= bits[1:] << 63
    return shifted


def _after(bits: Bits) -> Bits:
    """The bytes that come just after the marked ones, and the first."""
    shifted: Bits = bits << np.uint64(1)
    shifted[1:] |= bits[:-1] >> 63
    shifted[0] |= 1
    return shifted


def _inside(quotes: Bits) -> Bits:
    """The bytes from each opening quote up to, and without, its closing one."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
    return inside
