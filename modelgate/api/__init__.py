"""The Python interface. Importing it loads no Polars."""

from modelgate.api.gating import check, enforce

__all__ = ["check", "enforce"]
