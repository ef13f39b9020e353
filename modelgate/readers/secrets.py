"""Keeping passwords and keys out of names and messages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

_USER = re.compile(r"(?<=://)[^\s/]*@")
_URL_QUERY = re.compile(r"(://[^\s?]*)\?\S*=\S*")
_SECRET_VARIABLE = re.compile(r"(AWS|AZURE|GOOGLE|HF)_.*(KEY|SECRET|TOKEN).*")


def url_without_secrets(url: str) -> str:
    if not url.lower().startswith("http"):
        # A password may hold any character, a slash too.
        return without_secrets(re.sub(r"(?<=://)[^/@]*:.*@", "", url))
    return without_secrets(re.sub(r"(?<=://)[^/@]*:(?!\d+/).*@", "", url).partition("?")[0])


def without_secrets(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without the logins and parameters of its URLs, cloud keys, or any of `secrets`."""
    keys = [
        value for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name) and len(value) > 7
    ]
    for secret in sorted(filter(None, {*secrets, *keys}), key=len, reverse=True):
        text = text.replace(secret, "***")
    return _URL_QUERY.sub(r"\1", _USER.sub("", text))
