"""Signals that change only once or twice along time."""

import numpy as np
import pytest
from dependent_data import SERIES, assert_at_most, batch_of, lots, results

from simstudy import methods
from simstudy.methods.placebos import placebo_spread

TIME = np.arange(200)


def stepped(process, effect):
    rng = np.random.default_rng(1)
    x = np.greater_equal(TIME, 20 * rng.integers(2, 9, (300, 1)))
    return results(
        methods.gcm(), batch_of(x[:, None], effect * x + process(rng, x.shape), time=TIME)
    )


@pytest.mark.parametrize("name", ["AR 0.5", "random walk", "slow drift under noise"])
def test_a_large_step_is_found_and_its_interval_covers(name):
    rows = stepped(SERIES[name], 4)
    assert_at_most(rows["pvalue"] > 0.05, 0.05)
    assert_at_most(~((rows["low"] <= 4) & (rows["high"] >= 4)), 0.05)
    assert np.array_equal((rows["low"] > 0) | (rows["high"] < 0), rows["pvalue"] <= 0.05)


@pytest.mark.parametrize("process", [SERIES["random walk"], SERIES["trend"], lots(20, 0.8)])
def test_a_drift_or_one_jump_among_many_is_no_link(process):
    assert_at_most(stepped(process, 0)["pvalue"] <= 0.05, 0.05)


def test_the_spread_is_that_of_the_shifted_totals():
    x, left = np.sin(2 * np.pi * TIME / 200), np.random.default_rng(1).normal(size=200)
    spread, df = placebo_spread(x, left)
    assert spread == pytest.approx(np.std([np.roll(x, shift) @ left for shift in TIME]))
    assert df == pytest.approx(1)
