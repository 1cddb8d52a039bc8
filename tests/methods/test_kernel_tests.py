"""The adapters give causal-learn's own answers, repeatably."""

import sys

import numpy as np
import pandas as pd
import pytest
from helpers import on_frame, simulate

from simstudy import InputError, Study, methods, scenarios

CIT = pytest.importorskip("causallearn.utils.cit").CIT
BOTH = pytest.mark.parametrize("make", [methods.kci, methods.rcit])


@pytest.mark.parametrize("formula", ["y ~ x1 | z1 + z", "y ~ x1 | 1"])
def test_kci_is_causal_learns_with_categories_as_indicators(formula):
    table = scenarios.u_shaped(effect=0.2, signals=1, covariates=1).sample(80).to_frame()
    columns = pd.get_dummies(table[["x1", "y", "z1", "z"]], dtype=float).to_numpy()
    expected = CIT(columns, "kci")(0, 1, range(2, 6) if "z" in formula else [])
    assert on_frame(methods.kci(), table, formula)["pvalue"][0, 0] == pytest.approx(expected)


def test_rcit_draws_from_the_seed_and_leaves_the_global_generator_alone():
    scenario, found = scenarios.linear(effect=0.5, signals=2, groups=1, covariates=1), []
    for seed in (1, 2):
        np.random.seed(seed)
        found.append(simulate(methods.rcit(), scenario, 300, 5)["pvalue"])
        assert np.random.random() == np.random.RandomState(seed).random()
    assert (found[0] == found[1]).all()
    assert found[0][:, 0].max() < 0.001 < np.median(found[0][:, 1])


@BOTH
def test_a_signal_that_the_groups_settle_fails_with_its_reason(make):
    table = scenarios.null(signals=1).sample(60).to_frame().assign(x1=lambda t: t.z.cat.codes * 1.5)
    assert "does not vary" in on_frame(make(), table, "y ~ x1 | z").messages[0, 0]


@BOTH
def test_without_the_extra_a_study_says_what_to_install(make, monkeypatch):
    monkeypatch.setitem(sys.modules, "causallearn", None)
    with pytest.raises(InputError, match=r'pip install "\.\[causal-learn\]"'):
        Study("null", make(), 100)


def test_kci_refuses_more_rows_than_it_can_hold():
    with pytest.raises(InputError, match="Use rcit"):
        Study("null", "kci", 50_000)
