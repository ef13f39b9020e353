"""What `modelgate evaluate` prints, as text and as JSON. `init` shows its guesses in the same way."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from modelgate.api.assessment import SWEPT, Assessment
from modelgate.gate.judge import DEFAULT_CONFIDENCE
from modelgate.init.guess import Guess
from modelgate.report import wording
from modelgate.report.charts import Confusion
from modelgate.report.numbers import counted, notation_for
from modelgate.report.outcome import Outcome, Result

# The text shows at most so many. JSON has them all.
MOST_SLICES = 50
MOST_CLASSES = 20
_FACTS = ("task", "data", "rows", "filtered", "missing", "pending", "decisions")


def guess_lines(guess: Guess) -> list[str]:
    rows = [[key, value, f"({why})"] for key, value, why in guess.summary()]
    lines = [*(_aligned(rows, "<<<") if rows else ()), *(f"note: {note}" for note in guess.notes)]
    return [f"Guessed from {guess.outputs.source.name}:", *(f"  {line}" for line in lines)]


def as_json(found: Assessment, guess: Guess | None) -> str:
    facts = found.facts
    metrics = [
        {
            "metric": outcome.rule,
            "slice": result.slice,
            "value": result.value,
            "interval": None if result.low is None and result.high is None else [result.low, result.high],
            "threshold": result.threshold,
            "rows": result.rows,
            "reason": _why_undefined(result),
        }
        for outcome in found.outcomes.values()
        for result in outcome.results()
    ]
    document = {
        **{key: getattr(facts, key) for key in _FACTS},
        "confidence": _confidence(found),
        "metrics": metrics,
        "left_out": [
            {"metric": str(call), "reason": why} for why, calls in _left_out(found).items() for call in calls
        ],
        "confusion": found.confusion and asdict(found.confusion),
        "sweep": [
            {"threshold": threshold} | {name: outcome.results()[0].value for name, outcome in row.items()}
            for threshold, row in found.sweep.items()
        ],
        "guessed": guess and {key: value for key, value in guess.policy.items() if value != {}},
        "notes": [*(guess.notes if guess else ()), *facts.notes],
    }
    return json.dumps(document, indent=2, allow_nan=False)


def as_lines(found: Assessment) -> Iterator[str]:
    facts = found.facts
    yield ", ".join([wording.subject(facts), facts.task, *wording.facts(facts)])
    blocks = [
        list(_metrics(found)),
        [f"left out: {', '.join(names)}: {why}" for why, names in _left_out(found).items()],
        _confusion(found.confusion) if found.confusion else [],
        _sweep(found) if found.sweep else [],
        [f"note: {note}" for note in facts.notes],
    ]
    for block in filter(None, blocks):
        yield ""
        yield from (f"  {line}" for line in block)


def _confidence(found: Assessment) -> float:
    return next(iter(found.outcomes.values())).confidence or DEFAULT_CONFIDENCE


def _why_undefined(result: Result) -> str | None:
    return result.reason if result.status == "undefined" else None


def _left_out(found: Assessment) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for call, error in found.left_out.items():
        names.setdefault(wording.error_text(replace(error, source=None)), []).append(str(call))
    return names


def _metrics(found: Assessment) -> Iterator[str]:
    rows = [["metric", "slice", "rows", "value", f"{_confidence(found) * 100:g}% interval", ""]]
    hidden = 0
    for outcome in found.outcomes.values():
        rows += [_cells(outcome, result) for result in _first_results(outcome)]
        hidden = max(hidden, outcome.table.height - MOST_SLICES)
    is_sliced = any(outcome.slices is not None for outcome in found.outcomes.values())
    if is_sliced:
        yield from _aligned(rows, "<<>><<")
    else:
        yield from _aligned([[metric, *rest] for metric, _slice, _rows, *rest in rows], "<><<")
    if hidden:
        yield f"and {counted(hidden, 'more slice')}: --format json has them all"


def _first_results(outcome: Outcome) -> list[Result]:
    slices = None if outcome.slices is None else outcome.slices.head(MOST_SLICES - outcome.overall)
    return replace(outcome, table=outcome.table.head(MOST_SLICES), slices=slices).results()


def _cells(outcome: Outcome, result: Result) -> list[str]:
    value = result.value
    spell = notation_for(
        value or 0, whole=result.low is None and not result.reason, seconds=bool(outcome.unit)
    )
    why = _why_undefined(result)
    threshold = "" if result.threshold is None else f"at threshold {result.threshold!r}"
    return [
        outcome.rule,
        wording.slice_text(result.slice),
        f"{result.rows:,}",
        "-" if value is None else spell(value),
        spell.interval(result.low, result.high),
        f"undefined: {why}" if why else threshold,
    ]


def _count(weight: float) -> str:
    return notation_for(weight, whole=True)(weight)


def _confusion(confusion: Confusion) -> list[str]:
    if len(confusion.classes) > MOST_CLASSES:
        return [f"--format json has the confusion matrix of these {len(confusion.classes)} classes"]
    names = [wording.printable(name, 30) for name in confusion.classes]
    rows = [["", *(f"predicted {name}" for name in names)]]
    rows += [[f"actual {name}", *map(_count, row)] for name, row in zip(names, confusion.counts, strict=True)]
    return _aligned(rows, "<" + ">" * len(names))


def _sweep(found: Assessment) -> list[str]:
    def cell(outcome: Outcome) -> str:
        (result,) = outcome.results()
        if result.value is None or result.status == "undefined":
            return "-"
        return _count(result.value) if outcome.metric in ("tp", "fp", "fn", "tn") else f"{result.value:.3f}"

    rows = [[f"{threshold:.1f}", *map(cell, row.values())] for threshold, row in found.sweep.items()]
    return _aligned([["threshold", *SWEPT], *rows], ">" * (len(SWEPT) + 1))


def _aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """`sides` has a < or a > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    template = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return [template.format(*row).rstrip() for row in rows]
