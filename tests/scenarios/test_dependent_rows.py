"""Clusters and time show in the data as they were asked for, measured by textbook formulas."""

import numpy as np
import pytest
from scipy import stats

from simstudy import InputError, scenarios
from simstudy.scenarios.trials.outcomes import Rates


def given_groups(data, values):
    return values - (np.bincount(data.groups, values) / np.bincount(data.groups))[data.groups]


def anova_icc(values, size):
    table = values.reshape(-1, size)
    between, within = size * table.mean(axis=1).var(ddof=1), table.var(axis=1, ddof=1).mean()
    return (between - within) / (between + (size - 1) * within)


def lagged(values, lag):
    return np.corrcoef(values[lag:], values[:-lag])[0, 1]


@pytest.mark.parametrize(
    "chosen",
    [{}, {"noise": "skewed"}, *({"outcome": kind} for kind in ("binary", "count", "ordinal"))],
)
def test_the_icc_is_on_the_outcomes_own_scale(chosen):
    scenario = scenarios.null(signals=1, cluster_size=10, icc=0.2, signal_icc=0.6, **chosen)
    data = scenario.sample(300_000)
    assert np.array_equal(data.cluster, np.arange(30_000).repeat(10)) and data.time is None
    assert anova_icc(given_groups(data, data.y), 10) == pytest.approx(0.2, abs=0.008)
    assert anova_icc(given_groups(data, data.x[0]), 10) == pytest.approx(0.6, abs=0.008)


@pytest.mark.parametrize(("rho", "drift"), [(0.8, 0), (-0.4, 0), (0, 0.36), (0.5, 0.2)])
def test_noise_and_signals_follow_one_process_in_time(rho, drift):
    data = scenarios.null(signals=2, autocorrelation=rho, drift=drift).sample(400_000)
    assert np.array_equal(data.time, np.arange(1, data.n + 1)) and data.cluster is None
    assert abs(lagged(data.z[0], 1)) < 0.01, "groups are mixed"
    for values, sd in [(data.y, 0.6), (data.x[0], 1), (data.x[1], 1)]:
        own = given_groups(data, values)
        assert own.std() == pytest.approx(sd, rel=0.02)
        for lag in (1, 2, 20):
            wanted = drift * 0.98**lag + (1 - drift) * rho**lag
            assert lagged(own, lag) == pytest.approx(wanted, abs=0.02)


def test_each_cluster_is_a_series_of_its_own_from_its_first_row():
    data = scenarios.null(groups=1, cluster_size=3, icc=0.3, autocorrelation=0.6).sample(90_000)
    assert data.time[:4].tolist() == [1, 2, 3, 1]
    visits = data.y.reshape(-1, 3) / 0.6
    wanted = 0.3 + 0.7 * 0.6 ** np.abs(np.subtract.outer(range(3), range(3)))
    assert np.cov(visits.T) == pytest.approx(wanted, abs=0.03)
    assert abs(np.corrcoef(visits[1:, 0], visits[:-1, 2])[0, 1]) < 0.02


@pytest.mark.parametrize(("count", "cv"), [(12, 1), (12, 0.7), (40, 1), (8, 0)])
def test_cluster_sizes_have_their_spread(count, cv):
    for chosen in ({"clusters": count}, {"cluster_size": 20}):
        sizes = np.bincount(scenarios.null(cluster_cv=cv, **chosen).sample(20 * count).cluster)
        assert len(sizes) == count and sizes.min() >= 1
        assert sizes.std() / 20 == pytest.approx(cv, abs=0.02)


def test_whole_clusters_are_assigned_in_a_fixed_ratio():
    chosen = {"signal_shape": "binary", "signal_icc": 1, "treated": 0.25, "signals": 2}
    batch = scenarios.linear(clusters=12, **chosen).block(1, 60, 0)
    arms = batch.x.reshape(len(batch), 2, 12, 5)
    assert not np.ptp(arms, axis=3).any()
    assert (arms[..., 0].sum(axis=2) == 3).all()
    assert arms[..., 0].mean(axis=(0, 1)) == pytest.approx(0.25, abs=0.06)


def test_the_table_has_clusters_and_times_and_lost_rows_leave_gaps():
    scenario = scenarios.linear(signals=1, cluster_size=5, drift=0.5, dropout=0.2)
    table = scenario.sample(100).to_frame()
    assert list(table) == ["y", "z", "x1", "cluster", "time"] and len(table) == 80
    assert table.groupby("cluster").time.diff().max() > 1
    assert scenario.matching_null.layout == scenario.layout


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ({"icc": 0.1}, "there are none"),
        ({"clusters": 8, "cluster_size": 5}, "Remove one"),
        ({"clusters": 8, "signal_icc": 1, "signal_shape": "binary", "confounding": 2}, "at random"),
        ({"clusters": 8, "icc": 0.9, "outcome": "binary"}, "Lower `icc`"),
    ],
)
def test_a_design_with_no_meaning_is_refused(chosen, cause):
    with pytest.raises(InputError, match=cause):
        scenarios.linear(**chosen)


@pytest.mark.parametrize("mean", [0.01, 3.0, 80.0, 20_000.0])
@pytest.mark.parametrize("extra", [0.0, 0.001, 0.7])
def test_count_quantiles_agree_with_scipy(mean, extra):
    uniform = np.random.default_rng(1).random(200)
    law = stats.nbinom(1 / extra, 1 / (1 + extra * mean)) if extra else stats.poisson(mean)
    found = Rates(extra).at(np.full(200, np.log(mean)), np.zeros(200, int), uniform)
    assert np.array_equal(found, law.ppf(uniform))
