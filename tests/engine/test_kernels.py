"""The counting and sorting kernels, each against a plain version."""

import math
from collections import Counter

import numpy as np
import polars as pl
import pytest

from modelgate.engine.curve import Ordered, rank
from modelgate.engine.kernels import counting, signed_sums, sorted_rows, sorted_values, sorting, step_table
from modelgate.engine.local import LocalBatches
from modelgate.engine.ranks import signed_mean
from modelgate.engine.reducer import Engine
from modelgate.engine.rows import Batch
from modelgate.engine.terms import Column
from modelgate.engine.view import Selection

ROWS = 600
SCORES = {
    "distinct": lambda raw: raw,
    "ties": lambda raw: raw.round() + 0.0,
    "last bits": lambda raw: 0.5 + (raw * 8).round() * np.spacing(0.5),
    "constant": lambda raw: 0 * raw + 0.3,
}


@pytest.fixture
def random(monkeypatch):
    """Pieces are made tiny too, so that a few rows span many."""
    for module in (sorting, sorted_rows, signed_sums):
        monkeypatch.setattr(module, "PIECE", 8)
    return np.random.default_rng(0)


@pytest.mark.parametrize("cells", [1, 5, 50, 1000, 10**9])
def test_tallies_add_up_by_cell(random, cells):
    cell, values = random.integers(cells, size=ROWS), random.normal(size=ROWS)
    parts = [counting.tally(cell[part::3], cells, [None, values[part::3]]) for part in range(3)]
    present, (rows, sums) = counting.merge_tallies(parts, cells)
    assert list(zip(present, rows, strict=True)) == sorted(Counter(cell).items())
    assert sums == pytest.approx([values[cell == own].sum() for own in present])


@pytest.mark.parametrize("cells", [1, 7])
def test_adding_up_rows_flags_and_numbers(random, cells):
    cell, numbers = random.integers(cells, size=ROWS), random.normal(size=ROWS)
    for values in (None, numbers > 0, numbers):
        plain = np.ones(ROWS) if values is None else values
        expected = [plain[cell == own].sum() for own in range(cells)]
        assert counting.add_up(cell, cells, values, ROWS) == pytest.approx(expected)
    products = [(numbers * numbers[::-1])[cell == own].sum() for own in range(cells)]
    assert counting.add_products(cell, cells, numbers, numbers[::-1]) == pytest.approx(products)


@pytest.mark.parametrize("length", [0, 5, 4096, 10_000])
def test_dot(random, length):
    left, right = random.normal(size=(2, length))
    assert counting.dot(left, right) == pytest.approx(math.fsum(left * right))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bins", [1, 10, 49])
def test_bins_include_their_upper_edge(dtype, bins):
    edges = (np.arange(bins + 1) / bins).astype(dtype)
    scores = np.concatenate([edges, *(np.nextafter(edges, dtype(end)) for end in (0, 1))])
    expected = np.searchsorted(edges[1:], scores)
    assert counting.equal_width_bin(scores, bins).tolist() == expected.tolist()
    assert counting.bin_between(np.append(scores, [np.nan]), edges[1:]).tolist() == [*(expected + 1), 0]


@pytest.mark.parametrize(("low", "high"), [(-(2**63), 2**63 - 1), (2**52, 2**62), (0, 400)])
def test_sorting_and_finding_repeats(random, low, high):
    arrays = [random.integers(low, high, size) for size in (ROWS, 0, 20)]
    expected = [sorted(array) for array in arrays]
    twice = sorted(value for value, count in Counter(arrays[0]).items() if count > 1)
    assert sorting.repeated_values(arrays[0].copy()).tolist() == twice
    sorting.sort_all(arrays)
    assert [array.tolist() for array in arrays] == expected
    assert sorting.repeated_values(arrays[0]).tolist() == twice
    assert [sorting.without_repeats(own).tolist() for own in arrays] == [sorted(set(own)) for own in expected]


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("even", [False, True])
def test_sorting_within_groups(random, kind, even):
    keys = np.arange(ROWS) // 20 if even else np.sort(random.integers(40, size=ROWS))
    values = SCORES[kind](random.normal(size=ROWS))
    values[::7] = np.nan
    order = sorting.Runs(keys).by_descending(values)
    assert sorted(order) == list(range(ROWS))
    assert (keys[order] == keys).all()
    np.testing.assert_array_equal(values[order], values[np.lexsort((-values, keys))])


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("slices", [1, 3])
@pytest.mark.parametrize("by_value", [False, True])
def test_a_curve_has_the_weight_at_or_above_each_positive(random, kind, slices, by_value):
    part, label = random.integers(slices, size=ROWS), random.random(ROWS) < 0.4
    score = SCORES[kind](random.normal(size=ROWS))
    weight = np.ones(ROWS) if by_value else random.lognormal(size=ROWS)
    frame = pl.DataFrame({"part": part, "label": label, "score": score, "weight": weight})
    selection = Selection(
        LocalBatches.of([frame]), None, "part", slices, None if by_value else Column("weight")
    )
    sizes = np.bincount(2 * part + label).reshape(slices, 2)
    need = Ordered(selection, ((Column("label"), Column("score")),), False, sizes)
    sorter = sorted_values.ValueSorter(need) if by_value else sorted_rows.RowSorter(need, ROWS)
    sorter.partial(Batch(frame, 0))

    def table(steps):
        columns = np.broadcast_arrays(steps.slice, steps.score(), steps.tp, steps.fp, steps.tied)
        return np.transpose(columns)[steps.positive > 0]

    def plain(own, at):
        above = (part == own) & (score >= at)
        return [weight[above & rows].sum() for rows in (label, ~label, ~label & (score == at))]

    found = np.concatenate(sorter.finish(None).map(table))
    steps = sorted(set(zip(part[label], score[label], strict=True)), key=lambda step: (step[0], -step[1]))
    assert list(map(tuple, found[:, :2])) == steps
    assert found[:, 2:] == pytest.approx(np.array([plain(*step) for step in steps]))


def test_keys_rise_as_scores_fall():
    scores = np.array([np.inf, 1e300, 2, 0.5, 1e-300, 0.0, -0.0, -1e-300, -3, -np.inf])
    assert np.sign(np.diff(sorting.descending(scores, 40))).tolist() == [1, 1, 1, 1, 1, 0, 1, 1, 1]


def test_cuts_keep_ties_together():
    ordered = np.array([1, 1, 1, 2, 2, 5, 5, 5])
    assert sorting.cuts_between_runs(ordered, ordered[2::2]) == [0, 3, 5, 8]


def test_runs_agree_with_windows(random):
    keys, values = np.sort(random.integers(40, size=ROWS)), random.normal(size=ROWS)
    runs, value = sorting.Runs(keys), pl.col("value")
    plain = pl.DataFrame({"key": keys, "value": values}).select(
        group=pl.col("key").rle_id(),
        place=pl.int_range(pl.len()).over("key"),
        rises=(value < value.shift(-1)).fill_null(False).over("key"),
        total=value.sum().over("key"),
        positives=(value > 0).sum().over("key"),
    )
    sums = runs.sum(values)[runs.group], runs.count(values > 0)[runs.group]
    found = np.column_stack([runs.group, runs.place, runs.neighbours(np.less, values), *sums])
    assert found == pytest.approx(plain.to_numpy())


@pytest.mark.parametrize("scales", [[1], [1, 1, 1], [1e30, 1e-30, 1]])
def test_running_sums_start_again_in_each_slice_however_light_it_is(random, scales):
    parts = [scale * random.lognormal(size=50) for scale in scales]
    found = sorted_rows.running_sums(np.concatenate(parts), 50 * np.arange(len(parts)))
    np.testing.assert_allclose(found, np.concatenate([part.cumsum() for part in parts]), rtol=1e-11)


def scored_rows(random, kind, slices):
    frame = pl.DataFrame(
        {
            "part": random.integers(slices, size=ROWS),
            "label": random.random(ROWS) < 0.4,
            "score": SCORES[kind](random.normal(size=ROWS)),
            "weight": random.lognormal(size=ROWS),
            "value": random.normal(size=ROWS),
        }
    )
    return frame, Selection(
        LocalBatches.of([frame[:200], frame[200:]]), None, "part", slices, Column("weight")
    )


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("slices", [1, 3])
@pytest.mark.parametrize("with_values", [False, True])
def test_signed_sums_agree_with_comparing_every_pair(random, kind, slices, with_values):
    frame, selection = scored_rows(random, kind, slices)
    part, _, score, weight, value = (column.to_numpy() for column in frame)
    term = Engine().run(signed_mean(selection, Column("score"), Column("value") if with_values else None))
    weights = (part[:, None] == part) * weight
    signed = weights * np.sign(score[:, None] - score) * (value if with_values else 1)
    assert Batch(frame, 0).rows(selection)[term] == pytest.approx(signed.sum(axis=1) / weights.sum(axis=1))


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("slices", [1, 3])
def test_each_row_is_followed_to_its_place_on_the_curve(random, kind, slices):
    frame, selection = scored_rows(random, kind, slices)
    part, label, score, weight, _ = (column.to_numpy() for column in frame)
    curve = Engine().run(rank(selection, [(Column("label"), Column("score"))], follow=True)).curve
    # Each row gets the weight of the positives at or above its score.
    term = curve.by_row(lambda steps: [steps.tp, steps.tp, steps.tp - steps.positive])
    expected = ((part[:, None] == part) & (score[:, None] <= score)) @ (weight * label)
    assert Batch(frame, 0).rows(selection)[term] == pytest.approx(expected)


@pytest.mark.parametrize("kind", SCORES)
def test_a_step_table_gives_each_row_its_value_to_within_the_tolerance(random, kind, monkeypatch):
    monkeypatch.setattr(sorted_values, "FEWEST_ROWS_FOR_TABLE", 1)
    frame, weighted = scored_rows(random, kind, 1)
    selection, label, score = Selection(weighted.table), frame["label"].to_numpy(), frame["score"].to_numpy()
    curve = (
        Engine().run(rank(selection, [(Column("label"), Column("score"))], follow=True, roughly=True)).curve
    )
    # Each row gets minus the number of positives below its score.
    term = curve.by_row(lambda steps: [steps.tp - label.sum() - own for own in (0, 0, steps.positive)])
    assert isinstance(term, step_table.StepTable)
    expected = -((score[:, None] > score) @ (1.0 * label))
    allowed = step_table.TOLERANCE * np.sqrt(np.mean(expected**2))
    assert Batch(frame, 0).rows(selection)[term] == pytest.approx(expected, abs=allowed)
