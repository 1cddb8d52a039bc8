"""Arms and treatments that last, in clusters that are followed through time."""

import numpy as np
import pytest
from dependent_data import assert_at_most, autoregression, batch_of, results

from simstudy import methods

PATIENT, VISIT = np.divmod(np.arange(360), 6)
ARM = PATIENT % 2
SWITCH = ARM * (VISIT >= 2)
# For each signal, an effect that is not the same at all visits.
COURSES = {
    "an arm whose effect wears off": (ARM, np.array([0, 1.5, 2, 1.5, 1, 0])),
    "a switch whose effect grows": (SWITCH, np.array([0, 0, 0.1, 0.7, 1.3, 1.9])),
}


def followed(signals, effects, sets, time=VISIT):
    noise = autoregression(0.85)(np.random.default_rng(1), (sets, 60, 6)).reshape(sets, -1)
    x = np.broadcast_to(signals, (sets, *np.atleast_2d(signals).shape))
    return batch_of(x, noise + effects[VISIT] * x[:, 0], VISIT, cluster=PATIENT, time=time)


@pytest.mark.parametrize(("signal", "effects"), COURSES.values(), ids=COURSES)
def test_the_estimate_is_the_average_effect(signal, effects):
    rows = results(methods.gcm(), followed(signal, effects, 300))
    assert effects[VISIT][signal == 1].mean() == pytest.approx(1)
    assert rows["estimate"].mean() == pytest.approx(1, abs=0.04)
    assert np.mean((rows["low"] < 1) & (rows["high"] > 1)) >= 0.92


@pytest.mark.parametrize("method", [methods.auto(), methods.gcm(learner="linear")], ids=str)
def test_only_a_lasting_signal_does_without_the_time(method):
    signals, effects = np.array([SWITCH, np.random.default_rng(2).normal(size=360)]), np.zeros(6)
    timed, untimed = (followed(signals, effects, 3, time) for time in (VISIT, None))
    timed = timed.rows(np.random.default_rng(3).permutation(360)[None])
    timed, untimed = results(method, timed), results(method, untimed)
    assert timed["estimate"][:, 0] == pytest.approx(untimed["estimate"][:, 0])
    assert (timed["se"][:, 1] < 0.9 * untimed["se"][:, 1]).all()


@pytest.mark.parametrize("sites", [range(8), range(4)], ids=["all switch", "half switch"])
def test_neither_a_shared_trend_nor_a_drift_passes_for_a_switch(sites):
    site, day = np.divmod(np.arange(8 * 30), 30)
    rng, x = np.random.default_rng(1), np.isin(site, sites) * (day >= 15)
    y = day / 10 + rng.normal(size=(150, 8, 30)).cumsum(axis=2).reshape(150, -1) / 3
    batch = batch_of(np.broadcast_to(x, (150, 1, len(x))), y, cluster=site, time=day)
    for method in (methods.gcm(), methods.auto()):
        assert_at_most(results(method, batch)["pvalue"] <= 0.05, 0.05)


def test_an_outcome_of_whole_clusters_has_the_slope_between_them():
    rng, cluster = np.random.default_rng(1), np.arange(40).repeat(5)
    y = np.tile(cluster % 2, (300, 1))
    x = y + rng.normal(size=(300, 40))[:, cluster] + rng.normal(size=y.shape)
    rows = results(methods.gcm(), batch_of(x[:, None], y, cluster=cluster))
    assert rows["estimate"].mean() == pytest.approx(0.25 / 1.5, rel=0.05)
    few = batch_of((x - y)[:, None, :40], y[:, :40], cluster=cluster[:40])
    assert_at_most(results(methods.gcm(), few)["pvalue"] <= 0.05, 0.05)
