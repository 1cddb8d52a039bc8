"""Signs of time that count only where a table has dates."""

import numpy as np
import pandas as pd
import pytest
from dependent_data import autoregression

from simstudy import analyze


def months(seed, step=0.0, rise=0.0, n=72):
    t = np.arange(n)
    y = step * (t >= 40) + rise * t / n + np.random.default_rng(seed).normal(size=n)
    dates = pd.date_range("2015", periods=n, freq="MS")
    return pd.DataFrame({"date": dates, "t": t, "after": 1 * (t >= 40), "y": y})


def test_a_trend_is_no_effect_of_a_flag_for_after():
    found = (analyze(months(seed, rise=1.5), "y ~ after | 1", "gcm") for seed in range(20))
    assert sum(one.pvalue[0] <= 0.05 for one in found) <= 2


@pytest.mark.parametrize("z", ["1", "t", "date"])
def test_an_interrupted_series_shows_its_step(z):
    found = analyze(months(1, step=6, rise=2), f"y ~ after | {z}", "gcm")
    assert 0 < found.low[0] < 6 < found.high[0]


def test_the_same_rows_with_no_dates_may_have_been_sorted():
    assert not analyze(months(1, step=1)[["after", "y"]], "y ~ after | 1", "gcm").notes


@pytest.mark.parametrize(("memory", "least", "most"), [(0.7, 24, 30), (0, 0, 2)])
def test_a_short_series_is_found_by_its_first_lags(memory, least, most):
    draws = autoregression(memory)(np.random.default_rng(1), (30, 2, 30))
    tables = (pd.DataFrame({"year": 1990 + np.arange(30), "x": x, "y": y}) for x, y in draws)
    assert least <= sum(bool(analyze(t, "y ~ x | 1", "gcm").notes) for t in tables) <= most


def test_a_trend_that_twelve_years_share_is_allowed_for():
    years, linked = np.arange(12), 0
    for seed in range(60):
        x, y = years / 3 + np.random.default_rng(seed).normal(size=(2, 12))
        table = pd.DataFrame({"year": 2010 + years, "x": x, "y": y})
        linked += analyze(table, "y ~ x | 1", "gcm").pvalue[0] < 0.05
    assert linked <= 8  # about 28 if the years are ignored


@pytest.mark.parametrize("doses", [np.arange(12), np.arange(12) // 3 * 3 + [0.1, -0.1, 0] * 4])
def test_a_few_doses_that_rise_with_the_date_keep_their_link(doses):
    y = doses + np.random.default_rng(1).normal(size=12)
    assert (
        analyze(pd.DataFrame({"day": range(12), "x": doses, "y": y}), "y ~ x | 1").pvalue[0] < 0.01
    )
