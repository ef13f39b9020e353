"""The pytest plugin's options. Every pytest run loads this module, so the rest is imported on demand."""

from __future__ import annotations

from typing import Any

import pytest

SUFFIXES = (".gate.yaml", ".gate.yml")
# Keywords of `modelgate.check`, which win over a policy's own inputs. Each is the option --gate-KEYWORD.
OPTIONS: dict[str, dict[str, Any]] = {
    "baseline": {"metavar": "FILE", "help": "the predictions of the model to compare with"},
    "labels": {"metavar": "FILE", "help": "labels to join on the policy's id"},
    "history": {"metavar": "DIR", "help": "where runs are recorded, for `previous` rules"},
    "drift_from": {"metavar": "FILE", "help": "the table that drift is measured against"},
    "now": {"metavar": "TIME", "help": "the time of the run, in ISO 8601"},
    "first_run": {"action": "store_true", "help": "skip `baseline` and `previous` rules"},
}
# The key under which an xdist worker finds the folder that it shares with the others.
SHARED_FOLDER = "modelgate_folder"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("modelgate", "model gates (*.gate.yaml)")
    for keyword, settings in OPTIONS.items():
        group.addoption(f"--gate-{keyword.replace('_', '-')}", **settings)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "modelgate: a check collected from a *.gate.yaml policy")


if hasattr(pytest, "StashKey"):
    pytest_plugins = [f"{__name__}.hooks"]
else:
    # Before version 7, pytest would crash on the hooks. Other tests must run, and a gate must not be skipped.
    def pytest_collect_file(path: object) -> None:
        if str(path).endswith(SUFFIXES):
            raise pytest.UsageError(f"{path}: gate files need pytest 7 or later. Upgrade pytest.")
