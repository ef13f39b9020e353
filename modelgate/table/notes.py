"""What the survey saw that a verdict would hide, though it breaks no contract."""

from __future__ import annotations

from collections.abc import Iterator

from modelgate.errors import listed
from modelgate.policy.values import spell_seconds
from modelgate.table.codes import places, sorted_names
from modelgate.table.dataset import Dataset
from modelgate.table.numbering import case_notes, spell_slices


def survey_notes(dataset: Dataset) -> list[str]:
    twins = [note for names in dataset.slices.values() for note in case_notes(names)]
    return [*twins, *_slices_gone_quiet(dataset), *_early_labels(dataset)]


def _slices_gone_quiet(dataset: Dataset) -> Iterator[str]:
    """A slice may have been retired, or its feed may have stalled."""
    for slicing, current in dataset.slices.items():
        values = dataset.admitted.distinct.get(("at any time", slicing))
        if values is None or slicing.scope.last is None:
            continue
        ever = sorted_names([spell_slices(slicing, values)])
        if (gone := ever.filter(places(ever, current) < 0)).height:
            names = ["/".join(value or "null" for value in row) for row in gone.iter_rows()]
            window = spell_seconds(slicing.scope.last.total_seconds())
            yield (
                f"slices by {', '.join(gone.columns)} with no rows to evaluate in the last {window} "
                f"are not checked, unless `expect` lists them: {listed(names, 5)}"
            )


def _early_labels(dataset: Dataset) -> Iterator[str]:
    counts = dataset.admitted.counts
    if counts["pending"] and (early := counts["young"] - counts["pending"]):
        yield (
            f"{early:,} of the {counts['young']:,} rows within the label_delay have a label already, and are "
            "evaluated; they bias the values if some outcomes are known sooner than others"
        )
