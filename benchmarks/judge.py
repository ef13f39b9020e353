"""Compares a result with its case's targets."""

from dataclasses import dataclass

from benchmarks.case import FLOOR, OURS, Case, Target

# For each kind of target: the quantity, the figure from ours and theirs, and how it is written.
KINDS = {
    "faster": ("seconds", lambda ours, theirs: theirs / ours, "{}× faster"),
    "leaner": ("megabytes", lambda ours, theirs: theirs / ours, "{}× less memory"),
    "time": ("seconds", lambda ours, theirs: ours / theirs, "{}× the time"),
    "memory": ("megabytes", lambda ours, theirs: ours / theirs, "{}× the memory"),
    "extra": ("seconds", lambda ours, theirs: ours - theirs, "{} s more"),
    "peak": ("megabytes", lambda ours, theirs: ours, "{} MB"),
    "size": ("report_kilobytes", lambda ours, theirs: ours, "{} kB"),
}
UNITS = {"seconds": "s", "megabytes": "MB", "report_kilobytes": "kB"}
HIGHER_IS_BETTER = {"faster": "{}× slower", "leaner": "{}× the memory"}


@dataclass(frozen=True)
class Line:
    """One comparison, in words. `met` is None where there is no target, or no figure."""

    ours: str = ""
    against: str = ""
    figure: str = ""
    target: str = ""
    met: bool | None = None

    @property
    def standing(self) -> str:
        return self.target + {True: " met", False: " missed", None: ""}[self.met]


def number(value: float) -> str:
    return (
        f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:.1f}" if abs(value) >= 9.995 else f"{value:.2f}"
    )


def amount(value: float, quantity: str) -> str:
    if quantity == "seconds" and value < 0.1:
        return f"{value * 1000:.0f} ms"
    return f"{number(value)} {UNITS[quantity]}"


def lines(case: Case, result: dict) -> list[Line]:
    """One for each target, for each peer that no target chose, and for each contender that failed."""
    ran = {name: each for name, each in result["contenders"].items() if "error" not in each}
    failed = [
        Line(against=name, figure=f"failed: {each['error']}")
        for name, each in result["contenders"].items()
        if name not in ran
    ]
    if OURS not in ran:
        return failed
    named = {name for target in case.targets for name in target.against} | {OURS, FLOOR}
    targets = [*case.targets, *(Target("faster", None, [name]) for name in ran if name not in named)]
    return [line for target in targets if (line := compare(target, ran))] + failed


def compare(target: Target, ran: dict) -> Line | None:
    quantity, formula, wording = KINDS[target.kind]
    rivals = {name: ran[name][quantity] for name in target.against if name in ran}
    if target.against and not rivals:
        return None
    best = min(rivals, key=rivals.get, default=None)
    ours = ran[OURS][quantity]
    figure, higher = formula(ours, rivals.get(best)), target.kind in HIGHER_IS_BETTER
    against = f"{best} {amount(rivals[best], quantity)}" if best else ""
    against += f" (fastest of {len(rivals)})" if len(rivals) > 1 else ""
    words = wording.format(f"{figure:.3f}" if target.kind == "extra" else number(figure))
    if higher and figure < 1:
        words = HIGHER_IS_BETTER[target.kind].format(number(1 / figure))
    # With nothing to compare, the figure is our own amount already, so show our time beside it.
    own = amount(ours, quantity) if best else amount(ran[OURS]["seconds"], "seconds")
    if target.bound is None:
        return Line(own, against, words)
    bound = f"{'≥' if higher else '≤'} {target.bound:,g}"
    met = figure >= target.bound if higher else figure <= target.bound
    return Line(own, against, words, bound, met)
