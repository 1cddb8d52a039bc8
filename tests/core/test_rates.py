import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from statsmodels.stats.multitest import multipletests

from simstudy.core.rates import Rate, adjusted
from simstudy.core.shares import sizes_by_share


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_wilson_matches_scipy(total, share):
    count = round(share * total)
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert Rate(count, total).interval() == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize("adjust", ["bonferroni", "holm", "bh"])
@given(pvalues=st.lists(st.floats(0, 1), min_size=1, max_size=15))
def test_corrections_match_statsmodels(adjust, pvalues):
    expected = multipletests(pvalues, method={"bh": "fdr_bh"}.get(adjust, adjust))[1]
    np.testing.assert_allclose(adjusted(np.array([pvalues]), adjust)[0], expected, atol=1e-12)


def test_a_failed_test_stays_missing_and_still_counts():
    np.testing.assert_allclose(adjusted(np.array([0.01, np.nan]), "holm"), [0.02, np.nan])


@given(st.lists(st.floats(0.01, 1), min_size=1, max_size=9), st.integers(1, 10**6))
def test_group_sizes_add_up_and_follow_their_shares(weights, n):
    shares = np.array(weights) / sum(weights)
    sizes = sizes_by_share(shares, n)
    assert sizes.sum() == n
    assert np.abs(sizes - shares * n).max() < 1 + 1e-6
