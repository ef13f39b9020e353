"""Runs the simulation, and prints the table of docs/confidence.md."""

import argparse
import sys
from functools import partial

import polars as pl

from benchmarks.simulation.groups import GROUPS, simulate_groups
from benchmarks.simulation.scenarios import SCENARIOS
from benchmarks.simulation.trial import CONFIDENCE, simulate

DESIGNS = ("plain", "weights", "clusters", "pairs")


def percent(share, digits):
    return "" if share is None else f"{100 * share:.{digits}f}"


def summary(cells):
    """For each metric: its worst false-pass rate in each design, and its median rate of good passes."""
    name = pl.col("call").str.extract(r"^(\w+)")
    name = pl.when(pl.col("task") == "ranking").then(name + "@k").otherwise(name)
    plain, size = pl.col("design") == "plain", pl.col("size")
    largest = size == size.filter(plain).max()
    table = cells.group_by(name.alias("metric"), maintain_order=True).agg(
        *(pl.col("false_pass").filter(pl.col("design") == design).max().alias(design) for design in DESIGNS),
        *(
            pl.col("good_pass").filter(plain & chosen).median().alias(title)
            for title, chosen in {
                "good, 30": size == 30,
                "good, 100": size == 100,
                "good, large": largest,
            }.items()
        ),
    )
    yield f"| {' | '.join(table.columns)} |"
    yield "|---|" + "--:|" * (table.width - 1)
    for metric, *shares in table.iter_rows():
        shown = [percent(share, 1 if column < len(DESIGNS) else 0) for column, share in enumerate(shares)]
        yield f"| `{metric}` | {' | '.join(shown)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", default="", help="run only the scenarios whose name holds this")
    parser.add_argument("--samples", type=int, default=1000, help="for each cell; small ones get more")
    parser.add_argument("--csv", help="where to write every cell")
    options = parser.parse_args()
    runs = {scenario.name: partial(simulate, scenario) for scenario in SCENARIOS}
    runs |= {name: partial(simulate_groups, name) for name in GROUPS}
    chosen = [name for name in runs if options.text in name]
    if not chosen:
        parser.error(f"no scenario matches. They are: {'; '.join(runs)}")
    found = []
    for name in chosen:
        print(name, file=sys.stderr)
        found += runs[name](options.samples)
    cells = pl.DataFrame(found)
    if options.csv:
        cells.write_csv(options.csv)
    print(*summary(cells), sep="\n")
    broken = [cell for cell in found if cell.false_pass > 1 - CONFIDENCE]
    print(
        f"\n{len(broken)} of {len(found):,} cells passed falsely more than {1 - CONFIDENCE:.0%} of the time"
    )
    for cell in broken:
        print(f"  {cell.call}; {cell.scenario}; size {cell.size}: {cell.false_pass:.1%}")


if __name__ == "__main__":
    main()
