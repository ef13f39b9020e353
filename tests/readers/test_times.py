from datetime import date, datetime

import polars as pl
import pytest

from modelgate.errors import Example
from modelgate.readers.delimited import Delimited
from modelgate.readers.times import as_seconds, as_times
from tests.readers.tables import batches, cells, error

JAN_2, JAN_31 = datetime(2026, 1, 2), datetime(2026, 1, 31)


@pytest.fixture(params=["csv", "a part a row", "text", "categories"])
def column(request, save, tmp_path):
    def make(*values):
        if request.param == "csv":
            return save("k;t\n" + "".join(f"a;{value}\n" for value in values))
        if request.param == "a part a row":
            return [save(f"k;t\na;{value}\n", f"{at}.csv") for at, value in enumerate(values)]
        return pl.DataFrame({"t": values}).cast(pl.String if request.param == "text" else pl.Categorical)

    return make


@pytest.mark.parametrize(
    "written",
    [
        ("2026-01-02", "2026-01-31T01:00+01:00"),
        ("2026/01/02", "2026/1/31"),
        ("2026-1-2", "2026.01.31"),
        ("Jan 2, 2026", "January 31st 2026"),
        ("02-Jan-2026", "31-JAN-2026"),
        ("2 January 2026", "Sat, 31 Jan 2026 00:00:00 GMT"),
        ("02.01.2026", "31.01.2026"),
        ("1/2/2026", "1/31/2026 12:00 AM"),
        ("1/2/26", "1/31/26"),
        ("02/01/2026", "31/01/2026 2:00 +0200"),
    ],
    ids=str,
)
def test_a_spelling_with_one_reading(column, written):
    assert cells(column(*written, " NA", ""), "t:time") == [JAN_2, JAN_31, None, None]


@pytest.mark.parametrize(
    ("clock", "meant"),
    [("9:30 AM", (9, 30)), ("12:05 pm", (12, 5)), ("9:30:15\u202fPM", (21, 30, 15)), ("23:59", (23, 59))],
)
def test_a_time_of_day(column, clock, meant):
    assert cells(column(f"1/31/2026 {clock}"), "t:time") == [datetime(2026, 1, 31, *meant)]


@pytest.mark.parametrize(
    "written",
    [
        ("01/02/2026", "03/04/2026"),
        ("31/01/2026", "01/31/2026"),
        ("31/01/26", "30/01/26"),
        ("31-Jan-26",),
        ("01/02/2026", "31.01.2026"),
    ],
    ids=str,
)
def test_two_readings_are_refused(column, written):
    found = error(column(*written), "t:time")
    assert "read.time_format" in found.hint
    assert found.examples[0] == Example(1, written[0])


@pytest.mark.parametrize(
    "odd", ["soon", "31.02.2026", "31.01.2026 13:00 AM", "31.01.2026 9:30 EST", "1/31/55"]
)
def test_a_cell_that_is_no_time_is_left_for_the_contract(save, odd):
    path = save(f"k;t\na;02.01.2026\na;{odd}\na;31.01.2026\na;\n")
    found = cells(path, "t:time")
    assert found == ["2026-01-02T00:00:00", odd, "2026-01-31T00:00:00", None]
    assert as_seconds(pl.Series(found), None).is_nan().to_list() == [False, True, False, None]


def test_a_stated_format_is_not_mixed_with_another_order(save):
    found = cells(save("t\n02/01/2026\n01/31/2026\n"), "t:time", time_format="%d/%m/%Y")
    assert found == ["2026-01-02T00:00:00", "01/31/2026"]


def test_iso_times_are_read_in_one_pass(save, monkeypatch):
    passes, read = [], Delimited.read
    monkeypatch.setattr(Delimited, "read", lambda *given: passes.append(1) or read(*given))
    cells(save("t\n2026-01-02\n2026-02-30\nsoon\n"), "t:time")
    assert len(passes) == 1


def test_other_types_come_as_stored_and_no_rows_are_times(save):
    assert cells({"t": [date(2026, 1, 2)]}, "t:time") == [date(2026, 1, 2)]
    assert cells({"t": [20260102]}, "t:time") == [20260102]
    assert batches(save("t\n"), "t:time")[0].dtypes == [pl.Datetime("us")]


def test_computed_text_never_settles_day_and_month():
    text = pl.Series(["Jan 2, 2026", "31/01/2026", "soon", None])
    assert as_times(text, None).to_list() == [JAN_2, None, None, None]
    assert as_times(text, "%d/%m/%Y").to_list() == [JAN_2, JAN_31, None, None]


def test_a_column_of_no_stated_kind_gets_iso_text(save):
    path = save("t\n2.1.2026 13:05\n31.1.2026\n")
    assert cells(path, "t:auto") == ["2026-01-02 13:05:00", "2026-01-31"]
    assert cells(path, "t:auto", types={"t": "text"}) == ["2.1.2026 13:05", "31.1.2026"]
    path = save("t\n01/02/2026\n")
    assert "read.time_format" in error(path, "t:auto").hint
    assert error(path, "t:auto", time_format="%Y-%m-%d").examples == (Example(1, "01/02/2026"),)
    assert cells(path, "t:auto", time_format="%d/%m/%Y") == ["2026-02-01"]
    assert cells(save("t\n1.2.10\n"), "t:auto") == ["1.2.10"]
