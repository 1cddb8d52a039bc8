import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simstudy.learners.smooth import smooth_residuals


def normal(rng, shape):
    return rng.normal(size=shape)


def skewed(rng, shape):
    return rng.lognormal(size=shape)


def related(rng, shape):
    return 0.6 * rng.normal(size=shape) + 0.8 * rng.normal(size=shape[1])


CONFOUNDERS = {
    "wave": (normal, 1, 1, lambda z, g: 2 * np.sin(3 * z[0])),
    "wave of a product": (normal, 2, 1, lambda z, g: 2 * np.sin(z[0] * z[1])),
    "three-way product": (normal, 5, 1, lambda z, g: z[0] * z[1] * z[2]),
    "bump": (normal, 4, 1, lambda z, g: 5 * np.exp(-(z**2).sum(axis=0) / 2)),
    "index": (related, 10, 1, lambda z, g: 2 * np.tanh(z.sum(axis=0) / 3)),
    "ten waves": (normal, 10, 1, lambda z, g: np.sin(2 * z).sum(axis=0)),
    "logarithms": (skewed, 2, 1, lambda z, g: 2 * np.log(z[0]) * np.log(z[1])),
    "long-tailed products": (skewed, 3, 1, lambda z, g: z[0] ** 2 + z[1] * z[2]),
    "curves by group": (normal, 2, 3, lambda z, g: 2 * np.sin((g + 1) * z[0]) + g * z[1]),
    "curves in 20 groups": (normal, 1, 20, lambda z, g: 2 * np.sin(7.0 * g + z[0])),
}


def null_statistics(name, n, sets, signals=20):
    """GCM statistics where signals and outcome share one confounder: the worst case for bias."""
    law, columns, count, confounder = CONFOUNDERS[name]
    rng, groups, found = np.random.default_rng(1), np.arange(n) % count, []
    for _ in range(sets):
        z = law(rng, (columns, n))
        values = confounder(z, groups) + rng.normal(size=(1 + signals, n))
        residuals, spent = smooth_residuals(values, z, groups)
        products = residuals[0] * residuals[1:]
        found.append(products.mean(axis=1) / products.std(axis=1) * np.sqrt(n - spent - 1))
    return np.array(found)


@pytest.mark.parametrize("name", CONFOUNDERS)
def test_little_confounding_is_left(name):
    statistics = null_statistics(name, 500, sets=15)
    assert abs(statistics.mean()) < 0.5
    assert 0.8 < statistics.std() < 1.2


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFOUNDERS)
def test_size_under_smooth_confounding(name):
    assert np.mean(abs(null_statistics(name, 500, sets=300)) > 1.966) < 0.065


def test_is_a_projection_whose_rank_is_the_parameters_spent():
    rng, n = np.random.default_rng(2), 120
    z, groups = rng.normal(size=(2, n)), np.arange(n) % 3
    outcome = 3 * np.sin(2 * z[0]) * z[1] + rng.normal(size=n)
    residuals, spent = smooth_residuals([outcome, *np.eye(n)], z, groups)
    matrix = residuals[1:]
    np.testing.assert_allclose(matrix @ matrix, matrix, atol=1e-6)
    np.testing.assert_allclose(matrix @ outcome, residuals[0], atol=1e-6)
    assert np.trace(matrix) == pytest.approx(n - spent)


def test_few_whole_numbers_get_a_mean_each():
    rng = np.random.default_rng(3)
    z, values = rng.integers(1, 8, 80), rng.normal(size=(2, 80))
    residuals, spent = smooth_residuals(values, z[None] * 1.0, np.zeros(80, int))
    means = np.array([[row[z == level].mean() for level in z] for row in values])
    np.testing.assert_allclose(residuals, values - means, atol=1e-12)
    assert spent == 7


def test_what_z_explains_in_full_is_zero():
    rng = np.random.default_rng(4)
    z = rng.normal(size=(2, 200))
    values = [rng.normal(size=200), 3 * z[0] - z[0] * z[1], np.full(200, 0.1)]
    residuals, _ = smooth_residuals(values, z, np.zeros(200, int))
    assert residuals.any(axis=1).tolist() == [True, False, False]


@given(st.integers(0, 999), st.sampled_from([60, 400, 1500]), st.integers(1, 4), st.integers(1, 4))
def test_units_order_and_labels_do_not_matter(seed, n, columns, count):
    rng = np.random.default_rng(seed)
    z, groups = (normal, skewed)[seed % 2](rng, (columns, n)), np.arange(n) % count
    values = np.sin(2 * z[0]) * (1 + groups) + rng.normal(size=(2, n))
    order = rng.permutation(n)
    plain, spent = smooth_residuals(values, z, groups)
    moved, spent_moved = smooth_residuals(
        1000 * values[:, order] + 1e9, 1000 * z[:, order] + 7, count - 1 - groups[order]
    )
    np.testing.assert_allclose(moved / 1000, plain[:, order], atol=1e-4)
    assert spent_moved == spent


@pytest.mark.parametrize("n", [1, 2, 5, 12])
@pytest.mark.parametrize("columns", [1, 3, 12])
def test_tiny_tables_and_constant_columns(n, columns):
    rng = np.random.default_rng(5)
    for z in (rng.normal(size=(columns, n)), np.ones((columns, n))):
        residuals, spent = smooth_residuals(rng.normal(size=(2, n)), z, np.arange(n) % 2)
        assert np.isfinite(residuals).all()
        assert spent <= n


def test_ten_thousand_groups_have_their_own_slopes_in_little_memory():
    rng, n = np.random.default_rng(6), 100_000
    groups, z = np.arange(n) % 10_000, rng.normal(size=(1, n))
    values = 5 * rng.normal(size=10_000)[groups] * z + rng.normal(size=(20, n))
    smooth_residuals(values[:, :99], z[:, :99], groups[:99] % 2)  # compiling takes memory too
    tracemalloc.start()
    residuals, spent = smooth_residuals(values, z, groups)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (residuals**2).sum() / (20 * (n - spent)) == pytest.approx(1, abs=0.01)
    assert peak < 3 * values.nbytes
