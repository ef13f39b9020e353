"""Turns a contender into a process, and measures one run of it."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.case import Case, Contender, Gate, Program, Script
from benchmarks.workspace import SCRIPTS, VARIABLES, Failed, Workspace, last_line

POLICY = "model.gate.yaml"
CHECK_IN_PYTHON = (
    "import json, sys, modelgate; sys.exit(modelgate.check(**json.loads(sys.argv[1])).exit_code)"
)


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


@dataclass
class Launch:
    """One contender of one case at one size, set up in a scratch folder of its own."""

    work: Workspace
    case: Case
    contender: Contender
    rows: int
    interface: str

    def __post_init__(self) -> None:
        own, rows = self.contender, int(self.rows * self.contender.share)
        self.python = self.work.python(own.tool)
        self.folder = self.work.scratch(own.name)
        self.data = self.case.table and self.work.table(own.table or self.case.table, rows)
        self.others = {
            keyword: str(self.work.table(name, rows)) for keyword, name in self.case.others.items()
        }
        # Keeps pytest from taking the settings of a project above the work folder.
        (self.folder / "pytest.ini").touch()
        if isinstance(own, Program):
            for name, text in own.files.items():
                (self.folder / name).write_text(text)
        if isinstance(own, Gate):
            (self.folder / POLICY).write_text(json.dumps({"data": str(self.data), **own.policy}))
            if own.stored_runs:
                self._fill_history(own.stored_runs)

    def run(self) -> Run:
        own = self.contender
        if isinstance(own, Script):
            return self._job(own.script, own.job, own.options)
        if isinstance(own, Program):
            return self._start(*(word.replace("{data}", str(self.data)) for word in own.line))
        if own.in_memory:
            return self._job("with_modelgate", "check", {"policy": own.policy, "keywords": list(self.others)})
        if self.interface == "python":
            return self._start(
                "python", "-c", CHECK_IN_PYTHON, json.dumps({"policy": POLICY} | self._keywords())
            )
        if self.interface == "pytest":
            return self._start("pytest", "-q", *self._options("--gate-"), POLICY)
        return self._check()

    def values(self, run: Run) -> dict[str, float]:
        """What a run computed, by name. A gate that printed no values is run again for them."""
        own = self.contender
        if isinstance(own, Program):
            if missing := [name for name, pattern in own.finds.items() if not re.search(pattern, run.output)]:
                raise Failed(f"not in the output: {missing[0]}")
            return dict.fromkeys(own.finds, True)
        if isinstance(own, Script):
            return flattened(json.loads(last_of(run.output))["values"])
        if own.in_memory:
            return report_values(json.loads(run.output)["values"])
        return report_values(json.loads(self._check("--format", "json").output))

    def report_kilobytes(self) -> float:
        return sum(path.stat().st_size for path in self.folder.glob("report.*")) / 1000

    def _keywords(self) -> dict[str, str]:
        own = self.contender
        extra = {"report": own.report and f"report.{own.report}", "history": own.stored_runs and "history"}
        return self.others | {keyword: value for keyword, value in extra.items() if value}

    def _options(self, prefix: str) -> list[str]:
        return [f"{prefix}{keyword.replace('_', '-')}={value}" for keyword, value in self._keywords().items()]

    def _check(self, *more: str) -> Run:
        return self._start("modelgate", "check", "-p", POLICY, *self._options("--"), *more)

    def _job(self, script: str, job: str, options: object) -> Run:
        own = self.contender
        tables = [(str(self.data), self.case.columns), *((path, ()) for path in self.others.values())]
        task = {"script": script, "job": job, "tables": tables, "options": options}
        task |= {"in_memory": own.in_memory, "warm_up": not own.slow}
        run = self._start("python", str(SCRIPTS / "job.py"), json.dumps(task))
        return Run(json.loads(last_of(run.output))["seconds"] or run.seconds, run.megabytes, run.output)

    def _start(self, program: str, *arguments: str) -> Run:
        figures = self.folder / "figures.txt"
        stopwatch = [sys.executable, "-I", "-S", SCRIPTS / "stopwatch.py", figures]
        command = [*stopwatch, self.python.with_name(program), *arguments]
        done = subprocess.run(command, cwd=self.folder, env=VARIABLES, capture_output=True, text=True)
        (self.folder / "output.txt").write_text(done.stdout + done.stderr)
        if done.returncode:
            raise Failed(last_line(done.stderr))
        code, seconds, megabytes = figures.read_text().split()
        if int(code) != getattr(self.contender, "exit_code", 0):
            raise Failed(f"exit code {code}: {last_line(done.stderr or done.stdout)}")
        return Run(float(seconds), float(megabytes), done.stdout)

    def _fill_history(self, runs: int) -> None:
        """Copies one real run to earlier hours. A stored run's name opens with its time."""
        self._check("--first-run", "--rule", "rows >= 1")
        (stored,) = (self.folder / "history").glob("*.json")
        text, rest_of_name = stored.read_text(), stored.name.partition("-")[2]
        time = json.loads(text)["time"]
        for hours in range(1, runs):
            earlier = datetime.fromisoformat(time) - timedelta(hours=hours)
            name = f"{earlier:%Y%m%dT%H%M%S.%f}Z-{rest_of_name}"
            stored.with_name(name).write_text(text.replace(time, earlier.isoformat()))


def last_of(output: str) -> str:
    return output.splitlines()[-1]


def flattened(values: dict) -> dict[str, float]:
    sliced = {name: each for name, each in values.items() if isinstance(each, dict)}
    by_slice = {f"{name}[{key}]": value for name, each in sliced.items() for key, value in each.items()}
    return {name: value for name, value in values.items() if name not in sliced} | by_slice


def report_values(report: dict) -> dict[str, float]:
    """By the left side of each rule. The baseline and the interval are those of the first check."""
    if report["verdict"] != "pass":
        raise Failed(f"the verdict is {report['verdict']}")
    first = report["checks"][0]
    low, high = first["interval"] or (None, None)
    values = {"rows": report["rows"], "baseline": first["reference"], "low": low, "high": high}
    for check in report["checks"]:
        slice_name = "".join(f"[{value}]" for value in check["slice"].values())
        values[check["measure"].partition(" by ")[0] + slice_name] = check["value"]
    return values


def warm(path: Path) -> None:
    """Reads a table once, so that no contender waits for the disk."""
    for part in path.iterdir() if path.is_dir() else [path]:
        with part.open("rb") as file:
            while file.read(1 << 20):
                pass
