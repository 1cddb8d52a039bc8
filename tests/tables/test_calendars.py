"""Days and periods that outcome and signal share."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from simstudy import analyze
from simstudy.learners.dependence.cycles import likeliest_cycle
from simstudy.learners.dependence.edges import with_fitted_edges
from simstudy.learners.dependence.rhythms import Period
from simstudy.scenarios import pilot

DATES = pd.date_range("2023-01-01", periods=400)
ROW = np.arange(400)


def series(pattern):
    rng = np.random.default_rng(1)
    y, x = pattern + lfilter([1], [1, -0.5], rng.normal(size=(2, 400)))
    return pd.DataFrame({"y": y, "x": x, "date": DATES.strftime("%Y-%m-%d")})


def joined(analysis):
    return [
        note.split(" differ by ")[1].split(",")[0] for note in analysis.notes if "joins Z" in note
    ]


def test_shocks_to_a_whole_panel_are_taken_out_as_if_the_year_were_named():
    rng = np.random.default_rng(2)
    firm, year = np.divmod(np.arange(400), 20)
    by_firm, by_year = rng.normal(size=(2, 2, 20))
    y, x = by_firm[:, firm] + by_year[:, year] + rng.normal(size=(2, 400))
    table = pd.DataFrame({"y": y, "x": x, "firm": firm, "year": 2000 + year})
    found = analyze(table, "y ~ x | cluster(firm) + time(year)", "gcm")
    named = analyze(
        table.assign(period=year), "y ~ x | C(period) + cluster(firm) + time(year)", "gcm"
    )
    assert (joined(found), joined(named)) == (["year"], [])
    assert found.pvalue[0] == pytest.approx(named.pvalue[0])


def test_a_rush_at_month_ends_is_no_link():
    table = series(3.0 * (DATES.days_in_month - DATES.day < 3))
    found = analyze(table, "y ~ x | 1")
    assert len(joined(found)) == 1 and "of the month" in joined(found)[0]
    assert found.pvalue[0] > 0.05
    assert analyze(table, "y ~ x | time(date)", dependence="declared").pvalue[0] < 0.01


@pytest.mark.parametrize(
    ("pattern", "length"),
    [
        (DATES.days_in_month - DATES.day < 3, "30."),
        (DATES.day.isin([1, 15]), "30.4 rows"),
        (ROW % 23.7 < 1, "23.7 rows"),
        (np.resize(np.delete(np.arange(500) % 5 == 0, [31, 92, 93, 188, 251, 330]), 400), ""),
    ],
)
def test_a_pulse_that_recurs_is_no_link_though_no_dates_name_it(pattern, length):
    table = series(3.0 * pattern).drop(columns="date")
    found = analyze(table, "y ~ x | 1", "gcm")
    [name] = joined(found)
    assert name.startswith(f"the place in a cycle of {length}")
    named = analyze(table.assign(pulse=pattern, t=ROW), "y ~ x | pulse + time(t)", "gcm")
    assert found.statistic[0] == pytest.approx(named.statistic[0], abs=0.7)


def test_a_cycle_is_followed_beyond_the_rows_that_were_searched():
    dates = pd.date_range("2000-01-01", periods=9000)
    y, x = 3.0 * (dates.days_in_month - dates.day < 3) + np.random.default_rng(1).normal(
        size=(2, 9000)
    )
    found = analyze(pd.DataFrame({"y": y, "x": x}), "y ~ x | 1", "gcm")
    assert joined(found)[0].startswith("the place in a cycle of 3") and found.pvalue[0] > 0.01


@pytest.mark.parametrize("seed", range(4))
def test_a_long_steady_cycle_gets_no_slips_from_the_noise(seed):
    rng, hour = np.random.default_rng(seed), np.arange(20_000)
    daily = np.sin(2 * np.pi * hour / 24 + rng.uniform(0, 6, (2, 1)))
    values = 0.4 * (daily + (hour % 168 >= 120)) + rng.normal(size=daily.shape)
    cycle = likeliest_cycle(values, [Period(168.0, 1, True)], None)
    assert np.array_equal(cycle.places, hour % 168)


def test_lots_of_one_size_are_taken_out_as_if_they_were_named():
    rng, lot = np.random.default_rng(1), (ROW + 7) // 25
    y, x = rng.normal(size=(2, 17))[:, lot] + rng.normal(size=(2, 400))
    table = pd.DataFrame({"y": y, "x": x})
    found = analyze(table, "y ~ x | 1", "gcm")
    named = analyze(table.assign(lot=lot), "y ~ x | C(lot)", "gcm")
    assert joined(found) == ["the lot of 25 rows"]
    assert found.pvalue[0] == pytest.approx(named.pvalue[0])


def test_holidays_that_come_every_year_are_no_link():
    dates = pd.date_range("2021-01-01", periods=1095)
    holiday = dates.strftime("%m-%d").isin(["01-06", "03-17", "05-09", "07-04", "10-12", "12-25"])
    y, x = 4.0 * holiday + np.random.default_rng(1).normal(size=(2, 1095))
    found = analyze(pd.DataFrame({"y": y, "x": x, "date": dates}), "y ~ x | 1", "gcm")
    assert joined(found) == ["some days of the year in date"] and found.pvalue[0] > 0.05


DAYS = pd.date_range("2021-01-01", periods=1095)
WORKING = DAYS[DAYS.day_of_week < 5].delete(np.arange(7, 780, 29))
WEEKS, MONTHS = DAYS[::7], pd.date_range("2019-01-01", periods=48, freq="MS")
QUARTERS = pd.date_range("2015-01-01", periods=32, freq="QS")
FRIDAY = DAYS.day_of_week == 4
PAYDAY = ((DAYS.day == 25) & (DAYS.day_of_week < 5)) | (FRIDAY & DAYS.day.isin([23, 24]))
EASTERS = pd.to_datetime(["2021-04-04", "2022-04-17", "2023-04-09"])


def peaking(times, peak, rise=0):
    noise = np.random.default_rng(1).normal(size=(2, len(peak)))
    y, x = 4.0 * peak + np.linspace(0, rise, len(peak)) + noise
    return pd.DataFrame({"y": y, "x": x, "period": times})


def around(dates, first, last):
    return DAYS.isin((np.array(dates, "M8[D]")[:, None] + np.arange(first, last + 1)).ravel())


# The last Saturdays of January.
YEAR_ENDS = np.array(["2021-01-30", "2022-01-29", "2023-01-28"], "M8[D]")
PERIOD_ENDS = (YEAR_ENDS[:, None] + 7 * np.cumsum([0, *[4, 4, 5] * 4][:-1])).ravel()


@pytest.mark.parametrize(
    ("times", "peak", "part"),
    [
        (WEEKS, (WEEKS.month == 12) & (WEEKS.day > 10), "of the year"),
        (MONTHS, MONTHS.month == 12, "months of the year"),
        (100 * MONTHS.year + MONTHS.month, MONTHS.month == 12, "times of the year"),
        (QUARTERS.to_period("Q").astype(str), QUARTERS.quarter == 4, "times of the year"),
        (DAYS, PAYDAY, "dates moved to a working day"),
        (DAYS, FRIDAY & (DAYS.days_in_month - DAYS.day < 7), "weekdays of the month"),
        (WORKING, WORKING.month != np.roll(WORKING.month, -1), "working days of the month"),
        (DAYS, FRIDAY & (DAYS.month == 11) & DAYS.day.isin(range(23, 30)), ""),
        (DAYS, DAYS.isin(EASTERS) | DAYS.isin(EASTERS + pd.Timedelta(days=1)), "Easter"),
        # The Chinese New Year, Diwali and Ramadan.
        (DAYS, around(["2021-02-12", "2022-02-01", "2023-01-22"], -1, 5), "lun"),
        (DAYS, around(["2021-11-04", "2022-10-24", "2023-11-12"], -2, 2), "lunisolar"),
        (DAYS, around(["2021-05-13", "2022-05-02", "2023-04-21"], -30, -1), "lunar"),
        (DAYS, around(PERIOD_ENDS, -1, 0), "accounting period"),
    ],
)
def test_a_peak_of_the_calendar_is_taken_out_as_if_it_were_named(times, peak, part):
    table = peaking(times, peak)
    found = analyze(table, "y ~ x | 1", "gcm")
    named = analyze(table.assign(peak=peak), "y ~ x | peak", "gcm", dependence="declared")
    [name] = joined(found)
    assert part in name
    assert found.statistic[0] == pytest.approx(named.statistic[0], abs=0.4)


def test_peaks_are_found_in_a_table_that_was_sorted_by_the_outcome():
    table = peaking(MONTHS, MONTHS.month == 12).sort_values("y")
    assert joined(analyze(table, "y ~ x | 1", "gcm")) == ["some months of the year in period"]


def test_a_drift_that_peaks_hid_is_allowed_for():
    found = analyze(peaking(MONTHS, 2 * (MONTHS.month == 12), rise=5), "y ~ x | 1", "gcm")
    assert "are close in 'period'" in found.notes[0] and found.pvalue[0] > 0.05


def test_a_promotion_on_most_paydays_keeps_its_effect():
    rng = np.random.default_rng(1)
    promotion = PAYDAY & (rng.random(len(DAYS)) < 0.9)
    table = pd.DataFrame({"y": promotion + rng.normal(size=len(DAYS)), "x": promotion, "day": DAYS})
    found = analyze(table, "y ~ x | 1", "gcm")
    assert not any(name.startswith("some") for name in joined(found)) and found.pvalue[0] < 0.001


@pytest.mark.parametrize("shape", [lambda v: v, lambda v: 1.0 * (v > 1.9), np.exp])
def test_linked_independent_rows_seldom_gain_a_factor(shape):
    x, noise = np.random.default_rng(1).normal(size=(2, 12, 400))
    tables = (
        pd.DataFrame({"x": a, "y": b, "date": DATES})
        for a, b in zip(shape(x), shape(x + noise / 2), strict=True)
    )
    assert sum(bool(joined(analyze(table, "y ~ x | 1", "gcm"))) for table in tables) <= 1


def test_a_series_that_was_sorted_by_group_is_tested_in_stretches():
    rng = np.random.default_rng(1)
    y, x = rng.normal(size=(2, 400)).cumsum(axis=1)
    table = pd.DataFrame({"y": y, "x": x, "line": rng.choice(["a", "b", "c"], 400)})
    found = analyze(table.sort_values("line", kind="stable"), "y ~ x | line", "gcm")
    assert "sorted by 'line'" in found.notes[-1] and "in 6 clusters" in found.summary()
    in_runs = analyze(table.assign(line=np.sort(table.line)), "y ~ x | line", "gcm")
    assert len(in_runs.notes) == 1


def test_sorting_each_subjects_rows_by_the_outcome_makes_no_cycle():
    x, noise = np.random.default_rng(1).normal(size=(2, 400))
    table = pd.DataFrame({"y": 0.3 * x + noise, "x": x, "subject_id": ROW // 5})
    assert analyze(table.sort_values(["subject_id", "y"]), "y ~ x | 1", "gcm").notes == ()


def test_a_plain_series_gains_no_factor():
    assert joined(analyze(series(0), "y ~ x | 1")) == []


def test_a_signal_that_the_calendar_sets_is_still_tested(tmp_path):
    weekend = DATES.day_of_week > 4
    table = series(2.0 * weekend + (DATES.day_of_week == 2)).assign(weekend=weekend)
    found = analyze(table, "y ~ x + weekend | time(date)", out=tmp_path / "report")
    alone = analyze(table, "y ~ weekend | time(date)")
    assert (joined(found), joined(alone)) == (["the day of the week in date"], [])
    assert found.pvalue[0] > 0.05 and found.pvalue[1] == pytest.approx(alone.pvalue[0])


PEAKS = 0.75 * (DATES.day == 15) + 0.5 * (DATES.day_of_week == 5)


@pytest.mark.parametrize("name", ["weekday", "weekend"])
def test_a_signal_that_the_calendar_sets_keeps_its_link_beside_one_that_shares_peaks(name):
    table = peaking(DATES, PEAKS).assign(weekday=DATES.day_name(), weekend=DATES.day_of_week > 4)
    found = analyze(table, f"y ~ x + {name} | 1")
    assert found.pvalue[0] > 0.05 and found.pvalue[1] < 1e-4
    assert "fortnight" not in found.summary()


def test_a_drift_is_still_allowed_for_beside_a_signal_that_is_spared():
    table = series(4 * PEAKS).assign(weekend=DATES.day_of_week > 4)
    found = analyze(table, "y ~ x + weekend | 1", "gcm")
    assert "are close in 'date'" in found.notes[0] and "but not for weekend" in found.notes[-2]


def test_a_signal_of_the_day_is_not_spared_in_a_table_of_six_weeks():
    rng, day = np.random.default_rng(1), ROW[:210] // 5
    weekend = 3.0 * (DATES[day].day_of_week > 4)
    y, x = weekend + rng.normal(size=(2, 210))
    table = pd.DataFrame({"y": y, "x": x, "heat": weekend + rng.normal(size=42)[day]})
    found = analyze(table.assign(date=DATES[day]), "y ~ x + heat | time(date)", "gcm")
    assert joined(found) and not any("but not for" in note for note in found.notes)


@pytest.mark.parametrize("order", [ROW, np.random.default_rng(1).permutation(400)])
def test_rows_with_no_date_are_left_out_only_if_a_pattern_of_dates_joins(order):
    dates = DATES.where(ROW % 20 != 13)
    table = peaking(dates, PEAKS).iloc[order]
    found, dated = (analyze(rows, "y ~ x | 1", "gcm") for rows in (table, table.dropna()))
    assert any(note.startswith("Left out 20 rows with no 'period'") for note in found.notes)
    assert found.statistic[0] == pytest.approx(dated.statistic[0], abs=0.2)
    assert analyze(peaking(dates, 0 * PEAKS).iloc[order], "y ~ x | 1", "gcm").notes == ()


@pytest.mark.parametrize("day", [ROW // 2, 2 * ROW // 3])
def test_a_date_that_is_written_once_for_a_run_of_rows_places_them_all(day):
    table = peaking(DATES[day], PEAKS[day])
    headed = table.assign(period=table.period.mask(table.period.duplicated()))
    found, full = (analyze(rows, "y ~ x | 1", "gcm") for rows in (headed, table))
    assert joined(found) and found.notes == full.notes and found.pvalue[0] == full.pvalue[0]


def test_a_signal_that_copies_the_outcome_shares_no_cycle_with_it():
    for y in np.random.default_rng(1).normal(size=(6, 300)):
        assert analyze(pd.DataFrame({"y": y, "x": 3 * y + 1}), "y ~ x | 1", "gcm").notes == ()


def test_the_edges_of_a_feast_that_is_a_day_off_are_found_in_a_wandering_series():
    marked, peak = ROW % 100 // 5 == 4, np.isin(ROW, np.r_[20:25, 121:126, 219:224, 320:324])
    walks = np.random.default_rng(1).normal(size=(2, 400)).cumsum(axis=1)
    assert np.array_equal(with_fitted_edges(marked, walks - walks.mean() + 6 * peak, 2), peak)


def test_times_with_offsets_from_utc_keep_their_local_hours():
    times = pd.date_range("2021-03-20", periods=400, freq="h", tz="Europe/Berlin")
    text = [time.isoformat(timespec="minutes") for time in times]
    written, typed = (
        analyze(peaking(t, times.hour == 8), "y ~ x | 1", "gcm") for t in (text, times)
    )
    assert joined(written) == ["the hour in period"] and written.pvalue[0] == typed.pvalue[0]


@pytest.mark.parametrize(
    ("zone", "start", "region"),
    [
        ("Europe/Berlin", "2021-03-20", "European"),
        ("America/Chicago", "2022-10-28", "American"),
        ("Australia/Sydney", "2023-03-25", "Australian"),
    ],
)
def test_a_log_in_utc_finds_peaks_that_follow_summer_time(zone, start, region):
    times = pd.date_range(start, periods=400, freq="h", tz=zone)
    found = analyze(peaking(times.tz_convert("UTC"), times.hour == 8), "y ~ x | 1", "gcm")
    assert joined(found) == [f"the hour in period put forward during {region} summer time"]
    assert found.pvalue[0] > 0.01


def test_a_factor_that_was_found_splits_none_of_the_groups():
    group = np.random.default_rng(2).integers(3, size=400)
    table = peaking(DATES, DATES.day_of_week.to_numpy() / 8).assign(group=group)
    table["y"] += 0.4 * (group - 1) * table.x
    found = analyze(table, "y ~ x | C(group)", "gcm_per_group")
    assert joined(found) and found.pvalue[0] < 0.001


@pytest.mark.parametrize("formula", ["y ~ x + weekend | 1", "y ~ weekend | time(date)"])
def test_a_flag_for_weekends_keeps_its_power_in_a_series(formula):
    weekend = DATES.day_of_week > 4
    table = series(0).assign(weekend=weekend)
    linked = table.assign(y=table.y + 0.7 * weekend)
    assert analyze(linked, formula, "gcm").pvalue.iloc[-1] < 0.01


def test_a_steep_trend_neither_makes_nor_hides_an_effect_of_weekends():
    table = series(ROW / 10).assign(weekend=DATES.day_of_week > 4)
    linked = table.assign(y=table.y + table.weekend)
    without, found = (analyze(rows, "y ~ weekend | 1").pvalue[0] for rows in (table, linked))
    assert without > 0.05 and found < 0.01


def weekends(effect, holidays=(), memory=0.8):
    flag = (DATES.day_of_week > 4) | np.isin(ROW, holidays)
    noise = lfilter([1], [1, -memory], np.random.default_rng(3).normal(size=400))
    return pd.DataFrame({"y": effect * flag + noise, "weekend": flag, "date": DATES})


@pytest.mark.parametrize("kind", ["timestamp[ns]", "timestamp[s, tz=UTC]", "date32"])
def test_dates_held_by_arrow_are_read_like_any_others(kind):
    table = weekends(1)
    arrow = table.convert_dtypes(dtype_backend="pyarrow").astype({"date": f"{kind}[pyarrow]"})
    found, plain = (analyze(rows, "y ~ weekend | 1", "gcm") for rows in (arrow, table))
    assert found.pvalue[0] == plain.pvalue[0]


@pytest.mark.parametrize("seed", range(4))
def test_a_level_for_each_day_of_orders_is_no_effect_of_weekends(seed):
    rng, day = np.random.default_rng(seed), ROW.repeat(4)
    table = weekends(0).iloc[day].assign(y=2 * rng.normal(size=400)[day] + rng.normal(size=1600))
    assert analyze(table, "y ~ weekend | 1", "omnibus").pvalue[0] > 0.05


@pytest.mark.parametrize(
    "table",
    [
        weekends(1).assign(date=DATES.where(ROW != 6)),
        weekends(1).assign(date=DATES.where(ROW != 6)).sample(frac=1, random_state=1),
        weekends(1, holidays=[1, 96, 99, 120, 148, 184, 246, 326, 358, 359]),
        weekends(1).drop(columns="date").assign(day=ROW),
        weekends(1).drop(columns="date", index=100),
    ],
    ids=["an empty date", "shuffled", "holidays", "numbered days", "no time and a lost row"],
)
def test_a_weekly_signal_is_known_by_its_own_values(table):
    found = analyze(table, "y ~ weekend | 1", "gcm")
    assert "A weekly pattern" in found.notes[-1] and found.pvalue[0] < 0.01


@pytest.mark.parametrize("signal", [ROW // 50 % 2, ROW % 2, np.isin(ROW, [7, 14]), ROW % 7])
def test_held_alternating_and_rare_signals_and_seven_treatments_are_not_weekly(signal):
    table = weekends(0).drop(columns="date").assign(x=signal)
    assert not any("weekly" in note for note in analyze(table, "y ~ x | 1", "gcm").notes)


def test_a_pilot_keeps_an_outcome_that_wanders_beside_a_weekly_signal():
    assert (
        pilot(weekends(0), "y ~ weekend | 1", effect=0).sample(1000).to_frame().y.autocorr() > 0.6
    )


def test_a_log_that_changes_its_offset_keeps_its_hourly_peak():
    times = pd.date_range("2023-05-10", periods=400, freq="h", tz="UTC")
    local = times.tz_convert("Europe/Berlin")
    written = [one.isoformat() for one in (*times[:200], *local[200:])]
    found = analyze(peaking(times, local.hour == 8).assign(period=written), "y ~ x | 1", "gcm")
    assert joined(found) == ["the hour in period at one offset from UTC"]
    assert found.pvalue[0] > 0.01


def test_a_log_and_the_people_in_it_may_change_their_clocks_on_different_days():
    times = pd.date_range("2023-03-06", periods=800, freq="h", tz="Europe/Berlin")
    written = [one.isoformat() for one in times.tz_convert("America/New_York")]
    found = analyze(peaking(times, times.hour == 8).assign(period=written), "y ~ x | 1", "gcm")
    assert "European summer time" in joined(found)[0] and found.pvalue[0] > 0.01


@pytest.mark.parametrize("seasons", [0, 1])
def test_monthly_rows_find_the_month_of_the_chinese_new_year(seasons):
    months = pd.date_range("2012-01-01", periods=144, freq="MS")
    peak = months.month == np.repeat([1, 2, 1, 2, 2, 1, 2, 2, 1, 2, 2, 1], 12)
    found = analyze(peaking(months, peak + seasons * (ROW[:144] % 3) / 4), "y ~ x | 1", "gcm")
    assert "lunisolar" in " ".join(found.notes) and found.pvalue[0] > 0.01


def test_a_link_that_bends_is_seldom_taken_for_peaks():
    def has_a_pattern(seed):
        x, noise = np.random.default_rng(seed).normal(size=(2, 600))
        notes = analyze(pd.DataFrame({"x": x, "y": x**2 + noise}), "y ~ x | 1").notes
        return any("joins Z" in note for note in notes)

    assert sum(map(has_a_pattern, range(60))) <= 6
