"""mase on calendars of every kind, with and without gaps; and what else is particular to forecasts."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from utilsforecast import losses

from modelgate import PolicyError
from tests.helpers import by_slice, complaint, each, gate, offences, table

ROLES = {"series": "unique_id", "time": "ds", "target": "y"}
DAYS = pd.date_range("2026-01-01", periods=60)
HOURS = pd.date_range("2026-03-20", periods=400, freq="h", tz="Europe/Paris")
MONTHS = pd.date_range("2020-01-01", periods=60, freq="MS")
BUSINESS_DAYS = pd.bdate_range("2026-01-01", periods=60)
WEEKS = pd.date_range("2019-10-07", periods=130, freq="W-MON")


def digits(dates, spelling="%Y%m%d"):
    return dates.strftime(spelling).astype(int)


def panel(*calendars):
    random = np.random.default_rng(0)
    frame = pd.concat(pd.DataFrame({"unique_id": i, "ds": times}) for i, times in enumerate(calendars))
    y = random.gamma(5, 3, len(frame))
    return frame.assign(y=y, prediction=y + random.normal(0, 2, len(frame))).reset_index(drop=True)


def mase(data, *seasons, **settings):
    return gate(data, *(f"mase(season={season}) >= 0" for season in seasons), columns=ROLES, **settings)


def by_utilsforecast(frame, season, absent=()):
    """It skips the pairs that have a missing value, so absent rows are given to it as such."""
    gapped = pl.from_pandas(frame.assign(y=frame["y"].mask(frame.index.isin(absent))))
    return losses.mase(gapped, ["prediction"], season, gapped)["prediction"].mean()


@pytest.mark.parametrize(
    ("times", "seasons"),
    [
        (DAYS, (1, 2, 7)),
        (HOURS, (1, 24, 168)),
        (pd.date_range("2026-03-01", periods=60, tz="Europe/Paris"), (1, 7)),
        (MONTHS, (1, 3, 12)),
        (pd.date_range("2010-01-01", periods=60, freq="QE"), (1, 4)),
        (BUSINESS_DAYS, (1, 2, 5, 21)),
        (BUSINESS_DAYS.tz_localize("Asia/Tokyo"), (1, 5)),
        (DAYS[DAYS.day_of_week < 6], (6,)),
        (np.arange(0, 600, 10), (1, 7)),
        (MONTHS.year * 100 + MONTHS.month, (1, 3, 12)),
        (digits(WEEKS, "%G%V"), (1, 4, 52)),
        (MONTHS[::3].year * 10 + MONTHS[::3].quarter, (1, 4)),
        (digits(BUSINESS_DAYS), (1, 5, 21)),
        (digits(WEEKS), (4, 52)),
        (digits(MONTHS), (1, 12)),
        (BUSINESS_DAYS.as_unit("ms").astype("int64"), (1, 5)),
        ((BUSINESS_DAYS - DAYS[0]).days, (5,)),
        (np.arange(202590, 202650), (1, 12)),
        (DAYS - DAYS[0], (1, 7)),
    ],
    ids=[
        *("days", "hours", "local days", "months", "quarters", "business days", "local business days"),
        *("shut on Sundays", "steps", "numbered months", "numbered weeks", "numbered quarters"),
        *("business days in digits", "weeks in digits", "months in digits", "milliseconds"),
        *("numbered business days", "steps that look like weeks", "durations"),
    ],
)
@pytest.mark.parametrize("absent", [[], [10, 11, 25, 40, 70]], ids=["complete", "gaps"])
def test_mase_pairs_rows_by_time(times, seasons, absent):
    frame = panel(times, times[3:])
    report = mase(frame.drop(absent, errors="ignore").sample(frac=1, random_state=0), *seasons)
    assert each(report, "value") == approx([by_utilsforecast(frame, season, absent) for season in seasons])
    assert ("gaps in time" in str(report["notes"])) == bool(absent)


def test_each_series_has_its_own_calendar():
    frame = panel(DAYS, MONTHS, BUSINESS_DAYS, DAYS[::7], DAYS[2::7])
    assert each(mase(frame, 1, 2), "value") == approx(
        [by_utilsforecast(frame, 1), by_utilsforecast(frame, 2)]
    )


def test_opening_hours_make_a_day():
    hours = pd.date_range("2026-01-01", periods=240, freq="h")
    frame = panel(hours[hours.hour >= 8])
    assert each(mase(frame.drop([20, 70]), 16), "value") == approx([by_utilsforecast(frame, 16, [20, 70])])


def test_gaps_that_the_gate_makes_are_gaps_too():
    frame = panel(DAYS).assign(weekday=DAYS.day_of_week < 5)
    expected = {
        own: by_utilsforecast(frame, 7, frame.index[frame["weekday"] != own]) for own in (True, False)
    }
    sliced = gate(frame, {"check": "mase(season=7) >= 0", "by": "weekday"}, columns=ROLES)
    assert by_slice(sliced) == approx({"true": expected[True], "false": expected[False]})
    assert each(mase(frame, 7, where="weekday"), "value") == approx([expected[True]])
    unpredicted = frame.assign(prediction=frame["prediction"].mask(frame.index == 20))
    assert each(mase(unpredicted, 7, max_missing="5%"), "value") == approx([by_utilsforecast(frame, 7, [20])])


def test_the_change_across_a_gap_is_no_part_of_the_scale():
    days = [date(2026, 1, 5) + timedelta(day) for day in (0, 1, 3, 4)]
    data = {"unique_id": [0] * 4, "ds": days, "y": [1, 2, 50, 53], "prediction": [2, 3, 51, 54]}
    assert each(mase(data, 1, 2, 3, 5), "value") == approx([1 / 2, 1 / 48, 1 / 50, None])


def test_a_row_between_steps_does_not_set_the_step():
    frame = panel(WEEKS.insert(0, WEEKS[0] - pd.Timedelta(days=2)))
    error = (frame["y"] - frame["prediction"]).abs().mean()
    expected = [error / frame["y"][1:].diff(season).abs().mean() for season in (1, 4)]
    assert each(mase(frame, 1, 4), "value") == approx(expected)


def test_times_that_keep_to_no_step_give_no_value():
    seconds = np.random.default_rng(0).exponential(3600, 300).cumsum()
    assert each(mase(panel(DAYS[0] + pd.to_timedelta(seconds, "s")), 1), "status") == ["undefined"]


def test_times_too_close_to_tell_apart_give_no_value():
    assert each(mase(panel(pd.date_range("2026-01-01", periods=9, freq="ns")), 1), "status") == ["undefined"]


@pytest.mark.parametrize(
    "times", [["2020Q3", "2020Q4", "2021-Q1", "2021Q3"], ["2026-W52", "2026-W53", "2027-W01", "2027-W03"]]
)
def test_quarters_and_weeks_are_times(times):
    data = pl.DataFrame({"unique_id": 0, "ds": times, "y": [1, 2, 5, 50], "prediction": [2, 3, 6, 51]})
    assert each(mase(data.reverse(), 1), "value") == [0.5]
    assert offences(mase(data.with_columns(pl.col("ds").replace(times[1], "2020Q5")), 1)) == {"ds": [2]}


@pytest.mark.parametrize("times", [DAYS, DAYS - DAYS[0]], ids=["dates", "durations"])
def test_a_repeated_time_asks_for_the_whole_series(times):
    assert "series: [store, cutoff]" in complaint(mase(panel(times.repeat(2)), 1))


def test_a_duration_is_no_time_to_be_stale_by():
    assert "must be a time" in complaint(gate(panel(DAYS - DAYS[0]), "staleness <= 1d", columns=ROLES))


WEIGHED = table(
    "s t target prediction w",
    *[("a", 1, 1, 1, 3), ("a", 2, 2, 2, 3), ("a", 3, 3, 12, 0)],
    *[("b", 1, 1, 2, 1), ("b", 2, 3, 4, 1), ("b", 3, 5, 6, 1)],
    *[("flat", 1, 1, 9, 0), ("flat", 2, 1, 9, 0)],
)


def test_a_series_keeps_its_rows_of_weight_zero():
    report = gate(WEIGHED, "mase <= 1", "mae <= 1", columns={"series": "s", "time": "t", "weight": "w"})
    assert each(report, "value") == approx([(2 * 3 + 1 * 0.5) / 3, 3 / 9])
    assert "series whose weights are all 0 count for nothing: 1" in report["notes"]


def test_a_cluster_that_cuts_across_series_is_left_aside():
    frame = panel(DAYS, DAYS, DAYS)
    report = gate(frame, "mase >= 0", columns=ROLES | {"cluster": "ds"})
    assert each(report, "interval") == each(mase(frame, 1), "interval")
    assert "ignore `cluster`" in report["notes"][0]


def test_a_baselines_point_forecast_stands_only_for_the_median():
    data = table("target mid hi old", (5, 4, 8, 7), (9, 9, 10, 5))
    settings = {"columns": {"quantiles": {0.5: "mid", 0.9: "hi"}}, "baseline": {"prediction": "old"}}
    with pytest.raises(PolicyError, match=r"baseline: \{quantiles"):
        gate(data, "pinball(q=0.9) <= baseline", **settings)
    assert each(gate(data, "pinball(q=0.5) <= baseline", **settings), "reference") == [1.5]


def test_the_scale_can_come_from_the_training_period():
    frame = panel(DAYS, DAYS, DAYS).assign(old=lambda own: own["prediction"] + 1)
    train, test = frame[frame["ds"] < DAYS[50]], frame[(frame["ds"] >= DAYS[50]) & (frame["unique_id"] > 0)]
    expected = losses.mase(test, ["prediction", "old"], 7, train)
    # It holds no predictions, and has its series in another order and as text.
    given = {"drift_from": train[["unique_id", "ds", "y"]][::-1].astype({"unique_id": str})}
    rule = "mase(season=7, scale=reference) <= baseline"
    report = gate(test, rule, columns=ROLES, baseline={"prediction": "old"}, given=given)
    assert each(report, "value") + each(report, "reference") == approx(
        list(expected[["prediction", "old"]].mean())
    )


def test_a_series_without_a_scale_is_named():
    data = table(
        "s t target prediction", ("a", 5, 20, 22), ("a", 6, 20, 24), ("new", 5, 1, 2), ("new", 6, 2, 2)
    )
    train = table("s t target", ("a", 1, 10), ("a", 2, 14), ("a", 3, 10), ("a", 4, 20))
    options = {"columns": {"series": "s", "time": "t"}, "given": {"drift_from": train}}
    report = gate(data, {"check": "mase(scale=reference) < 1", "by": "s"}, **options)
    assert by_slice(report) == {"a": approx(3 / 6), "new": None}
    assert 'the series "new" has no scale: the reference lacks it' in by_slice(report, "reason")["new"]
    assert 'the series "a" has no scale' in each(gate(data, "mase < 1", **options), "reason")[0]
