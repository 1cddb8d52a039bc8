from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simstudy.core.adapters import Untestable
from simstudy.methods.permutation import permutation_pvalue
from simstudy.methods.splitting import Splitter


def test_counts_ties_and_the_observed_score():
    scores = [0.1 + 0.2, 0.2, 0.4, 0.5]
    assert permutation_pvalue(0.3, scores, 4, "left").pvalue == 3 / 5
    assert permutation_pvalue(0.3, scores, 4, "right").pvalue == 4 / 5
    assert permutation_pvalue(0.0, [0.0] * 19, 19, "left", 0.05).pvalue == 1


def test_a_nan_score_is_no_decision():
    for observed, score in ((np.nan, 1.0), (1.0, np.nan)):
        with pytest.raises(Untestable):
            permutation_pvalue(observed, [score], 1, "left")


@given(st.sampled_from([19, 99, 160]), st.sampled_from([0.01, 0.05, 0.1, 0.29]))
def test_stopping_changes_no_pvalue_at_or_below_the_level(count, level):
    for beaten in range(count + 1):
        for scores in (np.arange(count), np.arange(count)[::-1]):
            full = permutation_pvalue(beaten - 0.5, scores, count, "left").pvalue
            early = permutation_pvalue(beaten - 0.5, scores, count, "left", level).pvalue
            assert early == full if full <= level else early > level


def test_the_stopped_pvalue_is_valid_at_every_level_and_cheap():
    draws = np.random.default_rng(1).random((4000, 161))
    tests = [permutation_pvalue(row[0], row[1:], 160, "left", 0.05) for row in draws]
    for level in (0.05, 0.2, 0.5, 0.8):
        rate = np.mean([test.pvalue <= level for test in tests])
        assert rate < level + 3 * np.sqrt(level * (1 - level) / 4000)
    assert np.mean([len(test.scores) for test in tests]) < 34


def test_shuffles_are_uniform_within_groups():
    groups, rng = np.array([1, 0, 1, 0, 1]), np.random.default_rng(1)
    seen = Counter(tuple(Splitter(groups).shuffle(rng)) for _ in range(2400))
    assert all((groups[list(order)] == groups).all() for order in seen)
    assert len(seen) == 12
    assert min(seen.values()) > 150
