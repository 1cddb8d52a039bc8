import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy import InputError, analyze, methods, scenarios
from simstudy.analysis.sketch import sketch

FORMULA = "scrap ~ . | ball_type"


@pytest.fixture(scope="module")
def factory(reference):
    return pd.read_csv(reference / "factory.csv")


def simulated(scenario, n, replicate=0):
    return scenario.sample(n, replicate=replicate).to_frame()


@pytest.mark.parametrize(
    ("adjust", "column"), [("bonferroni", "p_bonferroni"), ("holm", "p_holm"), ("bh", "p_bh")]
)
def test_the_published_gcm(adjust, column, reference):
    right = pd.read_csv(reference / "gcm_values.csv").query("file == 'factory.csv'")
    result = analyze(reference / "factory.csv", FORMULA, "gcm(correction=False)", adjust)
    for name in ("statistic", "pvalue", "estimate", "se"):
        np.testing.assert_allclose(result[name], right[name], rtol=1e-9)
    np.testing.assert_allclose(result.adjusted_pvalue, right[column], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "outcome", "signal", "groups", "lines"),
    [
        ("grunfeld", "invest", "value", "firm", []),
        ("anes96", "selfLR", "age", "educ", []),
        ("statecrime", "murder", "poverty", None, ["urban", "single"]),
    ],
)
def test_public_tables_agree_with_least_squares(name, outcome, signal, groups, lines):
    ols = pytest.importorskip("statsmodels.formula.api").ols
    frame = getattr(pytest.importorskip("statsmodels.datasets"), name).load_pandas().data
    terms = " + ".join(lines) or f"C({groups})"
    fit = ols(f"{outcome} ~ {signal} + {terms}", frame).fit()
    x, y = (ols(f"{column} ~ {terms}", frame).fit().resid for column in (signal, outcome))
    method = methods.gcm(learner="linear") if lines else methods.gcm()
    # Grunfeld's firms are followed through the years, which least squares takes no notice of.
    dependence = "declared" if name == "grunfeld" else "auto"
    formula = f"{outcome} ~ {signal} | {groups or terms}"
    [row] = analyze(frame, formula, method, dependence=dependence).itertuples()
    assert row.estimate == pytest.approx(fit.params[signal] * x.std(ddof=0), rel=1e-9)
    statistic = (x * y).mean() / (x * y).std(ddof=0) * len(x) ** 0.5
    t = statistic * (fit.df_resid / len(x)) ** 0.5
    assert row.pvalue == pytest.approx(2 * stats.t.sf(abs(t), fit.df_resid), rel=1e-7)


SAME_DATA = {
    "codes": lambda f: f.assign(ball_type=f.ball_type.str.len() * 7 + f.ball_type.str[0].map(ord)),
    "shuffled": lambda f: f.sample(frac=1, random_state=1),
    "scaled": lambda f: f.assign(x7=f.x7 * 1000),
    "shifted": lambda f: f.assign(x7=f.x7 + 1e9),
}


@pytest.mark.parametrize("change", SAME_DATA)
@pytest.mark.parametrize("z", ["ball_type", "C(ball_type)"])
def test_labels_order_and_units_do_not_matter(change, z, factory):
    chosen = ["gcm", "gcm_per_group", "correlation", "omnibus"]
    result = analyze(SAME_DATA[change](factory), f"scrap ~ . | {z}", chosen)
    np.testing.assert_allclose(result.pvalue, analyze(factory, FORMULA, chosen).pvalue, rtol=1e-5)


def test_groups_of_30_1_and_0_rows_and_a_constant_signal(factory):
    groups = pd.Categorical(["a"] * 30 + ["b"], categories=["a", "b", "c"])
    frame = factory.head(31)[["scrap", "x1"]].assign(ball_type=groups, flat=2.5)
    result = analyze(frame, FORMULA, methods.gcm(), margin=5)
    t = result.statistic[0] * (28 / 31) ** 0.5
    assert result.pvalue[0] == pytest.approx(2 * stats.t.sf(abs(t), 28))
    assert np.isnan(result.pvalue[1])
    assert "does not vary" in result.error[1]
    assert result.verdict[1] == "undecided"


def test_rows_are_left_out_for_the_signal_concerned_only(factory):
    gaps = factory.assign(x2=factory.x2.mask(factory.index < 25), x3=np.nan)
    result = analyze(gaps, "scrap ~ x1 + x2 + x3 | ball_type", "gcm")
    assert result.rows_used.tolist() == [400, 375, 0]
    assert result.pvalue[0] == analyze(factory, FORMULA, "gcm").pvalue[0]
    assert result.pvalue[1] == analyze(factory[25:], FORMULA, "gcm").pvalue[1]
    assert any("'x2' is missing in 25 rows" in note for note in result.notes)


def test_methods_may_be_records_sweeps_specs_or_functions(factory):
    def pearson(x, y, z, rng):
        return stats.pearsonr(x, y).pvalue

    chosen = [methods.gcm(correction=[True, False]), methods.correlation, pearson, "GCM"]
    result = analyze(factory, "scrap ~ x3 | ball_type", chosen)
    assert list(result.method) == ["gcm", "gcm(correction=False)", "correlation", "pearson"]
    assert result.pvalue[2] == pytest.approx(result.pvalue[3])
    assert type(result[result.pvalue < 1]) is pd.DataFrame


def test_the_seed_fixes_a_random_method(factory):
    cci = methods.cci(learner="linear", permutations=19)
    first, again, other = (
        analyze(factory, "scrap ~ x1 | ball_type", cci, seed=s) for s in (1, 1, 2)
    )
    assert first.null_mean[0] == again.null_mean[0] != other.null_mean[0]
    assert "19 permutations" in first.summary()


def test_a_categorical_outcome_by_default(reference):
    assert set(analyze(reference / "cat_data.csv", "Y ~ X | Z1").verdict) == {"linked"}
    with pytest.raises(InputError, match="3 categories"):
        analyze(reference / "cat_data.csv", "Y ~ X | Z1", "gcm")


def test_a_categorical_signal_is_tested_passed_over_or_refused(factory):
    shift = np.resize(["early", "late", "night"], 400)
    frame = factory.iloc[:, :3].assign(shift=shift, scrap=factory.scrap + (shift == "night") * 0.5)
    assert analyze(frame, FORMULA).verdicts.verdict.tolist() == ["undecided", "linked"]
    assert "Not tested" in analyze(frame, FORMULA, "gcm").notes[0]
    with pytest.raises(InputError, match="'shift' has 3 categories"):
        analyze(frame, "scrap ~ x1 + shift | ball_type", "gcm")


@pytest.mark.parametrize(
    "options", [{"margin": -1}, {"alpha": 5}, {"adjust": "sidak"}, {"methods": "gmc"}]
)
def test_bad_options(options, factory):
    with pytest.raises(InputError):
        analyze(factory, FORMULA, **options)


def test_the_three_verdicts():
    frame = simulated(scenarios.u_shaped(effect=0.3, signals=3), 400)
    frame.loc[40:, "x3"] = np.nan
    result = analyze(frame, "y ~ . | z", margin=0.15)
    assert result.verdicts.verdict.tolist() == ["linked", "ruled out", "undecided"]
    assert "cause" not in result.summary()


def test_an_unadjusted_correlation_decides_nothing(factory):
    assert "linked" not in set(analyze(factory, FORMULA, ["correlation", "gcm"]).verdict)
    assert analyze(factory, FORMULA, "correlation").verdicts.empty


def test_verdicts_are_corrected_over_methods_and_signals(factory):
    result = analyze(factory, FORMULA, ["gcm", "gcm_per_group"], "bonferroni")
    smallest = result.groupby("signal", sort=False).pvalue.min()
    np.testing.assert_allclose(result.verdicts.corrected_pvalue, np.minimum(1, 24 * smallest))


@pytest.mark.slow
def test_false_links_stay_within_the_level():
    frames = (simulated(scenarios.null(), 100, replicate) for replicate in range(1000))
    alarms = sum("linked" in set(analyze(frame, "y ~ . | z").verdict) for frame in frames)
    assert stats.binomtest(alarms, 1000, 0.05, "greater").pvalue > 0.01


def test_the_further_rows_settle_a_signal_four_times_in_five():
    pilot = simulated(scenarios.null(signals=1), 50, replicate=3)
    [verdict] = analyze(pilot, "y ~ x1 | z", "gcm", margin=0.15).verdicts.itertuples()
    assert verdict.verdict == "undecided"
    n = 50 + verdict.further_rows
    se = (verdict.high - verdict.low) / 2 / 1.96 * (50 / n) ** 0.5
    size = abs(np.random.default_rng(1).normal(verdict.estimate, se, 10_000))
    settled = max(np.mean(size > 1.96 * se), np.mean(size + 1.96 * se < 0.15))
    assert 0.78 < settled < 0.84


def test_extreme_rows_are_named(factory):
    frame = factory.copy()
    frame.loc[[7, 250], ["x11", "scrap"]] += np.array([[300, 2], [300, -2]])
    result = analyze(frame, FORMULA, "gcm", margin=0.15)
    assert result.evidence.extremes["x11"].rows == (7, 250)
    assert "x11: extreme values in rows 7 and 250" in result.summary()
    assert analyze(factory, FORMULA, "gcm").evidence.extremes == {}


def test_a_wild_value_that_hides_a_link_is_named():
    frame = simulated(scenarios.linear(effect=0.3, signals=1), 400)
    frame.loc[5, "x1"] = 9999
    extremes = analyze(frame, "y ~ x1 | z", "gcm", margin=0.15).evidence.extremes["x1"]
    assert extremes.rows == (5,)
    assert extremes.without.low > 0.15


def test_memory_with_many_groups_and_signals(monkeypatch):
    monkeypatch.setattr(simstudy.analysis.running, "_VALUES_AT_ONCE", 2**18)
    monkeypatch.setattr(simstudy.tables.undeclared, "_VALUES_AT_ONCE", 2**16)
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(50_000, 30))).add_prefix("x")
    frame["z"] = rng.integers(10_000, size=len(frame))
    analyze(frame.head(5000), "x0 ~ x1 | C(z)", "gcm")
    tracemalloc.start()
    result = analyze(frame, "x0 ~ . | C(z)", "gcm")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.pvalue.notna().sum() == 29
    assert peak < 2 * frame.memory_usage().sum()


def test_the_default_report_shows_the_models_and_keeps_the_rows(factory, tmp_path):
    table = factory.iloc[::4, :4]
    result = analyze(table, FORMULA, out=tmp_path)
    pd.testing.assert_frame_equal(result, analyze(table, FORMULA))
    drawn = {path.stem for path in (tmp_path / "figures").iterdir()}
    models = {"four-models", "residuals", "skill-by-group", "permutation-importance", "cci-null"}
    assert models <= drawn


def test_no_sketch_without_complete_rows(factory):
    odd = factory.index % 2 == 1
    table = factory.iloc[:, :4].assign(x1=factory.x1.where(odd), x2=factory.x2.where(~odd))
    assert sketch(analyze(table, FORMULA, "gcm").evidence) is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "formula"), [("nile", "volume ~ year | 1"), ("modechoice", "mode ~ hinc | 1")]
)
def test_evenly_stepped_columns_raise_no_warning(name, formula):
    frame = getattr(pytest.importorskip("statsmodels.datasets"), name).load_pandas().data
    assert 0 <= analyze(frame, formula).pvalue[0] <= 1
