"""Series that run side by side and share daily shocks, in analyses and in pilots."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from dependent_data import autoregression

from simstudy import Study, analyze, plan, run, scenarios
from simstudy.tables import read_table

IN_Z, DECLARED = "y ~ x | shop", "y ~ x | cluster(shop) + time(date)"


def shops(seed, count=5, days=40, memory=0.5, in_signal=0.0, effect=0.0):
    rng, (shop, day) = np.random.default_rng(seed), np.divmod(np.arange(count * days), days)
    x, y = (autoregression(memory)(rng, (count, days)).ravel() for _ in "xy")
    shocks = rng.normal(size=days)[day]
    x = x + in_signal * shocks
    y = y + effect * x + 1.5 * shocks + rng.normal(0, 2, count)[shop]
    date = pd.Timestamp("2024-03-04") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"date": date, "shop": [f"S{i}" for i in shop], "x": x, "y": y})


def with_weather(table, seed=0):
    weather = np.random.default_rng(seed).normal(size=len(table))
    return table.assign(weather=weather[pd.factorize(table.date)[0]])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("order", ["shop", "date", "y"])
def test_the_shops_and_dates_are_found_in_any_order(seed, order):
    table = read_table(shops(seed).sort_values(order, kind="stable"), IN_Z, "auto")
    assert (table.layout.cluster, table.layout.time) == ("shop", "date")
    assert table.formula.conditions == ("shop", "date")


@pytest.mark.parametrize("formula", [IN_Z, DECLARED])
@pytest.mark.parametrize(("count", "days", "memory"), [(2, 30, 0), (2, 90, 0.9), (3, 60, 0.5)])
def test_shocks_that_move_both_variables_are_no_link(formula, count, days, memory):
    tables = (shops(seed, count, days, memory, in_signal=1) for seed in range(10))
    assert sum(analyze(table, formula).pvalue[0] <= 0.05 for table in tables) <= 2


def test_with_no_memory_the_slope_is_that_of_two_way_fixed_effects():
    table = shops(1, memory=0, in_signal=1, effect=0.4)
    fitted = smf.ols("y ~ x + shop + C(date)", table).fit()
    assert analyze(table, IN_Z).estimate[0] == pytest.approx(fitted.params["x"], abs=0.02)


@pytest.mark.parametrize("formula", [IN_Z, DECLARED])
@pytest.mark.parametrize("seed", range(3))
def test_shocks_in_the_outcome_alone_leave_three_shops_their_power(formula, seed):
    assert analyze(shops(seed, 3, 100, memory=0, effect=0.4), formula).pvalue[0] < 0.01


def test_two_shops_with_their_dates_in_z_show_no_order():
    assert not analyze(shops(1, 2, 60, memory=0), f"{IN_Z} + C(date)").notes


def test_dates_of_under_a_month_go_by_their_own_name():
    tables = (read_table(shops(seed, 12, 20), DECLARED, "auto") for seed in range(6))
    assert {name for table in tables for name in table.factors} == {"date"}


def test_the_dates_of_a_pilot_make_no_groups():
    study = Study(scenarios.pilot(shops(1, 3, 60), IN_Z), "gcm_per_group", 360, 3)
    assert run(study, workers=0, progress=False).replicates().pvalue.notna().all()


@pytest.mark.parametrize("formula", [IN_Z, DECLARED])
@pytest.mark.parametrize("kept", [1, 0.8])
def test_a_long_panel_keeps_its_filter(formula, kept):
    table = shops(1, days=300, memory=0.9, in_signal=1).sample(frac=kept, random_state=1)
    found = analyze(table, formula, methods="gcm")
    # A filter for the true memory gives an error of 1 / sqrt(4 * 300), and none gives thrice that.
    assert found.se[0] < 0.05 and abs(found.estimate[0]) < 0.1


@pytest.mark.parametrize("formula", [IN_Z, f"{DECLARED} + shop + C(date)"])
def test_a_pilot_of_a_few_shops_gains_dates(formula):
    drawn = scenarios.pilot(shops(1), formula, effect=0.3).sample(600).to_frame()
    assert drawn.groupby("date", observed=True).shop.nunique().tolist() == [5] * 120
    fitted = smf.ols("y ~ x + shop + date", drawn).fit()
    assert fitted.resid.std() < 1.1 < 1.4 < drawn.groupby("shop", observed=True).y.std().min()


def test_a_pilot_of_many_shops_gains_shops():
    drawn = scenarios.pilot(shops(1, 20, 10), DECLARED).sample(600).to_frame()
    assert (drawn.shop.nunique(), drawn.date.nunique()) == (60, 10)


def test_a_pilot_of_a_common_signal_has_the_error_of_its_analysis():
    table, formula = with_weather(shops(1, 12)), DECLARED.replace("x", "weather")
    study = Study(scenarios.pilot(table, formula, effect=0), "gcm", len(table), 50)
    spread = run(study, workers=0, progress=False).replicates().estimate.std()
    assert spread == pytest.approx(1.5 / np.sqrt(40), rel=0.35)


def test_a_pilot_leaves_out_a_signal_that_its_dates_set_unless_it_is_named():
    table, formula = with_weather(shops(1, 12)), DECLARED.replace("x", "x + weather")
    usual = scenarios.pilot(table, formula)
    assert usual.layout.signal_names == ("x",) and "leaves out 'weather'" in " ".join(usual.notes)
    named = scenarios.pilot(table, formula, signal="x", signals=["weather"]).layout
    assert named.signal_names == ("x", "weather") and not named.conditions


def test_a_plan_leaves_a_derived_pattern_for_analyze_to_find():
    dates = pd.date_range("2019", periods=96, freq="MS")
    x, y = np.random.default_rng(1).normal(size=(2, 96)) + 4 * (dates.month == 12)
    table = pd.DataFrame({"date": dates, "x": x, "y": y})
    pilot = scenarios.pilot(table, "y ~ x | 1", effect=0.5)
    assert [column.derived for column in pilot.layout.conditions] == [True]
    text = plan(pilot, "gcm", precision=0.3, workers=0, progress=False).command
    assert "y ~ x | 1" in text and "declared" not in text
