"""A trial's data show what its settings say, and what it declares true."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

from simstudy import InputError, Study, scenarios
from simstudy.scenarios.confounders import MadeUpConfounders
from simstudy.scenarios.units import Units

ROWS = 300_000
BINARY = {"outcome": "binary", "baseline": 0.3}


def table(scenario, n=ROWS):
    return scenario.sample(n).to_frame()


def design_matrix(frame):
    columns = frame.drop(columns=["y", "cluster", "time"], errors="ignore")
    return sm.add_constant(pd.get_dummies(columns, drop_first=True, dtype=float))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    n=st.integers(80, 300),
    treated=st.sampled_from([0.2, 1 / 3, 0.5, 0.7]),
    groups=st.integers(1, 4),
    factors=st.sampled_from([[], [3], [2, 9, 9]]),
    clusters=st.sampled_from([{}, {"clusters": 7, "cluster_cv": 0.5, "assigned": "row"}]),
)
def test_arms_are_exact_in_all_and_in_each_stratum(n, treated, groups, factors, clusters):
    frame = table(scenarios.trial(treated=treated, groups=groups, factors=factors, **clusters), n)
    assert abs(frame.x1.sum() - n * treated) <= 0.5 + 1e-9
    strata = list(frame.columns.difference(["y", "x1"]))
    for keys in filter(None, [strata, ["cluster"] * bool(clusters)]):
        cells = frame.groupby(keys, observed=True).x1
        assert (cells.sum() - cells.size() * frame.x1.mean()).abs().max() < 1


def test_every_assignment_is_equally_likely():
    x = scenarios.trial().draw(6, 100_000, np.random.default_rng(1)).x[:, 0]
    counts = np.unique(x, axis=0, return_counts=True)[1]
    assert len(counts) == 20 and np.abs(counts - 5000).max() < 4 * np.sqrt(5000)
    odd = scenarios.trial(groups=3, treated=0.3).draw(10, 50_000, np.random.default_rng(1)).x
    assert odd.mean(axis=(0, 1)) == pytest.approx(0.3, abs=0.008)


def test_whole_clusters_are_assigned_in_fixed_numbers():
    scenario = scenarios.trial(clusters=12, cluster_cv=1, treated=0.25, icc=0.1)
    frames = (scenario.sample(240, replicate=i).to_frame() for i in range(20))
    arms = np.array([frame.groupby("cluster").x1.mean() for frame in frames])
    assert set(arms.ravel()) == {0, 1} and set(arms.sum(axis=1)) == {3}
    assert len(np.unique(arms, axis=0)) > 15


@pytest.mark.parametrize(
    ("given", "control", "treated", "sd"),
    [
        ({}, 0, 0, 1),
        ({"cohens_d": -0.5, "sd": 4, "baseline": 10, "treated": 0.7}, 10, 8, 4),
        ({"difference": 0.3, "factors": [3], "noise": "skewed", "dropout": 0.2}, 0, 0.3, 1),
        ({"difference": 0.1, **BINARY}, 0.3, 0.4, 0.21**0.5),
        ({"risk_ratio": 0.5, "factors": [4], **BINARY}, 0.3, 0.15, 0.21**0.5),
        ({"risk_ratio": 1.5, "outcome": "count", "baseline": 3}, 3, 4.5, (3 / 0.7) ** 0.5),
        ({"difference": -1, "outcome": "count", "baseline": 3, "sd": 3}, 3, 2, 3),
        ({"difference": 0.4, "outcome": "ordinal", "baseline": 2.5}, 2.5, 2.9, None),
    ],
)
def test_baseline_sd_r2_and_effect_hold_on_the_outcomes_scale(given, control, treated, sd):
    scenario = scenarios.trial(covariates=2, covariate_shape="step", r2=0.3, **given)
    frame = table(scenario)
    first = frame[frame.x1 == 0]
    spread = first.y.std()
    assert list(frame.groupby("x1").y.mean()) == pytest.approx([control, treated], abs=spread / 80)
    assert spread == pytest.approx(sd or spread, rel=0.015)
    cells = [first.z1 > 0, first.z2 > 0, *([first.f1] if "f1" in first else [])]
    explained = first.groupby(cells, observed=True).y.transform("mean").var()
    assert explained / spread**2 == pytest.approx(0.3, abs=0.01)
    assert scenario.truth.value("slope", "x1") == pytest.approx(treated - control)


@pytest.mark.parametrize(
    "scenario",
    [
        'trial(outcome="binary", odds_ratio=3, covariates=2, r2=0.4, means=[0.2, 0.6])',
        'trial(outcome="binary", difference=0.2, factors=[3], r2=0.3, treated=0.3)',
        'trial(outcome="binary", odds_ratio=3, cluster_size=2, icc=0.2, covariates=1, r2=0.2)',
        'trial(outcome="count", difference=1, covariates=1, r2=0.3, means=[1, 3], sd=2.5)',
        'linear(outcome="binary", effect=0.1, signals=1, groups=1, covariates=1)',
        'linear(outcome="binary", effect=0.2, signals=1, groups=1, signal_shape="binary")',
        "nonlinear_confounders(effect=0.1, confounding=0)",
        "normal_confounders(effect=0.2, omitted=1)",
        "suppressor(effect=0.3, signals=2)",
    ],
)
def test_each_estimand_is_what_its_method_finds_in_a_large_sample(scenario):
    scenario = Study(scenario, "gcm", 100).scenarios[0]
    frame, values = table(scenario, 150_000), scenario.truth.signals["x1"].values
    x = design_matrix(frame.drop(columns="x2", errors="ignore"))
    models = {"slope": sm.OLS, "log_odds_ratio": sm.Logit, "log_rate_ratio": sm.Poisson}
    for estimand in models.keys() & values.keys():
        quiet = {} if estimand == "slope" else {"disp": 0}
        fit = models[estimand](frame.y, x).fit(cov_type="HC0", **quiet)
        assert fit.params.x1 == pytest.approx(values[estimand], abs=4 * fit.bse.x1)
    if "common_log_odds_ratio" in values:
        strata = scenario.sample(150_000).groups
        cells = np.bincount((4 * strata + 2 * frame.x1 + frame.y).astype(int)).reshape(-1, 2, 2)
        pooled = StratifiedTable(list(cells))
        error = 4 * pooled.logodds_pooled_se
        assert pooled.logodds_pooled == pytest.approx(values["common_log_odds_ratio"], abs=error)
    assert "slope" in values and ("log_odds_ratio" in values) == (frame.y.nunique() == 2)


def test_a_conditional_odds_ratio_is_not_the_marginal_one():
    truth = scenarios.trial(odds_ratio=3, covariates=1, r2=0.4, **BINARY).truth
    assert truth.value("log_odds_ratio", "x1") == pytest.approx(np.log(3))
    assert truth.value("common_log_odds_ratio", "x1") < 0.65 * np.log(3)
    both = scenarios.trial(odds_ratio=3, covariates=1, factors=[2], r2=0.4, **BINARY)
    assert both.truth.value("common_log_odds_ratio", "x1") is None


@pytest.mark.parametrize("outcome", ["continuous", "binary", "count"])
def test_the_icc_is_that_of_the_control_arm(outcome):
    frame = table(scenarios.trial(outcome=outcome, difference=0.2, cluster_size=2, icc=0.2))
    pairs = frame.y[frame.x1 == 0].to_numpy().reshape(-1, 2)
    assert np.corrcoef(pairs.T)[0, 1] == pytest.approx(0.2, abs=0.015)


def test_a_sweep_over_a_ratio_is_judged_on_its_own_null():
    sweep = scenarios.trial(odds_ratio=[1, 2], **BINARY)
    study = Study(sweep, ["gcm", "correlation"], 100)
    assert [(s.effect_setting, s.effect, s.no_effect) for s in sweep] == [
        ("odds_ratio", 1, 1),
        ("odds_ratio", 2, 1),
    ]
    assert [null.effect for null in study.nulls] == [1, 1] and not study.added_nulls
    assert sweep[1].matching_null.truth.linked == [] and scenarios.trial().effect == 0


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"difference": 1, "cohens_d": 1}, "both give the effect"),
        ({"odds_ratio": 2}, "no odds"),
        ({"cohens_d": 0.5, **BINARY}, "changes with their mean"),
        ({"risk_ratio": 4, **BINARY}, "mean 1.2, but .* between 0 and 1"),
        ({"outcome": "binary", "baseline": 30}, "`baseline` is 30"),
        ({"outcome": "count", "baseline": 4, "sd": 1}, "an SD of 2 here"),
        ({"sd": 2, **BINARY}, "Remove `sd`"),
        ({"r2": 0.5}, "Set `covariates`"),
        ({"r2": 0.9, "factors": [2], **BINARY}, "Lower `r2`"),
        ({"baseline": 1, "means": [1, 2]}, "Remove one"),
        ({"assigned": "cluster"}, "no clusters"),
        ({"clusters": 4, "treated": 0.1}, "One arm gets none"),
        ({"effect": 0.5}, "Give one of `difference`"),
        ({"confounding": 1}, "assigned at random"),
    ],
)
def test_what_has_no_meaning_is_refused_with_the_reason(given, reason):
    with pytest.raises(InputError, match=reason):
        scenarios.trial(**given)


@pytest.mark.parametrize("binary", [False, True])
def test_a_pilot_knows_its_slope_and_odds_ratio_in_the_tables_units(binary):
    outcome = {"outcome": "binary"} if binary else {}
    source = table(scenarios.null(signals=1, **outcome), 600).assign(x1=lambda f: 7 * f.x1)
    scenario = scenarios.pilot(source, "y ~ x1 | z", effect=0.1, dependence="declared")
    frame = table(scenario, 100_000)
    fits = {"slope": sm.OLS(frame.y, design_matrix(frame)).fit()}
    if binary:
        fits["log_odds_ratio"] = sm.Logit(frame.y, design_matrix(frame)).fit(disp=0)
    for estimand, fit in fits.items():
        truth = scenario.truth.value(estimand, "x1")
        assert fit.params.x1 == pytest.approx(truth, abs=4 * fit.bse.x1)


def test_rare_counts_meet_the_closed_form_of_a_log_normal_mean():
    scenario = scenarios.trial(outcome="count", baseline=0.05, covariates=3, r2=0.6)
    z, squared_cv = scenario.draw.confounders, 0.6 / 0.4 / 0.05
    assert z.unit**2 == pytest.approx(np.log1p(squared_cv), rel=1e-5)
    assert np.exp(z.groups.levels[0] + z.unit**2 / 2) == pytest.approx(0.05, rel=1e-5)


@pytest.mark.parametrize(("mean", "sd"), [(0.3, None), (60, None), (60, 9), (3, 5), (400, 100)])
@pytest.mark.parametrize("clusters", [{}, {"cluster_size": 2, "icc": 0.1}])
def test_counts_have_the_poisson_or_negative_binomial_law(mean, sd, clusters):
    y = table(scenarios.trial(outcome="count", baseline=mean, sd=sd, **clusters), 40_000).y
    law = stats.nbinom(mean**2 / (sd**2 - mean), mean / sd**2) if sd else stats.poisson(mean)
    cuts = law.ppf([0.01, 0.2, 0.5, 0.8, 0.99])
    assert [np.mean(y <= cut) for cut in cuts] == pytest.approx(law.cdf(cuts), abs=0.01)


def test_straight_covariates_draw_what_the_general_confounders_do():
    quick = scenarios.trial(covariates=3, r2=0.4, baseline=5).draw.confounders
    general = MadeUpConfounders(**vars(quick))
    first, second = (z.draw(Units(4, 51), np.random.default_rng(1)) for z in (quick, general))
    assert (first.z == second.z).all() and first.level == pytest.approx(second.level, abs=1e-12)
