"""Writes the table in docs/speed.md, and the chart, from the saved results."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks import matrix, targets
from benchmarks.case import FLOOR, INTERFACES, OURS, Case, short
from benchmarks.chart import chart
from benchmarks.judge import Line, amount, lines, number
from benchmarks.workspace import Workspace

START, END = "<!-- results -->", "<!-- end of results -->"
HEADER = ["Work", "Rows", "modelgate", "Against", "Result", "Target", "Floor"]
Row = list[str]


class Results:
    """Reads saved results, and remembers those that were asked for."""

    def __init__(self, work: Workspace) -> None:
        self.work, self.used = work, []

    def of(self, case: Case, rows: int, interface: str = "command") -> dict | None:
        path = self.work.result(case.key(rows, interface))
        if not path.exists():
            return None
        self.used.append(json.loads(path.read_text()))
        return self.used[-1]

    def setting(self) -> str:
        def each(key: str) -> list[str]:
            return sorted({result[key] for result in self.used})

        versions = {f"{name} {version}": 0 for own in self.used for name, version in own["versions"].items()}
        return (
            f"Measured on {' and '.join(each('date'))}: {'; '.join(each('machine'))}. {', '.join(versions)}."
        )


def standing(line: Line) -> str:
    return line.standing.replace("missed", "**missed**")


def seconds(result: dict, name: str) -> float | None:
    return result["contenders"].get(name, {}).get("seconds")


def floor_of(result: dict) -> str:
    return amount(time, "seconds") if (time := seconds(result, FLOOR)) else ""


def target_rows(case: Case, results: Results) -> Iterator[Row]:
    for rows in case.sizes():
        lead = [case.name, short(rows) if rows else ""]
        result = results.of(case, rows)
        if result is None:
            yield [*lead, "", "", "not run", "", ""]
            continue
        found = lines(case, result) or [Line(figure="not run with its peers")]
        for n, line in enumerate(found):
            compared = [line.ours, line.against, line.figure, standing(line)]
            if n == 0:
                yield [*lead, *compared, floor_of(result)]
            else:
                yield ["", "", *compared, ""]


def matrix_rows(case: Case, results: Results) -> Iterator[Row]:
    """One row for all sizes: a ratio for each, and the other figures of the largest."""
    for interface in (each for each in INTERFACES if each in case.interfaces):
        name = case.name if interface == "command" else f"{case.name}, through {interface}"
        found = [results.of(case, rows, interface) for rows in case.sizes()]
        if not all(result and seconds(result, OURS) and seconds(result, FLOOR) for result in found):
            yield [name, "", "", "", "failed" if all(found) else "not run", "", ""]
            continue
        judged = [lines(case, result) for result in found]
        against = "; ".join(f"{line.against}: {line.figure}" for line in judged[-1][1:])
        ratios = " / ".join(f"{seconds(own, OURS) / seconds(own, FLOOR):.1f}" for own in found)
        worst = min((each[0] for each in judged), key=lambda line: line.met)
        ours = f"{judged[-1][0].ours}, {number(found[-1]['contenders'][OURS]['megabytes'])} MB"
        yield [
            name,
            short(case.sizes()[-1]),
            ours,
            against,
            f"{ratios}× the floor",
            standing(worst),
            floor_of(found[-1]),
        ]


def table(results: Results) -> str:
    rows, notes = [HEADER, ["---", "--:", "--:", "---", "---", "---", "--:"]], []
    for groups, rows_of in ((targets.GROUPS, target_rows), (matrix.GROUPS, matrix_rows)):
        for group, cases in groups.items():
            rows.append([f"**{group}**", *[""] * (len(HEADER) - 1)])
            for case in cases:
                rows += rows_of(case, results)
                notes += [f"- {case.name}: {case.note}"] if case.note else []
    text = "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
    return "\n\n".join([results.setting(), text, "\n".join(notes)])


def publish(work: Workspace, docs: Path) -> None:
    results, page = Results(work), docs / "speed.md"
    (rows,) = targets.HEADLINE.rows
    headline = results.of(targets.HEADLINE, rows)
    if not headline or not seconds(headline, OURS):
        raise SystemExit(
            f'Nothing to publish: first run the case "{targets.HEADLINE.name}" in {work.folder}.'
        )
    tools = {}
    for case in reversed(targets.CHARTED):
        tools |= (results.of(case, rows) or {"contenders": {}})["contenders"]
    tools = {name: each for name, each in tools.items() if "error" not in each and name != FLOOR}
    title = f"Six metrics on {rows:,} rows of Parquet, as a whole process"
    (docs / "images").mkdir(exist_ok=True)
    (docs / "images" / "speed.svg").write_text(chart(title, headline["machine"], tools), encoding="utf-8")
    block = f"{START}\n![{title}: time and peak memory](images/speed.svg)\n\n{table(results)}\n{END}"
    text = re.sub(f"{START}.*{END}", lambda _: block, page.read_text(encoding="utf-8"), flags=re.DOTALL)
    page.write_text(text, encoding="utf-8")
