"""A plug-in test is handed the generator, the clusters and the times if it asks for them."""

import numpy as np
import pytest

from simstudy import methods, scenarios
from simstudy.core.method import Context

PANEL = scenarios.null(signals=1, cluster_size=3, autocorrelation=0.5).sample(12)


def handed(function, data=PANEL, **keys):
    """The value that the function returns, which stands in for a p-value."""
    method = methods.plugin(function, **keys)
    return method.test(data.as_batch(), Context((0,), reraise=True))["pvalue"].item()


def is_generator(rng):
    return float(isinstance(rng, np.random.Generator))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, z: 1.0,
        lambda x, y, z, generator: is_generator(generator),
        lambda *given: is_generator(given[3]),
        lambda x, y, z, *, rng: is_generator(rng),
        lambda x, y, z, cluster: float(cluster.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]),
        lambda x, y, z, rng, time=None: is_generator(rng) * (time.tolist() == [1, 2, 3] * 4),
        lambda x, y, z, time, rng, cluster: is_generator(rng) * (time[1] - cluster[3]),
    ],
)
def test_it_gets_what_its_signature_names(function):
    assert handed(function) == 1


def test_independent_rows_have_neither():
    def neither(x, y, z, cluster, time):
        return float(cluster is None and time is None)

    assert handed(neither, scenarios.null(signals=1).sample(12)) == 1


def test_a_setting_of_that_name_stays_a_setting():
    assert handed(lambda x, y, z, rng, time=0.25: time) == 0.25
    assert handed(lambda x, y, z, rng, cluster: cluster, cluster=0.5) == 0.5


def test_the_arrays_are_copies():
    def spoil(x, y, z, cluster, time):
        cluster[:], time[:] = 0, 0
        return 0.5

    handed(spoil)
    assert PANEL.cluster.any() and PANEL.time.all()
