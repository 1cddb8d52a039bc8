"""The measures that are given on request, against naive versions and against their own spread."""

import numpy as np
import pandas as pd
import pytest
from helpers import row_of, run_here
from made_up import EFFECT, made_up
from scipy import stats
from sklearn.metrics import roc_auc_score, roc_curve

from simstudy import InputError, scenarios
from simstudy.summary import pvalues
from simstudy.summary.columns import measures_of
from simstudy.summary.measures import error_column

OWN = {
    "below": lambda rows: (rows.pvalue < 0.1).mean(),
    "median": lambda rows: rows["estimate"].median(),
    "absolute": lambda rows: abs(rows.estimate - rows.truth),
}


def naive_roc(linked, null, alpha):
    labels, scores = np.r_[np.ones(len(linked)), np.zeros(len(null))], -np.r_[linked, null]
    false, true, _ = roc_curve(labels, scores, drop_intermediate=False)
    end = np.argmax(false >= alpha - 1e-12)
    power = np.interp(alpha, false[end - 1 : end + 1], true[end - 1 : end + 1])
    return {"size_adjusted_power": power, "auc": roc_auc_score(labels, scores)}


def naive(rows, null, alpha):
    b = rows["estimate"]
    return naive_roc(rows["pvalue"], null["pvalue"], alpha) | {
        "rejection_rate": np.mean(rows["pvalue"] <= alpha),
        "mse": np.mean((b - EFFECT) ** 2),
        "relative_bias": b.mean() / EFFECT - 1,
        "model_se_error": np.sqrt(np.mean(rows["se"] ** 2)) / b.std() - 1,
        "below": np.mean(rows["pvalue"] < 0.1),
        "median": np.median(b),
        "absolute": np.mean(abs(b - EFFECT)),
    }


@pytest.mark.parametrize(("grid", "failing"), [(None, 0), (20, 0.1)])
def test_measures_match_naive_ones(grid, failing):
    results = made_up(1, signals=2, grid=grid, failing=failing)
    summary = results.summary(alpha=[0.01, 0.05, 0.13], measures=["all", OWN]).query(
        "method == 'b'"
    )
    every = results.replicates().query("method == 'b'")
    rows = every[every["error"].isna() & (every["signal"] == "x1")]
    linked, null = rows.query("effect > 0"), rows.query("effect == 0")
    smallest = every.pivot(index="replicate", columns=["effect", "signal"], values="pvalue")
    anys = [smallest[effect].dropna().min(axis=1) for effect in (EFFECT, 0)]
    for alpha in (0.01, 0.05, 0.13):
        for signal, expected in (
            ("x1", naive(linked, null, alpha)),
            ("any", naive_roc(*anys, alpha)),
        ):
            ours = row_of(summary, effect=EFFECT, signal=signal, alpha=alpha)
            assert dict(ours[list(expected)]) == pytest.approx(expected)
    of_null = row_of(summary, effect=0, signal="x1", alpha=0.05)
    assert of_null["ks_distance"] == pytest.approx(
        stats.kstest(null["pvalue"], "uniform").statistic
    )
    centre = null["estimate"].mean()
    covered = np.mean((null["low"] <= centre) & (centre <= null["high"]))
    assert of_null["bias_eliminated_coverage"] == pytest.approx(covered)
    assert of_null[["auc", "size_adjusted_power", "relative_bias"]].isna().all()
    assert summary.query("reading == 'power'")["ks_distance"].isna().all()


def test_other_levels_leave_the_usual_summary_and_the_intervals_alone():
    results = made_up(2, signals=2)
    usual, several = results.summary(), results.summary(alpha=np.array([0.01, 0.05]))
    at_usual = several.query("alpha == 0.05").reset_index(drop=True)
    pd.testing.assert_frame_equal(at_usual[usual.columns], usual)
    lower = row_of(several, effect=EFFECT, method="a", signal="x1", alpha=0.01)
    assert np.isnan(lower["coverage"]) and "own alpha" in lower["note"]
    assert lower["rejection_low"] < lower["rejection_rate"] < lower["rejection_high"]
    pd.testing.assert_frame_equal(results.summary(), usual)


def error_ratio(pairs):
    values, errors = np.transpose(pairs)
    return np.sqrt(np.mean(errors**2)) / values.std(ddof=1)


@pytest.mark.parametrize(("spread", "grid"), [(1, None), (1.3, 20)])
def test_errors_of_pvalue_measures_match_their_spread(spread, grid):
    """The null has the fewer replicates, so most of the noise is its own."""
    found = []
    for seed in range(200):
        z = np.random.default_rng(seed).normal(size=700) * spread + 2 * (np.arange(700) >= 200)
        p = 2 * stats.norm.sf(abs(z))
        null, linked = map(np.sort, np.split(np.ceil(p * grid) / grid if grid else p, [200]))
        power = [
            f(linked, null, 0.05) for f in (pvalues.power_at_size, pvalues.power_at_size_error)
        ]
        area = [f(linked, null) for f in (pvalues.area_under_curve, pvalues.area_under_curve_error)]
        found.append(
            [power, area, [pvalues.uniform_distance(null), pvalues.uniform_distance_error(null)]]
        )
    assert [error_ratio(pairs) for pairs in zip(*found, strict=True)] == pytest.approx(
        [1] * 3, abs=0.2
    )


def test_pvalues_that_never_vary_have_no_error():
    ones = np.ones(40)
    assert (
        pvalues.uniform_distance(ones),
        pvalues.power_at_size(ones, ones, 0.05),
    ) == pytest.approx((1, 0.05))
    errors = pvalues.uniform_distance_error(ones), pvalues.power_at_size_error(ones, ones, 0.05)
    assert errors == pytest.approx((0, 0), abs=1e-6)


@pytest.mark.slow
def test_every_error_matches_the_spread_over_200_seeds():
    summaries, differences = [], []
    for seed in range(200):
        results = made_up(seed, 400, failing=0.05)
        summaries.append(results.summary(measures=["all", OWN]).query("signal == 'x1'"))
        differences.append(results.compare("a", "b", measures=["all", OWN]).query("signal == 'x1'"))
    ratios = {}
    for place, rows in pd.concat(summaries).groupby(["effect", "method"]):
        for name in measures_of(rows):
            if rows[name].notna().all():
                ratios[name, *place] = error_ratio(rows[[name, error_column(name)]].to_numpy())
    for place, rows in pd.concat(differences).groupby(["measure", "effect"]):
        ratios[*place, "a - b"] = error_ratio(rows[["difference", "difference_mcse"]].to_numpy())
    print(pd.Series(ratios).unstack([1, 2]).round(2))
    assert len(ratios) > 100
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.25)


def test_early_stopping_leaves_out_what_it_would_change(capsys):
    low = {"low": lambda rows: (rows.pvalue <= 0.02).mean()}
    asked = {"alpha": [0.01, 0.1], "measures": ["all", OWN, low]}
    whole, stopped = (made_up(3, stops_early=s).summary(**asked) for s in (False, True))
    assert "stops permuting" in capsys.readouterr().err
    place = {"effect": EFFECT, "method": "b", "signal": "x1"}
    kept = ["rejection_rate", "size_adjusted_power", "median", "low", "mse"]
    lower = row_of(stopped, alpha=0.01, **place)
    assert dict(lower[kept]) == dict(row_of(whole, alpha=0.01, **place)[kept])
    assert lower[["auc", "auc_mcse", "below"]].isna().all()
    higher = row_of(stopped, alpha=0.1, **place)
    assert higher[["rejection_rate", "rejection_low", "adjusted_rate"]].isna().all()
    assert "No rejection_rate" in higher["note"]
    assert stopped["ks_distance"].isna().all()


def test_a_missing_or_small_null_is_explained(capsys):
    alone = run_here("linear(signals=1)", "gcm").summary(measures="auc")
    assert alone["auc"].isna().all()
    assert "the further value effect = 0" in alone["note"][0]
    assert capsys.readouterr().err.count("No auc") == 1
    added = run_here("linear(signals=1)", ["gcm", "correlation"])
    summary = added.summary(alpha=[0.01, 0.05], measures="size_adjusted_power")
    assert summary["size_adjusted_power"].notna().tolist() == list(summary["alpha"] == 0.05)
    assert "at least 100 replicates" in summary["note"][0]
    assert added.summary(added_nulls=True, measures="ks_distance")["ks_distance"].count() == 2


def test_a_function_is_empty_for_a_method_without_its_column():
    results = run_here(scenarios.linear(signals=1), ["gcm", "omnibus"], replicates=10)
    summary = results.summary(measures={"mine": OWN["median"]}).query("signal == 'x1'")
    assert summary["mine"].notna().tolist() == [True, False]
    assert "'estimate'" in summary["note"].iloc[1]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"measures": "aucc"}, "Did you mean 'auc'"),
        ({"measures": lambda rows: 1}, "names of their own"),
        ({"measures": {"bias": len}}, "already"),
        ({"measures": {"rejection": len}}, "'rejection_mcse' already"),
        ({"measures": {"mine": lambda rows: rows.p.mean()}}, "which have .* pvalue"),
        ({"measures": {"mine": lambda rows: rows.mean()}}, "Return one number"),
        ({"added_nulls": [0.01, 0.05]}, "valid boolean"),
        ({"alpha": [0.05, 5]}, "less than 1"),
    ],
)
def test_bad_requests_are_refused(asked, message):
    with pytest.raises(InputError, match=message):
        made_up(1, 20).summary(**asked)
