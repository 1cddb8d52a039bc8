"""causal-learn's own tests, each judged on the type of data that it is meant for."""

import numpy as np
import pytest
from causallearn.utils.cit import CIT

from simstudy.testing import CheckFailed, assert_calibrated, check_method

QUICK = {"levels": 0.05, "gap": 0.1, "miss": 0.05}


def fisher_z(x, y, z):
    table = np.column_stack([x, y, z])
    return CIT(table, "fisherz")(0, 1, range(2, table.shape[1]))


def chi_square(x, y, z):
    table = np.column_stack([x, y, *(z[name].cat.codes for name in z)])
    return CIT(table, "chisq")(0, 1, range(2, table.shape[1]))


def test_fisher_s_z_fails_only_where_its_assumptions_do():
    with pytest.raises(CheckFailed) as raised:
        assert_calibrated(fisher_z, data="continuous", **QUICK)
    assert [(f.label, f.verdict, f.failed) for f in raised.value.report.findings] == [
        ("continuous Z", "pass", 0),
        ("several Z", "pass", 0),
        ("curved confounding", "fail", 0),
        ("skew with a continuous Z", "pass", 0),
        ("spreads that follow Z", "fail", 0),
    ]


@pytest.mark.parametrize("keywords", [QUICK, pytest.param({}, marks=pytest.mark.slow)])
def test_the_chi_square_test_passes(keywords):
    report = assert_calibrated(chi_square, data="discrete", **keywords)
    nulls = list(dict.fromkeys(found.label for found in report.findings))
    assert nulls == ["yes or no", "ratings", "several factors", "rare events"]


@pytest.mark.parametrize(("method", "data"), [(fisher_z, "continuous"), (chi_square, "discrete")])
def test_both_keep_the_contract(method, data):
    assert "strong_link" in {found.check for found in check_method(method, data=data).findings}
