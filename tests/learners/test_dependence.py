from collections import Counter

import numpy as np
import pytest
from dependent_data import (
    FURTHER_SERIES,
    SERIES,
    as_found,
    autoregression,
    batch_of,
    lots,
    series,
    trial,
    undeclared,
    working_days,
)
from scipy.linalg import toeplitz

from simstudy.learners.dependence import (
    ROW_ORDER,
    Course,
    cluster_shares,
    find_dependence,
    persistence,
    rows_worth,
)
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.learners.dependence.autoregression import Autoregression
from simstudy.learners.dependence.filters import Filter
from simstudy.learners.dependence.waits import WaitFilter

ROW, AR = np.arange(400), SERIES["AR 0.8"]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def table(x, y, groups=None, numbers=(), **structure):
    return batch_of(np.atleast_2d(x)[None], y[None], groups, numbers, **structure).dataset(0)


def usual(search, times=20):
    """The time and the cluster that nearly every search finds."""
    [(answer, count)] = Counter(
        (f.time, f.cluster) for f in (search() for _ in range(times))
    ).most_common(1)
    assert count >= 0.8 * times
    return answer


def test_the_filter_of_an_autoregression_whitens_it_exactly():
    memory = Autoregression(np.array([[0.7, 0]]), np.ones(1))
    chosen = Filter(Arrangement.of_arrays(9, None, np.arange(9.0)), memory, np.zeros(1))
    matrix = chosen(np.eye(9)[None])[0].T
    assert matrix @ toeplitz(0.7 ** np.arange(9)) @ matrix.T == pytest.approx(0.51 * np.eye(9))


def test_the_filter_of_a_random_intercept_whitens_it_exactly():
    cluster = np.array([0, 0, 0, 1, 2, 2])
    memory = Autoregression(np.zeros((1, 0)), np.zeros(1))
    chosen = Filter(Arrangement.of_arrays(6, cluster, None), memory, np.array([0.4]))
    matrix = chosen(np.eye(6)[None])[0].T
    covariance = np.eye(6) + 0.4 * (cluster == cluster[:, None])
    assert matrix @ covariance @ matrix.T == pytest.approx(np.eye(6))


def test_the_filter_for_uneven_waits_whitens_a_fading_level_under_noise_exactly():
    time = np.array([0, 0.1, 3, 3.5, 9, 9.2])
    chosen = WaitFilter(np.exp(-np.diff(time, prepend=-np.inf) / 4)[None], np.array([0.3]))
    matrix = chosen(np.eye(6)[None])[0].T
    covariance = np.exp(-np.abs(time - time[:, None]) / 4) + 0.3 * np.eye(6)
    typical = np.linalg.det(covariance) ** (1 / 6)
    assert matrix @ covariance @ matrix.T == pytest.approx(typical * np.eye(6))


@pytest.mark.parametrize("count", [1, 4, 7])
def test_a_filter_regresses_as_least_squares_on_filtered_values_would(rng, count):
    terms, x, y = rng.normal(size=(1, count, 400)), AR(rng, (2, 3, 400)), AR(rng, (2, 400))
    terms = np.hstack([terms, terms[:, :1]])
    chosen = Filter.fitted(y, terms, Arrangement.of_arrays(400, ROW // 150, ROW), 60)
    x_left, y_left, slopes = chosen.regress(terms, x, y)
    design, values = chosen(terms)[1].T, chosen(np.hstack([x, y[:, None]]))[1].T
    fitted = design @ np.linalg.lstsq(design, values)[0]
    assert np.vstack([x_left[1], y_left[1]]) == pytest.approx((values - fitted).T)
    assert design @ slopes[1] == pytest.approx(fitted[:, -1])


@pytest.mark.parametrize("name", ["integrated walk", "weak weekly wave"])
def test_smooth_series_in_mixed_groups_and_a_weak_shared_wave_are_found(name):
    batch = undeclared(series(FURTHER_SERIES[name], 50))
    assert sum(bool(find_dependence(batch.dataset(i))) for i in range(50)) >= 46


@pytest.mark.parametrize(("start", "length"), [(0, 8), (137, 6), (385, 15)])
def test_a_short_episode_that_both_variables_share_is_found(rng, start, length):
    shift = 2.5 * (start <= ROW) * (start + length > ROW)
    found = usual(lambda: find_dependence(table(*rng.normal(size=(2, 400)) + shift)))
    assert found == (ROW_ORDER, None)


def test_a_fitted_filter_recovers_the_process(rng):
    n, row = 40_000, np.arange(40_000)
    constant, in_time = np.ones((1, 1, n)), Arrangement.of_arrays(n, None, row)
    found = Filter.fitted(autoregression(0.5, 0.3)(rng, (1, n)), constant, in_time, 5)
    assert found.reflections[0] == pytest.approx([0.5 / 0.7, 0.3, 0, 0, 0], abs=0.02)
    in_clusters = Arrangement.of_arrays(n, row // 10, None)
    found = Filter.fitted(lots(10, 0.2)(rng, (1, n)), constant, in_clusters, 5)
    assert found.ratios[0] == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("kind", ["normal", "rare", "skewed"])
def test_independent_rows_nearly_always_show_nothing(rng, kind):
    shape = {"normal": lambda v: v, "rare": lambda v: v > 1.9, "skewed": np.exp}[kind]
    found = 0
    for _ in range(60):
        x, (groups, date, clinic) = (
            rng.normal(size=(12, 400)),
            rng.integers([[3], [90], [40]], size=(3, 400)),
        )
        data = table(shape(x), shape(0.3 * x[0] + rng.normal(size=400)), groups)
        found += bool(find_dependence(data, {"date": date * 1.0}, {"clinic": clinic}))
    assert found <= 2


@pytest.mark.parametrize("name", list(SERIES)[1:])
def test_dependence_in_row_order_is_found(name):
    batch = undeclared(series(SERIES[name], 10))
    assert [find_dependence(batch.dataset(i)).time for i in range(10)] == [ROW_ORDER] * 10


@pytest.mark.parametrize("processes", [(AR, autoregression()), (autoregression(), AR)])
def test_dependence_in_one_variable_alone_is_not_reported(rng, processes):
    found = usual(lambda: find_dependence(table(*(draw(rng, (400,)) for draw in processes))), 100)
    assert found == (None, None)


@pytest.mark.parametrize("x", [ROW % 2, ROW // 25 % 2, ROW % 4, np.sin(ROW / 20)])
def test_a_link_to_a_signal_that_follows_a_plan_is_not_taken_for_time(rng, x):
    assert usual(lambda: find_dependence(table(x, x**2 + rng.normal(size=400)))) == (None, None)


def test_the_signals_that_share_it_are_named(rng):
    x = np.vstack([rng.normal(size=(11, 400)), AR(rng, (400,))])
    x[11, ::7] = np.nan
    named = [find_dependence(table(x, AR(rng, (400,)))).signals for _ in range(9)]
    assert all(11 in signals and len(signals) <= 2 for signals in named)


@pytest.mark.parametrize("by", ["y", "x", "g y", "g x", "g x y"])
@pytest.mark.parametrize("kind", ["straight", "curved", "spread", "two arms", "event", "rounded"])
def test_a_sorted_table_shows_nothing(rng, kind, by):
    found = 0
    for _ in range(10):
        (x, noise), g = rng.normal(size=(2, 400)), rng.integers(3, size=400)
        x = {"two arms": np.sign(x), "rounded": x.round()}.get(kind, x)
        y = {"curved": x**2, "spread": x * rng.normal(size=400)}.get(kind, 0.6 * x) + noise + g
        y = {"event": y > 1, "rounded": y.round()}.get(kind, y)
        order = np.lexsort([{"x": -x, "y": y, "g": g}[name] for name in reversed(by.split())])
        found += bool(find_dependence(table(x[order], y[order], g[order])))
    assert found <= 1


def test_a_table_sorted_by_a_condition_that_sets_the_spreads_shows_nothing(rng):
    z = np.sort(rng.normal(size=400))
    x, y = np.sin(2 * z) + np.exp(z / 2) * rng.normal(size=(2, 400))
    assert not find_dependence(table(x, y, None, [z]))


def test_a_setting_that_changed_once_and_running_totals_are_not_taken_for_sorting(rng):
    assert find_dependence(table(ROW > 150, AR(rng, (400,)))).time == ROW_ORDER
    assert find_dependence(table(*rng.random((2, 400)).cumsum(axis=1))).time == ROW_ORDER


@pytest.mark.parametrize("link", [lambda x: 100 * x, lambda x: 50 * np.exp(x), np.sin])
@pytest.mark.parametrize("noise", [1e-6, 0.1, 1])
def test_a_steep_link_along_an_even_grid_shows_nothing(rng, link, noise):
    x = np.linspace(0, 3, 80)
    found = usual(lambda: find_dependence(table(x, link(x) + noise * rng.normal(size=80))), 10)
    assert found == (None, None)


def test_a_signal_that_only_rises_does_not_hide_a_drift(rng):
    def search():
        return find_dependence(table(rng.exponential(size=400).cumsum(), weak(rng, (400,))))

    weak = SERIES["AR 0.5"]
    assert usual(search) == (ROW_ORDER, None)


@pytest.mark.parametrize(("noise", "time"), [(SERIES["independent"], None), (AR, ROW_ORDER)])
def test_a_factorial_that_is_repeated_whole_is_a_series_only_if_it_drifts(rng, noise, time):
    cells = np.arange(320) % 40
    settings = np.array(np.unravel_index(cells, (5, 2, 4)))

    def search():
        return find_dependence(table(settings, rng.normal(size=40)[cells] + noise(rng, (320,))))

    assert usual(search, 10) == (time, None)


def test_no_cycle_is_fitted_to_a_few_runs_of_a_flag(rng):
    flag = 1.0 * (ROW % 80 < 5)
    assert Course(table(flag, 2 * flag + rng.normal(size=400), time=ROW)).shared_cycle() is None
    x, y = 2 * flag + rng.normal(size=(2, 400))
    assert Course(table(x, y, time=ROW)).shared_cycle()


def test_a_date_is_found_in_shuffled_rows(rng):
    def search():
        order = rng.permutation(400)
        dates = {"born": rng.random(400), "date": order * 1.0}
        return find_dependence(table(*AR(rng, (2, 400))[:, order]), dates, {"id": ROW % 30})

    assert usual(search) == ("date", None)


def test_an_identifier_is_found_in_shuffled_rows(rng):
    def search():
        data = trial(20, 0, 0.5, 0.1, 1, seed=rng).dataset(0).rows(rng.permutation(400))
        return find_dependence(
            table(data.x, data.y), {}, {"ward": ROW % 25, "clinic": data.cluster}
        )

    assert usual(search) == (None, "clinic")


def test_a_link_to_a_signal_that_is_constant_in_clusters_is_no_effect_of_theirs(rng):
    x = rng.normal(size=20)[ROW % 20]
    found = usual(lambda: find_dependence(table(x, x + rng.normal(size=400)), {}, {"id": ROW % 20}))
    assert found == (None, None)


def test_clusters_series_and_panels_are_told_apart(rng):
    def found(process, clusters):
        return usual(lambda: find_dependence(table(*process(rng, (2, 400))), {}, {"id": clusters}))

    assert found(lots(20, 0.3), ROW // 20) == (None, "id")
    assert found(autoregression(0.95), ROW // 20) == (ROW_ORDER, None)
    panels = lambda rng, shape: AR(rng, (2, 20, 20)).reshape(shape)  # noqa: E731
    assert found(panels, ROW // 20) == (ROW_ORDER, "id")


def test_a_number_that_belongs_to_the_subject_does_not_hide_the_subjects(rng):
    subject = np.arange(120) // 4
    age = rng.normal(50, 10, 30)[subject]
    x, y = lots(4, 0.66)(rng, (2, 120)) + age / 10
    assert find_dependence(table(x, y, None, [age]), {}, {"id": subject}).cluster == "id"
    assert cluster_shares(table(x, y, None, [age], cluster=subject)).min() > 0.4


def test_a_signal_with_gaps_is_worth_fewer_rows(rng):
    x, y = AR(rng, (2, 400))
    whole, gappy = rows_worth(table([x, np.where(ROW < 60, x, np.nan)], y, time=ROW))
    assert gappy < whole < 200


def test_the_measures_match_their_formulas():
    in_time = series(AR, 1, n=40_000).dataset(0)
    assert persistence(in_time, 3) == pytest.approx(np.tile([0.8, 0.64, 0.512], (2, 1)), abs=0.02)
    assert rows_worth(in_time) == pytest.approx(40_000 * 0.36 / 1.64, rel=0.1)
    clusters = np.arange(40_000) // 20
    clustered = series(lots(20, 0.3), 1, n=40_000, cluster=clusters, time=None).dataset(0)
    assert cluster_shares(clustered) == pytest.approx([0.3, 0.3], abs=0.02)
    assert rows_worth(clustered) == pytest.approx(40_000 / (1 + 19 * 0.09), rel=0.1)


def test_a_working_week_is_mostly_found_though_holidays_are_left_out():
    """A search of all periods alone misses about a quarter of these."""
    tables = series(working_days, 300)
    found = [len(as_found(tables.dataset(i)).z) > 1 for i in range(len(tables))]
    assert np.mean(found) >= 0.83


def test_lags_that_fade_stay_within_one_in_short_series():
    values = np.random.default_rng(1).normal(size=(4000, 4, 4))
    values = (values - values.mean(axis=2, keepdims=True)).reshape(-1, 16)
    fitted = Autoregression.fitted(values, np.arange(0, 17, 4)[None], 60)
    assert np.abs(fitted.reflections).max() < 1
