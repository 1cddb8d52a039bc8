from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from simstudy import InputError, scenarios
from simstudy.core.truth import Null

KINDS = [
    "linear",
    "u_shaped",
    "opposite_slopes",
    "variance_only",
    "correlated",
    "threshold",
    "saturating",
    "suppressor",
    "interaction",
    "outliers",
    "many_groups",
]
LARGE = 300_000


def centred(scenario, n=LARGE):
    frame = scenario.sample(n).to_frame()
    numbers = frame.drop(columns="z")
    return frame, numbers - numbers.groupby(frame["z"]).transform("mean")


@pytest.mark.parametrize("kind", KINDS)
def test_at_effect_zero_the_null_is_true_and_still_confounded(kind):
    scenario = getattr(scenarios, kind)(effect=0, signals=3)
    frame, within = centred(scenario, 20_000)
    for name in ("x1", "x2", "x3"):
        assert scenario.truth.reading(Null(), name) == "size"
        assert abs(frame[name].corr(frame["y"])) > 0.3
        assert abs(within[name].corr(within["y"])) < 0.03


@pytest.mark.parametrize("shape", ["normal", "heavy", "skewed"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_declared_beta_and_sd_are_recovered(kind, shape):
    scenario = getattr(scenarios, kind)(effect=0.2, signals=3, signal_shape=shape, noise=shape)
    _, within = centred(scenario)
    assert within["y"].std() == pytest.approx(0.6, rel=0.04)
    for name in ("x1", "x2", "x3"):
        products = within[name] * within["y"]
        assert within[name].std() == pytest.approx(1, rel=0.05)
        error = products.mean() - scenario.truth.value("beta", name)
        assert abs(error) < 4.5 * products.std() / np.sqrt(LARGE)


def test_each_link_has_its_stated_form():
    _, w = centred(scenarios.u_shaped(effect=0.2, signals=1))
    assert np.polyfit(w["x1"], w["y"], 2)[0] == pytest.approx(0.2 / np.sqrt(2), abs=0.004)
    frame, w = centred(scenarios.opposite_slopes(effect=0.2, signals=1))
    slopes = (w["x1"] * w["y"]).groupby(frame["z"]).mean().to_numpy()
    wanted = np.array([1 / 0.45, -1 / 0.35, 0]) * 0.2 / np.sqrt(1 / 0.45 + 1 / 0.35)
    np.testing.assert_allclose(slopes, wanted, atol=0.008)
    _, w = centred(scenarios.variance_only(effect=0.2, signals=1))
    assert np.polyfit(w["x1"], np.log(w["y"].abs()), 1)[0] == pytest.approx(0.2 / 0.6, abs=0.01)
    _, w = centred(scenarios.custom_link(link=np.cos, effect=0.2, signals=1))
    assert w["y"].cov(np.cos(w["x1"])) / np.cos(w["x1"]).std() == pytest.approx(0.2, abs=0.005)


def test_interacting_signals_are_independent_alone():
    _, w = centred(scenarios.interaction(effect=0.4, signals=2), 40_000)
    assert stats.ks_2samp(w["y"][w["x1"].abs() > 1], w["y"][w["x1"].abs() < 0.3]).pvalue > 0.001
    assert (w["y"] * np.sign(w["x1"] * w["x2"])).mean() == pytest.approx(0.4, abs=0.015)


@pytest.mark.parametrize(("outcome", "means"), [("binary", (0.2, 0.35, 0.5)), ("count", (2, 3, 5))])
def test_discrete_outcomes_keep_their_means_and_effect(outcome, means):
    scenario = scenarios.linear(effect=0.1, outcome=outcome, means=means, signals=1)
    frame, w = centred(scenario)
    assert (frame["y"] == frame["y"].round()).all()
    np.testing.assert_allclose(frame.groupby("z")["y"].mean(), means, rtol=0.02)
    assert scenario.truth.value("beta", "x1") == pytest.approx(0.1, abs=0.005)
    assert (w["x1"] * w["y"]).mean() == pytest.approx(0.1, abs=0.012)


@pytest.mark.parametrize(
    ("scenario", "null", "signal", "reading"),
    [
        (scenarios.u_shaped(), Null("average_covariance"), "x1", "blind_spot"),
        (scenarios.u_shaped(signal_shape="skewed"), Null("average_covariance"), "x1", "power"),
        (scenarios.u_shaped(), Null("mean", "joint"), "all", "power"),
        (scenarios.opposite_slopes(), Null("covariance"), "x1", "power"),
        (scenarios.variance_only(), Null("median", "joint"), "all", "blind_spot"),
        (scenarios.variance_only(noise="skewed"), Null("median", "joint"), "all", "power"),
        (scenarios.correlated(), Null("average_covariance"), "x2", "power"),
        (scenarios.correlated(), Null("mean", "given_others"), "x2", "blind_spot"),
        (scenarios.correlated(effect=0), Null(scope="isolated"), "x2", "off_target"),
        (scenarios.suppressor(), Null("mean", "given_others"), "x2", "off_target"),
        (scenarios.suppressor(), Null(), "x2", "size"),
        (scenarios.interaction(), Null(), "x1", "size"),
        (scenarios.linear(linked=3), Null(), "x3", "power"),
    ],
)
def test_what_a_rejection_means(scenario, null, signal, reading):
    assert scenario.truth.reading(null, signal) == reading


@given(st.integers(10, 3000))
def test_fixed_groups_add_up_to_n(n):
    sizes = np.bincount(scenarios.null(signals=1).sample(n).groups)
    assert sizes.sum() == n
    assert np.abs(sizes - n * np.array([0.45, 0.35, 0.2])).max() < 1


def test_own_groups_and_random_sizes():
    scenario = scenarios.null(
        groups=["a", "b"], shares=[0.9, 0.1], means=[5, -5], group_sizes="random", confounding=0
    )
    frames = [scenario.sample(500, replicate=r).to_frame() for r in range(40)]
    counts = [(frame["z"] == "b").sum() for frame in frames]
    assert np.mean(counts) == pytest.approx(50, abs=4)
    assert np.std(counts) == pytest.approx(np.sqrt(45), rel=0.35)
    assert frames[0].groupby("z")["y"].mean().round().tolist() == [5, -5]
    assert abs(frames[0]["x1"].corr(frames[0]["y"])) < 0.15


def test_a_late_replicate_draws_only_its_own_block():
    scenario, calls = scenarios.linear(), []

    def counting(n, sets, rng):
        calls.append(sets)
        return scenario.draw(n, sets, rng)

    first, late = (replace(scenario, draw=counting).sample(400, 1, r) for r in (0, 10_000_000))
    assert calls == [scenario.block_size(400)] * 2
    assert not np.array_equal(first.y, late.y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"effect": 0.6}, "Lower `effect` or raise `sd`"),
        ({"shares": [0.5, 0.4]}, "add up to 0.9"),
        ({"groups": ["a", "b"], "means": [1, 2, 3]}, "2 groups but 3 means"),
        ({"efect": 0.1}, "Did you mean 'effect'"),
        ({"noise": "cauchy"}, "'normal', 'heavy' or 'skewed'"),
        ({"effect": float("nan")}, "finite"),
        ({"signals": 10**9}, "10000"),
        ({"outcome": "binary", "effect": 0.45}, "Lower `effect`"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        scenarios.linear(**settings)
