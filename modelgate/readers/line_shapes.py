"""The shape of lines, without parsing them. Works on one bit for each byte, the first byte lowest."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

_QUOTE, _LF, _CR = b'"\n\r'
Bytes = npt.NDArray[np.uint8]
Bits = npt.NDArray[np.uint64]


def has_lone_cr(data: Bytes) -> bool:
    """Whether a carriage return ends a line by itself, which Polars does not take as a line end."""
    return bool((_bits(data, _CR) & ~_before(_bits(data, _LF))).any())


def every_line_fits(data: Bytes, separator: int, width: int) -> bool:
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
    # The separators before each line end: all up to the end of its word, less those later in that word.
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
