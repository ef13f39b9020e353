"""Ranks the candidates, finds which are tied with the best, and gates each."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from modelgate.choice.candidates import Entry
from modelgate.choice.comparison import Candidate, Comparison, ends_of
from modelgate.choice.pairing import InColumns, InOwnRows, against_baseline
from modelgate.errors import InvalidData
from modelgate.gate.judge import DEFAULT_CONFIDENCE, judge
from modelgate.gate.measure import notes_on
from modelgate.gate.measured import Measured
from modelgate.gate.run import run
from modelgate.policy.model import Check
from modelgate.report.model import Report
from modelgate.report.outcome import Result


def corrected(check: Check, tries: float) -> Check:
    """Bonferroni's correction: the check as each of so many tries must meet it."""
    return replace(check, confidence=1 - (1 - (check.confidence or DEFAULT_CONFIDENCE)) / tries)


def rank(entries: Sequence[Entry], check: Check, facts: Report, *, in_columns: bool) -> Comparison:
    """`check` gives the metric and the confidence. `facts` is a blank report. Raises BadData."""
    count, call = len(entries), check.rule.call
    # Any pair could have come out as the best and another, so all pairs count.
    own_check, pair_check = corrected(check, count), against_baseline(corrected(check, math.comb(count, 2)))
    measurer = (InColumns if in_columns else InOwnRows)(entries, check, facts.time)
    results, notes = [], []
    for at in range(count):
        table, measured = measurer.alone(at)
        results.append(_result(own_check, measured))
        notes += [*table.notes, *notes_on(check, measured)]
    sign = -1 if call.metric.direction == "higher" else 1
    values = [None if result.status == "undefined" else result.value for result in results]
    best, *others = sorted(range(count), key=lambda at: (values[at] is None, sign * (values[at] or 0)))

    def candidate(at: int, paired: Result | None = None) -> Candidate:
        name, own, value = entries[at].name, results[at], values[at]
        if value is None:
            return Candidate(name, None, None, tied=False, reason=own.reason)
        found = Candidate(name, value, ends_of(own.low, own.high), tied=True)
        if paired is None:
            return found
        return replace(
            found,
            tied=paired.status != "fail",
            difference=value - (values[best] or 0),
            difference_interval=ends_of(paired.difference_low, paired.difference_high),
            reason=paired.reason if paired.status == "undefined" else None,
        )

    against = measurer.against(best)
    paired = (_result(pair_check, against(at)) for at in others)
    candidates = (candidate(best), *map(candidate, others, paired))
    if values[best] is not None and not any(each.interval for each in candidates):
        notes.append(f"{call} has no interval, so only equal values are tied")
    facts = replace(facts, **table.counts._asdict(), notes=tuple(dict.fromkeys(notes)))
    if entries[0].policy.where != entries[1].policy.where:
        # What a stacked candidate's filter removes is the others' rows.
        facts = replace(facts, filtered=0)
    return Comparison(call, check.confidence or DEFAULT_CONFIDENCE, candidates, facts)


def _result(check: Check, measured: Measured) -> Result:
    return Result({}, **judge(check, measured).table().row(0, named=True))


def with_verdicts(found: Comparison, entries: Sequence[Entry], now: datetime, first_run: bool) -> Comparison:
    """Gates each candidate alone, with the chance of a false pass shared among them. Raises InvalidData."""
    reports = {}
    for name, policy, given in entries:
        # Where an inconclusive result passes, a wider interval would make passing easier.
        checks = (corrected(check, len(entries)) if _asks_proof(check) else check for check in policy.checks)
        report = run(replace(policy, checks=tuple(checks)), given, now, first_run=first_run).report
        if report.data_errors:
            raise InvalidData(report)
        reports[name] = report
    candidates = tuple(replace(each, report=reports[each.name]) for each in found.candidates)
    notes = (*found.facts.notes, *_note_on_luck(entries[0].policy.checks, candidates))
    return replace(found, candidates=candidates, facts=replace(found.facts, notes=notes))


def _asks_proof(check: Check) -> bool:
    return bool(check.confidence) and not check.inconclusive_passes and not check.watch


def _note_on_luck(checks: Sequence[Check], candidates: Sequence[Candidate]) -> Iterator[str]:
    by_value = [c for c in checks if c.severity == "error" and not (c.rule.call.metric.exact or c.watch)]
    if any(each.verdict == "pass" for each in candidates) and not all(map(_asks_proof, by_value)):
        yield (
            f"not every check asks for proof, so one of {len(candidates)} candidates may pass by luck; "
            "to rule that out, set confidence: 0.95"
        )
