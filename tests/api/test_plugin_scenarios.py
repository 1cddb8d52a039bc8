"""Plug-in scenarios as people write them, and what a study keeps of them."""

import numpy as np
import pandas as pd
import pytest
from helpers import row_of, run_here, same_rows
from scipy import stats

import simstudy
from simstudy import InputError, methods, scenarios
from simstudy.summary.columns import measures_of, settings_of


def confounded(n, rng, dim=1, effect=0.3):
    z = rng.normal(size=(n, dim))
    x = z.sum(axis=1) + rng.normal(size=n)
    y = z.sum(axis=1) + effect * x + rng.normal(size=n)
    return pd.DataFrame({"y": y, "x": x, **{f"z{j + 1}": z[:, j] for j in range(dim)}})


def random_slope(n, rng):
    slope, (x, w, noise) = rng.normal(2, 1), rng.normal(size=(3, n))
    return pd.DataFrame({"y": slope * x + noise, "w": w, "x": x}), {"x": slope}


def line(x, y, z, rng, shift=0.0):
    fit = stats.linregress(x, y)
    reach, slope = stats.t.ppf(0.975, len(x) - 2) * fit.stderr, fit.slope + shift
    details = {"r": fit.rvalue, "n": len(x) - 2, "truth": -1.0, "text": "left out"}
    interval = slope - reach, slope + reach
    return simstudy.Result(fit.pvalue, slope, interval, fit.stderr, slope / fit.stderr, details)


def test_unused_columns_are_named_and_a_dot_conditions_on_them(capsys):
    def sizes(formula):
        null = scenarios.plugin(confounded, formula=formula, linked=[], dim=[1, 5], effect=0)
        summary = run_here(null, "regression", 60, 60).summary().query("signal == 'x'")
        return summary.set_index("dim")["rejection_rate"], capsys.readouterr().err

    rates, said = sizes("y ~ x | z1")
    assert rates[5] > 0.9
    assert said.count("unused") == 1
    assert "4 columns" in said and "z2, z3, z4 and z5" in said and "'y ~ x | .'" in said
    rates, said = sizes("y ~ x | .")
    assert rates.max() < 0.15
    assert "unused" not in said


def test_a_dot_after_the_bar_in_a_table():
    table = confounded(80, np.random.default_rng(1), dim=3).assign(site=np.arange(80) % 10)
    table = table.assign(patient=[f"p{i}" for i in range(80)], blank=np.nan)
    named, dotted = (
        simstudy.analyze(table, f"y ~ x | {z} + cluster(site)", methods="regression")
        for z in ("z1 + z2 + z3", ".")
    )
    assert dotted["pvalue"][0] == named["pvalue"][0]
    assert sum("Left out column" in note for note in dotted.notes) == 2
    with pytest.raises(InputError, match="both sides"):
        simstudy.analyze(table, "y ~ . | .")


def test_an_effect_of_0_is_the_effect_of_0_point_0():
    def study(effects):
        both = scenarios.plugin(confounded, formula="y ~ x | .", linked="x", effect=effects)
        return simstudy.Study(both, ["regression", "correlation"], 30, 3)

    for effects in ([0, 0.2], [0, 1], [np.int64(0), np.float64(0.2)]):
        assert study(effects).added_nulls == []
    same_rows(*(simstudy.run(study(effects), workers=0) for effects in ([0, 0.2], [0.0, 0.2])))


def test_a_default_effect_of_0_is_the_null_too():
    def data(n, rng, effect=0):
        return confounded(n, rng, 1, effect)

    both = [
        scenarios.plugin(data, formula="y ~ x | .", linked="x", **k) for k in ({}, {"effect": 1})
    ]
    assert simstudy.Study(both, ["regression", "correlation"], 30).added_nulls == []


def test_swept_settings_are_columns_of_numbers(tmp_path):
    dims = list(np.array([1, 3]))
    data = scenarios.plugin(confounded, formula="y ~ x | .", linked="x", dim=dims)
    run_here(data, methods.plugin(line, shift=[0, 0.5, np.inf]), 30, 3, tmp_path)
    results = simstudy.load_results(tmp_path)
    for added in (False, True):
        summary = results.summary(added, alpha=0.1)
        assert settings_of(summary) == [
            "scenario",
            "effect",
            "dim",
            "shift",
            "n",
            "method",
            "alpha",
        ]
        assert (set(summary["dim"]), set(summary["shift"])) == ({1, 3}, {0, 0.5, np.inf})
    assert measures_of(summary)[:3] == ["rejection_rate", "adjusted_rate", "bias"]
    assert {method.family for method in results.outline.methods} == {"line"}
    assert list(data[1].sample(20).to_frame()) == ["y", "z1", "z2", "z3", "x"]


def test_a_truth_for_each_replicate_and_a_methods_own_numbers_are_stored(tmp_path):
    data = scenarios.plugin(random_slope, formula="y ~ w + x | 1", linked="x")
    other = methods.plugin(line, name="other", estimand="log_odds_ratio", signals="x")
    run_here(data, [line, other], 40, 200, tmp_path)
    results = simstudy.load_results(tmp_path)
    rows = results.replicates().query("method == 'line'")
    assert (rows.query("signal == 'w'")["truth"] == 0).all()
    rows = rows.query("signal == 'x'")
    assert list(rows)[-6:] == ["statistic", "truth", "extra_n", "extra_truth", "r", "error"]
    assert (set(rows["n"]), set(rows["extra_n"])) == ({40}, {38})
    np.testing.assert_allclose(rows["statistic"], rows["estimate"] / rows["se"])
    errors = rows["estimate"] - rows["truth"]
    naive = {
        "truth": rows["truth"].mean(),
        "bias": errors.mean(),
        "empirical_se": errors.std(),
        "rmse": np.sqrt((errors**2).mean()),
        "coverage": rows["truth"].between(rows["low"], rows["high"]).mean(),
        "r": rows["r"].mean(),
        "r_mcse": rows["r"].sem(),
    }
    summary = results.summary(measures="r")
    assert dict(row_of(summary, method="line", signal="x")[list(naive)]) == pytest.approx(naive)
    assert (naive["coverage"], naive["rmse"]) == pytest.approx((0.95, 0.165), abs=0.04)
    assert row_of(summary, method="other", signal="x")[["truth", "bias"]].isna().all()


@pytest.mark.parametrize(
    ("truth", "message"),
    [(0.3, "must name them"), ({"x": "big"}, "one finite number"), ({"xx": 1}, "Did you mean 'x'")],
)
def test_a_faulty_truth_is_refused(truth, message):
    with pytest.raises(InputError, match=message):
        scenarios.plugin(lambda n, rng: (random_slope(n, rng)[0], truth), formula="y ~ . | 1")
