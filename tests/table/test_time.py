import time
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest

import modelgate
from modelgate import PolicyError
from tests.helpers import by_slice, complaint, each, gate, offences, table, write

NOW = "2026-06-15T12:00:00Z"
HOUR = 3600


def timed(data, *checks, now=NOW, given=None, columns=None, **settings):
    options = {"now": now, **(given or {})}
    return gate(data, *checks, columns={"time": "t", **(columns or {})}, given=options, **settings)


def age(values, **settings):
    return each(timed({"t": values}, "staleness <= 1d", **settings), "value")[0]


@pytest.fixture
def in_auckland(monkeypatch):
    monkeypatch.setenv("TZ", "Pacific/Auckland")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    "text",
    [
        "2026-06-15T09:00:00Z",
        "2026-06-15T09:00:00",
        "2026-06-15 09:00:00",
        "2026-06-15T09:00",
        "2026-06-15T09:00Z",
        "2026-06-15T09:00:00.000Z",
        "2026-06-15T09:00:00.000000000",
        "2026-06-15T11:00:00+02:00",
        "2026-06-15T14:30:00+0530",
        "2026-06-15 04:00:00-05",
        "2026-06-14T23:00:00-10:00",
        "2026-06-15 09:00:00 UTC",
        "2026-06-15 11:00:00 +0200",
        "20260615T090000Z",
        " 2026-06-15T09:00:00Z ",
    ],
)
def test_iso_spellings_may_be_mixed_in_one_column(text):
    assert age(["2026-01-01", text, "2026-02-01T00:00:00+01:00"]) == 3 * HOUR


@pytest.mark.parametrize(
    "text",
    ["01/02/2026", "01-02-2026", "01-02-26", "25-06-14", "2026-02-30", "June 1", "1781514000"],
)
def test_other_spellings_are_refused_with_the_way_out(text):
    report = timed({"t": ["2026-06-15", text]}, "staleness <= 1d")
    assert offences(report) == {"t": [2]}
    assert "time_format" in complaint(report)


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("15/06/2026 09:00", "%d/%m/%Y %H:%M"),
        ("06/15/26 11:00 +0200", "%m/%d/%y %H:%M %z"),
        ("1781514000", "%s"),
        (1781514000, "%s"),
    ],
)
def test_a_time_format(text, spelling):
    assert age([text], read={"time_format": spelling}) == 3 * HOUR


def test_a_number_is_not_taken_for_a_time():
    assert "t" in offences(timed({"t": [20260615]}, "staleness <= 1d"))


@pytest.mark.usefixtures("in_auckland")
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_stored_times_are_utc_whatever_the_machines_zone(unit):
    plain = pl.Series([datetime(2026, 6, 15, 9)]).dt.cast_time_unit(unit)
    zoned = plain.dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
    assert [age(plain), age(zoned), age(plain.dt.date())] == [3 * HOUR, 3 * HOUR, 12 * HOUR]


@pytest.mark.usefixtures("in_auckland")
@pytest.mark.parametrize(
    "now",
    [
        "2026-06-15 12:00",
        "2026-06-15T14:00:00+02:00",
        datetime(2026, 6, 15, 12),
        datetime(2026, 6, 15, 7, tzinfo=timezone(timedelta(hours=-5))),
    ],
    ids=str,
)
def test_now_is_utc_unless_it_says_otherwise(now):
    assert age(["2026-06-15T09:00:00"], now=now) == 3 * HOUR


def test_now_must_be_a_time():
    with pytest.raises(PolicyError, match="now"):
        age(["2026-06-15"], now="yesterday")


def test_now_defaults_to_the_clock():
    assert age([datetime.now(UTC) - timedelta(days=2)], now=None) == pytest.approx(48 * HOUR, abs=HOUR)


def test_a_row_far_in_the_future_cannot_hide_a_stalled_feed():
    assert offences(timed({"t": ["2026-01-01", "2062-01-01"]}, "staleness <= 1d")) == {"t": [2]}
    assert age(["2026-06-15T12:05:00"]) == 0


def test_staleness_finds_the_one_stalled_feed():
    data = table("t feed", ("2026-06-15", "web"), ("2026-06-01", "web"), ("2026-06-01", "app"))
    report = timed(data, {"check": "staleness <= 26h", "by": "feed"})
    assert by_slice(report, "status") == {"app": "fail", "web": "pass"}


@pytest.mark.parametrize(
    ("period", "names"),
    [
        ("day", ["2024-12-30", "2025-04-01"]),
        ("week", ["2025-W01", "2025-W14"]),
        ("month", ["2024-12", "2025-04"]),
        ("quarter", ["2024-Q4", "2025-Q2"]),
        ("year", ["2024", "2025"]),
    ],
)
def test_calendar_slices_are_in_utc(period, names):
    data = {"at": ["2025-03-31T23:30:00-01:00", "2024-12-30", None]}
    report = gate(data, {"check": "rows >= 1", "by": f"{period}(at)"})
    assert each(report, "slice") == [{f"{period}(at)": name} for name in [*names, None]]


def test_a_calendar_slice_refuses_what_is_no_time():
    assert offences(gate({"at": ["2026-01-01", "3/4/2026"]}, {"check": "rows >= 1", "by": "day(at)"})) == {
        "at": [2]
    }


FEED = table(
    "t label prediction",
    *[("2026-05-01", 1, 0), ("2026-06-08T11:59:59", 1, 0), ("2026-06-08T12:00:00", 1, 1)],
    *[("2026-06-10", 0, 0), ("2026-06-15", None, 1)],
)


def test_last_counts_back_from_now():
    check = {"check": "recall >= 0.9", "last": "7d"}
    assert each(timed(FEED.head(4), check), "rows") == [2]
    assert each(timed(FEED.head(4), check, now="2026-09-01"), "status") == ["undefined"]


def test_a_row_with_no_time_cannot_slip_out_of_a_window():
    data = FEED.head(4).with_columns(pl.col("t").replace("2026-05-01", None))
    assert offences(timed(data, {"check": "recall >= 0.9", "last": "7d"})) == {"t": [1]}


def test_only_young_rows_may_lack_a_label():
    report = timed(FEED, "recall >= 0.3", label_delay="2d")
    assert (report["rows"], report["pending"], report["missing"], each(report, "rows")) == (4, 1, 0, [4])
    assert offences(timed(FEED, "recall >= 0.3", label_delay="2h")) == {"label": [5]}


@pytest.mark.parametrize("blank", [None, ""])
def test_a_blank_class_name_is_pending(blank):
    data = table("t label prediction", ("2026-05-01", "y", "y"), ("2026-05-01", "n", "n"), (NOW, blank, "y"))
    assert timed(data, "recall >= 1", label_delay="2d", positive="y")["pending"] == 1


def test_checks_that_need_no_label_read_pending_rows():
    report = timed(FEED, "recall >= 0.3", "selection_rate >= 0.1", "staleness <= 1d", label_delay="2d")
    assert each(report, "rows") == [4, 5, 5]


def test_pending_rows_are_no_evidence():
    assert each(timed(FEED, "recall >= 0.3", "rows >= 5", label_delay="2d"), "status") == ["pass", "fail"]
    assert each(timed(FEED.tail(1), "fn <= 0", label_delay="2d"), "status") == ["undefined"]


def test_a_period_with_only_pending_rows_is_no_slice_yet():
    report = timed(FEED, {"check": "accuracy >= 0", "by": "day(t)"}, label_delay="2d")
    assert "2026-06-15" not in by_slice(report)


def test_young_rows_may_be_absent_from_the_labels_table(tmp_path):
    data = FEED.with_row_index("k").drop("label")
    labels = write(tmp_path / "truth.csv", "k,label", "0,1", "1,1", "2,1", "3,0")
    options = {"columns": {"id": "k"}, "given": {"labels": labels}}
    assert timed(data, "recall >= 0.3", label_delay="2d", **options)["pending"] == 1
    assert offences(timed(data, "recall >= 0.3", label_delay="2h", **options)) == {"k": [5]}


def test_a_window_needs_the_time_role():
    with pytest.raises(PolicyError, match="time"):
        gate(FEED, {"check": "recall >= 0.9", "last": "7d"})


def test_a_time_that_passed_through_sql_is_not_parsed_twice(tmp_path):
    data = write(tmp_path / "p.csv", "sent,seen", "14/06/2026,", "01/06/2026,15/06/2026")
    report = timed(
        data, "staleness <= 1d", derive={"t": "coalesce(seen, sent)"}, read={"time_format": "%d/%m/%Y"}
    )
    assert each(report, "value") == [12 * HOUR]


@pytest.mark.parametrize("settings", [{}, {"read": {"time_format": "%Y-%m"}}])
def test_a_month_is_its_first_day(settings):
    assert age(["2026-06"], **settings) == (14 * 24 + 12) * HOUR


@pytest.mark.parametrize(
    ("check", "settings"),
    [({"check": "mape <= 0.1", "where": "target > 0"}, {}), ("mape <= 0.1", {"where": "target > 0"})],
    ids=["on the check", "at the top"],
)
def test_a_filter_on_the_truth_leaves_pending_rows_pending(check, settings):
    data = table("t target prediction", ("2026-01-01", 1, 1), ("2026-01-01", 2, 2), (NOW, None, 1))
    report = timed(data, check, label_delay="2d", **settings)
    assert (report["verdict"], report["rows"], report["pending"]) == ("pass", 2, 1)


def test_labels_that_come_early_are_not_a_fair_sample():
    settled = [("2026-01-01", 1, 1)] * 4 + [("2026-01-01", 0, 1)] * 6 + [("2026-01-01", 0, 0)]
    young = [("2026-06-14", 1, 1)] * 4 + [("2026-06-14", None, 1)] * 6
    report = timed(table("t label prediction", *settled, *young), "precision >= 0.45", label_delay="14d")
    assert (each(report, "value"), each(report, "rows"), report["pending"]) == ([0.4], [11], 10)


def test_a_window_of_labelled_rows_ends_where_the_labels_are_due():
    rows = [
        ("2026-05-24", 1, 0),
        ("2026-05-26", 1, 1),
        ("2026-05-31", 0, 0),
        ("2026-06-02", 1, 0),
        (NOW, None, 1),
    ]
    check = {"check": ["recall >= 1", "rows >= 1", "selection_rate >= 1"], "last": "7d"}
    report = timed(table("t label prediction", *rows), check, label_delay="14d")
    assert (each(report, "value"), each(report, "rows")) == ([1, 2, 1], [2, 2, 1])


def test_a_slice_that_the_window_leaves_empty_is_named():
    data = table("t g", *(("2026-01-01", g) for g in ("stalled", "live", "other")), ("2026-06-14", "live"))
    check = {"check": "rows <= 9", "last": "10d", "where": "g <> 'other'"}
    (note,) = timed(data, {**check, "by": "g"})["notes"]
    assert ("in the last 10d" in note, note.split(": ")[-1]) == (True, "stalled")
    assert timed(data, {**check, "by": "month(t)"})["notes"] == []


@pytest.mark.parametrize("per_second", [10**3, 10**6, 10**9])
def test_epoch_times_as_pandas_writes_them_to_json(tmp_path, per_second):
    (path := tmp_path / "p.json").write_text(f'{{"t":{{"0":{1781514000 * per_second}}}}}')
    assert each(timed(path, "staleness <= 1d"), "value") == [3 * HOUR]


@pytest.mark.parametrize("number", [2026061509, 202606150900, 20260615090000, 20260615090000000])
def test_the_digits_of_a_date_are_no_epoch_time(number):
    assert offences(timed({"t": [1781514000000, number]}, "staleness <= 1d")) == {"t": [2]}


def test_epoch_nanoseconds_put_rows_in_order():
    hours = range(100)
    table = {"target": list(hours), "prediction": [hour + hour % 2 for hour in hours]}
    table["t"] = [(1_767_225_600 + 3600 * hour) * 10**9 for hour in hours]

    assert modelgate.check(
        table, {"columns": {"time": "t"}, "confidence": 0.95, "checks": ["mae <= 5"]}
    ).passed
