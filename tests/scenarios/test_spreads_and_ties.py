import numpy as np
import pytest
from helpers import simulate

from simstudy import methods, scenarios


@pytest.mark.parametrize(
    "scenario",
    [
        scenarios.unequal_spreads(effect=0.2, signals=1),
        scenarios.unequal_spreads(effect=0.2, signals=1, group_sizes="random"),
        scenarios.tied_signals(effect=0.2, signals=1, signal_shape="skewed"),
        scenarios.numeric_z(effect=0.2),
    ],
    ids=repr,
)
def test_the_declared_effect_is_recovered(scenario):
    estimates = simulate(methods.gcm(), scenario, 20_000, 8)["estimate"]
    assert scenario.truth.value("beta", "x1") == pytest.approx(0.2)
    assert estimates.mean() == pytest.approx(0.2, abs=0.01)
    assert scenario.matching_null.truth.linked == []


def test_spreads_grow_by_the_ratio_in_signal_and_outcome_alike():
    data = scenarios.unequal_spreads(ratio=4, signals=1).sample(50_000)
    for values in (data.x[0], data.y):
        first, middle, last = (values[data.groups == group].std() for group in range(3))
        assert (middle / first, last / first) == pytest.approx((2, 4), rel=0.03)


def test_signals_are_tied_within_a_group():
    data = scenarios.tied_signals().sample(1000)
    assert max(len(np.unique(signal[data.groups == 0])) for signal in data.x) <= 9
