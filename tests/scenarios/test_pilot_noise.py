"""What a pilot takes for noise, which outcomes it draws, and how sure it is of them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from simstudy import InputError
from simstudy.scenarios import pilot
from simstudy.scenarios.pilot.noise import PilotDoubt

ARMS = np.tile([0, 1], 300)


def clustered(seed, clusters=12, size=20, icc=0.1, difference=0.0):
    rng = np.random.default_rng(seed)
    clinic = np.arange(clusters).repeat(size)
    between, within = rng.normal(size=clusters)[clinic], rng.normal(size=len(clinic))
    y = icc**0.5 * between + (1 - icc) ** 0.5 * within + difference * (clinic % 2)
    return pd.DataFrame({"y": y, "arm": clinic % 2, "clinic": clinic})


def doubt(frame, formula):
    return PilotDoubt.of(pilot(frame, formula, effect=0, dependence="declared").draw.signals.fit, 0)


@pytest.mark.parametrize("link", [lambda x: 1.2 * x, lambda x: x**2])
def test_the_pilots_own_link_is_not_noise(link):
    x, noise = np.random.default_rng(1).normal(size=(2, 600))
    drawn = pilot(pd.DataFrame({"x": x, "y": link(x) + noise}), "y ~ x | 1", effect=0.5)
    frame = drawn.sample(100_000).to_frame()
    assert (frame.y - 0.5 * frame.x / frame.x.std()).std() == pytest.approx(noise.std(), rel=0.02)


def test_nor_does_it_raise_the_icc():
    formula = "y ~ arm | cluster(clinic)"
    plain, linked = (doubt(clustered(1, 100, difference=d), formula).icc[0] for d in (0, 1.5))
    assert linked == pytest.approx(plain, abs=1e-6)
    assert 0.06 < plain < 0.14


def test_nor_the_overdispersion_of_a_count():
    y = np.random.default_rng(1).poisson(2 + 6 * ARMS)
    drawn = pilot(pd.DataFrame({"y": y, "arm": ARMS}), "y ~ arm | 1", effect=0).sample(100_000).y
    assert drawn.var() / drawn.mean() == pytest.approx(1, abs=0.12)


def test_only_the_named_signals_need_be_complete():
    rng = np.random.default_rng(1)
    sensors = np.where(rng.random((300, 590)) < 0.03, np.nan, rng.normal(size=(300, 590)))
    frame = pd.DataFrame(sensors).add_prefix("s").assign(y=rng.normal(size=300))
    for name in ("s0", "s17"):
        scenario = pilot(frame, "y ~ . | 1", signals=[name], dependence="declared")
        assert scenario.truth.linked == [name]
        assert f"uses the {frame[name].count()} of 300 rows with '{name}'" in scenario.notes[0]
    with pytest.raises(InputError, match="name fewer signals in `signals`"):
        pilot(frame, "y ~ . | 1", dependence="declared")


def ratings(difference=0.0, rows=3000):
    rng = np.random.default_rng(1)
    arm, site = np.arange(rows) % 2, rng.integers(3, size=rows)
    line = 0.8 * site + difference * (arm - 0.5)
    y = 1 + (rng.random(rows) < expit(line - np.array([[-2], [-1], [1.5], [2]]))).sum(axis=0)
    return pd.DataFrame({"y": y, "arm": arm, "site": np.array(list("abc"))[site]})


@pytest.mark.parametrize("own", [0, 2])
@pytest.mark.parametrize(("lowest", "gap"), [(1, 1), (0, 1), (-2, 1), (0, 25)])
def test_ratings_keep_their_scale_and_their_shares_without_the_link(own, lowest, gap):
    frame = ratings(own).eval(f"y = {lowest} + {gap} * (y - 1)")
    drawn = pilot(frame, "y ~ arm | site", effect=0).sample(60_000).to_frame()
    assert set(drawn.y) == {lowest + gap * k for k in range(5)}
    shares = [pd.crosstab(f.site, f.y, normalize="index") for f in (drawn, ratings(rows=60_000))]
    np.testing.assert_allclose(*shares, atol=0.045)


def test_ordered_categories_are_ratings():
    words = ["awful", "poor", "fair", "good", "best"]
    frame = ratings().assign(y=lambda f: pd.Categorical.from_codes(f.y - 1, words, ordered=True))
    drawn = pilot(frame, "y ~ arm | site", effect=0.3).sample(60_000).to_frame()
    assert list(drawn.y.cat.categories) == words
    means = drawn.y.cat.codes.groupby(drawn.arm).mean()
    assert means[1] - means[0] == pytest.approx(0.3, abs=0.03)


def test_small_counts_stay_counts_unless_told_otherwise():
    frame = pd.DataFrame({"y": np.random.default_rng(1).poisson(0.8, 600), "arm": ARMS})
    counts, rated = (pilot(frame, "y ~ arm | 1", outcome=kind) for kind in (None, "ordinal"))
    assert "is taken for a count" in counts.notes[0]
    assert counts.sample(200_000).y.max() > frame.y.max() == rated.sample(200_000).y.max()


def test_the_intervals_hold_the_true_icc_and_design_effect():
    held = []
    for seed in range(80):
        found = doubt(frame := clustered(seed, difference=0.5), "y ~ arm | cluster(clinic)")
        means = frame.groupby(["arm", "clinic"]).y.mean()
        factor = (0.1 + 0.9 / 20) / means.groupby("arm").var().mean()
        held.append(
            [found.icc[1] <= 0.1 <= found.icc[2], np.searchsorted(found.factors, factor) == 1]
        )
    assert np.mean(held, axis=0).min() >= 0.88  # 95%, less three standard errors


def test_rare_events_fix_a_variance_poorly():
    rng = np.random.default_rng(1)
    outcomes = rng.normal(size=600), rng.permutation(np.arange(600) < 12)
    normal, rare = (doubt(pd.DataFrame({"y": y, "arm": ARMS}), "y ~ arm | 1") for y in outcomes)
    assert normal.factors == pytest.approx((0.896, 1.124), abs=0.01)  # chi-square, 599 df
    assert rare.factors == pytest.approx((12 / 19.7, 12 / 6.2), rel=0.1)  # Poisson, 12 events
