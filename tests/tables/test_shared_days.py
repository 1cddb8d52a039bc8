"""Several rows a day, where the days themselves move both variables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from simstudy import analyze


def orders(seed, rows=8, shock=1.0, effect=0.0):
    rng, day = np.random.default_rng(seed), np.arange(60).repeat(rows)
    x, y = rng.normal(size=(2, len(day))) + rng.normal(0, shock, 60)[day]
    date = pd.Timestamp("2024-03-04") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"date": date, "x": x, "y": y + effect * x})


@pytest.mark.parametrize("formula", ["y ~ x | 1", "y ~ x | time(date)", "y ~ x | cluster(date)"])
@pytest.mark.parametrize("rows", [2, 8])
def test_they_are_no_link(formula, rows):
    assert sum(analyze(orders(seed, rows), formula).pvalue[0] > 0.05 for seed in range(32)) >= 28


def test_a_link_has_the_slope_within_days():
    table = orders(1, effect=0.4)
    within = smf.ols("y ~ x + C(date)", table).fit().params["x"]
    assert analyze(table, "y ~ x | 1").estimate[0] == pytest.approx(within, abs=0.03)


def test_a_signal_of_whole_days_keeps_its_link():
    table = orders(1, shock=0)
    weather = table.groupby("date").x.transform("first")
    found = analyze(table.assign(x=weather, y=table.y + weather), "y ~ x | 1")
    assert found.low[0] < weather.std() < found.high[0] and found.pvalue[0] < 1e-6


def test_shops_with_many_rows_a_day_keep_their_dates_when_sorted_by_shop():
    table = orders(1, 300).assign(shop=[*"ABC"] * 6000).sort_values("shop", kind="stable")
    found = analyze(table, "y ~ x | shop", "gcm")
    assert "differ by date" in " ".join(found.notes) and abs(found.estimate[0]) < 0.03
