"""Signals that follow the week for part of a year, in a few series, or with many values."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from simstudy import analyze
from simstudy.tables import read_table
from simstudy.tables.courses import course_of

DATES = pd.date_range("2023-01-02", periods=365)
WEEKDAY, ROW = DATES.day_of_week.to_numpy(), np.arange(365)
PROMOTION = 1.0 * np.isin(WEEKDAY, [1, 3]) * (ROW > 182)
HOURS = np.array([8, 8, 8, 10, 10, 6, 4])[WEEKDAY]
SUMMER = DATES.month.isin([5, 6, 7, 8])
OWN_PATTERN = np.array([0.8, -0.6, 0, 0.7, 0.2, -0.9, 0.1])[WEEKDAY]


def year(x, expected, seed=1):
    noise = lfilter([0.87], [1, -0.5], np.random.default_rng(seed).normal(size=365))
    return pd.DataFrame({"y": expected + noise, "x": x, "date": DATES})


def searched(table, formula="y ~ x | time(date)"):
    return read_table(table, formula, "auto")


@pytest.mark.parametrize("seed", range(3))
def test_the_pattern_that_a_link_gives_the_outcome_is_no_shared_cycle(seed):
    found = searched(year(PROMOTION, PROMOTION, seed))
    assert not any("cycle" in name for name in found.factors)


def test_a_promotion_that_starts_late_is_in_every_stretch():
    stretches = searched(year(PROMOTION, 0)).recast_for(["x"]).cluster
    assert stretches[PROMOTION > 0].nunique() == stretches[ROW < 176].nunique() == 5


@pytest.mark.parametrize("formula", ["y ~ x | shop", "y ~ x | cluster(shop) + time(date)"])
def test_a_second_shop_does_not_hide_an_effect_of_weekends(formula):
    shops = [year(WEEKDAY > 4, 0.5 * (WEEKDAY > 4), i).assign(shop=f"S{i}") for i in range(2)]
    assert analyze(pd.concat(shops, ignore_index=True), formula, "gcm").pvalue[0] < 0.01


def test_the_summary_says_which_signals_are_tested_in_stretches():
    table = year(WEEKDAY > 4, 0).assign(heat=np.random.default_rng(2).normal(size=365))
    alone, beside = (analyze(table, f"y ~ {x} | time(date)", "gcm") for x in ("x", "x + heat"))
    assert "the 365 rows in 5 clusters by stretch of date." in alone.summary()
    assert "in order of date, but for x in 5 clusters by stretch of date." in beside.summary()


def test_a_weekly_signal_may_be_known_in_only_one_shop():
    shops = [year(PROMOTION, 0).assign(shop="a"), year(np.nan, 0, 2).assign(shop="b")]
    assert searched(pd.concat(shops), "y ~ x | cluster(shop) + time(date)").recasts


def test_four_shops_with_weeks_of_their_own_are_compared_with_each_other():
    own = [year(WEEKDAY > 4, np.roll(OWN_PATTERN, i), i) for i in range(4)]
    shops = pd.concat([table.assign(shop=f"S{i}") for i, table in enumerate(own)])
    found = searched(shops.assign(id=shops.shop), "y ~ x | shop + cluster(id) + time(date)")
    assert found.recast_for(["x"]).cluster.name == "id"


def test_hours_that_are_longer_in_summer_are_weekly():
    table = year(HOURS + SUMMER, (HOURS + SUMMER) / 4)
    assert analyze(table, "y ~ x | time(date)", "gcm").pvalue[0] < 0.001


@pytest.mark.parametrize("x", [PROMOTION, HOURS + SUMMER], ids=["promotion", "hours"])
def test_the_outcomes_own_week_is_no_link_to_a_signal_that_changes_its_week(x):
    found = analyze(year(x, OWN_PATTERN), "y ~ x | time(date)", "gcm")
    assert "joins Z" in found.notes[0] and found.pvalue[0] > 0.05


def test_a_cycle_that_all_but_sets_a_signal_is_not_shared_for_the_sake_of_its_ranks():
    heat = np.random.default_rng(2).normal(size=365)
    table = read_table(year(HOURS, 0.75 * HOURS + OWN_PATTERN).assign(heat=heat), "y ~ x | heat")
    assert course_of(table).shared_cycle() is None


@pytest.mark.parametrize("seed", range(3))
def test_the_bursts_of_a_log_are_no_days_of_the_month(seed):
    rng = np.random.default_rng(seed)
    minutes = np.rint(rng.exponential(np.where(rng.random(500) < 0.08, 2000, 10))).cumsum()
    fading = np.exp(-np.abs(minutes - minutes[:, None]) / 300) + np.eye(500) / 4
    y, x = rng.normal(size=(2, 500)) @ np.linalg.cholesky(fading).T
    table = pd.DataFrame({"y": y, "x": x, "date": DATES[0] + pd.to_timedelta(minutes, "min")})
    assert not searched(table).factors
