"""Keeping passwords and keys out of names and messages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

_USER = re.compile(r"(?<=://)[^\s/]*@")
_URL_QUERY = re.compile(r"(://[^\s?]*)\?\S*=\S*")
_SECRET_VARIABLE = re.compile(r"(AWS|AZURE|GOOGLE|HF)_.*(KEY|SECRET|TOKEN).*")
# A shorter value, such as the 1 of v=1, would also be found in ordinary words and numbers.
_SHORTEST_KEY = 8
_PASSWORD = re.compile(r"://[^/@:]*:(?!\d+/)(.*)@")
# The secrets of each URL that this process has opened. A client may quote them in any part of a message.
_known: set[str] = set()


def remember_secrets(url: str) -> None:
    """Keep this URL's password and parameters out of all later messages, however they are escaped."""
    # In the URL of a bucket, a question mark may be a wildcard.
    query = url.partition("?")[2] if url.lower().startswith("http") or _URL_QUERY.search(url) else ""
    parameters = [parameter for parameter in query.split("&") if "=" in parameter]
    values = [parameter.split("=", 1)[-1] for parameter in query.split("&")]
    keys = [text for text in (query, *parameters, *values) if len(text) >= _SHORTEST_KEY]
    for secret in (*keys, *_PASSWORD.findall(url)):
        _known.update((secret, unquote(secret), quote(secret, safe=""), quote(unquote(secret), safe="")))


def url_without_secrets(url: str) -> str:
    if not url.lower().startswith("http"):
        # A password may hold any character, a slash too.
        return _redacted(re.sub(r"(?<=://)[^/@]*:.*@", "", url), ())
    return _redacted(re.sub(r"(?<=://)[^/@]*:(?!\d+/).*@", "", url).partition("?")[0], ())


def without_secrets(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without the logins and parameters of URLs, cloud keys, or any of `secrets`."""
    return _redacted(text, {*secrets, *_known})


def _redacted(text: str, secrets: Iterable[str]) -> str:
    keys = [
        value
        for name, value in os.environ.items()
        if _SECRET_VARIABLE.fullmatch(name) and len(value) >= _SHORTEST_KEY
    ]
    for secret in sorted(filter(None, {*secrets, *keys}), key=len, reverse=True):
        text = text.replace(secret, "***")
    return _URL_QUERY.sub(r"\1", _USER.sub("", text))
