"""Objects in buckets and on the web, through Polars' own client and its credentials."""

from __future__ import annotations

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product

import polars as pl

from modelgate.errors import BadData
from modelgate.readers.checksums import has_checksums
from modelgate.readers.delta_iceberg import open_delta
from modelgate.readers.download import download, first_bytes_of
from modelgate.readers.formats import ARROW_SUFFIXES, PARQUET_SUFFIXES, FileFormats, format_suffix
from modelgate.readers.frames import Scan
from modelgate.readers.locate import WILDCARD, OpenedFile, in_order, is_marker
from modelgate.readers.parquet import ParquetFile
from modelgate.readers.part import READ_ERRORS, Part, reading, refusal
from modelgate.readers.secrets import remember_secrets
from modelgate.readers.snapshot import Snapshot
from modelgate.readers.unpack import copy_lines
from modelgate.readers.whole import (
    DELTA,
    DELTA_LOG,
    folders_above,
    refuse_loose_parts,
    refuse_lost_shards,
    refuse_unfinished,
)

_BUCKETS = ("s3", "s3a", "gs", "gcs", "az", "azure", "adl", "abfs", "abfss", "hf")
_SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_url(
    url: str, name: str, formats: FileFormats, seen: set[object], snapshot: Snapshot
) -> Iterator[OpenedFile]:
    remember_secrets(url)
    scheme = url.partition(":")[0].lower()
    if scheme in ("http", "https"):
        yield OpenedFile(name, _open_from_web(url, name, formats))
        return
    if scheme not in _BUCKETS:
        hint = "A database goes in the policy:  data: {uri: ${PREDICTIONS_DB}, query: SELECT ...}"
        raise refusal(name, "is not the URL of a file or a bucket", hint)
    if name != url and not scheme.startswith(("abfs", "hf")) and "@" in url.split("/")[2]:
        raise refusal(
            name, "has a login in its URL", "Put it in the environment, as the store's own tools expect."
        )
    with reading(name):
        root, objects = _list(url)
    if any(key.startswith(f"{root}/{DELTA_LOG}/") for key in objects) and root == url.rstrip("/"):
        if root not in seen:
            seen.add(root)
            yield OpenedFile(name, open_delta(root, name)[0])
        return
    keys = _data_keys(root, objects)
    if objects != [url]:
        snapshot.add_listing(name, keys, lambda: _data_keys(*_list(url)))
        refuse_lost_shards(name, keys)
        with reading(name):
            _refuse_loose_objects(url, name, root, objects)
    if not keys:
        raise refusal(name, "matches no data files")
    for key in keys:
        if key not in seen:
            seen.add(key)
            label = name if key == url else key
            yield OpenedFile(label, _open_object(key, label, formats))


def _data_keys(root: str, objects: list[str]) -> list[str]:
    return [key for key in in_order(objects) if not any(map(is_marker, key[len(root) :].split("/")[1:]))]


def matching_objects(pattern: str) -> list[str]:
    """Lists a bucket with Polars' client, and so with its credentials, but downloads nothing.

    Polars has no call for this. But it applies a filter on the path before it opens any file, so a filter
    that rejects every path gets to see them all.
    """
    found: set[str] = set()

    def reject(paths: pl.Series) -> pl.Series:
        found.update(paths)
        return paths.is_null()

    never = pl.col("path").map_batches(reject, pl.Boolean, is_elementwise=True)
    pl.scan_lines(pattern, include_file_paths="path").filter(never).select("path").collect()
    return sorted(found)


def _list(url: str) -> tuple[str, list[str]]:
    """The prefix that a URL starts from, and the objects that it stands for."""
    if wildcard := WILDCARD.search(url):
        if "*" not in url and _exists(url):
            return url, [url]
        return url[: url.rindex("/", 0, wildcard.start())], matching_objects(url)
    root, objects = url.rstrip("/"), []
    try:
        objects = matching_objects(f"{root}/**/*")
    except READ_ERRORS:
        # A user may be allowed to read an object but not to list its bucket.
        if root != url or not format_suffix(url):
            raise
    return root, objects or ([url] if root == url else [])


def _exists(url: str) -> bool:
    try:
        pl.scan_lines(url, glob=False).head(1).collect()
    except READ_ERRORS as error:
        # A binary object is there too, though it has no lines.
        return "utf" in str(error).lower()
    return True


def _refuse_loose_objects(url: str, name: str, root: str, objects: list[str]) -> None:
    """Refuses objects that were picked out of a table with a log, or out of an unfinished write."""
    is_glob = root != url.rstrip("/")
    everything = matching_objects(f"{root}/**/*") if is_glob else objects
    contents: dict[str, list[str]] = defaultdict(list)
    for key in everything:
        for folder in folders_above(key):
            if len(folder) >= len(root):
                contents[folder].append(key[len(folder) + 1 :])
    listing = partial(_in_bucket, contents)
    refuse_loose_parts(name, objects, listing, [DELTA])
    # A folder that is still being written may have no match yet.
    searched = folders_above(url) if is_glob else ["*"]
    refuse_unfinished(
        [one for one in contents if any(fnmatch.fnmatchcase(one, each) for each in searched)], listing
    )


def _in_bucket(
    contents: Mapping[str, list[str]], folders: Sequence[str], patterns: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """The `Listing` of a bucket. A folder whose `contents` are known already needs no request."""
    for folder, pattern in product(folders, patterns):
        # A bucket has no folders, only objects whose names begin alike.
        found: object = None
        if folder in contents:
            found = fnmatch.filter(contents[folder], re.sub("/$", "/*", pattern))
        else:
            # A user may not be allowed to list the folders above the table.
            with suppress(*READ_ERRORS):
                found = matching_objects(f"{folder}/{re.sub('/$', '/**/*', pattern)}")
        if found:
            yield folder, pattern


def _open_from_web(url: str, name: str, formats: FileFormats) -> Part | None:
    # Polars fetches only the columns that are needed, but not every server answers for part of a file.
    if format_suffix(name) in PARQUET_SUFFIXES + ARROW_SUFFIXES:
        with suppress(BadData):
            # Checksums can be verified only in a local copy.
            if not has_checksums(first_bytes_of(url, name)):
                return _open_object(url, name, formats)
    return formats.open(download(url, name, formats.scratch), name)


def _open_object(url: str, name: str, formats: FileFormats) -> Part | None:
    suffix = format_suffix(name)
    if suffix in PARQUET_SUFFIXES:
        return ParquetFile(name, url)
    if suffix in ARROW_SUFFIXES:
        return Scan(name, pl.scan_ipc(url, glob=False, hive_partitioning=False))
    hint = "From a bucket, Parquet, Arrow, Delta and UTF-8 text can be read. Download any other file first."
    if suffix in (*_SHEET_SUFFIXES, ".eval") or not formats.options.is_utf8:
        raise refusal(name, "cannot be read where it is", hint)
    with reading(name):
        copy = copy_lines(pl.scan_lines(url, glob=False), formats.scratch)
    return formats.open(copy, name)
