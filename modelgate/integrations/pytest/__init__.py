"""The pytest plugin's hooks. Every pytest run loads this module, so the rest is imported on demand."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from collections.abc import Generator
    from pathlib import Path

# The keywords of `modelgate.check` that a policy cannot say. Each is the option --gate-KEYWORD.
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

_FOLDER = pytest.StashKey[str]()
_GATES = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("modelgate", "model gates (*.gate.yaml)")
    for keyword, settings in OPTIONS.items():
        group.addoption(f"--gate-{keyword.replace('_', '-')}", **settings)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "modelgate: a check collected from a *.gate.yaml policy")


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
    if not file_path.name.endswith((".gate.yaml", ".gate.yml")):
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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call" and hasattr(item, "annotate_gate_report"):
        item.annotate_gate_report(report)
    return report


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
