"""Fingerprints, their index and the join, against Python's own dictionaries."""

import numpy as np
import polars as pl
import pytest

from modelgate.engine.kernels import hashing
from modelgate.engine.kernels.hashing import Index, by_value, distinct, fingerprint
from modelgate.engine.local import full_join

RANDOM = np.random.default_rng(0)
NUMBERS = {
    "dense": RANDOM.integers(-50, 50, 5000),
    "sparse": RANDOM.integers(-(2**63), 2**63 - 1, 3000).repeat(2)[RANDOM.permutation(6000)],
    "runs": RANDOM.integers(300, size=500).repeat(10),
    "extremes": np.array([2**63 - 1, -(2**63), 0, 2**63 - 1, 1]),
    "top": np.array([2**63 - 1, 2**63 - 2]),
    "none": np.array([], dtype=np.int64),
}


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Int128, pl.String])
@pytest.mark.parametrize("name", NUMBERS)
def test_distinct_values_come_in_the_order_that_they_first_occur(name, dtype):
    column = pl.Series("key", NUMBERS[name]).cast(dtype)
    for values in (column, column.extend_constant(None, 2)):
        assert distinct(values.to_frame())["key"].to_list() == list(dict.fromkeys(values))


@pytest.mark.parametrize("known", NUMBERS)
def test_an_index_finds_what_a_dictionary_finds(known):
    places = {key: place for place, key in enumerate(dict.fromkeys(NUMBERS[known].tolist()))}
    wanted = np.concatenate(list(NUMBERS.values()))
    found = Index(np.array(list(places), dtype=np.int64)).find(wanted)
    assert found.tolist() == [places.get(key, -1) for key in wanted.tolist()]


def test_swapped_keys_and_missing_ones_differ():
    first, second = pl.Series([1, 2, None, 0, None]), pl.Series([2, 1, 0, None, None])
    assert len(set(fingerprint([first, second]))) == 5
    assert len(set(fingerprint([first.cast(pl.String), second.cast(pl.String)]))) == 5


def test_a_function_of_repeated_values_gives_every_row_its_own():
    texts = [" a", "b", None, "c "] * 2000
    stripped = by_value(lambda values: values.str.strip_chars(), pl.Series(texts))
    assert stripped.to_list() == ["a", "b", None, "c"] * 2000


@pytest.mark.parametrize("collide", [False, True])
def test_a_join_is_exact_even_if_fingerprints_collide(collide, monkeypatch):
    if collide:
        monkeypatch.setattr(hashing, "fingerprint", lambda columns: np.zeros(len(columns[0]), dtype=np.int64))
    left = pl.DataFrame({"id": ["c", "a", None, "x"], "score": [1, 2, 3, 4]})
    right = pl.DataFrame({"id": ["a", "b", "c"], "label": [10, 20, 30]})
    expected = [("c", 1, 30), ("a", 2, 10), (None, 3, None), ("x", 4, None), ("b", None, 20)]
    assert full_join(left, right, ["id"]).rows() == expected


def test_many_distinct_values_are_told_apart_even_if_their_leading_bits_are_alike(monkeypatch):
    monkeypatch.setattr(hashing, "_MOST_HASHED", 0)
    monkeypatch.setattr(hashing, "_MIXER", np.uint64(1))
    keys = NUMBERS["sparse"][:50].repeat(100)[RANDOM.permutation(5000)] + RANDOM.integers(40, size=5000)
    assert distinct(pl.DataFrame({"key": keys}))["key"].to_list() == list(dict.fromkeys(keys.tolist()))


def test_an_id_has_one_fingerprint_whether_it_is_a_number_or_its_digits():
    texts = ["7", "007", "-7", "7.0", "+7", "a", None, str(2**63), "7"]
    numbers = [7, -7, None, 2**63]
    columns = pl.Series(texts), pl.Series(numbers, dtype=pl.Int128), pl.Series(numbers[:3])
    prints = np.concatenate([hashing.id_fingerprint(column) for column in columns])
    spelled = np.array([str(value) for column in columns for value in column])
    assert ((prints[:, None] == prints) == (spelled[:, None] == spelled)).all()


@pytest.mark.parametrize(("share", "expected"), [(0.25, True), (0.3, False)])
def test_the_share_of_rows_that_repeat(share, expected):
    assert hashing.repeats([pl.Series(["a", "b", "a", "a"]), pl.Series([1, 1, 1, 2])], share) is expected
