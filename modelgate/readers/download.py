"""A whole file from a web server, by one plain request."""

from __future__ import annotations

from base64 import b64encode
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from string import punctuation
from urllib.error import HTTPError
from urllib.parse import quote, unquote_to_bytes, urlsplit, urlunsplit
from urllib.request import Request, urlopen

from modelgate.readers.part import access_denied, reading, refusal
from modelgate.readers.unpack import Scratch

# How long a server may stay silent.
_TIMEOUT_SECONDS = 60


def download(url: str, name: str, scratch: Scratch) -> Path:
    with reading(name, "cannot be downloaded", HTTPException, ValueError):
        try:
            response = urlopen(_request(url), timeout=_TIMEOUT_SECONDS)
        except HTTPError as error:
            response = error
        with response:
            status = f"{response.status} {response.reason}"
            if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise access_denied(name, f"{response.status} {HTTPStatus(response.status).phrase}")
            if response.status != HTTPStatus.OK:
                raise HTTPException(f"the server answered {status}")
            path = scratch.copy(response)
        # urllib takes a connection that closes early for the end of the file.
        size, promised = path.stat().st_size, int(response.headers.get("Content-Length", 0))
        if size < promised:
            raise refusal(name, f"is cut short: the server sent {size:,} of {promised:,} bytes", "Try again.")
    return path


def first_bytes_of(url: str, name: str) -> bytes:
    with reading(name, "cannot be downloaded", HTTPException, ValueError):
        request = _request(url)
        request.add_header("Range", "bytes=0-31")
        try:
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                return bytes(response.read(32))
        except HTTPError as error:
            error.close()
            raise


def _request(url: str) -> Request:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    path, query = (quote(text, safe=punctuation) for text in (parts.path, parts.query))
    request = Request(urlunsplit((parts.scheme, host, path, query, "")))
    # Some servers turn away urllib's own name.
    request.add_header("User-Agent", "modelgate")
    if login:
        pair = unquote_to_bytes(login if ":" in login else f"{login}:")
        request.add_unredirected_header("Authorization", f"Basic {b64encode(pair).decode()}")
    return request
