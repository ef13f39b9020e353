"""The command line. `main` is the click group; `run` is the console script around it."""

from modelgate.cli.group import main
from modelgate.cli.process import run

__all__ = ["main", "run"]
