"""The sequential rule against a plain loop, and its error rates computed exactly."""

from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from simstudy.testing.options import Options
from simstudy.testing.sequential import Limits, SequentialTest, next_look


def one_at_a_time(faults, allowed, bad, false_alarm, miss):
    ratio = 1.0
    for fault in faults:
        ratio *= bad / allowed if fault else (1 - bad) / (1 - allowed)
        if ratio >= 1 / false_alarm:
            return "fail"
        if ratio <= miss:
            return "pass"
    return "inconclusive"


@given(st.integers(0, 10**6), st.floats(0.02, 0.2), st.integers(1, 40))
def test_the_verdict_is_that_of_a_plain_loop_however_replicates_are_split(seed, rate, parts):
    faults = np.random.default_rng(seed).random(600) < rate
    test = SequentialTest(Limits(0.06, 0.1), 0.01, 0.02)
    for part in np.array_split(faults, parts):
        test.add(part)
    assert test.verdict == one_at_a_time(faults, 0.06, 0.1, 0.01, 0.02)


def exactly(size, false_alarm, budget):
    """The chances of failing and of passing, and the mean replicates run, by summing over paths."""
    limits, alive, failed, passed, spent, look = Options().limits(0.05), np.ones(1), 0, 0, 0, 0
    up, down = (
        log(limits.clearly_bad / limits.allowed),
        log((1 - limits.clearly_bad) / (1 - limits.allowed)),
    )
    for seen in range(1, budget + 1):
        if seen > look:
            spent, look = spent + alive.sum() * (next_look(look) - look), next_look(look)
        alive = np.convolve(alive, [1 - size, size])
        evidence = np.arange(seen + 1) * (up - down) + seen * down
        fails, passes = evidence >= -log(false_alarm), evidence <= log(Options.miss)
        failed, passed = failed + alive[fails].sum(), passed + alive[passes].sum()
        alive[fails | passes] = 0
    return failed, passed, spent


def test_the_stated_error_rates_hold():
    assert exactly(0.06, 0.001, 4000)[0] <= 0.001
    assert exactly(0.10, 0.001, 4000)[1] <= 0.001
    assert exactly(0.052, 0.001, 4000)[1] > 0.9999
    assert exactly(0.10, 0.001, 4000)[0] > 0.998
    assert exactly(0.20, 0.001 / 24, 300)[0] > 0.99


def test_a_good_test_costs_under_half_of_a_fixed_size_check():
    counts = np.arange(1, 3000)
    enough = binom.cdf(binom.isf(0.001, counts, 0.06), counts, 0.10) <= 0.001
    assert exactly(0.05, 0.001, 4000)[2] < 0.5 * counts[enough][0]


def test_limits_follow_the_binomial_spread():
    assert vars(Options().limits(0.05)) == pytest.approx({"allowed": 0.06, "clearly_bad": 0.1})
    assert Options().limits(0.01).allowed == pytest.approx(0.01 + 0.01 * (0.0099 / 0.0475) ** 0.5)
    assert Options(alpha=0.01, tolerance=0.002).limits(0.01).allowed == pytest.approx(0.012)
    assert Options(at_least=0.8).limits(0.2).allowed == 0.2
