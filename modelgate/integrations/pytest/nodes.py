"""A gate file and its tests."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import chdir
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from modelgate.errors import PolicyError
from modelgate.integrations.pytest import OPTIONS, SHARED_FOLDER
from modelgate.integrations.pytest.results import Results, Shown, once, run_gate
from modelgate.policy.layers import has_data
from modelgate.policy.load import load_policy
from modelgate.report.wording import unique_names

# pytest would cut a test's id at these when it is given on the command line.
_SAFE_IN_ID = str.maketrans("[]", "()")


class GateFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        # Paths in messages, in options and in the history are then those of `modelgate check`.
        with chdir(self.config.invocation_params.dir):
            path = os.path.relpath(self.path) if self.path.is_relative_to(Path.cwd()) else self.path
            if not has_data(path):
                return
            try:
                self.policy = load_policy(path)
            except PolicyError as error:
                raise self.CollectError(str(error)) from None
        from modelgate.integrations.names import check_title

        self.add_marker("modelgate")
        checks = self.policy.checks
        names = unique_names(check_title(c).translate(_SAFE_IN_ID).replace("::", ":") for c in checks)
        for index, name in enumerate(names):
            yield CheckTest.from_parent(self, name=name, index=index)
        self.closing = ClosingTest.from_parent(self, name="nothing else blocks the gate")
        yield self.closing

    @cached_property
    def results(self) -> Results:
        given = {keyword: self.config.getoption(f"gate_{keyword}") for keyword in OPTIONS}
        options = {keyword: value for keyword, value in given.items() if value is not None}
        folder = getattr(self.config, "workerinput", {}).get(SHARED_FOLDER)
        with chdir(self.config.invocation_params.dir):
            return once(folder, str(self.path), lambda: run_gate(self.policy, options))


class GateTest(pytest.Item):
    @property
    def gate(self) -> GateFile:
        assert isinstance(self.parent, GateFile)
        return self.parent

    @property
    def shown(self) -> Shown:
        raise NotImplementedError

    @property
    def line(self) -> int:
        return 1

    def setup(self) -> None:
        if error := self.gate.results["error"]:
            pytest.fail(error, pytrace=False)

    def runtest(self) -> None:
        if self.shown["standing"] == "blocks":
            pytest.fail(self.shown["text"], pytrace=False)

    def annotate_gate_report(self, report: pytest.TestReport) -> None:
        """Records the standing on the report, since only reports reach the xdist controller."""
        if report.passed and self.shown["standing"] != "pass":
            report.outcome = "skipped"
            report.longrepr = (str(self.path), self.line, self.shown["summary"])
            vars(report)["gate_standing"] = self.shown["standing"]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.line - 1, f"{self.path.name}: {self.name}"


class CheckTest(GateTest):
    def __init__(self, *, index: int, **node: Any) -> None:
        super().__init__(**node)
        self.index = index

    @property
    def shown(self) -> Shown:
        return self.gate.results["checks"][self.index]

    @property
    def line(self) -> int:
        policy = self.gate.policy
        location = policy.checks[self.index].location
        # An inherited check has no line in this file.
        return (location.source == policy.path and location.line) or 1


class ClosingTest(GateTest):
    """Fails if a check with no test in this run blocks: a deselected one, or one that the gate adds."""

    tested: frozenset[int] = frozenset()

    @property
    def shown(self) -> Shown:
        rest = (check for index, check in enumerate(self.gate.results["checks"]) if index not in self.tested)
        text = "\n".join(check["text"] for check in rest if check["standing"] == "blocks")
        return Shown(standing="blocks" if text else "pass", summary="", text=text)

    def annotate_gate_report(self, report: pytest.TestReport) -> None:
        vars(report)["gate_remarks"] = self.gate.results["remarks"]


def keep_gates_whole(session: pytest.Session) -> None:
    """Run the closing test of every gate that has a test selected, so that no selection hides a failure."""
    selected: dict[GateFile, list[GateTest]] = {}
    for item in session.items:
        if isinstance(item, GateTest):
            selected.setdefault(item.gate, []).append(item)
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    deselected = terminal.stats.get("deselected", []) if terminal else []
    for gate, tests in selected.items():
        gate.closing.tested = frozenset(test.index for test in tests if isinstance(test, CheckTest))
        if not any(isinstance(test, ClosingTest) for test in tests):
            session.items.insert(session.items.index(tests[-1]) + 1, gate.closing)
            if gate.closing in deselected:
                deselected.remove(gate.closing)
