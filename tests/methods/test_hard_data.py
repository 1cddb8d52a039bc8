"""Level, power and coverage where data are rare, skewed or unevenly spread."""

from itertools import permutations

import numpy as np
import pytest
from hard_data import (
    IN_GROUPS,
    WITH_CONTINUOUS_Z,
    Draws,
    assert_level,
    batch_of,
    power,
    rows_of,
    unlinked,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.api import OLS
from statsmodels.stats.proportion import confint_proportions_2indep

import simstudy
from simstudy.methods import auto, gcm, gcm_per_group, omnibus, pcm, residual_model
from simstudy.methods.covariance import Covariances
from simstudy.methods.moments import leverage_sums
from simstudy.methods.pairs import Pairs

MAIN = [gcm(), omnibus(), auto()]
SLOW = pytest.mark.slow


@pytest.mark.parametrize("sets", [600, pytest.param(10_000, marks=SLOW)])
@pytest.mark.parametrize("name", IN_GROUPS)
def test_level_in_groups(name, sets):
    batch = unlinked(IN_GROUPS, name, sets)
    for method in (*MAIN, gcm_per_group()):
        assert_level(method, batch)


@pytest.mark.parametrize("name", WITH_CONTINUOUS_Z)
def test_level_with_continuous_z(name):
    assert_level(auto(), unlinked(WITH_CONTINUOUS_Z, name, 100))


@SLOW
@pytest.mark.parametrize("method", MAIN, ids=str)
@pytest.mark.parametrize("name", WITH_CONTINUOUS_Z)
def test_level_with_continuous_z_at_length(name, method):
    assert_level(method, unlinked(WITH_CONTINUOUS_Z, name, 2000))


@pytest.mark.parametrize("sets", [150, pytest.param(2000, marks=SLOW)])
@pytest.mark.parametrize("make", [pcm, residual_model])
@pytest.mark.parametrize("name", ["rare flag and event", "rare flag, skewed outcome"])
def test_level_of_the_models(name, make, sets):
    assert_level(make(learner="linear"), unlinked(IN_GROUPS, name, sets))


def test_the_published_test_is_left_as_it_is():
    assert power(gcm(correction=False), unlinked(IN_GROUPS, "rare flag and event", 500)) > 0.3


@pytest.mark.parametrize(("n", "flagged", "ratio"), [(100, 5, 3), (40, 10, 3), (200, 20, 1 / 3)])
def test_unequal_arms_with_unequal_spreads(n, flagged, ratio):
    d = Draws("arms", 4000, n)
    x = d.first(flagged)
    assert_level(gcm(), batch_of(x, d.normal() * np.where(x, ratio, 1)))


def test_a_skewed_signal_costs_little_power_beside_least_squares():
    d = Draws("exponential signal", 3000, 100)
    x = d.rng.exponential(size=d.shape)
    y = 0.28 * x + d.normal()
    least_squares = np.mean(stats.pearsonr(x, y, axis=1).pvalue <= 0.05)
    assert power(gcm(), batch_of(x, y)) > least_squares - 0.06


@pytest.mark.parametrize("sd", [0.5, 1])
def test_the_scatter_about_the_line_is_not_trusted_where_the_signal_sets_the_spread(sd):
    d = Draws("fanning out", 4000, 100)
    x = d.lognormal(sd)
    batch = batch_of(x, x * d.normal())
    by_products = Covariances(Pairs.in_groups(batch.grouped, (0,)), by_scatter=False).rows(0.05)
    assert power(gcm(), batch) < np.mean(by_products["pvalue"] <= 0.05) + 0.005


def test_the_scatter_about_the_line_gives_bell_and_mccaffreys_variance():
    d = Draws("leverage", 1, 30)
    x, y = d.lognormal(1), d.normal()
    pairs = Pairs.in_groups(batch_of(x, y).grouped, (0,))
    tests = pairs.tests(np.ones((1, 1), bool))
    scatter, own, shared, *_ = leverage_sums(pairs.raw, tests, pairs.sums.xy[0], pairs.sums.xx[0])
    x, y = x[0] - x.mean(), y[0] - y.mean()
    assert scatter / (x @ x) == pytest.approx(OLS(y, x).fit(cov_type="HC2").bse ** 2)
    left = np.eye(30) - np.outer(x, x) / (x @ x)
    spectrum = np.linalg.eigvalsh(left @ np.diag(x**2 / left.diagonal()) @ left)
    assert 1 / (own + shared**2) == pytest.approx(spectrum.sum() ** 2 / (spectrum @ spectrum))


def test_no_test_that_allows_two_spreads_can_match_least_squares_on_five_flagged_rows():
    """The bound that the manual quotes, from Neyman and Pearson's lemma."""
    shift, spread, noise = 1.283, 1.7, Draws("bound", 40_000, 5).normal()

    def likelihood_ratios(rows):
        either_way = [stats.norm.logpdf(rows, side * shift).sum(axis=1) for side in (-1, 1)]
        return np.logaddexp(*either_way) - stats.norm.logpdf(rows, 0, spread).sum(axis=1)

    cut = np.quantile(likelihood_ratios(spread * noise), 0.95)
    assert np.mean(likelihood_ratios(shift + noise) > cut) == pytest.approx(0.61, abs=0.015)
    pooled = stats.nct.sf(stats.t.isf(0.025, 96), 96, shift * np.sqrt(5 * 0.95))
    assert pooled == pytest.approx(0.79, abs=0.005)


def test_matched_pairs():
    d = Draws("pairs", 4000, 40)
    assert_level(gcm(), batch_of(d.flags(0.5), d.normal(), d.groups(20)))


def tables(n, share, risks, sets=1500):
    d = Draws("tables", sets, n)
    x = d.flags(share)
    return x, d.flags(np.where(x, risks[1], risks[0]))


TABLES = [
    (400, 0.05, (0.05, 0.2)),
    (2000, 0.01, (0.02, 0.16)),
    (1000, 0.03, (0.1, 0.22)),
    (1000, 0.05, (0.12, 0.02)),
    (400, 0.5, (0.01, 0.05)),
]


@pytest.mark.parametrize(("n", "share", "risks"), TABLES)
def test_a_table_gets_fishers_test_less_half_the_observed_tables_chance(n, share, risks):
    x, y = tables(n, share, risks, sets=30)
    ours, default = (rows_of(method, batch_of(x, y))["pvalue"][:, 0] for method in (gcm(), auto()))
    assert default == pytest.approx(ours)
    for pvalue, both, flagged, events in zip(ours, (x * y).sum(1), x.sum(1), y.sum(1), strict=True):
        table = [[both, flagged - both], [events - both, n - flagged - events + both]]
        half = stats.hypergeom.pmf(both, n, flagged, events) / 2
        assert pvalue <= (stats.fisher_exact(table).pvalue - half) * (1 + 1e-6)
        assert pvalue >= (stats.fisher_exact(table).pvalue - 2 * half) * (1 - 1e-6)


@pytest.mark.parametrize(("n", "share", "risks"), TABLES)
def test_the_interval_covers_a_difference_in_rare_risks(n, share, risks):
    rows, truth = rows_of(gcm(), batch_of(*tables(n, share, risks))), risks[1] - risks[0]
    assert np.mean((rows["low"] <= truth) & (truth <= rows["high"])) > 0.935
    assert np.mean((rows["low"] > -abs(truth) / 2.4) & (rows["high"] < abs(truth) / 2.4)) < 0.025


@pytest.mark.parametrize("ratio", [0.3, 1.4, 2.5])
def test_the_interval_covers_a_difference_in_skewed_outcomes(ratio):
    d = Draws("skewed arms", 2000, 400)
    x = d.flags(0.05)
    rows = rows_of(gcm(), batch_of(x, d.lognormal(1.2) * np.where(x, ratio, 1)))
    truth = (ratio - 1) * np.exp(1.2**2 / 2)
    assert np.mean((rows["low"] <= truth) & (truth <= rows["high"])) > 0.94


@pytest.mark.parametrize("level", [0.05, 0.004])
@pytest.mark.parametrize("name", IN_GROUPS)
def test_the_interval_agrees_with_the_test(name, level):
    batch = unlinked(IN_GROUPS, name, 200)
    batch.y[:, :40] = np.maximum(batch.y[:, :40], batch.x[:, 0, :40] > batch.x.mean())
    rows = rows_of(gcm(), batch, level=level)
    assert np.array_equal((rows["low"] > 0) | (rows["high"] < 0), rows["pvalue"] <= level)
    assert np.all(
        (rows["low"] < rows["estimate"]) & (rows["estimate"] < rows["high"]) | rows.failed
    )


def test_two_arms_get_welchs_test():
    d = Draws("welch", 1, 60)
    x = d.first(30)
    half = d.normal()[0, :15]
    y = np.concatenate([1 + 1.2 * half, 1 - 1.2 * half, 1.1 * half, -1.1 * half])[None]
    rows, welch = (
        rows_of(gcm(), batch_of(x, y)),
        stats.ttest_ind(*y.reshape(2, 30), equal_var=False),
    )
    assert rows["statistic"].item() == pytest.approx(welch.statistic, rel=0.002)
    assert rows["pvalue"].item() == pytest.approx(welch.pvalue, rel=0.03)
    interval = rows["low"].item(), rows["high"].item()
    assert interval == pytest.approx(welch.confidence_interval(), abs=0.002)


def test_two_rates_get_newcombes_interval():
    x, y = tables(300, 0.1, (0.05, 0.5), sets=1)
    counts = (x * y).sum(), x.sum(), ((1 - x) * y).sum(), (1 - x).sum()
    rows = rows_of(gcm(), batch_of(x, y))
    expected = confint_proportions_2indep(*counts, method="newcomb")
    assert (rows["low"].item(), rows["high"].item()) == pytest.approx(expected)


@pytest.mark.parametrize(
    "method",
    [gcm(), gcm(correction=False), gcm(interval="delta"), gcm(learner="linear"), auto()],
    ids=str,
)
@pytest.mark.parametrize("continuous", [False, True])
def test_a_signal_with_two_values_is_measured_by_their_difference(method, continuous):
    d = Draws("difference", 1, 3000)
    groups, z = d.groups(3), [d.normal()] * continuous
    x = d.flags(0.15 + 0.1 * groups)
    y = -0.4 * x + groups + sum(z) + d.normal()
    design = np.column_stack([x[0], np.eye(3)[groups], *(column[0] for column in z)])
    se = np.sqrt(np.linalg.inv(design.T @ design)[0, 0])
    rows = rows_of(method, batch_of(7 + 3 * x, y, groups, z))
    assert rows["estimate"].item() == pytest.approx(np.linalg.lstsq(design, y[0])[0][0], abs=se / 2)
    assert rows["se"].item() == pytest.approx(se, rel=0.08)
    assert rows["high"].item() - rows["low"].item() == pytest.approx(3.92 * se, rel=0.08)


@pytest.mark.parametrize("method", [gcm(), auto(), gcm_per_group()], ids=str)
@pytest.mark.parametrize("n", [40, 4000])
def test_an_outcome_that_is_the_signal(method, n):
    x = Draws("same", 1, n).first(n // 2)
    rows = rows_of(method, batch_of(x, x))
    assert rows["pvalue"].item() < 1e-10
    if method.estimand:
        assert 0.7 < rows["low"].item() < rows["estimate"].item() == pytest.approx(1)


def test_shuffled_cumulants_are_those_of_all_shuffles():
    x, y = np.array([0, 0, 1, 5, 2, 9.0]), np.array(list(permutations([0, 1, 1, 2, 4, 30.0])))
    sums = Pairs.in_groups(batch_of(np.tile(x, (len(y), 1)), y).grouped, (0,)).sums
    assert sums.shuffled_variance == pytest.approx(np.mean(sums.xy**2))
    assert sums.shuffled_third == pytest.approx(np.mean(sums.xy**3))


def test_the_saddlepoint_follows_both_tails_of_a_skewed_law():
    d = Draws("saddlepoint", 20_000, 200)
    x, y = (d.rng.permuted(np.tile(d.lognormal(0.7)[0], (20_000, 1)), axis=1) for _ in "xy")
    pairs = Pairs.in_groups(batch_of(x, y).grouped, (0,))
    ranks = stats.rankdata(pairs.sums.xy)[:, None]
    chosen = np.isin(ranks, [200, 1000, 19_000, 19_800])
    expected = np.minimum(ranks, 20_000 - ranks)[chosen] / 20_000
    ratios = pairs.shuffled_tails(chosen)[0] / expected
    assert np.all((ratios > 0.85) & (ratios < 1.5))  # drawing with replacement lengthens a tail


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(list(IN_GROUPS)), st.integers(0, 99))
def test_order_units_and_signs_do_not_matter(name, seed):
    n, draw = IN_GROUPS[name]
    d = Draws(str(seed), 8, n)
    (x, y, *groups), order = draw(d), d.rng.permutation(n)
    other = batch_of(5 - 1e3 * x[:, order], 1e-4 * y[:, order], *(g[order] for g in groups))
    for method in (gcm(), auto()):
        first, second = rows_of(method, batch_of(x, y, *groups)), rows_of(method, other)
        assert first["pvalue"] == pytest.approx(second["pvalue"], rel=1e-5, nan_ok=True)
        assert -1e-4 * first["low"] == pytest.approx(second["high"], rel=1e-5, nan_ok=True)


@pytest.mark.parametrize("rows", [2, 4, 10])
def test_the_estimate_per_sd_is_unbiased_in_many_small_groups(rows):
    x, noise = np.random.default_rng(1).normal(size=(2, 300, 400))
    found = rows_of(gcm(), batch_of(x, 0.5 * x + 0.3 * noise, np.arange(400) // rows))
    assert found["estimate"].mean() == pytest.approx(0.5, abs=0.006)


@pytest.mark.parametrize("factors", [1, 2])
def test_balanced_doses_keep_their_own_sd(factors):
    places = np.indices((6, 6)).reshape(2, 36)
    dose, noise = places.sum(axis=0) % 6, np.random.default_rng(1).normal(0, 0.01, 36)
    found = simstudy.test(dose, dose + noise, [c.astype(str) for c in places[:factors]])
    assert found.estimate == pytest.approx(dose.std(), rel=0.005)
