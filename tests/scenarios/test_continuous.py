import numpy as np
import pytest

from simstudy.core.truth import Null
from simstudy.scenarios import (
    nonlinear_confounders,
    normal_confounders,
    sine,
    three_classes,
)
from simstudy.support.errors import InputError

ROWS = 200_000


def beta(x_left, y):
    return np.mean(x_left * y) / x_left.std()


@pytest.mark.parametrize(("dimension", "omitted"), [(1, 0), (2, 1), (5, 2)])
def test_normal_beta_is_that_of_least_squares(dimension, omitted):
    scenario = normal_confounders(0.3, dimension, omitted)
    data = scenario.sample(ROWS)
    left = data.x[0] - np.linalg.lstsq(data.z.T, data.x[0])[0] @ data.z
    assert len(data.z) == dimension - omitted
    assert beta(left, data.y) == pytest.approx(scenario.truth.value("beta", "x1"), abs=0.02)


@pytest.mark.parametrize("link", ["linear", "u_shaped"])
@pytest.mark.parametrize(("dimension", "omitted"), [(1, 0), (2, 0), (2, 1), (3, 1), (5, 4)])
def test_nonlinear_beta_is_that_of_a_polynomial_fit(dimension, omitted, link):
    scenario = nonlinear_confounders(0.3, dimension, omitted, link)
    data = scenario.sample(ROWS // 2)
    second = data.z[-1] if len(data.z) > 1 else 0 * data.y
    terms = np.polynomial.polynomial.polyvander2d(data.z[0], second, (5, 4))
    left = data.x[0] - terms @ np.linalg.lstsq(terms, data.x[0])[0]
    assert beta(left, data.y) == pytest.approx(scenario.truth.value("beta", "x1"), abs=0.006)


def test_the_hard_case_and_its_effect():
    data = nonlinear_confounders(0.1, link="u_shaped").sample(ROWS)
    h = np.sin(data.z[0]) * np.cos(data.z[1])
    own = (data.x[0] - h) / 0.2
    noise = data.y - h**2 - 0.1 * (own**2 - 1) / np.sqrt(2)
    assert (own.std(), noise.std()) == pytest.approx((1, 0.2), rel=0.01)


def test_classes_follow_z_alone_at_effect_zero():
    data = three_classes().sample(2000)
    score = np.log(abs(data.z[0]) + 1) + data.z[1]
    expected = np.where(score > 0.5, "high", np.where(score > 0, "medium", "low"))
    assert (np.array(data.layout.outcome.levels)[data.y.astype(int)] == expected).all()


def test_sine_has_the_declared_effect_and_beta():
    scenario = sine(0.4)
    data = scenario.sample(ROWS)
    assert data.z.shape == (0, ROWS)
    assert data.y.var() == pytest.approx(0.4**2 + 0.5**2, rel=0.02)
    assert beta(data.x[0], data.y) == pytest.approx(scenario.truth.value("beta", "x1"), abs=0.006)


@pytest.mark.parametrize(
    ("scenario", "by_covariance", "by_mean"),
    [
        (normal_confounders(), "size", "size"),
        (normal_confounders(omitted=True), "power", "power"),
        (normal_confounders(effect=-1, omitted=1), "size", "size"),
        (nonlinear_confounders(0.1, link="u_shaped"), "blind_spot", "power"),
        (nonlinear_confounders(omitted=1), "blind_spot", "power"),
        (three_classes(omitted=1), "power", "power"),
        (sine(0), "size", "size"),
    ],
)
def test_readings_and_matching_nulls(scenario, by_covariance, by_mean):
    assert scenario.truth.reading(Null("average_covariance"), "x1") == by_covariance
    assert scenario.truth.reading(Null("mean"), "x1") == by_mean
    assert scenario.matching_null.truth.linked == []


def test_omitting_every_confounder_is_refused():
    with pytest.raises(InputError, match="leaves none"):
        normal_confounders(omitted=2)
