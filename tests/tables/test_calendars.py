"""Days and periods that outcome and signal share."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from simstudy import analyze

DATES = pd.date_range("2023-01-01", periods=400)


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
    assert joined(found) == ["the turn of the month in date"]
    assert found.pvalue[0] > 0.05
    assert analyze(table, "y ~ x | time(date)", dependence="declared").pvalue[0] < 0.01


def test_a_plain_series_gains_no_factor():
    assert joined(analyze(series(0), "y ~ x | 1")) == []


def test_a_signal_that_the_calendar_sets_is_still_tested():
    weekend = DATES.day_of_week > 4
    table = series(2.0 * weekend + (DATES.day_of_week == 2)).assign(weekend=weekend)
    found = analyze(table, "y ~ x + weekend | time(date)", "gcm")
    assert joined(found) == []
    assert found.pvalue.notna().all()
