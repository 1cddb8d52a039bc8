"""Unused columns that look like a time or a cluster, in tables of independent rows."""

import numpy as np
import pandas as pd
import pytest

from simstudy import analyze

RNG = np.random.default_rng(1)
ARM, AGE, NOISE = RNG.permutation(200) % 2, RNG.uniform(18, 80, 200), RNG.normal(size=200)
LIFE = np.minimum(np.ceil(RNG.exponential(200 * np.exp(0.8 * ARM))), 700)
DIED = pd.DataFrame({"x": ARM, "y": 1 * (LIFE < 365)})
AGED = pd.DataFrame({"x": AGE.round(), "y": AGE / 40 + NOISE})


def dates(days):
    return pd.Timestamp("2020") + pd.to_timedelta(days.astype(int), "D")


@pytest.mark.parametrize(
    "table",
    [
        DIED.assign(time=LIFE),
        DIED.assign(time=LIFE).sort_values("time"),
        DIED.assign(last_seen=dates(LIFE)),
        AGED.assign(dob=dates(-365 * AGE)),
        AGED.assign(birth_year=2020 - AGE.round()),
        AGED.assign(year=2020 - AGE.round()),
        AGED.assign(rent=500 + 50 * (AGE // 4), town_size=np.exp(AGE // 4 / 2).round()),
        AGED.assign(grade=pd.qcut(AGED.y, 9, labels=[*"ABCDEFGHI"])),
    ],
)
def test_they_change_nothing(table):
    found = analyze(table, "y ~ x | 1", "gcm")
    assert found.se[0] == analyze(table, "y ~ x | 1", "gcm", dependence="declared").se[0]


def test_such_a_name_is_a_time_where_the_rows_follow_it():
    x, y = np.random.default_rng(2).normal(size=(2, 200)).cumsum(axis=1)
    table = pd.DataFrame({"x": x, "y": y, "birth_date": dates(np.arange(200))})
    assert "close in 'birth_date'" in analyze(table, "y ~ x | 1", "gcm").notes[0]


@pytest.mark.parametrize(("name", "is_time"), [("elastic_date", True), ("dateLastSeen", False)])
def test_an_event_is_named_by_a_whole_word(name, is_time):
    x, y = np.random.default_rng(2).normal(size=(2, 200)).cumsum(axis=1)
    table = pd.DataFrame({"x": x, "y": y, name: dates(np.arange(200))}).sample(200, random_state=1)
    assert any("close in" in note for note in analyze(table, "y ~ x | 1", "gcm").notes) == is_time
