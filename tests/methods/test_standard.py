"""The standard tests against R's values, statsmodels and plain second implementations."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import simulate
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit

from simstudy import analyze, methods, scenarios
from simstudy.core import gaps
from simstudy.core.formula import parse_formula
from simstudy.core.frames import data_from_frame, with_structure
from simstudy.core.method import Context
from simstudy.core.result import STORED

DATA = Path(__file__).parents[1] / "data"
VALUES = list(pd.read_csv(DATA / "standard_values.csv").itertuples())
# The same conditions in our formulas and in statsmodels'.
CONDITIONS = ["1", "z", "f", "z + w + f", "f + g + z"]
seeds, conditions = st.integers(0, 2**32), st.sampled_from(CONDITIONS)


def table(seed, fewest=30):
    rng = np.random.default_rng(seed)
    n = rng.integers(fewest, 120)
    z, w, noise = rng.normal(size=(3, n))
    site = rng.integers(9, size=n)
    frame = pd.DataFrame({"z": z, "w": w + z, "x": z / 2 + rng.normal(size=n), "site": site})
    for name, count in {"f": 3, "g": 2, "arm": 2, "kind": 3}.items():
        frame[name] = rng.permutation(np.resize(list("abc")[:count], n))
    line = 0.4 * frame.x + 0.3 * z + 0.3 * (frame.f == "a")
    frame["y"] = line + noise * (1 + np.abs(z)) + rng.normal(size=9)[site] * rng.uniform(0, 2)
    frame["event"] = (rng.random(n) < expit(line)).astype(float)
    frame["count"] = rng.poisson(np.exp(1 + line / 2 + noise / 3)).astype(float)
    return frame


def on_frame(method, frame, formula, **context):
    """The method's rows, with the columns taken as they are."""
    roles = parse_formula(formula).against(frame.columns)
    data = with_structure(data_from_frame(frame, roles), frame.get(roles.cluster), None)
    tested = method.tested(data.layout)
    return gaps.test_available(method, data.as_batch(), Context(tested, **context))


def found(method, frame, formula):
    """The first signal's p-value, estimate, standard error and interval."""
    rows = on_frame(method, frame, formula)
    assert rows.errors is None, rows.errors
    return [rows[name][0, 0] for name in ("pvalue", "estimate", "se", "low", "high")]


def of_term(fit, signal):
    term = "arm[T.b]" if signal == "arm" else signal
    return [fit.pvalues[term], fit.params[term], fit.bse[term], *fit.conf_int().loc[term]]


def glm(formula, frame, family, **options):
    """Fitted twice, since statsmodels takes its errors from the weights before its last step."""
    model = smf.glm(formula, frame, family=family)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(model.fit(tol=1e-13).params, tol=1e-13, **options)


@pytest.mark.parametrize("row", VALUES, ids=lambda row: row.method)
def test_the_values_from_r(row):
    result = analyze(DATA / row.file, row.formula, row.method, dependence="declared")
    [details] = result.details.values()
    ours = [result.estimate[0], result.se[0], result.pvalue[0], details.get("df", row.df)]
    theirs = [row.estimate, row.se, row.pvalue, ours[3] if row.method == "cmh" else row.df]
    np.testing.assert_allclose(ours, theirs, rtol=1e-6 if row.method == "mixed" else 1e-7)


@given(seeds, conditions, st.sampled_from(["x", "arm"]), st.booleans())
def test_regression_is_statsmodels(seed, z, signal, robust):
    frame = table(seed, 12)
    fit = smf.ols(f"y ~ {signal} + {z}", frame).fit(
        use_t=True, cov_type="HC3" if robust else "nonrobust"
    )
    assume(fit.get_influence().hat_matrix_diag.max() < 0.999)
    method = methods.regression("robust" if robust else "classical")
    ours = found(method, frame, f"y ~ {signal} | {z}")
    np.testing.assert_allclose(ours, of_term(fit, signal), rtol=1e-7, atol=1e-7)


@given(seeds, conditions, st.sampled_from(["x", "arm"]))
def test_logistic_is_statsmodels(seed, z, signal):
    frame, family = table(seed, 50), sm.families.Binomial()
    full, null = (glm(f"event ~ {terms}", frame, family) for terms in (f"{signal} + {z}", z))
    assume(full.bse.max() < 10)
    theirs = [stats.chi2.sf(null.deviance - full.deviance, 1), *of_term(full, signal)[1:]]
    ours = found(methods.logistic(), frame, f"event ~ {signal} | {z}")
    np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-7)


@given(seeds, conditions, st.sampled_from(["x", "arm"]))
def test_poisson_is_statsmodels(seed, z, signal):
    frame = table(seed)
    fit = glm(f"count ~ {signal} + {z}", frame, sm.families.Poisson(), scale="X2", use_t=True)
    ours = found(methods.poisson(), frame, f"count ~ {signal} | {z}")
    np.testing.assert_allclose(ours, of_term(fit, signal), rtol=1e-7, atol=1e-7)


@given(seeds, st.sampled_from([["f"], ["f", "g"], ["site"]]))
def test_cmh_is_statsmodels(seed, strata):
    frame = table(seed, 60).astype({"site": str})
    tables = [
        [[((part.arm == arm) & (part.event == event)).sum() for event in (0, 1)] for arm in "ab"]
        for _, part in frame.groupby(strata)
        if len(part) > 1
    ]
    fit = sm.stats.StratifiedTable(np.array(tables, float).transpose(1, 2, 0))
    theirs = [fit.test_null_odds().pvalue, fit.logodds_pooled, fit.logodds_pooled_se]
    ours = found(methods.cmh(), frame, f"event ~ arm | {' + '.join(strata)}")
    np.testing.assert_allclose(ours, [*theirs, *fit.logodds_pooled_confint()], atol=1e-9)


def reml(design, y, site, variances):
    """The criterion, the last coefficient and its variance, from the whole covariance matrix."""
    covariance = variances[0] * (site[:, None] == site) + variances[1] * np.eye(len(y))
    inverse = np.linalg.inv(covariance)
    information = design.T @ inverse @ design
    slopes = np.linalg.solve(information, design.T @ inverse @ y)
    left = y - design @ slopes
    sizes = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1]
    return np.array([sizes + left @ inverse @ left, slopes[-1], np.linalg.inv(information)[-1, -1]])


@settings(max_examples=12)
@given(seeds, conditions)
def test_mixed_is_statsmodels(seed, z):
    frame = table(seed, 50)
    model = smf.mixedlm(f"y ~ {z} + x", frame, groups="site")
    with warnings.catch_warnings(action="ignore"):
        fit = model.fit(method="nm", xtol=1e-9, ftol=1e-12, maxiter=500)
    rows = on_frame(methods.mixed(), frame, f"y ~ x | {z} + cluster(site)", detailed=True)
    between, within = fit.cov_re.iloc[0, 0], fit.scale
    assert rows["estimate"][0, 0] == pytest.approx(fit.params["x"], abs=1e-5)
    assert rows.details[0, 0]["icc"] == pytest.approx(between / (between + within), abs=1e-4)

    def at(shift):
        variances = np.array([between, within]) + 1e-4 * shift
        return reml(model.exog, model.endog, frame.site.to_numpy(), variances)

    # statsmodels has no Satterthwaite df, and its errors come from another Hessian.
    axes, variance = np.eye(2), at(0)[2]
    assert rows["se"][0, 0] == pytest.approx(np.sqrt(variance), rel=1e-4)
    slope = np.array([at(a)[2] - at(-a)[2] for a in axes]) / 2
    bends = [[(at(a + b) - at(a - b) - at(b - a) + at(-a - b))[0] / 4 for a in axes] for b in axes]
    df = variance**2 / (slope @ np.linalg.solve(bends, slope)) if between > 1e-6 else fit.df_resid
    assert rows.details[0, 0]["df"] == pytest.approx(df, rel=2e-3)


@given(seeds, conditions)
def test_joint_tests_of_categories(seed, z):
    frame = table(seed, 60)

    def both(outcome, family):
        return [glm(f"{outcome} ~ {terms}", frame, family) for terms in (z, f"kind + {z}")]

    for method, outcome, family in [
        (methods.regression("classical"), "y", sm.families.Gaussian()),
        (methods.poisson(), "count", sm.families.Poisson()),
    ]:
        null, full = both(outcome, family)
        f = (null.deviance - full.deviance) / 2 / (full.pearson_chi2 / full.df_resid)
        pvalue, estimate, *_ = found(method, frame, f"{outcome} ~ kind | {z}")
        assert pvalue == pytest.approx(stats.f.sf(f, 2, full.df_resid), rel=1e-7)
        assert np.isnan(estimate)
    null, full = both("event", sm.families.Binomial())
    pvalue = found(methods.logistic(), frame, f"event ~ kind | {z}")[0]
    assert pvalue == pytest.approx(stats.chi2.sf(null.deviance - full.deviance, 2), rel=1e-7)


def test_the_robust_joint_test_scales_walds_statistic_with_hc2_errors():
    frame = table(1, 60)
    wald = (
        smf.ols("y ~ kind + f + z", frame)
        .fit(cov_type="HC2")
        .wald_test(np.eye(6)[1:3], scalar=True)
    )
    rows = on_frame(methods.regression(), frame, "y ~ kind | f + z", detailed=True)
    df = rows.details[0, 0]["df"]
    assert rows["statistic"][0, 0] == pytest.approx(wald.statistic / 2 * df / (df + 1))


def test_mixed_finds_the_better_of_two_optima():
    """The slope is 0 within clusters and 30 between them."""
    rng, site = np.random.default_rng(2), np.arange(60) // 10
    level = rng.normal(size=6)[site]
    x, y = level + rng.normal(size=60) / 20, 30 * level + rng.normal(size=60)
    frame, design = pd.DataFrame({"y": y, "x": x, "site": site}), np.column_stack([x**0, x])
    grid = [(a, b) for a in [0, *np.logspace(-2, 4, 40)] for b in np.linspace(0.6, 1.6, 11)]
    _, slope, variance = min((reml(design, y, site, point) for point in grid), key=lambda r: r[0])
    estimate = found(methods.mixed(), frame, "y ~ x | cluster(site)")[1]
    assert abs(estimate - slope) < 0.2 * np.sqrt(variance)


def test_cr2_beside_a_large_factor_that_crosses_the_clusters():
    rng, row = np.random.default_rng(1), np.arange(16_000)
    frame = pd.DataFrame({"firm": row // 20, "site": row % 20})
    frame[["x", "y"]] = rng.normal(size=(len(row), 2)) + rng.normal(size=(20, 2))[frame.site]
    centred = frame[["x", "y"]] - frame.groupby("firm")[["x", "y"]].transform("mean")
    plain = found(methods.regression(), centred.assign(site=frame.site), "y ~ x | cluster(site)")
    ours = found(methods.regression(), frame, "y ~ x | C(firm) + cluster(site)")
    np.testing.assert_allclose(ours[1:3], plain[1:3], rtol=0.03)


def test_mixed_on_balanced_clusters_is_the_analysis_of_their_means():
    rng, site = np.random.default_rng(1), np.arange(72) // 6
    y = rng.normal(size=72) + 2 * rng.normal(size=12)[site]
    frame = pd.DataFrame({"y": y, "site": site, "kind": np.array(list("abc"))[site % 3]})
    theirs = stats.f_oneway(*y.reshape(4, 3, 6).mean(axis=2).T).pvalue
    assert found(methods.mixed(), frame, "y ~ kind | cluster(site)")[0] == pytest.approx(theirs)


def test_general_association():
    """In one stratum it is Pearson's test. Strata add their excesses and their covariances."""
    frame = table(3, 100)
    pearson = stats.chi2_contingency(pd.crosstab(frame.kind, frame.f)).statistic
    rows = on_frame(methods.cmh(), frame, "f ~ kind | 1")
    assert rows["statistic"][0, 0] == pytest.approx(pearson * (1 - 1 / len(frame)))
    excess = covariance = 0
    for _, part in frame.groupby("g"):
        x, y = (pd.get_dummies(part[name]).to_numpy(float)[:, :2] for name in ("kind", "f"))
        excess += ((x - x.mean(axis=0)).T @ y).ravel()
        covariance += (len(part) - 1) * np.kron(np.cov(x.T), np.cov(y.T))
    theirs = stats.chi2.sf(excess @ np.linalg.solve(covariance, excess), 4)
    assert found(methods.cmh(), frame, "f ~ kind | g")[0] == pytest.approx(theirs)


def test_cmh_takes_a_number_with_few_values_as_categories():
    frame = table(3, 100).assign(rating=lambda frame: frame.site // 2 * 1.5)
    by_label = found(methods.cmh(), frame, "C(rating) ~ arm | f")
    np.testing.assert_allclose(found(methods.cmh(), frame, "rating ~ arm | f"), by_label)


@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("regression", "count ~ arm + kind | f + g"),
        ("logistic", "event ~ arm + kind | f + g"),
        ("logistic", "event ~ arm + kind | f + cluster(site)"),
        ("poisson", "count ~ arm + kind | f + g"),
        ("mixed", "count ~ arm + kind | f + cluster(site)"),
        ("cmh", "event ~ arm + kind | f + g"),
    ],
)
def test_counted_cells_give_what_their_rows_give(kind, formula):
    frame, roles = table(12, 80), parse_formula(formula)
    method = methods.regression("classical") if kind == "regression" else getattr(methods, kind)()
    data = with_structure(
        data_from_frame(frame, roles.against(frame)), frame.get(roles.cluster), None
    )
    cells = replace(data, counts=np.random.default_rng(1).integers(1, 9, data.n) * 1.0).as_batch()
    weighed, plain = (method.test(one, Context((0, 1))) for one in (cells, cells.written_out()))
    assert "counts" in method.takes and not plain.failed.any()
    for name in STORED:
        np.testing.assert_allclose(weighed[name], plain[name], rtol=1e-6)


def plain_cr2(design, residuals, site):
    """Of the last coefficient, with its degrees of freedom."""
    solver = np.linalg.pinv(design)
    maker, parts = np.eye(len(site)) - design @ solver, []
    for rows in site == np.unique(site)[:, None]:
        sizes, axes = np.linalg.eigh(maker[rows][:, rows])
        root = axes * np.where(sizes > 1e-9, np.abs(sizes) + 1e-300, np.inf) ** -0.5 @ axes.T
        parts.append(solver[-1, rows] @ root @ maker[rows])
    products = np.array(parts) @ np.array(parts).T
    return np.linalg.norm(parts @ residuals), np.trace(products) ** 2 / (products**2).sum()


@pytest.mark.parametrize("z", ["1", "f + g + z", "C(site) + f"])
@pytest.mark.parametrize(
    ("kind", "outcome", "family"),
    [
        ("regression", "y", "Gaussian"),
        ("logistic", "event", "Binomial"),
        ("poisson", "count", "Poisson"),
    ],
)
def test_clusters_get_cr2_on_the_weighted_rows(kind, outcome, family, z):
    frame = table(5, 110)
    fit = glm(f"{outcome} ~ {z} + x", frame, getattr(sm.families, family)())
    design = fit.model.exog * np.sqrt(fit.family.weights(fit.mu))[:, None]
    theirs = plain_cr2(design, fit.resid_pearson.to_numpy(), frame.site.to_numpy())
    formula = f"{outcome} ~ x | {z} + cluster(site)"
    rows = on_frame(getattr(methods, kind)(), frame, formula, detailed=True)
    assert (rows["se"][0, 0], rows.details[0, 0]["df"]) == pytest.approx(theirs, rel=1e-6)


def test_two_way_fixed_effects():
    frame = sm.datasets.grunfeld.load_pandas().data
    fit = smf.ols("invest ~ capital + firm + C(year)", frame).fit(cov_type="HC3", use_t=True)
    formula = "invest ~ capital | firm + C(year)"
    result = analyze(frame, formula, "regression", dependence="declared")
    ours = result[["pvalue", "estimate", "se", "low", "high"]].iloc[0]
    np.testing.assert_allclose(ours, of_term(fit, "capital"), rtol=1e-7)


MODELS = [
    (methods.regression(), "y ~ {} | f + z + w"),
    (methods.regression(), "y ~ {} | f + z + w + cluster(site)"),
    (methods.logistic(), "event ~ {} | f + z + w"),
    (methods.poisson(), "count ~ {} | f + z + w"),
    (methods.mixed(), "y ~ {} | f + z + w + cluster(site)"),
]


@pytest.mark.parametrize(("method", "formula"), MODELS)
def test_units_offsets_and_collinear_conditions_change_nothing(method, formula):
    frame, formula = table(2, 80).round(3), formula.format("x")
    usual = np.array(found(method, frame, formula))
    far = frame.assign(z=frame.z * 1000 + 1e12, w=frame.w * 1e-150, x=frame.x * 1e150)
    np.testing.assert_allclose(found(method, far, formula), usual / [1, *[1e150] * 4], rtol=1e-6)
    twice = frame.assign(total=frame.z + frame.w / 3, same=frame.f, one=1.0)
    more = found(method, twice, f"{formula} + total + same + one")
    np.testing.assert_allclose(more, usual, rtol=1e-6)
    rows = on_frame(method, frame.assign(x=frame.z - frame.w / 7), formula)
    assert rows.messages[0, 0] == "the signal does not vary once Z is known"


@pytest.mark.parametrize(("method", "formula"), MODELS)
def test_each_signal_is_tested_as_if_alone_on_the_rows_that_have_it(method, formula):
    frame = table(4, 80)
    frame["gappy"] = frame.x.where(frame.index % 7 > 0) ** 2
    for names in (["x", "arm"], ["kind", "x", "gappy", "arm"]):
        together = on_frame(method, frame, formula.format(" + ".join(names)))["pvalue"][0]
        alone = [found(method, frame.dropna(subset=x), formula.format(x))[0] for x in names]
        np.testing.assert_allclose(together, alone, rtol=1e-9)


@pytest.mark.parametrize(("method", "formula"), MODELS)
def test_a_signal_with_two_values_is_measured_between_them(method, formula):
    frame = table(6, 80)
    frame["dose"] = np.where(frame.arm == "a", 5.0, 25.0)
    by_dose, by_arm = (found(method, frame, formula.format(x)) for x in ("dose", "arm"))
    np.testing.assert_allclose(by_dose, by_arm)


def has_infinite_slope(design, y, binary):
    """Whether some direction moves the last coefficient and worsens the fit of no row."""
    signs = np.where(y > 0, 1.0, -1.0)[:, None]
    free = np.ones(len(y), bool) if binary else y == 0
    limits = {"A_ub": -(signs * design)[free], "b_ub": np.zeros(free.sum())}
    limits |= {"A_eq": design[~free], "b_eq": np.zeros((~free).sum()), "bounds": (-1, 1)}
    last = np.eye(design.shape[1])[-1]
    return any(optimize.linprog(way * last, **limits).fun < -1e-7 for way in (1, -1))


@settings(max_examples=150)
@given(seeds, st.booleans())
def test_a_fit_fails_exactly_when_the_signal_is_separated(seed, binary):
    rng = np.random.default_rng(seed)
    n, f = rng.integers(10, 30), rng.integers(3, size=30)
    z, w, x = rng.normal(size=(3, n)).round(rng.integers(3))
    x = (x > 0.5) * 1.0 if rng.random() < 0.5 else x
    line = 2 * z + x - 1.5 * f[:n]
    y = (rng.random(n) < expit(line) if binary else rng.poisson(np.exp(line / 2 - 0.5))) * 1.0
    design = np.column_stack([pd.get_dummies(f[:n]).to_numpy(float), z, w, x])
    assume(np.linalg.matrix_rank(design) == design.shape[1])
    frame = pd.DataFrame({"y": y, "x": x, "z": z, "w": w, "f": f[:n]})
    rows = on_frame(
        methods.logistic() if binary else methods.poisson(), frame, "y ~ x | C(f) + z + w"
    )
    message = rows.messages[0, 0] or ""
    if has_infinite_slope(design, y, binary):
        assert message.startswith(("separation", "the outcome does not vary"))
    else:
        assert not message or (not binary and "exactly" in message)


@pytest.mark.parametrize(("kind", "outcome"), [("logistic", "event"), ("poisson", "count")])
@pytest.mark.parametrize("z", ["f + z", "C(site) + f + z"])
def test_rows_that_z_separates_leave_the_fit(kind, outcome, z):
    frame, formula = table(7, 115), f"{outcome} ~ x | {z}"
    frame.loc[frame.f == "b", outcome] = 0
    result = analyze(frame, formula, kind, dependence="declared")
    rest = found(getattr(methods, kind)(), frame[frame.f != "b"], formula)
    np.testing.assert_allclose(result[["pvalue", "estimate", "se"]].iloc[0], rest[:3], rtol=1e-6)
    assert any("predicted perfectly" in note for note in result.notes)


@given(seeds, st.floats(1, 4))
@settings(deadline=None, derandomize=True)
def test_hc3_keeps_its_digits_and_sees_a_lone_row_beside_nearly_collinear_z(seed, digits):
    frame = table(seed)
    near = frame.assign(w=frame.z + frame.w / 10**digits, once=frame.index == 3)
    plain = found(methods.regression(), frame, "y ~ x | z + w + f")
    assert found(methods.regression(), near, "y ~ x | z + w + f") == pytest.approx(plain, rel=1e-8)
    assert (
        "a single row" in on_frame(methods.regression(), near, "y ~ once | z + w + f").errors[0, 0]
    )


def test_a_far_outlier_is_not_taken_for_separation():
    frame = table(8, 100)
    usual = found(methods.logistic(), frame[1:], "event ~ x | z")
    frame.loc[0, ["x", "event"]] = 1e7 * np.sign(usual[1]), 1
    np.testing.assert_allclose(
        found(methods.logistic(), frame, "event ~ x | z")[1:], usual[1:], 1e-6
    )


def test_an_infinite_common_odds_ratio_keeps_its_test_and_one_end():
    frame = table(9, 100)
    frame.loc[frame.arm == "a", "event"] = 0
    pvalue, estimate, _, low, high = found(methods.cmh(), frame, "event ~ arm | f")
    assert pvalue < 1e-6 and np.isnan(estimate) and 1 < low < high == np.inf
    flipped = found(methods.cmh(), frame.assign(event=1 - frame.event), "event ~ arm | f")
    assert flipped[3:] == pytest.approx([-np.inf, -low])


@pytest.mark.parametrize("z", ["z", "z + C(site)"])
def test_with_no_variance_between_clusters_mixed_is_least_squares(z):
    frame = table(10, 80)
    frame[["y", "x", "z"]] -= frame.groupby("site")[["y", "x", "z"]].transform("mean")
    ours = found(methods.mixed(), frame, f"y ~ x | {z} + cluster(site)")
    np.testing.assert_allclose(ours, found(methods.regression("classical"), frame, f"y ~ x | {z}"))


@pytest.mark.parametrize(
    ("kind", "formula", "reason"),
    [
        ("regression", "line ~ x | z", "fits the outcome exactly"),
        ("regression", "y ~ once | z", "a single row"),
        ("regression", "y ~ rare | z", "a single row"),
        ("regression", "y ~ first_site | z + cluster(site)", "a single cluster"),
        ("regression", "y ~ x | cluster(f)", "too few clusters"),
        ("regression", "z ~ x | z_again", "the outcome does not vary"),
        ("logistic", "y ~ x | z", "Use regression, or poisson"),
        ("logistic", "above ~ x | z", "the signal predicts"),
        ("logistic", "above ~ z | x", "Z predicts"),
        ("poisson", "y ~ x | z", "needs counts"),
        ("cmh", "y ~ arm | f", "write C(y)"),
        ("cmh", "event ~ x | f", "Use logistic"),
        ("mixed", "site_mean ~ x | cluster(site)", "within clusters"),
        ("mixed", "y ~ site_name | cluster(site)", "every cluster's mean"),
    ],
)
def test_failures_give_their_reason(kind, formula, reason):
    frame = table(11, 80)
    frame = frame.assign(line=frame.x + frame.z, once=frame.index == 3, first_site=frame.site == 0)
    frame = frame.assign(above=frame.x > 0, z_again=frame.z, site_name=frame.site.astype(str))
    frame["site_mean"] = frame.groupby("site").y.transform("mean")
    frame["rare"] = frame.kind.mask(frame.once, "d")
    rows = on_frame(getattr(methods, kind)(), frame, formula)
    assert reason in rows.messages[0, 0] and np.isnan(rows["pvalue"][0, 0])


COUNTS, BINARY = {"outcome": "count", "risk_ratio": 1.4}, {"outcome": "binary", "odds_ratio": 2}
FEW_CLUSTERS = {"clusters": 8, "icc": 0.1}


@pytest.mark.parametrize(
    ("kind", "design"),
    [
        ("regression", {"cohens_d": 0.5, "treated": 0.25, "covariates": 2, "r2": 0.4}),
        ("regression", {"cohens_d": 0.5, **FEW_CLUSTERS}),
        ("mixed", {"cohens_d": 0.5, **FEW_CLUSTERS, "cluster_cv": 0.5}),
        ("logistic", {**BINARY, "covariates": 2, "r2": 0.2}),
        ("logistic", {**BINARY, **FEW_CLUSTERS}),
        ("poisson", {**COUNTS, "sd": 2.0}),
        ("poisson", {**COUNTS, **FEW_CLUSTERS}),
        ("cmh", {**BINARY, "groups": 4}),
    ],
)
def test_level_and_coverage(kind, design):
    method, scenario = getattr(methods, kind)(), scenarios.trial(**design)
    null, linked = (simulate(method, one, 240, 4000) for one in (scenario.matching_null, scenario))
    truth = scenario.truth.value(method.estimand, "x1")
    assert null.failed.mean() + linked.failed.mean() < 0.005
    assert 0.035 < np.mean(null["pvalue"] <= 0.05) < 0.063  # the standard error is 0.0034
    assert 0.937 < np.mean((linked["low"] <= truth) & (truth <= linked["high"])) < 0.965
