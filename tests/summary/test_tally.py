from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import row_of, run_here
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import simstudy
from simstudy import methods, scenarios
from simstudy.core.result import Rows
from simstudy.core.truth import TrueValues
from simstudy.summary.aggregates import Mean
from simstudy.summary.measures import MEASURES, Measure, Yardstick, bias
from simstudy.summary.tally import Tally

PUBLIC = Path(__file__).parents[3] / "shared" / "reference" / "public"


def measures(truth, *windows):
    tally = Tally(Yardstick(TrueValues(np.array([truth])), 0.05, margin=1.0))
    for rows in windows:
        tally.add(rows)
    return {name: np.ravel(value)[0] for name, value in tally.columns().items()}


def wald_rows(estimate, se):
    b, s = np.asarray(estimate)[:, None], np.asarray(se)[:, None]
    reach = stats.norm.ppf(0.975) * s
    values = {"estimate": b, "se": s, "low": b - reach, "high": b + reach}
    return Rows(b.shape, values | {"pvalue": 2 * stats.norm.sf(abs(b / s))})


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="rsimsum's MIsim data are not ours to ship")
@pytest.mark.parametrize("method", ["CC", "MI_T", "MI_LOGT"])
def test_measures_match_rsimsum(method):
    data = pd.read_csv(PUBLIC / "MIsim.csv").query("method == @method")
    theirs = pd.read_csv(PUBLIC / "MIsim_measures.csv").query("method == @method").set_index("stat")
    ours = measures(0.5, wald_rows(data["b"], data["se"]))
    ours |= {"mse": ours["rmse"] ** 2, "mse_mcse": 2 * ours["rmse"] * ours["rmse_mcse"]}
    ours["rejection"] = ours["rejection_rate"]
    names = {"bias": "bias", "empse": "empirical_se", "modelse": "model_se", "mse": "mse"}
    for stat, name in (names | {"cover": "coverage", "power": "rejection"}).items():
        expected = tuple(theirs.loc[stat, ["est", "mcse"]])
        assert (ours[name], ours[f"{name}_mcse"]) == pytest.approx(expected, abs=1e-9)


@given(st.integers(0, 99), st.integers(1, 59), st.sampled_from([0.0, 1e8]))
def test_windows_add_up_to_the_naive_measures(seed, cut, truth):
    rng = np.random.default_rng(seed)
    b, se = truth + rng.normal(size=60), rng.uniform(0.3, 1.5, 60)
    rows = wald_rows(b, se)
    ours = measures(truth, rows.sets(0, cut), rows.sets(cut, 60))
    naive = {
        "bias": np.mean(b - truth),
        "bias_mcse": stats.sem(b),
        "empirical_se": np.std(b, ddof=1),
        "model_se": np.sqrt(np.mean(se**2)),
        "rmse": np.sqrt(np.mean((b - truth) ** 2)),
        "coverage": np.mean(abs(b - truth) <= 1.959964 * se),
        "interval_width": 2 * 1.959964 * se.mean(),
        "ruled_out_rate": np.mean(abs(b) + 1.959964 * se < 1),
    }
    assert {name: ours[name] for name in naive} == pytest.approx(naive, abs=1e-6)


@pytest.mark.parametrize("truth", [0.0, 1e6])
def test_the_empirical_se_s_error_allows_for_long_tails(truth):
    samples = truth + np.random.default_rng(1).exponential(size=(5000, 400))
    found = []
    for b in samples[:200]:
        rows = wald_rows(b, np.ones(400))
        found.append(measures(truth, rows.sets(0, 3), rows.sets(3, 400))["empirical_se_mcse"])
    first = samples[0]
    naive = first.std(ddof=1) * np.sqrt((stats.kurtosis(first) + 2) / (4 * 399))
    assert found[0] == pytest.approx(naive)
    assert np.mean(found) == pytest.approx(samples.std(axis=1).std(), rel=0.1)


def test_a_new_measure_gets_its_column_and_its_error():
    mae = Measure(lambda rows, against: abs(bias(rows, against)), Mean, "estimate")
    tally = Tally(Yardstick(TrueValues(np.array([1.0])), 0.05), MEASURES | {"mae": mae})
    tally.add(wald_rows([0.0, 3.0, 1.0], [1, 1, 1]))
    columns = tally.columns()
    assert (columns["mae"][0], columns["mae_mcse"][0]) == pytest.approx((1, stats.sem([1, 2, 0])))


def test_a_rate_always_has_its_uncertainty():
    five, none = (
        measures(0.0, Rows((100, 1), {"pvalue": np.where(np.arange(100) < k, 0.05, 0.5)[:, None]}))
        for k in (5, 0)
    )
    assert five["rejection_mcse"] == pytest.approx(0.0218, abs=5e-5)
    assert (none["rejection_low"], none["rejection_high"]) == pytest.approx((0, 0.037), abs=5e-5)


def test_twelve_null_signals_raw_and_after_holm():
    row = row_of(run_here(scenarios.null(), methods.gcm(), 400, 10_000).summary(), signal="any")
    assert row["rejection_rate"] == pytest.approx(0.46, abs=0.02)
    assert 0.04 < row["adjusted_rate"] < 0.05 + 2 * row["adjusted_mcse"]


def slope(x, y, z):
    centred = x - pd.Series(x).groupby(z["z"]).transform("mean").to_numpy()
    return centred @ y / (centred @ centred)


def test_an_estimate_without_a_pvalue_and_an_interval_without_a_standard_error():
    def estimate_only(x, y, z, rng):
        return simstudy.Result(estimate=slope(x, y, z) + 0.5)

    def interval_only(x, y, z, rng):
        return simstudy.Result(0.5, interval=(0, 1) if rng.random() < 0.7 else (1, 2))

    linear = scenarios.linear(signals=1)
    summary = run_here(linear, [estimate_only, interval_only, methods.gcm()], 100, 200).summary()
    estimate = row_of(summary, method="estimate_only", signal="x1")
    assert np.isnan(estimate["rejection_rate"])
    assert (estimate["failed"], estimate["bias"]) == (0, pytest.approx(0.5, abs=0.02))
    interval = row_of(summary, method="interval_only", signal="x1")
    assert interval["coverage"] == pytest.approx(0.7, abs=0.1)
    assert np.isnan(interval["model_se"])
    alone = run_here(linear, methods.gcm(), 100, 200).summary().drop(columns="cpu_ms")
    beside = summary.query("method == 'gcm'").drop(columns="cpu_ms").reset_index(drop=True)
    pd.testing.assert_frame_equal(alone, beside)
