import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from confounding import CLINICS, CONFOUNDING, Confounding, lines, normal, skewed
from hypothesis import example, given
from hypothesis import strategies as st

from simstudy.core.data import Column
from simstudy.learners.adaptive import regress_on_z, simplest_fit, without_levels


def only_fit(data, signal=0):
    [fit] = regress_on_z(data, data.y, data.x[[signal]])
    return fit


def least_squares_residuals(design, values):
    return values - (design.T @ np.linalg.lstsq(design.T, values.T)[0]).T


def indicators(codes):
    return np.vstack([row == np.unique(row)[:, None] for row in codes]).astype(float)


@pytest.mark.parametrize("name", ["curves in 3 groups", "corner", "logarithms", "crossed factors"])
def test_is_a_projection_whose_rank_is_charged_for(name):
    data = CONFOUNDING[name].draw(np.random.default_rng(2), 150)
    fit = only_fit(data)
    matrix = fit.without_z(np.eye(data.n))
    np.testing.assert_allclose(matrix @ matrix, matrix, atol=1e-6)
    np.testing.assert_allclose([matrix @ data.y, matrix @ data.x[0]], [fit.y, *fit.x], atol=1e-6)
    np.testing.assert_allclose(fit.leverage, 1 - matrix.diagonal(), atol=1e-6)
    assert 0 <= fit.spent - round(data.n - np.trace(matrix)) <= 30


def test_additive_factors_match_least_squares_on_indicators():
    data = CLINICS.draw(np.random.default_rng(3), 5000, signals=2)
    residuals, spent = without_levels(data.x, list(data.z.astype(int)))
    expected = least_squares_residuals(indicators(data.z), data.x)
    np.testing.assert_allclose(residuals, expected, atol=1e-10)
    assert spent == 24


def test_the_simplest_fit_to_lines_is_least_squares():
    data = lines(3).draw(np.random.default_rng(4), 200)
    expected = least_squares_residuals(np.vstack([np.ones(200), data.z]), data.y)
    np.testing.assert_allclose(simplest_fit(data, data.y).y, expected, atol=1e-10)


@pytest.mark.parametrize(("case", "n", "most"), [(lines(3), 100, 12), (CLINICS, 200, 38)])
def test_is_lean_where_z_acts_simply_whatever_the_link(case, n, most):
    rng = np.random.default_rng(5)
    for slope in (0, 1):
        assert np.mean([only_fit(case.linked(rng, n, slope)).spent for _ in range(60)]) < most


def test_does_not_chase_rare_events_or_uneven_noise():
    rng = np.random.default_rng(6)
    rare = Confounding(lambda z, g: z[0] - 3.3, noise=CONFOUNDING["binary"].noise)
    for case in (rare, CONFOUNDING["uneven spread"]):
        assert np.mean([only_fit(case.draw(rng, 400)).spent for _ in range(20)]) < 30


def test_a_sharp_step_is_placed_exactly():
    data = Confounding(lambda z, g: 50.0 * (z[0] > 0.7)).draw(np.random.default_rng(7), 5000)
    assert only_fit(data).without_z(1.0 * (data.z > 0.7)) == pytest.approx(0, abs=1e-8)


def test_a_shape_in_the_signal_alone_is_found():
    data = lines(2).draw(np.random.default_rng(8), 400)
    data = replace(data, x=data.x + 5 * (data.z[1] > 1) + 3 * np.sin(3 * data.z[0]))
    fit = only_fit(data)
    assert fit.x[0] @ fit.x[0] / (400 - fit.spent) == pytest.approx(1, abs=0.2)


def test_widening_fits_a_further_variable_and_keeps_the_rest():
    rng = np.random.default_rng(9)
    data = lines(2).draw(rng, 400)
    further, fit = 4.0 * (data.z[:1] > 0.5) + rng.normal(size=400), only_fit(data)
    wider = fit.widened(further)
    assert wider.without_z(further).std() < 1.05 < fit.without_z(further).std()
    np.testing.assert_allclose(wider.without_z(data.x), wider.x, atol=1e-8)


DETERMINED = {
    "threshold": lambda z: z[0] > 1,
    "band": lambda z: (z[0] > 0.7) & (z[0] < 2),
    "two thresholds": lambda z: (z[0] > 0.7) & (z[1] > 0.7),
    "oblique threshold": lambda z: z[0] + z[1] > 2,
    "logarithm": lambda z: np.log(z[0]),
    "rounded logarithm": lambda z: np.log(z[0]).round(3),
    "bins": lambda z: np.floor(3 * z[1]),
    "product": lambda z: 3 * z[0] - z[0] * z[1],
    "constant": lambda z: np.full(z.shape[1], 0.1),
}


@pytest.mark.parametrize("law", [skewed, lambda rng, shape: rng.uniform(0, 3, shape)])
@pytest.mark.parametrize("name", DETERMINED)
def test_what_z_determines_is_zero(name, law):
    data = replace(lines(2), law=law).draw(np.random.default_rng(10), 400)
    fit = only_fit(replace(data, x=1.0 * DETERMINED[name](data.z)[None]))
    assert not fit.x.any()
    assert fit.y.any()


def test_a_little_noise_on_a_steady_rise_is_kept():
    rng = np.random.default_rng(11)
    data = replace(lines(1), law=lambda rng, shape: np.arange(60.0)[None]).draw(rng, 60)
    rising = data.z + 0.1 * rng.normal(size=60)
    assert only_fit(replace(data, x=rising)).x.std() == pytest.approx(0.1, rel=0.3)


def test_too_few_rows_fail_only_where_z_moves_the_signal_too():
    rng, case = np.random.default_rng(12), CONFOUNDING["curves in 20 groups"]
    assert np.mean([bool(only_fit(case.draw(rng, 100)).failure) for _ in range(40)]) > 0.5
    assert np.mean([bool(only_fit(case.trial(rng, 100, 0)).failure) for _ in range(40)]) < 0.3


@example(107, 2500, 3, 4)
@example(269, 60, 2, 4)
@example(318, 60, 2, 4)
@example(19, 2500, 1, 2)
@example(121, 400, 1, 4)
@given(st.integers(0, 999), st.sampled_from([60, 400]), st.integers(1, 3), st.integers(1, 4))
def test_units_order_and_labels_do_not_matter(seed, n, columns, count):
    def mean(z, g):
        return np.sin(2 * z[0]) * (1 + g[0]) + g[1] * (z[-1] > 0.5)

    rng = np.random.default_rng(seed)
    data = Confounding(mean, columns, (count, 3), (normal, skewed)[seed % 2]).draw(rng, n)
    order = rng.permutation(n)
    z = np.vstack([7 - 1000 * data.z[:columns], [[count - 1], [2]] - data.z[columns:]])
    moved = replace(data, x=data.x[:, order] / 1e6, y=1e5 - 1000 * data.y[order], z=z[:, order])
    before, after = only_fit(data), only_fit(moved)
    assert after.spent == before.spent
    np.testing.assert_allclose(after.y / -1000, before.y[order], atol=1e-4)
    np.testing.assert_allclose(after.x * 1e6, before.x[:, order], atol=1e-4)


def test_other_signals_do_not_matter():
    data = CONFOUNDING["corner"].draw(np.random.default_rng(13), 300, signals=8)
    data.x[:3] += [np.sin(3 * data.z[0]), 2 * (data.z[1] > 1), data.z[0] ** 2 * data.z[1]]
    fits = regress_on_z(data, data.y, data.x)
    assert len(fits) > 1
    assert sorted(np.concatenate([fit.signals for fit in fits])) == list(range(8))
    for fit in fits:
        for signal, residuals in zip(fit.signals, fit.x, strict=True):
            np.testing.assert_allclose(residuals, only_fit(data, signal).x[0], atol=1e-7)


@pytest.mark.parametrize("n", [1, 2, 5, 12, 25])
@pytest.mark.parametrize("columns", [1, 3, 12])
def test_tiny_tables_and_idle_columns(n, columns):
    data = replace(lines(columns), levels=(2, 3)).draw(np.random.default_rng(14), n)
    numbers, factors = data.z[:columns], data.z[columns:]
    for z in (numbers, 0 * numbers, numbers[[0] * columns], 1.0 * (numbers > 1)):
        fit = only_fit(replace(data, z=np.vstack([z, factors])))
        assert np.isfinite([fit.y, *fit.x]).all()
        assert fit.spent <= n


def test_the_levels_of_a_quantity_are_used_as_numbers():
    data = Confounding(lambda z, g: g[0] ** 2 + g[1], 0, (10, 10)).draw(
        np.random.default_rng(1), 90
    )
    values = (tuple(level**2 for level in range(10)), tuple(range(10)))
    conditions = tuple(Column(f"g{i}", levels, quantity=True) for i, levels in enumerate(values))
    as_numbers = replace(data, layout=replace(data.layout, conditions=conditions))
    assert simplest_fit(as_numbers, data.y).spent == 3
    assert simplest_fit(data, data.y).spent == 19


@pytest.mark.slow
def test_ten_thousand_groups_have_their_own_slopes_in_little_memory():
    rng, n = np.random.default_rng(15), 100_000
    slopes = 5 * rng.normal(size=10_000)
    case = Confounding(lambda z, g: slopes[g[0]] * z[0], 1, (10_000,))
    only_fit(CONFOUNDING["curves in 20 groups"].draw(rng, 400))  # compiling takes memory too
    data = case.draw(rng, n, signals=20)
    tracemalloc.start()
    fits = regress_on_z(data, data.y, data.x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    for fit in fits:
        assert (fit.x**2).sum(axis=1) / (n - fit.parameters) == pytest.approx(1, abs=0.03)
    assert peak < 12 * data.x.nbytes


def test_a_pattern_that_no_search_finds_is_taken_out_where_rows_share_their_z():
    rng = np.random.default_rng(16)
    table = 10 * rng.normal(size=(6, 6, 6, 6))
    design = Confounding(
        lambda z, g: table[tuple(z.astype(int))], 4, (), lambda r, shape: r.integers(6, size=shape)
    )
    data = design.draw(rng, 2500)
    fit = only_fit(data)
    cells = np.unique(data.z, axis=1, return_inverse=True)[1].ravel()
    assert not fit.failure
    means = np.bincount(cells, data.y) / np.bincount(cells)
    np.testing.assert_allclose(fit.y, data.y - means[cells], atol=1e-9)


def test_codes_with_means_of_their_own_become_a_factor_for_the_signals_that_share_them():
    rng = np.random.default_rng(17)
    means = rng.normal(size=150)
    design = Confounding(
        lambda z, g: means[z[0].astype(int)], 1, (), lambda r, shape: r.integers(150, size=shape)
    )
    data = design.draw(rng, 600, signals=7)
    data.x[:6] = rng.normal(size=(6, 600))
    fits = regress_on_z(data, data.y, data.x)
    found = {
        j: (fit.parameters, x) for fit in fits for j, x in zip(fit.signals, fit.x, strict=True)
    }
    assert min(count for count, _ in found.values()) < found[6][0] == len(np.unique(data.z))
    for signal in range(7):
        np.testing.assert_allclose(found[signal][1], only_fit(data, signal).x[0], atol=1e-7)


def test_the_error_of_rounding_is_taken_out():
    data = Confounding(lambda z, g: 0 * z[0], 1, ()).draw(np.random.default_rng(18), 4000)
    x, y = (np.round(5 * data.z[0] + 0.2 * noise) for noise in (data.x[0], data.y))
    assert np.corrcoef(x - 5 * data.z[0], y - 5 * data.z[0])[0, 1] > 0.06
    fit = only_fit(replace(data, x=x[None], y=y))
    assert abs(np.corrcoef(fit.x[0], fit.y)[0, 1]) < 0.03
