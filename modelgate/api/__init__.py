"""The Python interface. Importing it loads no Polars."""

from modelgate.api.fleet import check_all
from modelgate.api.gating import check, enforce

__all__ = ["check", "check_all", "enforce"]
