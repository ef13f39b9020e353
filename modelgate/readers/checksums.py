"""Verifies the checksums of a Parquet file's pages. Polars ignores them, and pyarrow is no dependency."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Collection
from io import BytesIO
from typing import IO, Any

from modelgate.readers.part import DAMAGED, reading, refusal

# A page's header starts with three 32-bit fields, and a fourth if it has a checksum.
_HEADER_WITH_CHECKSUM = re.compile(rb"PAR1(?:\x15[\x80-\xff]*[\x00-\x7f]){4}")
# The numbers of the fields that are needed, from parquet.thrift.
_ROW_GROUPS, _CHUNKS, _CHUNK_METADATA = 4, 1, 3
_PATH, _CHUNK_SIZE, _FIRST_DATA_PAGE, _DICTIONARY_PAGE = 3, 7, 9, 11
_PAGE_SIZE, _CHECKSUM = 3, 4


def has_checksums(head: bytes) -> bool:
    """A file's first bytes tell, since a writer gives checksums to every page or to none."""
    return bool(_HEADER_WITH_CHECKSUM.match(head))


def verify_checksums(location: str, name: str, skipped: Collection[str]) -> None:
    """Checks all but the `skipped` columns."""
    # Damage outside the pages can send the parser anywhere.
    errors = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
    with reading(name, DAMAGED.format("Parquet"), *errors), open(location, "rb") as file:  # noqa: PTH123
        if not has_checksums(file.read(32)):
            return
        for group in _struct(BytesIO(read_footer(file)))[_ROW_GROUPS]:
            for chunk in (chunk[_CHUNK_METADATA] for chunk in group[_CHUNKS]):
                column = chunk[_PATH][0].decode()
                if column not in skipped and not _is_intact(file, chunk):
                    problem = f'is damaged: a page of the column "{column}" does not match its checksum'
                    raise refusal(name, problem, "Copy or export the file again.")


def read_footer(file: IO[bytes]) -> bytes:
    file.seek(-8, os.SEEK_END)
    file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
    return file.read()


def _is_intact(file: IO[bytes], chunk: dict[int, Any]) -> bool:
    end = file.seek(chunk.get(_DICTIONARY_PAGE) or chunk[_FIRST_DATA_PAGE]) + chunk[_CHUNK_SIZE]
    while file.tell() < end:
        header = _struct(file)
        if not 0 <= header[_PAGE_SIZE] <= end - file.tell():
            return False
        page = file.read(header[_PAGE_SIZE])
        if _CHECKSUM in header and zlib.crc32(page) != header[_CHECKSUM] % 2**32:
            return False
    return True


def _struct(file: IO[bytes]) -> dict[int, Any]:
    """A struct in Thrift's compact protocol, by field number."""
    fields, number = {}, 0
    while byte := file.read(1)[0]:
        step, kind = divmod(byte, 16)
        number = number + step if step else _value(file, 4)
        # A Boolean field's value is its type.
        fields[number] = kind == 1 if kind in (1, 2) else _value(file, kind)
    return fields


def _value(file: IO[bytes], kind: int) -> Any:
    match kind:
        case 1 | 2 | 3 | 7:  # A Boolean in a list, a byte or a double
            return file.read(8 if kind == 7 else 1)[0]
        case 4 | 5 | 6:  # An integer, with its sign in the lowest bit
            number = _varint(file)
            return (number >> 1) ^ -(number & 1)
        case 8:  # Bytes
            return file.read(_varint(file) % 2**31)
        case 9 | 10:  # A list or a set
            size, kind = divmod(file.read(1)[0], 16)
            return [_value(file, kind) for _ in range(size if size < 15 else _varint(file))]
        case 12:
            return _struct(file)
    raise ValueError("its metadata cannot be parsed")


def _varint(file: IO[bytes]) -> int:
    number = shift = 0
    while (byte := file.read(1)[0]) >= 128:
        number, shift = number | (byte - 128) << shift, shift + 7
    return number | byte << shift
