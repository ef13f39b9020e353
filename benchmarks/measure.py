"""Runs one case at one size: checks that the values agree, then times the contenders in turn."""

import math
import os
import platform
import re
import statistics
from datetime import date
from functools import partial
from pathlib import Path

from benchmarks.case import OURS, Case, Contender
from benchmarks.launch import Launch, Run, warm
from benchmarks.workspace import Failed, Workspace

TOLERANCE = 1e-5
# The ends of a bootstrap interval differ by chance from any other interval's.
INTERVAL_TOLERANCE = 0.1


class Race:
    """The runs so far. A contender that fails drops out, and the race ends if modelgate does."""

    def __init__(self, work: Workspace, case: Case, rows: int, interface: str, *, compared: bool) -> None:
        self.set_up = partial(Launch, work, case, rows=rows, interface=interface)
        self.compared = compared
        self.launches: dict[str, Launch] = {}
        self.runs: dict[str, list[Run]] = {}
        self.errors: dict[str, str] = {}
        self.ours: dict[str, float] = {}

    def turn(self, contender: Contender) -> None:
        name = contender.name
        if self.errors.keys() & {OURS, name}:
            return
        try:
            if name not in self.runs:
                self._first_turn(contender)
            elif not contender.slow:
                self.runs[name].append(self.launches[name].run())
        except Failed as error:
            self.errors[name] = str(error)

    def _first_turn(self, contender: Contender) -> None:
        launch = self.set_up(contender)
        for path in filter(None, [launch.data, *launch.others.values()]):
            warm(Path(path))
        run = launch.run()
        # A call in memory has no exit code, so its verdict is read even where nothing is compared.
        if contender.name == OURS and (self.compared or contender.in_memory):
            self.ours = launch.values(run)
        elif contender.agrees:
            require_agreement(self.ours, launch.values(run))
        self.launches[contender.name], self.runs[contender.name] = launch, [run]


def measure(
    work: Workspace, case: Case, contenders: list[Contender], rows: int, interface: str, repeats: int
):
    """The result, as plain data. A contender that failed has an `error` and no figures."""
    race = Race(work, case, rows, interface, compared=any(each.agrees for each in contenders))
    for contender in contenders * repeats:
        race.turn(contender)
    found = {name: summary(race.runs[name], launch) for name, launch in race.launches.items()}
    versions = {}
    for tool in (each.tool for each in contenders if each.name in found):
        versions |= work.versions(tool, [OURS, "Polars", "pandera"] if tool == OURS else [tool])
    return {
        "case": case.name,
        "rows": rows,
        "interface": interface,
        "date": date.today().isoformat(),
        "machine": machine(),
        "versions": versions,
        "contenders": found | {name: {"error": error} for name, error in race.errors.items()},
    }


def summary(runs: list[Run], launch: Launch) -> dict[str, object]:
    return {
        "seconds": statistics.median(run.seconds for run in runs),
        "megabytes": max(run.megabytes for run in runs),
        "report_kilobytes": launch.report_kilobytes(),
        "each": [run.seconds for run in runs],
    }


def require_agreement(ours: dict[str, float], theirs: dict[str, float]) -> None:
    if not theirs:
        raise Failed("gave no values")
    for name, value in theirs.items():
        own = ours.get(name)
        room = INTERVAL_TOLERANCE * (ours["high"] - ours["low"]) if name in ("low", "high") else 0
        if own is None or value is None or not math.isclose(own, value, rel_tol=TOLERANCE, abs_tol=room):
            raise Failed(f"values differ: {name} is {value}, and {own} in modelgate")


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, {gigabytes:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )
