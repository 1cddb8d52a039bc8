"""Smooth seasons that outcome and signal share, and calendars of days that have several rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from simstudy import analyze

ROWS_A_TURN = {"D": 365.25, "7D": 52.18, "MS": 12, "15min": 96}


def seasonal(step, turns, seed=1, effect=0.0, second=0.0):
    rng, n = np.random.default_rng(seed), round(turns * ROWS_A_TURN[step])
    angle = 2 * np.pi * np.arange(n) / ROWS_A_TURN[step]
    wave = np.sin(angle) + second * np.cos(2 * angle)
    x = 4 * wave + lfilter([1], [1, -0.5], rng.normal(size=n))
    y = effect * x - 2 * wave + rng.normal(size=n)
    return pd.DataFrame({"y": y, "x": x, "date": pd.date_range("2021-03-01", periods=n, freq=step)})


def joined(analysis):
    return [
        note.split(" by ")[1].split(" joins")[0] for note in analysis.notes if "joins Z" in note
    ]


def covers(analysis, effect):
    """With intervals half as wide again, so that chance alone seldom fails a table."""
    return abs(analysis.estimate[0] - effect) < 0.75 * (analysis.high[0] - analysis.low[0])


@pytest.mark.parametrize(
    ("step", "turns", "unit"),
    [("D", 1, "year"), ("D", 2, "year"), ("7D", 3, "year"), ("MS", 6, "year"), ("15min", 5, "day")],
)
def test_a_smooth_season_joins_as_a_wave_and_leaves_a_link_its_power(step, turns, unit):
    null, linked = (seasonal(step, turns, effect=effect, second=0.4) for effect in (0, 1))
    found = analyze(null, "y ~ x | time(date)", "gcm")
    assert joined(found) == [f"the time of {unit} in date, so a smooth wave"] and covers(found, 0)
    found = analyze(linked, "y ~ x | time(date)", "gcm")
    assert found.pvalue[0] < 0.01 and found.estimate[0] > 0


def test_a_yes_no_signal_shows_its_season_in_a_year_and_a_half():
    tables = (seasonal("7D", 1.5, seed) for seed in range(6))
    cuts = np.random.default_rng(9).normal(0, 2.5, 78)
    found = (analyze(table.assign(x=1 * (table.x > cuts)), "y ~ x | 1", "gcm") for table in tables)
    assert sum("the time of year in date, so a smooth wave" in joined(one) for one in found) >= 5


def test_the_summary_names_a_wave_once():
    summary = analyze(seasonal("7D", 3, effect=1, second=0.4), "y ~ x | 1", "gcm").summary()
    assert "once the time of year in date is known" in summary and "sine" not in summary


def test_a_season_is_found_with_no_dates():
    found = analyze(seasonal("7D", 3).drop(columns="date"), "y ~ x | 1", "gcm")
    assert joined(found)[0].startswith("the place in a wave of 52") and covers(found, 0)


def test_a_peak_on_top_of_a_season_is_found_with_no_dates():
    table = seasonal("7D", 4, seed=2)
    table.loc[table.date.dt.day_of_year > 351, ["y", "x"]] += 4
    found = analyze(table.drop(columns="date"), "y ~ x | 1", "gcm")
    assert joined(found)[1].startswith("some places in a wave of 52") and covers(found, 0)


def peaked(period, turns, seed, wave=1.5, peaks=(0.0,), width=1 / 12):
    """No dates, and no link."""
    rng, n = np.random.default_rng(seed), round(period * turns)
    phase = (np.arange(n) + rng.integers(round(period)) + 0.01) / period
    shared = wave * np.sin(2 * np.pi * (phase + rng.random()))
    shared += 3 * sum((phase - start) % 1 < width for start in peaks)
    y, x = shared + lfilter([0.87], [1, -0.5], rng.normal(size=(2, n)))
    return pd.DataFrame({"y": y, "x": x})


@pytest.mark.parametrize(
    ("period", "turns", "shape"),
    [
        (12, 4, {"peaks": (0, 1 / 3)}),
        (12, 4, {"wave": 0}),
        (4, 10, {"width": 1 / 4}),
        (52.18, 3, {"wave": 0}),
        (52.18, 3, {"peaks": (0, 0.4), "width": 2 / 52}),
    ],
)
def test_peaks_that_come_a_few_times_are_no_link_with_no_dates(period, turns, shape):
    tables = (peaked(period, turns, seed, **shape) for seed in range(15))
    assert sum(analyze(table, "y ~ x | 1", "gcm").pvalue[0] <= 0.05 for table in tables) <= 2


def test_a_rough_period_gives_way_to_a_usual_one():
    names = (joined(analyze(peaked(52.18, 3, seed), "y ~ x | 1", "gcm"))[0] for seed in range(8))
    assert sum("wave of 52 " in name or "wave of 52.2 " in name for name in names) >= 7


def test_doses_that_take_turns_are_no_season():
    dose = np.arange(48) % 6
    table = pd.DataFrame({"x": dose, "y": 3 * (dose == 2) + np.random.default_rng(1).random(48)})
    assert not joined(analyze(table, "y ~ x | 1"))


def test_what_the_users_months_leave_of_a_season_is_taken_out():
    table = seasonal("D", 3).assign(month=lambda rows: rows.date.dt.month)
    found = analyze(table, "y ~ x | C(month) + time(date)", "gcm")
    assert joined(found) == ["the time of year in date, so a smooth wave"] and covers(found, 0)


@pytest.mark.parametrize("days", [range(352, 366), range(152, 244)], ids=["peak", "whole summer"])
def test_steps_on_top_of_a_season_are_no_link(days):
    table = seasonal("D", 3)
    table.loc[table.date.dt.day_of_year.isin(days), ["y", "x"]] += 3
    found = analyze(table, "y ~ x | time(date)", "gcm")
    assert any("wave" in name for name in joined(found)) and covers(found, 0)


def test_a_signal_that_is_the_season_itself_is_tested_without_it():
    table = seasonal("D", 2).assign(daylight=np.sin(2 * np.pi * np.arange(730) / 365.25))
    found = analyze(table, "y ~ x + daylight | time(date)", "gcm")
    assert "but not for daylight" in found.notes[0] and found.pvalue.notna().all()


def test_a_signal_with_gaps_gets_its_season():
    table = seasonal("D", 2)
    table.loc[::9, "x"] = np.nan
    found = analyze(table, "y ~ x | time(date)", "gcm")
    assert joined(found) == ["the time of year in date, so a smooth wave"] and covers(found, 0)


def test_a_season_that_was_found_splits_none_of_the_groups():
    table = seasonal("D", 2).assign(shop=np.random.default_rng(2).integers(3, size=730))
    found = analyze(table, "y ~ x | C(shop) + time(date)", "gcm_per_group")
    assert joined(found) and found.pvalue[0] > 0.01


def test_random_walks_seldom_pass_for_waves():
    walks = np.random.default_rng(1).normal(size=(20, 2, 400)).cumsum(axis=2)
    dates = pd.date_range("2021-03-01", periods=400)
    tables = (pd.DataFrame({"y": y, "x": x, "date": dates}) for y, x in walks)
    names = (name for table in tables for name in joined(analyze(table, "y ~ x | 1", "gcm")))
    assert sum("wave" in name for name in names) <= 1


def sales(seed, weekends=0.0):
    """Each day has a level of its own, and some have a promotion, more often at busy weekends."""
    rng, dates = np.random.default_rng(seed), pd.date_range("2022-03-07", periods=90)
    busy, day = weekends * (dates.day_of_week > 4), np.arange(90).repeat(rng.poisson(8, 90) + 1)
    y = (busy + rng.normal(0, 0.4, 90))[day] + rng.normal(size=len(day))
    promotion = rng.random(90) < 0.3 + busy / 2
    return pd.DataFrame({"y": y, "x": promotion[day], "date": dates[day]})


def test_days_with_levels_of_their_own_are_no_calendar():
    found = (joined(analyze(sales(seed), "y ~ x | time(date)", "gcm")) for seed in range(20))
    assert sum(map(bool, found)) <= 2


def test_weekends_are_still_found_among_such_days():
    found = analyze(sales(1, weekends=1), "y ~ x | time(date)", "gcm")
    assert joined(found) == ["the day of the week in date, so this factor"]


def test_a_peak_in_the_trough_of_a_wave_is_not_taken_for_a_shorter_cycle():
    months, wrong, in_time = np.arange(48), 0, 0
    season = 1.5 * np.sin(np.pi * months / 6) + 3 * (months % 12 == 9)
    for seed in range(60):
        x, y = season + lfilter([0.87], [1, -0.5], np.random.default_rng(seed).normal(size=(2, 48)))
        notes = " ".join(analyze(pd.DataFrame({"x": x, "y": y}), "y ~ x | 1", "gcm").notes)
        wrong += "of 4 rows" in notes or "of 6 rows" in notes
        in_time += "follow each other" in notes
    assert wrong <= 1 and in_time >= 50


@pytest.mark.parametrize(
    ("step", "season", "turns"),
    [("D", [0, 0, 0, 0, 1, 2, 2], 4), ("MS", [-2, -2, 0, 0, 1, 0, -2, -3, 1, 1, 2, 4], 2)],
)
def test_a_season_that_a_short_series_shares_is_seldom_called_a_link(step, season, turns):
    shared, linked = np.tile(season, turns), 0
    dates = pd.date_range("2024", periods=len(shared), freq=step)
    for seed in range(50):
        x, y = shared + np.random.default_rng(seed).normal(size=(2, len(shared)))
        table = pd.DataFrame({"x": x, "y": y, "date": dates})
        linked += analyze(table, "y ~ x | 1", "gcm").pvalue[0] < 0.05
    assert linked <= 7  # half or more if the season is ignored
