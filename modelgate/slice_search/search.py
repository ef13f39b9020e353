"""The search from end to end: read, scan one half, confirm on the other."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelgate.engine.terms import Array
from modelgate.engine.threads import in_parallel
from modelgate.errors import BadData, DataError, PolicyError
from modelgate.gate.judge import DEFAULT_CONFIDENCE
from modelgate.gate.measure import Measured
from modelgate.inference.interval import FEWEST_UNITS, Interval
from modelgate.inference.paired import unpaired_difference
from modelgate.report.numbers import notation_for
from modelgate.slice_search.bins import bin_column
from modelgate.slice_search.features import Features
from modelgate.slice_search.findings import Confirmation, Level, WeakSlice, WeakSlices
from modelgate.slice_search.sample import Sample
from modelgate.slice_search.scan import MOST_PAIRED, candidates
from modelgate.table.plan import TablePlan

TAIL = (1 - DEFAULT_CONFIDENCE) / 2


def search(plan: TablePlan, data: str, columns: Sequence[str], top: int, min_rows: int) -> WeakSlices:
    """The plan is for one check, whose metric is searched. `data` is what to call the table."""
    with np.errstate(all="ignore"):
        sample = Sample(plan)
        return _search(data, sample, Features(plan, columns, sample), top, min_rows)


def _search(data: str, sample: Sample, features: Features, top: int, min_rows: int) -> WeakSlices:
    overall, searched = _overall(sample), sample.first_half()
    if min(sample.units(searched), sample.units(~searched)) < 2 * FEWEST_UNITS:
        problem = f"has too few {sample.unit} to search one half and confirm on the other"
        raise BadData(DataError(problem, hint="It takes about 100."))

    least = (min_rows + 1) // 2
    half = features.frame.filter(searched)
    binned = in_parallel(lambda name: bin_column(half[name], least, name in features.gappy), half.columns)
    usable = [each for each in binned if each.clauses]

    def harm(left: Array) -> Array:
        rows = searched.copy()
        rows[searched] = left
        return sample.harm(rows)

    proposed = candidates(usable, harm, least, top)
    found: list[WeakSlice] = []
    unexplained = ~searched
    for where, inside in zip(proposed, features.select(proposed), strict=True):
        proof = inside.sum() >= min_rows and _confirm(sample, inside, ~searched, len(proposed))
        # A slice that overlaps an earlier one must be weak beyond it too.
        if proof and (not found or _confirm(sample, inside, unexplained, len(proposed))):
            found.append(WeakSlice(where, _level(sample.measure(inside)), proof, _rule(sample, overall)))
            unexplained &= ~inside
    limit = f"pairs come from the {MOST_PAIRED} columns that look weakest alone; --column chooses others"
    names = [each.name for each in usable]
    left_out = dict.fromkeys(half.columns, "it makes no slice of enough rows") | features.left_out
    return WeakSlices(
        data,
        str(sample.call),
        _level(overall),
        tuple(sorted(found, key=lambda each: -abs(each.confirmation.gap))),
        len(proposed),
        tuple(names),
        {name: why for name, why in left_out.items() if name not in names},
        (limit,) if len(usable) > MOST_PAIRED else (),
    )


def _overall(sample: Sample) -> Measured:
    overall = sample.measure()
    for bounds in filter(None, (overall.model, overall.reference)):
        if not bounds.estimate.defined[0]:
            why = next((text for slices, text in bounds.estimate.undefined if slices[0]), "it overflows")
            raise BadData(DataError(f"{sample.call} is undefined: {why}"))
    if _contrast(overall).estimate.influence is None:
        raise PolicyError(
            f"{sample.call} cannot be searched, since it does not tell what each row adds to it. "
            "Choose a metric such as auc, recall, log_loss or mae."
        )
    return overall


def _contrast(measured: Measured) -> Interval:
    """What is compared between a slice and the rest."""
    return measured.difference or measured.model


def _confirm(sample: Sample, inside: Array, unseen: Array, tried: int) -> Confirmation | None:
    """Proof that the slice is worse than the rest, on rows that had no part in choosing it."""
    sides = (inside & unseen, ~inside & unseen)
    if min(map(sample.units, sides)) < FEWEST_UNITS:
        return None
    own, rest = in_parallel(sample.measure, sides)
    measures = [bounds for each in (own, rest) for bounds in (each.model, each.reference) if bounds]
    if not all(bounds.estimate.defined[0] for bounds in measures):
        return None
    gap = unpaired_difference(_contrast(own), _contrast(rest), np.ones(1))
    # A slice that only gained less than the rest has lost nothing.
    for bounds in filter(None, (gap, own.difference)):
        if not (sample.worse * np.array(bounds.at(TAIL / tried)) > 0).all():
            return None
    low, high = gap.at(TAIL / tried)
    return Confirmation(_level(own), _level(rest), gap.value.item(), (low.item(), high.item()))


def _level(measured: Measured) -> Level:
    low, high = measured.model.at(TAIL)
    baseline = measured.reference.value.item() if measured.reference else None
    return Level(
        int(measured.sizes.rows[0]), measured.model.value.item(), (low.item(), high.item()), baseline
    )


def _rule(sample: Sample, overall: Measured) -> str:
    """Holds a slice to the level of the whole table, or of the baseline."""
    value = overall.model.value.item()
    bar = "baseline" if overall.reference else notation_for(value)(value).replace(",", "")
    return f"{sample.call} {'<=' if sample.worse > 0 else '>='} {bar}"
