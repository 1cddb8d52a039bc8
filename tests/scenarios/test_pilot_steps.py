"""A pilot keeps how far neighbours in time differ, on which a test's power rests."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from simstudy.scenarios import pilot

PANEL = "y ~ x | cluster(subject) + time(visit)"


def wander(rng, memory, *shape):
    news = rng.normal(size=(*shape[:-1], shape[-1] + 100)) * np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], news)[..., 100:]


def panel(seed, lengths, memory, signal_memory, level):
    rng, shape = np.random.default_rng(seed), (len(lengths), max(lengths))
    subject, visit = rows = np.nonzero(np.arange(shape[1]) < np.array(lengths)[:, None])
    y = wander(rng, memory, *shape) + rng.normal(0, level, (shape[0], 1))
    x = wander(rng, signal_memory, *shape)
    return pd.DataFrame({"subject": subject, "visit": visit, "x": x[rows], "y": y[rows]})


def apart(table):
    return (table.groupby("subject", observed=True)[["x", "y"]].diff() ** 2).mean()


@pytest.mark.parametrize(
    "design",
    [
        pytest.param(([8] * 20, 0.8, 0.8, 0), id="short"),
        pytest.param(([2, 3, 5, 8, 11] * 6, 0.7, 0.7, 1), id="uneven"),
        pytest.param(([8] * 20, 0.9, 0, 1.5), id="rough signal"),
        pytest.param(([150] * 2, 0.9, 0.8, 2), id="two series"),
    ],
)
def test_neighbours_differ_as_far_as_the_pilots_do(design):
    tables = [panel(seed, *design) for seed in range(4)]
    pilots = (pilot(table, PANEL, effect=0, dependence="declared") for table in tables)
    ratios = np.array([apart(one.sample(20_000).to_frame()) for one in pilots]) / [
        apart(rows) for rows in tables
    ]
    assert np.abs(ratios - 1).mean(axis=0).max() < 0.05


def test_chance_gives_short_panels_few_further_lags():
    pilots = (pilot(panel(seed, [8] * 20, 0.8, 0.8, 0), PANEL) for seed in range(10))
    assert sum(one.draw.dependence.noise.partials[0, 1:].any() for one in pilots) <= 2


def test_rows_of_one_day_share_its_signal_and_its_noise():
    rng = np.random.default_rng(0)
    day = np.arange(120).repeat(rng.integers(2, 9, 120))
    x, y = wander(rng, 0.7, 2, 120)[:, day]
    z, own = rng.normal(size=(2, len(day)))
    table = pd.DataFrame({"day": day, "x": x, "z": z, "y": y + z + own})
    drawn = pilot(table, "y ~ x | z + time(day)", effect=0).sample(60_000).to_frame()
    assert (drawn.groupby("day").x.nunique() == 1).all()
    real, simulated = ((rows.y - rows.z).groupby(rows.day) for rows in (table, drawn))
    assert simulated.var().mean() == pytest.approx(real.var().mean(), rel=0.08)
    assert simulated.mean().var() == pytest.approx(real.mean().var(), rel=0.08)
    assert simulated.mean().autocorr() == pytest.approx(real.mean().autocorr(), abs=0.06)


@pytest.mark.parametrize("noise", [None, "normal", "heavy"])
def test_subjects_that_differ_by_much_keep_their_own_small_noise(noise):
    """A plain fit of z errs by much here, and steps between a few donors would be most of it."""

    def within(rows):
        left = rows.y - rows.groupby("subject").y.transform("mean")
        z = rows.z - rows.groupby("subject").z.transform("mean")
        return (left - z * (z @ left) / (z @ z)).var()

    ratios = []
    for seed in range(12):
        rng, subject = np.random.default_rng(seed), np.arange(16).repeat(3)
        x, z, own = rng.normal(size=(3, 48))
        y = z + own + 3 * rng.normal(size=16)[subject]
        table = pd.DataFrame({"subject": subject, "x": x, "z": z, "y": y})
        drawn = pilot(table, "y ~ x | z + cluster(subject)", effect=0, noise=noise).sample(9600)
        ratios.append(within(drawn.to_frame()) / within(table))
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)


def test_a_short_series_keeps_the_memory_that_its_mean_and_trend_hide():
    rng, t = np.random.default_rng(1), np.arange(40)
    tables = (
        pd.DataFrame({"t": t, "x": rng.normal(size=40), "y": wander(rng, 0.5, 40)})
        for _ in range(60)
    )
    pilots = (pilot(table, "y ~ x | t + time(t)", effect=0) for table in tables)
    memories = [one.draw.dependence.noise.partials[0, 0] for one in pilots]
    assert np.mean(memories) == pytest.approx(0.5, abs=0.05)
