"""Pilots of designs in which the time or the period sets the signal, or series run side by side."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from simstudy import scenarios


def wandering(rng, *shape):
    return lfilter([0.7], [1, -0.7], rng.normal(size=shape)).ravel()


@pytest.mark.parametrize("seed", range(4))
def test_shops_with_the_same_dates_are_separate_series(seed):
    rng, (shop, day) = np.random.default_rng(seed), np.divmod(np.arange(225), 45)
    table = pd.DataFrame({"x": wandering(rng, 5, 45), "y": wandering(rng, 5, 45)})
    table["shop"] = np.array([*"ABCDE"])[shop]
    table["date"] = pd.Timestamp("2022") + pd.to_timedelta(day, "D")
    layout = scenarios.pilot(table, "y ~ x | shop").layout
    assert (layout.cluster, layout.time) == ("shop", "date")
