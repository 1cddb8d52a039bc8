"""The batteries of clusters and time, and a check's limit on a scenario's first trial."""

import time

import numpy as np
import pytest
from scipy import stats

from simstudy import InputError
from simstudy.testing import CheckFailed, assert_calibrated


def centred(values, z):
    groups = z["z"].cat.codes.to_numpy()
    return values - (np.bincount(groups, values) / np.bincount(groups))[groups]


def on_rows(x, y, z):
    return stats.ttest_1samp(centred(x, z) * centred(y, z), 0).pvalue


def on_cluster_means(x, y, z, cluster):
    sizes = np.bincount(cluster)
    means = [np.bincount(cluster, centred(values, z)) / sizes for values in (x, y)]
    return stats.ttest_1samp(means[0] * means[1], 0).pvalue


@pytest.mark.parametrize("rows", ["clusters", "time", "dependent"])
def test_a_test_for_independent_rows_fails(rows):
    with pytest.raises(CheckFailed, match=r"(?s)size is inflated.*(cluster_size|autocorrelation)="):
        assert_calibrated(on_rows, rows=rows)


@pytest.mark.slow
def test_a_plugin_that_uses_the_clusters_passes():
    report = assert_calibrated(on_cluster_means, rows="clusters", levels=0.05)
    assert len({finding.label for finding in report.findings}) == 5


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["gcm", "auto"])
def test_the_default_methods_pass(kind):
    report = assert_calibrated(kind, rows="dependent")
    assert len({finding.label for finding in report.findings}) == 10


def test_the_command_takes_rows(cli):
    status, printed, _ = cli(
        "check", "--method", "gcm(dependence='ignore')", "--rows", "time", "--workers", 0
    )
    assert status == 1 and "autocorrelation" in printed


def test_rows_beside_a_scenario_are_refused():
    with pytest.raises(InputError, match="where no scenario is given"):
        assert_calibrated("gcm", "null", rows="time")


def test_the_timeout_limits_a_scenarios_first_trial():
    def hangs(n, rng):
        time.sleep(600)

    started = time.monotonic()
    with pytest.raises(InputError, match="first tried"):
        assert_calibrated("gcm", hangs, timeout=0.5)
    assert time.monotonic() - started < 20
