"""Panels whose signal is set by a schedule or common to all, and trials of a few clusters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.signal import lfilter

from simstudy import analyze

STATE, YEAR = np.divmod(np.arange(20 * 6).repeat(5), 6)
STORE, WEEK = np.divmod(np.arange(12 * 50), 50)
PANEL = "y ~ x | cluster(store) + time(week)"


def laws(seed=1):
    rng = np.random.default_rng(seed)
    x = 1 * (rng.integers(1, 10, 20)[STATE] <= YEAR)
    y = 0.5 * x + rng.normal(size=20)[STATE] + rng.normal(size=6)[YEAR] + rng.normal(size=600)
    return pd.DataFrame({"y": y, "x": x, "state": STATE, "year": 2010 + YEAR})


def stores(course, effect=0.0, shocks=0.7, seed=1):
    rng = np.random.default_rng(seed)
    x = course(rng)[WEEK]
    shared = rng.normal(size=12)[STORE] + shocks * rng.normal(size=50)[WEEK]
    y = effect * x + shared + rng.normal(size=600)
    return pd.DataFrame({"y": y, "x": x, "store": STORE, "week": WEEK})


def weather(rng):
    return rng.normal(size=50)


@pytest.mark.parametrize("declared", ["", " + cluster(state)"])
def test_a_difference_in_differences_is_that_of_two_way_fixed_effects(declared):
    found = analyze(laws(), f"y ~ x | C(state) + C(year){declared}")
    fitted = smf.ols("y ~ x + C(state) + C(year)", laws()).fit()
    assert found.estimate[0] == pytest.approx(fitted.params["x"], abs=0.01)
    assert "20 clusters by state" in found.summary()


def test_a_law_in_a_short_uneven_panel_has_its_states_for_clusters():
    table = laws()[::5].sample(frac=0.7, random_state=1)
    found = analyze(table, "y ~ x | C(state) + C(year)")
    assert "clusters by state" in found.summary()


@pytest.mark.parametrize("unlabelled", [[], [50, 70, 149]])
def test_clinics_with_one_arm_and_one_number_each_are_clusters(unlabelled):
    rng = np.random.default_rng(4)
    table = pd.DataFrame({"x": STORE % 2, "w": rng.normal(size=12)[STORE], "clinic": 1.0 * STORE})
    table["y"], table.loc[unlabelled, "clinic"] = rng.normal(size=600), np.nan
    found = analyze(table, "y ~ x | w")
    assert "12 clusters by clinic" in found.summary() and found.pvalue[0] > 0.05


def test_two_groups_and_two_periods_need_their_subjects():
    table = laws().assign(arm=STATE % 2, post=1 * (YEAR > 2), x=STATE % 2 * (YEAR > 2))
    alone = analyze(table.drop(columns=["state", "year"]), "y ~ x | arm + post")
    assert "does not vary" in alone.error[0] and '"regression"' in " ".join(alone.notes)
    means = table.groupby(["arm", "post"]).y.mean().to_numpy()
    for declared in ("", " + cluster(subject)"):
        followed = analyze(table.assign(subject=STATE), f"y ~ x | arm + post{declared}", "gcm")
        assert followed.estimate[0] == pytest.approx(means @ [1, -1, -1, 1])


def test_a_signal_that_one_factor_sets_stays_undecided():
    found = analyze(laws().assign(x=STATE % 2), "y ~ x | C(state) + C(year) + cluster(state)")
    assert "does not vary" in found.error[0]


@pytest.mark.parametrize("formula", [PANEL, "y ~ x | cluster(store)"])
def test_shocks_to_all_stores_are_no_link_to_the_weather(formula):
    found = [analyze(stores(weather, seed=seed), formula, "gcm") for seed in range(20)]
    assert sum(one.pvalue[0] <= 0.05 for one in found) <= 3
    assert np.mean([one.se[0] for one in found]) == pytest.approx(0.107, rel=0.2)


def drifting(seed, drift=0.3):
    """A slow wave that all stores share, and no link."""
    rng = np.random.default_rng(seed)
    x = np.sin(2 * np.pi * (WEEK / rng.uniform(20, 70) + rng.random()))
    y = drift * lfilter([0.44], [1, -0.9], rng.normal(size=100))[50 + WEEK] + rng.normal(size=600)
    return pd.DataFrame({"y": y, "x": x, "store": STORE, "week": WEEK})


@pytest.mark.parametrize("formula", [PANEL, "y ~ x | C(store)"])
def test_a_drift_in_all_stores_is_no_link_to_a_smooth_signal(formula):
    assert sum(analyze(drifting(seed), formula, "gcm").pvalue[0] <= 0.05 for seed in range(30)) <= 3


def test_a_bend_in_the_link_to_a_smooth_signal_is_no_drift():
    table = drifting(1, drift=0).eval("y = y + 0.3 * x + 0.4 * x * x")
    assert analyze(table, "y ~ x | C(store)", "gcm").pvalue[0] < 0.01


def test_only_the_common_signal_is_tested_along_time():
    table = stores(weather).assign(price=np.random.default_rng(2).normal(size=600))
    summary = analyze(table, PANEL.replace("x", "price + x"), "gcm").summary()
    assert "12 clusters by store, each in order of week, but for x in order of week" in summary


def test_least_squares_takes_the_times_of_a_common_signal_for_clusters():
    table = stores(weather)
    found = analyze(table, PANEL, "regression")
    by_week = analyze(
        table, "y ~ x | C(store) + cluster(week)", "regression", dependence="declared"
    )
    assert found.pvalue[0] == pytest.approx(by_week.pvalue[0])


def test_a_long_table_of_few_times_keeps_them_all():
    rng, week = np.random.default_rng(1), np.arange(400_000) % 6
    table = pd.DataFrame({"y": rng.normal(size=len(week)), "x": week % 3, "week": week})
    assert analyze(table, "y ~ x | time(week)", dependence="declared").pvalue[0] > 0.05


def test_a_common_flag_for_weekends_keeps_its_power():
    rng, (store, day) = np.random.default_rng(1), np.divmod(np.arange(8 * 210), 210)
    y = (day % 7 > 4) + 0.5 * rng.normal(size=210)[day] + rng.normal(size=len(day))
    table = pd.DataFrame({"y": y, "x": day % 7 > 4, "store": store, "day": day})
    found = analyze(table, "y ~ x | cluster(store) + time(day)", "gcm")
    assert found.pvalue[0] < 0.01 and "by stretch of day" in found.summary()


@pytest.mark.parametrize("given", ["", "C(store) + "])
def test_a_growth_curve_has_the_error_of_the_subjects_own_slopes(given):
    table = stores(lambda rng: np.arange(50.0), 0.01, shocks=0)
    slopes = np.polyfit(np.arange(50), table.y.to_numpy().reshape(12, 50).T, 1)[0]
    found = analyze(table, f"y ~ x | {given}cluster(store) + time(week)", "gcm")
    assert found.se[0] == pytest.approx(slopes.std(ddof=1) / 12**0.5 * WEEK.std(), rel=0.2)


@pytest.mark.parametrize("arms", ["ab", "abc"])
def test_each_clusters_own_level_in_each_period_is_no_link(arms):
    rng, period = np.random.default_rng(1), WEEK // 17
    table = pd.DataFrame({"x": np.array([*arms])[STORE % len(arms)], "store": STORE, "z": period})
    outcomes = rng.normal(size=(30, 12, 3))[:, STORE, period] + rng.normal(size=(30, 600))
    found = (analyze(table.assign(y=y), "y ~ x | C(z) + cluster(store)") for y in outcomes)
    assert sum(one.pvalue[0] <= 0.05 for one in found) <= 4


def test_a_number_for_each_of_a_few_clinics_is_no_group():
    beds = np.random.default_rng(3).choice(np.arange(40, 300), 12, replace=False)
    table = stores(weather, shocks=0).assign(x=STORE % 2, beds=beds[STORE])
    found = analyze(table, "y ~ x | beds + cluster(store)", "gcm")
    fitted = smf.ols("y ~ x + beds", table).fit()
    assert found.estimate[0] == pytest.approx(fitted.params["x"])
    assert not found.notes
