"""The search for days of the month in a series with no dates."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from simstudy.learners.dependence.months import likely_months

LEVEL = -np.log(0.01)


@given(st.dates(pd.Timestamp("1990-01-01").date(), pd.Timestamp("2060-01-01").date()))
def test_paydays_get_places_of_their_own_wherever_the_series_begins(first):
    paid = pd.date_range(first, periods=800).day.isin([1, 15])
    series = np.array([paid, paid]) / np.sqrt(paid.mean())
    places, signal = likely_months(series - series.mean(), LEVEL)
    assert signal == 1
    assert len(set(places[paid])) == 2
    assert not set(places[paid]) & set(places[~paid])


def test_noise_seldom_shows_months():
    noise = np.random.default_rng(1).normal(size=(500, 2, 400))
    assert sum(likely_months(series, LEVEL) is not None for series in noise) <= 12
