"""`python -m modelgate`."""

from modelgate.cli import run

run()
