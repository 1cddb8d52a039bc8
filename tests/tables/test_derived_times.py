"""Times that are spread over several columns, or hidden by a time of day."""

import numpy as np
import pandas as pd
import pytest
from dependent_data import autoregression

from simstudy import Study, analyze, plan, run, scenarios

PLAIN = "y ~ x | 1"
COLUMNS = {
    "MS": {"year": lambda d: d.year, "month": lambda d: d.month},
    "ME": {"Fiscal Year": lambda d: d.year, "MONTH": lambda d: d.month_name()},
    "QS": {"yr": lambda d: d.year, "quarter": lambda d: "Q" + d.quarter.astype(str)},
    "W-MON": {"year": lambda d: d.isocalendar().year, "week_no": lambda d: d.isocalendar().week},
    "D": {"day": lambda d: d.day, "month": lambda d: d.month, "year": lambda d: d.year},
}


def panel(seed, step="D", count=12, times=60):
    rng, (shop, time) = np.random.default_rng(seed), np.divmod(np.arange(count * times), times)
    x, y = rng.normal(size=(2, len(shop))) + rng.normal(size=times)[time]
    date = pd.date_range("2020-11-20", periods=times, freq=step)[time]
    return pd.DataFrame({"date": date, "shop": [f"S{i}" for i in shop], "x": x, "y": y})


def in_columns(table, step):
    parts = {name: part(table.date.dt) for name, part in COLUMNS[step].items()}
    return table.drop(columns="date").assign(**parts)


def stamped(table, hours=12):
    seconds = np.random.default_rng(0).integers(hours * 3600, size=len(table))
    return table.assign(date=table.date + pd.to_timedelta(seconds, "s"))


def same(one, other):
    columns = ["estimate", "se", "pvalue"]
    return np.allclose(one[columns].to_numpy(float), other[columns].to_numpy(float), rtol=1e-6)


@pytest.mark.parametrize("step", COLUMNS)
def test_several_columns_give_the_result_of_one(step):
    table = panel(1, step)
    assert same(analyze(in_columns(table, step), PLAIN), analyze(table, PLAIN))


def test_they_are_no_signals_and_the_advice_can_be_followed():
    table = in_columns(panel(1).drop(columns="shop"), "D")
    found = analyze(table, "y ~ . | 1", "gcm")
    assert [*found.signal] == ["x"] and "add time() of a column of those dates" in found.notes[0]


def test_a_month_that_is_tested_stays_a_signal():
    found = analyze(in_columns(panel(1, "MS"), "MS"), "y ~ x + month | 1", "gcm")
    assert [*found.signal] == ["x", "month"] and found.pvalue.notna().all()
    assert found.estimate[0] == pytest.approx(analyze(panel(1, "MS"), PLAIN).estimate[0], abs=1e-3)


def test_the_years_of_daily_dates_may_have_shocks():
    table = stamped(panel(1, "YS", 15, 20), 24 * 360).drop(columns="shop")
    found = analyze(in_columns(table, "D"), PLAIN, "gcm")
    assert "differ by year, so" in " ".join(found.notes) and found.low[0] < 0 < found.high[0]


def test_a_plan_prints_a_command_that_names_only_real_columns():
    x, y = autoregression(0.8)(np.random.default_rng(1), (2, 72))
    table = in_columns(panel(1, "MS", 1, 72).assign(x=x, y=y).drop(columns="shop"), "MS")
    found = plan(scenarios.pilot(table, PLAIN, effect=0.5), "gcm", precision=0.3, workers=0)
    assert found.command.endswith('data.csv "y ~ x | 1" --method gcm')


def test_days_that_no_month_has_are_no_dates():
    table = in_columns(panel(1), "D").assign(day=31)
    assert "+ day" not in " ".join(analyze(table, PLAIN, "gcm").notes)


@pytest.mark.parametrize("formula", [PLAIN, "y ~ x | cluster(shop) + time(date)"])
@pytest.mark.parametrize(("step", "hours"), [("D", 3), ("MS", 24 * 25), ("YS", 24 * 300)])
def test_a_stamped_panel_gives_the_result_of_its_periods(formula, step, hours):
    table = panel(1, step)
    assert same(analyze(stamped(table, hours), formula), analyze(table, formula))


@pytest.mark.parametrize("formula", [PLAIN, "y ~ x | time(date)"])
def test_the_shared_days_of_a_log_are_no_link(formula):
    logs = (stamped(panel(seed, count=6)).drop(columns="shop") for seed in range(10))
    found = [analyze(log.sort_values("date"), formula) for log in logs]
    assert all("differ by the day in date" in " ".join(one.notes) for one in found)
    assert sum(one.pvalue[0] > 0.05 for one in found) >= 8


def test_a_smooth_hourly_series_is_not_cut_into_days():
    def notes(seed):
        x, y = autoregression(0.8)(np.random.default_rng(seed), (2, 480))
        table = pd.DataFrame({"at": pd.date_range("2024", periods=480, freq="h"), "x": x, "y": y})
        return " ".join(analyze(table, PLAIN, "gcm").notes)

    assert sum("the day in" in notes(seed) for seed in range(12)) <= 1


def test_a_longer_pilot_of_a_log_has_the_error_of_a_longer_log():
    short, long = (stamped(panel(1, "D", 6, days)).drop(columns="shop") for days in (40, 160))
    study = Study(scenarios.pilot(short, PLAIN, effect=0), "gcm", len(long), 60)
    estimates = run(study, workers=0, progress=False).replicates().estimate
    assert estimates.std() == pytest.approx(analyze(long, PLAIN).se[0], rel=0.3)
