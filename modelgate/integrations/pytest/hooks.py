"""The hooks that collect and report gate files. PYTEST_DONT_REWRITE"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

from modelgate.integrations.pytest import SHARED_FOLDER, SUFFIXES

if TYPE_CHECKING:
    from collections.abc import Generator
    from pathlib import Path

_FOLDER = pytest.StashKey[str]()
_GATES = pytest.StashKey[bool]()


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    from tempfile import TemporaryDirectory

    config: pytest.Config = node.config
    if _FOLDER not in config.stash:
        folder = TemporaryDirectory(prefix="modelgate-", ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        config.stash[_FOLDER] = folder.name
    node.workerinput[SHARED_FOLDER] = config.stash[_FOLDER]


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.endswith(SUFFIXES):
        return None
    from modelgate.integrations.pytest.nodes import GateFile

    parent.config.stash[_GATES] = True
    return GateFile.from_parent(parent, path=file_path)


# This runs after any deselection, and before xdist and the terminal read the items.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    if _GATES in session.config.stash:
        from modelgate.integrations.pytest.nodes import keep_gates_whole

        keep_gates_whole(session)


# pytest 7 may have a pluggy that lacks the newer kind of wrapper.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.when == "call" and hasattr(item, "annotate_gate_report"):
        item.annotate_gate_report(report)


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, str] | None:
    statuses = {"warning": ("warned", "!", "WARNED"), "waived": ("waived", "~", "WAIVED")}
    return statuses.get(getattr(report, "gate_standing", ""))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """pytest hides what did not fail, but a gate always lists what it let through."""
    reports = (report for reports in terminalreporter.stats.values() for report in reports)
    if remarks := sorted(filter(None, (getattr(report, "gate_remarks", "") for report in reports))):
        terminalreporter.section("modelgate")
        terminalreporter.line("\n\n".join(remarks))
