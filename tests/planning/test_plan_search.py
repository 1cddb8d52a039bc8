"""The search on power curves whose crossing is known, with no engine."""

from math import ceil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm

from simstudy.planning.axis import Axis
from simstudy.planning.curve import Goal, bracket
from simstudy.planning.effort import SearchEffort
from simstudy.planning.search import Search

GOAL = Goal(0.8, 0.05, 0.5)
ROWS = Axis("n", (100,), 8, 10**6, whole=True, exponent=0.5)
NEEDED = norm.ppf(0.8) + norm.ppf(0.975)


def z_test(n, rng, count, crossing=351.5):
    return 2 * norm.sf(np.abs(rng.normal(NEEDED * np.sqrt(n / crossing), size=count)))


def plateau(top):
    return lambda n, rng, count: np.where(rng.random(count) < top, z_test(n, rng, count), 1)


def searched(draw, seed, precision=0.05, budget=20_000):
    rng, seen = np.random.default_rng(seed), {}
    search = Search(GOAL, ROWS, ROWS.rounded, 100, SearchEffort(precision, budget, 0, 0), budget)
    while more := search.next_round(seen):
        for n, count in more.items():
            seen[n] = np.sort(np.append(seen.get(n, []), draw(n, rng, count)))
    assert search.spent == sum(map(len, seen.values())) <= budget
    return search


@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (z_test, 351.5),
        (plateau(0.9), 351.5 * ((norm.ppf(0.8 / 0.9) + norm.ppf(0.975)) / NEEDED) ** 2),
        (lambda n, rng, count: np.ceil(z_test(n, rng, count) * 20) / 20, 351.5),
        (lambda n, rng, count: z_test(min(n, 300 * (n / 300) ** 0.25), rng, count), 565.4),
    ],
    ids=["probit", "plateau", "coarse", "subsampled"],
)
def test_the_interval_covers(draw, truth):
    found = [searched(draw, seed).found for seed in range(30)]
    covered = sum(entry.low <= truth <= entry.high for entry in found)
    assert binomtest(covered, len(found), 0.95, alternative="less").pvalue > 0.01


def test_a_jump_is_bracketed_without_the_curve():
    search = searched(lambda n, rng, count: rng.random(count) * (n < 777), 1, precision=0.01)
    assert not search.smooth
    assert 769 <= search.found.low <= 777 <= search.found.high <= 785


def test_a_jump_does_not_pass_for_a_steep_curve():
    def draw(n, rng, count):
        return z_test(n * (1.3 if n >= 500 else 1 / 1.3), rng, count, 500)

    found = [searched(draw, seed, precision=0.1).found for seed in range(25)]
    assert sum(entry.low <= 500 <= entry.high for entry in found) >= 24


def test_a_lucky_start_is_no_answer():
    def draw(n, rng, count):
        return np.zeros(count) if (n, count) == (100, 20) else z_test(n, rng, count, 160)

    assert all(searched(draw, seed).answer == pytest.approx(160, rel=0.1) for seed in range(5))


def test_a_plateau_below_the_target_has_no_answer():
    assert all(searched(plateau(0.7), seed).found is None for seed in range(5))


@given(st.floats(15, 200_000), st.integers(0, 1000))
def test_no_bounds_are_needed(crossing, seed):
    search = searched(lambda n, rng, count: z_test(n, rng, count, crossing), seed)
    assert search.precise
    assert ceil(search.found.value) == pytest.approx(ceil(crossing), rel=0.1)


def test_the_bracket_pools_neighbours():
    def rate(hits):
        return np.repeat([0.0, 1.0], [hits, 100 - hits])

    assert bracket({10: rate(72), 40: rate(99)}, GOAL) == (None, 40)
    assert bracket({10: rate(72), 20: rate(72), 40: rate(99)}, GOAL) == (10, 40)
