"""Every gate in a history folder: its runs, its state, and where its policy changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from modelgate.errors import PolicyError, did_you_mean, listed
from modelgate.report.numbers import counted
from modelgate.run_history.folder import Damaged, ReportName, read_file, read_runs, stamp
from modelgate.run_history.summaries import Details, Run, details_of, run_of

# A gate's states from the worst to the best, each with the standing that gives it a mark and a colour.
STATES = {
    "fail": "fail",
    "invalid": "fail",
    "damaged": "fail",
    "overdue": "fail",
    "inconclusive": "inconclusive",
    "warning": "warning",
    "pass": "pass",
    "replaced": "skipped",
}
# A gate's last four weeks show its schedule, and a change within them is still news.
_RECENT = timedelta(days=28)
# With this many gaps between runs, the longest is taken for an outage. Four weeks hold several weekends.
_ENOUGH_GAPS = 15


class Change(NamedTuple):
    time: datetime
    text: str


@dataclass
class Gate:
    # The oldest first.
    runs: list[Run]
    first: Details
    last: Details
    # The last run that has results, if there is one.
    last_judged: Details
    changes: list[Change]
    # Whether a file that is named as a later run cannot be read.
    lost_last_run: bool
    age: timedelta
    # The first of its `names` that no other gate has.
    title: str = ""
    replaced_by: Gate | None = None

    @property
    def id(self) -> str:
        return self.runs[-1].gate

    @property
    def names(self) -> list[str]:
        """What it can be called, from the shortest to the one that is unique."""
        identity = self.last.identity
        return list(dict.fromkeys([identity.name, *[identity.policy] * (not identity.is_named), self.id]))

    def answers_to(self, name: str) -> bool:
        """Also to what a folder of gates calls it, such as eu/fraud for gates/eu/fraud.gate.yaml."""
        path = "/" + self.last.identity.policy.replace("\\", "/")
        return name in self.names or path.endswith((f"/{name}.gate.yaml", f"/{name}.gate.yml"))

    @cached_property
    def is_overdue(self) -> bool:
        """Whether it has been silent for 1.5 times its longest usual gap between runs."""
        times = [run.time for run in self.runs]
        recent = times[-max(4, sum(time >= times[-1] - _RECENT for time in times)) :]
        gaps = sorted(later - earlier for earlier, later in pairwise(recent))
        # The runs of a single day may be trials, which say nothing of a schedule.
        if times[-1] - times[0] < timedelta(hours=23):
            return self.age > timedelta(days=2)
        return self.age > 1.5 * gaps[-2 if len(gaps) >= _ENOUGH_GAPS else -1]

    @cached_property
    def state(self) -> str:
        verdict = self.runs[-1].verdict
        if self.lost_last_run:
            return "damaged"
        # Until it is overdue, it may be a second model that the same policy gates.
        if self.is_overdue and self.replaced_by:
            return "replaced"
        if self.is_overdue and STATES[verdict] != "fail":
            return "overdue"
        warns = any(check.standing == "warning" for check in self.last.checks)
        return "warning" if verdict == "pass" and warns else verdict

    @property
    def summary(self) -> str:
        """Why it is in its state."""
        if self.state == "damaged":
            return "the file of its last run cannot be read"
        if self.state == "replaced" and self.replaced_by:
            return f"its history restarted as {self.replaced_by.id}"
        last = self.runs[-1]
        if self.state == "overdue":
            return f"no run for {spell_age(self.age)}; its last verdict was {last.verdict}"
        waivers = counted(len(self.last.waivers), "waiver") if self.last.waivers else ""
        recent = [change for change in self.changes[-1:] if last.time - change.time <= _RECENT]
        changed = [f"{text.partition(':')[0]} on {time:%d %b}" for time, text in recent]
        return "; ".join(filter(None, ["overdue" * self.is_overdue, run_summary(last), waivers, *changed]))

    def to_dict(self) -> dict[str, Any]:
        return {
            "gate": self.last.identity.name,
            "id": self.id,
            "state": self.state,
            "overdue": self.is_overdue,
            "summary": self.summary,
            "age_seconds": self.age.total_seconds(),
            "owner": self.last.owner,
            "description": self.last.description,
            "waivers": [each._asdict() | {"until": each.until.isoformat()} for each in self.last.waivers],
            "changes": [{"time": time.isoformat(), "text": text} for time, text in self.changes],
            "runs": [
                {
                    "time": run.time.isoformat(),
                    "verdict": run.verdict,
                    "rows": run.rows,
                    "summary": run_summary(run),
                }
                for run in self.runs
            ],
        }


@dataclass(frozen=True)
class Fleet:
    folder: str
    now: datetime
    # The worst first.
    gates: list[Gate]
    notes: list[str]

    @property
    def standing(self) -> str:
        """A folder with no runs must not look healthy."""
        return STATES[self.gates[0].state] if self.gates else "fail"

    @property
    def headline(self) -> str:
        """Such as "5 gates: 1 fail, 1 overdue, 3 pass"."""
        counts = Counter(gate.state for gate in self.gates)
        tally = ", ".join(f"{count:,} {state}" for state, count in counts.items())
        return f"{counted(len(self.gates), 'gate')}: {tally}" if self.gates else "No runs"

    def only(self, name: str) -> Fleet:
        """The gates with this name, or the one with this identity."""
        if chosen := [gate for gate in self.gates if gate.answers_to(name)]:
            return replace(self, gates=chosen)
        known = sorted(gate.title for gate in self.gates)
        hint = did_you_mean(name, known) or f" It has: {listed(known, 10) or 'none'}."
        raise PolicyError(f'{self.folder} has no gate "{name}".{hint}')

    def to_dict(self) -> dict[str, Any]:
        gates = [gate.to_dict() for gate in self.gates]
        return {"folder": self.folder, "time": self.now.isoformat(), "gates": gates, "notes": self.notes}


def run_summary(run: Run) -> str:
    return run.problem or (f"not met: {listed(run.missed, 2)}" if run.missed else "")


def spell_age(age: timedelta) -> str:
    seconds = age.total_seconds()
    unit, size = (
        ("day", 86_400) if seconds >= 2 * 86_400 else ("hour", 3600) if seconds >= 3600 else ("minute", 60)
    )
    return counted(int(seconds // size), unit)


def read_fleet(folder: str, now: datetime) -> Fleet:
    """The gates as they stood at `now`."""
    unread: dict[str, str] = {}
    by_gate: dict[str, list[tuple[ReportName, Run]]] = {}
    later = 0
    for file, run in read_runs(folder, run_of, unread):
        if run.time <= now:
            by_gate.setdefault(file.fingerprint, []).append((file, run))
        else:
            later += 1
    gates = [
        gate
        for runs in by_gate.values()
        if (gate := _gate(folder, sorted(runs, key=itemgetter(0)), now, unread))
    ]
    _note_restarts(gates)
    names = Counter(name for gate in gates for name in gate.names)
    for gate in gates:
        gate.title = next((name for name in gate.names if name and names[name] == 1), gate.id)
    gates.sort(key=lambda gate: (list(STATES).index(gate.state), gate.title))
    notes = [f"{counted(later, 'later run')} left out"] if later else []
    return Fleet(folder, now, gates, [*notes, *(unread[name] for name in sorted(unread))])


def _gate(
    folder: str, runs: list[tuple[ReportName, Run]], now: datetime, unread: dict[str, str]
) -> Gate | None:
    """Reads more of the first run, the last, and those on each side of a change of policy."""
    details: dict[str, Details] = {}
    changed = [pair for pair in pairwise(runs) if pair[0][1].policy_digest != pair[1][1].policy_digest]
    judged = [each for each in runs if each[1].verdict != "invalid"]
    for file, _ in (runs[0], runs[-1], *judged[-1:], *chain(*changed)):
        try:
            if file.name not in details:
                details[file.name] = read_file(Path(folder, file.name), details_of)
        except Damaged as damaged:
            unread[file.name] = str(damaged)
    if len(readable := [each for each in runs if each[0].name not in unread]) < len(runs):
        return _gate(folder, readable, now, unread) if readable else None
    newest, last_run = runs[-1]
    last, last_judged = details[newest.name], details[(judged or runs)[-1][0].name]
    # An invalid run has no results, and an older report has nothing else that shows its waivers.
    if not last.policy:
        last = last._replace(waivers=last_judged.waivers)
    lost = (file for file in map(ReportName.parse, unread) if file and file.fingerprint == newest.fingerprint)
    return Gate(
        [run for _, run in runs],
        details[runs[0][0].name],
        last,
        last_judged,
        [Change(run.time, _change(details[old.name], details[new.name])) for (old, _), (new, run) in changed],
        any(newest < file and file.stamp <= stamp(now) for file in lost),
        now - last_run.time,
    )


def _change(old: Details, new: Details) -> str:
    """What two runs show of the difference between their policies."""
    said = []
    # An invalid run has no results, which does not mean that its checks were removed.
    if old.checks and new.checks:
        before, after = ([check.title for check in each.checks] for each in (old, new))
        said += [f"removed {title}" for title in before if title not in after]
        said += [f"added {title}" for title in after if title not in before]
    if old.policy and new.policy:
        said += [f"waived {each.rule} until {each.until}" for each in new.waivers if each not in old.waivers]
        keys = [key for key in {**old.policy, **new.policy} if old.policy.get(key) != new.policy.get(key)]
        said += [f"edited {key}" for key in keys if key != "checks" or not said]
    return f"the policy changed: {listed(said, 6)}" if said else "the policy changed"


def _note_restarts(gates: Sequence[Gate]) -> None:
    """Adds a change to each gate that seems to have taken over from an earlier one."""
    last_first = sorted(gates, key=lambda gate: gate.age)
    for gate in gates:
        start = gate.runs[0].time
        for earlier in (each for each in last_first if each is not gate and each.runs[-1].time <= start):
            if note := gate.first.identity.restart_from(earlier.last.identity):
                gate.changes.insert(0, Change(start, note))
                # Under another name it may well be another gate, which does not excuse this one's silence.
                if gate.first.identity.name == earlier.last.identity.name:
                    earlier.replaced_by = gate
                break
