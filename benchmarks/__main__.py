"""python -m benchmarks: see docs/speed.md."""

import argparse
import json
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import matrix, targets
from benchmarks.case import INTERFACES, OURS, Case, Contender, Gate, K, M, short
from benchmarks.judge import amount, lines
from benchmarks.measure import measure
from benchmarks.publish import publish
from benchmarks.workspace import ROOT, Failed, Workspace

GROUPS = targets.GROUPS | {f"Matrix: {name}": cases for name, cases in matrix.GROUPS.items()}


def size(text: str) -> int:
    if not (found := re.fullmatch(r"([1-9]\d*)([kmb]?)", text.lower())):
        raise ValueError(text)
    return int(found[1]) * {"": 1, "k": K, "m": M, "b": K * M}[found[2]]


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Time modelgate beside other tools.")
    add = parser.add_argument
    add("-k", action="append", metavar="TEXT", help='only cases with TEXT in "group / name"; repeatable')
    add("--skip", action="append", default=[], metavar="TEXT", help="the opposite of -k")
    add("--sizes", nargs="+", type=size, metavar="ROWS", help="such as 10k 1M, in place of each case's own")
    add("--repeats", type=size, metavar="N", help="in place of each case's own")
    add("--interfaces", nargs="+", choices=INTERFACES, help="in place of each matrix case's own")
    add(
        "--full", action="store_true", help="the matrix through every interface, with its peers at every size"
    )
    add("--billion", action="store_true", help="also the cases with a billion rows")
    add("--no-peers", action="store_true", help="leave out the other tools")
    add("--work", type=Path, default=ROOT / "benchmarks" / ".work", metavar="DIR", help="the work folder")
    add("--list", action="store_true", help="list the chosen runs, and stop")
    add("--prepare", action="store_true", help="install the tools and write the tables, and stop")
    add(
        "--publish",
        action="store_true",
        help="rewrite docs/speed.md and its chart from saved results, and stop",
    )
    return parser


def chosen(options: argparse.Namespace) -> Iterator[tuple[Case, int, str]]:
    for group, cases in GROUPS.items():
        for case in cases:
            title = f"{group} / {case.name}".lower()
            wanted = any(text.lower() in title for text in options.k or [""])
            if wanted and not any(text.lower() in title for text in options.skip):
                for rows in case.sizes(options.sizes) if options.billion or not case.opt_in else ():
                    yield from ((case, rows, each) for each in interfaces(case, group, options))


def interfaces(case: Case, group: str, options: argparse.Namespace) -> list[str]:
    if group in targets.GROUPS:
        return list(case.interfaces)
    wanted = options.interfaces or (INTERFACES if options.full else case.interfaces)
    ours = case.contenders[0]
    # The pytest plugin writes no report file.
    return [each for each in wanted if not (each == "pytest" and isinstance(ours, Gate) and ours.report)]


def entered(case: Case, rows: int, options: argparse.Namespace) -> list[Contender]:
    everyone = options.full or rows == max(case.sizes(options.sizes))
    fitting = [each for each in case.contenders if everyone or not each.largest_only]
    return [each for each in fitting if not (options.no_peers and each.tool != OURS)]


def show(case: Case, result: dict) -> None:
    for name, each in result["contenders"].items():
        if "error" not in each:
            print(f"    {name:24}{amount(each['seconds'], 'seconds'):>10}{each['megabytes']:8,.0f} MB")
    for line in lines(case, result):
        print("  →", "; ".join(filter(None, [line.figure, line.against, line.standing])))


def run(work: Workspace, options: argparse.Namespace) -> int:
    """Exits 1 if anything failed to run or disagreed. A missed target is a figure, not a failure."""
    start, missed, failed = time.monotonic(), [], []
    for case, rows, interface in chosen(options):
        title = f"{case.name}, {short(rows)} rows" if rows else case.name
        title += "" if interface == "command" else f", {interface}"
        print(title, flush=True)
        if options.list:
            continue
        contenders = entered(case, rows, options)
        if options.prepare:
            prepare(work, case, contenders, rows)
            continue
        result = measure(work, case, contenders, rows, interface, options.repeats or case.repeats)
        work.result(case.key(rows, interface)).write_text(json.dumps(result, indent=2))
        show(case, result)
        missed += [
            f"{title}: {line.figure} ({line.target})" for line in lines(case, result) if line.met is False
        ]
        failed += [f"{title}: {name}" for name, each in result["contenders"].items() if "error" in each]
    for heading, items in {"Missed": missed, "Failed": failed}.items():
        if items:
            print(f"\n{heading}:", *items, sep="\n  ")
    print(f"\n{time.monotonic() - start:.0f} s", file=sys.stderr)
    return 1 if failed else 0


def prepare(work: Workspace, case: Case, contenders: list[Contender], rows: int) -> None:
    for each in contenders:
        try:
            work.python(each.tool)
        except Failed as error:
            print(f"  {each.name} did not install: {error}")
        for table in filter(None, [each.table or case.table, *case.others.values()]):
            work.table(table, int(rows * each.share))


def main() -> int:
    options = parser().parse_args()
    work = Workspace(options.work.resolve())
    if options.publish:
        publish(work, ROOT / "docs")
        return 0
    if not any(chosen(options)):
        parser().error("no case matches; --list shows them all")
    return run(work, options)


if __name__ == "__main__":
    sys.exit(main())
