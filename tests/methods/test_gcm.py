import numpy as np
import pandas as pd
import pytest
from helpers import on_frame, row_of, run_here, simulate
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from simstudy import InputError, methods, scenarios
from simstudy.core.rates import adjusted

FORMULA = "scrap ~ . | ball_type"
CLOSED_FORM = [methods.gcm(), methods.gcm_per_group(), methods.correlation()]


@pytest.fixture(scope="module")
def factory(reference):
    return pd.read_csv(reference / "factory.csv")


def test_the_published_values(factory, reference):
    expected = pd.read_csv(reference / "gcm_values.csv").query("file == 'factory.csv'")
    rows = on_frame(methods.gcm(correction=False), factory, FORMULA)
    for name in ("statistic", "pvalue", "estimate", "se"):
        np.testing.assert_allclose(rows[name][0], expected[name], rtol=0, atol=1e-9)
    for adjust in ("bonferroni", "holm", "bh"):
        corrected = adjusted(rows["pvalue"], adjust)[0]
        np.testing.assert_allclose(corrected, expected[f"p_{adjust}"], rtol=0, atol=1e-9)


def residuals(frame):
    return (frame[name] - frame.groupby("z")[name].transform("mean") for name in "xy")


def products(frame):
    x, y = residuals(frame)
    return x * y


def about_the_line(frame, free):
    """The p-value from the scatter about the line, and the weight that it gets."""
    (x, y), n = (values.to_numpy() for values in residuals(frame)), len(frame)
    left = np.eye(n) - np.outer(x, x) / (x @ x)
    e, weights = left @ y, x**2 / left.diagonal()
    form = left * weights @ left
    t = x @ y / np.sqrt(weights @ e**2 * (n - 1) / free)
    pvalue = 2 * stats.t.sf(abs(t), min(np.trace(form) ** 2 / np.sum(form**2), free))
    kurtosis = stats.kurtosis(x, fisher=False)
    growth = np.sqrt(n) * stats.pearsonr(abs(x), abs(e)).statistic
    weight = np.interp(kurtosis, [3.5, 4.5], [0, 0.75]) * np.interp(growth, [0.5, 1], [1, 0])
    return pvalue, weight * np.interp(n / kurtosis, [2, 14, 50, 100], [0, 1, 1, 0])


def table(sizes, seed):
    rng = np.random.default_rng(seed)
    z = rng.permutation(np.repeat(list("abcdef")[: len(sizes)], sizes))
    return pd.DataFrame({"x": rng.normal(size=len(z)), "y": rng.exponential(size=len(z)), "z": z})


@given(st.lists(st.integers(0, 30), max_size=4), st.integers(0, 99))
def test_against_naive_versions(more_sizes, seed):
    frame = table([9, *more_sizes], seed)
    # A table beside its mirror image has no skew to correct.
    mirrored = pd.concat([frame, frame.assign(x=-frame["x"], y=-frame["y"])], ignore_index=True)
    r, df = products(mirrored), len(mirrored) - frame["z"].nunique() - 1
    t = r.mean() / r.std(ddof=0) * np.sqrt(df)
    pvalue = on_frame(methods.gcm(), mirrored, "y ~ x | z")["pvalue"].item()
    other, weight = about_the_line(mirrored, df)
    weight *= np.interp(stats.t.sf(abs(t), df), [0.2, 0.3], [1, 0])
    expected = (2 * stats.t.sf(abs(t), df)) ** (1 - weight) * other**weight
    assert pvalue == pytest.approx(expected, rel=1e-5)
    rows = on_frame(methods.gcm(), frame, "y ~ x | z")
    assert (rows["low"] > 0 or rows["high"] < 0) == (rows["pvalue"] < 0.05)

    by_group = products(frame).groupby(frame["z"])
    squares = [len(g) * g.mean() ** 2 / g.var(ddof=0) for _, g in by_group if len(g) > 2]
    per_group = on_frame(methods.gcm_per_group(correction=False), frame, "y ~ x | z")
    assert per_group["pvalue"].item() == pytest.approx(stats.chi2.sf(sum(squares), len(squares)))
    pearson = stats.pearsonr(frame["x"], frame["y"]).pvalue
    assert on_frame(methods.correlation(), frame, "y ~ x | z")["pvalue"] == pytest.approx(pearson)


@pytest.mark.parametrize("method", CLOSED_FORM, ids=str)
def test_a_constant_signal_fails_alone_and_with_a_reason(method):
    rows = on_frame(method, table([30, 1, 0], 1).assign(flat=0.1), "y ~ x + flat | z")
    assert rows.failed.tolist() == [[False, True]]
    assert "does not vary" in rows.errors[0, 1]
    assert np.isnan(rows["pvalue"]).tolist() == [[False, True]]


@pytest.mark.parametrize("method", CLOSED_FORM, ids=str)
def test_labels_order_and_units_do_not_matter(method, factory):
    expected = on_frame(method, factory, "scrap ~ x1 | ball_type")["pvalue"]
    codes = factory["ball_type"].map({"football": 7, "volleyball": -1, "basketball": 3})
    for frame in (
        factory.assign(ball_type=codes),
        factory.sample(frac=1, random_state=0),
        factory.assign(x1=factory["x1"] * 1000),
        factory.assign(x1=factory["x1"] + 1e9),
    ):
        found = on_frame(method, frame, "scrap ~ x1 | C(ball_type)")["pvalue"]
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_per_group_refuses_a_continuous_z_and_names_a_method_that_fits():
    with pytest.raises(InputError, match=r"'z1' is continuous\. Use gcm"):
        run_here(scenarios.normal_confounders(), methods.gcm_per_group())


@pytest.mark.parametrize(
    ("n", "effect", "rejects", "bonferroni", "covers", "inside"),
    [
        (30, 0, 0.0431, 0.0017, 0.9569, 0.007),
        (100, 0, 0.0483, 0.0032, 0.9517, 0.405),
        (400, 0, 0.0498, 0.0040, 0.9502, 0.997),
        (400, 0.09, 0.8486, 0.5349, 0.9537, 0.513),
        (400, 0.15, 0.9990, 0.9840, 0.9592, 0.026),
        (400, 0.40, 1.0000, 1.0000, 0.9890, 0.000),
    ],
)
def test_rates_match_an_independent_program(n, effect, rejects, bonferroni, covers, inside):
    count = 20_000
    results = run_here(
        scenarios.linear(effect=effect), methods.gcm(), n, count, adjust="bonferroni", margin=0.15
    )
    row = row_of(results.summary(), signal="x1")
    columns = ("rejection_rate", "adjusted_rate", "coverage", "ruled_out_rate")
    for column, rate in zip(columns, (rejects, bonferroni, covers, inside), strict=True):
        assert abs(row[column] - rate) <= 3.5 * np.sqrt(rate * (1 - rate) / count) + 0.0005


def test_the_delta_interval_does_not_over_cover():
    rows = simulate(methods.gcm(interval="delta"), scenarios.linear(0.4, signals=1), 400, 20_000)
    assert ((rows["low"] < 0.4) & (rows["high"] > 0.4)).mean() == pytest.approx(0.948, abs=0.006)


@pytest.mark.parametrize(("groups", "n"), [(3, 30), (3, 100), (40, 160), (40, 1200)])
def test_per_group_holds_its_level_where_the_plain_sum_does_not(groups, n):
    null = scenarios.null(signals=1, groups=groups)
    plain, corrected = (
        (simulate(methods.gcm_per_group(correction=c), null, n, 8000)["pvalue"] <= 0.05).mean()
        for c in (False, True)
    )
    assert corrected < 0.055 < plain


def test_blind_spots_proxies_and_the_unadjusted_mistake():
    blind = ["u_shaped", "opposite_slopes", "variance_only"]
    links = [f"{kind}(effect=0.12, signals=2)" for kind in [*blind, "correlated"]]
    summary = run_here([*links, "null(signals=2)"], CLOSED_FORM, 400, 4000).summary()
    for kind in blind:
        row = row_of(summary, scenario=kind, method="gcm", signal="x1")
        assert row["reading"] == "blind_spot"
        assert row["rejection_rate"] == pytest.approx(0.05, abs=0.012)
    slopes = row_of(summary, scenario="opposite_slopes", method="gcm_per_group", signal="x1")
    assert (slopes["reading"], slopes["rejection_rate"]) == ("power", pytest.approx(0.94, abs=0.02))
    proxy = row_of(summary, scenario="correlated", method="gcm", signal="x2")
    assert (proxy["truth"], proxy["coverage"]) == pytest.approx((0.096, 0.953), abs=0.012)
    mistake = row_of(summary, scenario="null", method="correlation", signal="x1")
    assert (mistake["reading"], mistake["rejection_rate"]) == ("size", 1)
