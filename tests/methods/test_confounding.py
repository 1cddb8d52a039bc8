"""The level, power and intervals of `gcm` where Z must be taken out by a regression."""

import numpy as np
import pandas as pd
import pytest
from confounding import CLINICS, CONFOUNDING, lines, values_of
from scipy.special import stdtr

import simstudy
from simstudy.methods import gcm

FEW_ROWS = ["ten waves", "curves in 20 groups", "index"]
ENOUGH_AT_100 = ["lines", "wave", "wave of a product", "three-way product", "curves in 3 groups"]


def on_nulls(name, n, tables, signals=1):
    rng = np.random.default_rng(1)
    return values_of(gcm(), (CONFOUNDING[name].draw(rng, n, signals) for _ in range(tables)))


def least_squares_pvalue(data):
    factors = [codes == np.unique(codes)[1:, None] for codes in data.z[data.layout.categorical_z]]
    design = np.vstack([np.ones(data.n), data.continuous, *factors]).T
    pair = np.column_stack([data.y, data.x[0]])
    r = np.corrcoef((pair - design @ np.linalg.lstsq(design, pair)[0]).T)[0, 1]
    df = data.n - design.shape[1] - 1
    return 2 * stdtr(df, -abs(r) * np.sqrt(df / (1 - r * r)))


@pytest.mark.parametrize("name", CONFOUNDING)
def test_little_confounding_is_left(name):
    """Least squares on lines gives a mean statistic of 3 to 15 in most of these."""
    statistics = on_nulls(name, 400, tables=8, signals=3)("statistic")
    assert abs(statistics.mean()) < 0.9
    assert statistics.std() < 1.5


@pytest.mark.parametrize("name", FEW_ROWS)
def test_few_rows_give_no_false_links(name):
    assert np.mean(on_nulls(name, 100, tables=40)("pvalue") <= 0.05) <= 0.15


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "n", "most"),
    [
        *((name, 400, 0.06) for name in CONFOUNDING),
        *((name, 100, 0.06) for name in ENOUGH_AT_100),
        *((name, 100, 0.09) for name in FEW_ROWS),
        ("step", 200, 0.06),
        ("step", 4000, 0.06),
    ],
)
def test_size(name, n, most):
    pvalues = on_nulls(name, n, tables=6000 if name == "binary" else 2000)("pvalue")
    assert np.mean(pvalues <= 0.05) <= most


POWER = {
    "trial in clinics": (lambda rng: CLINICS.trial(rng, 200, 0.4), 0.05),
    "trial with covariates": (lambda rng: lines(3).trial(rng, 100, 0.6), 0.05),
    "two confounders": (lambda rng: lines(2).linked(rng, 100, 0.3145), 0.07),
    "three confounders": (lambda rng: lines(3).linked(rng, 400, 0.12), 0.07),
}


@pytest.mark.parametrize("replicates", [200, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", POWER)
def test_power_is_near_that_of_least_squares(name, replicates):
    (draw, gap), rng = POWER[name], np.random.default_rng(2)
    tables = [draw(rng) for _ in range(replicates)]
    theirs = np.mean([least_squares_pvalue(table) <= 0.05 for table in tables])
    ours = np.mean(values_of(gcm(), tables)("pvalue") <= 0.05)
    assert theirs > 0.6
    assert ours >= theirs - gap - (0.03 if replicates < 2000 else 0)


@pytest.mark.parametrize("replicates", [100, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["lines", "step", "wave of a product", "crossed factors"])
def test_a_link_is_estimated_without_bias_and_covered(name, replicates):
    rng, error = np.random.default_rng(3), 1 / np.sqrt(replicates)
    found = values_of(gcm(), (CONFOUNDING[name].linked(rng, 200, 0.4) for _ in range(replicates)))
    assert np.nanmean(found("estimate")) == pytest.approx(0.4, abs=0.01 + 0.25 * error)
    assert np.mean((found("low") < 0.4) & (found("high") > 0.4)) >= 0.945 - 0.5 * error


def test_a_signal_that_z_determines_is_undecided():
    rng = np.random.default_rng(4)
    age = rng.uniform(20, 80, 400)
    frame = pd.DataFrame({"y": age + rng.normal(size=400), "old": age > 50, "log": np.log(age)})
    result = simstudy.analyze(frame.assign(age=age), "y ~ old + log | age", gcm())
    assert result.pvalue.isna().all()
    assert result.error.str.contains("does not vary").all()


@pytest.fixture(scope="module")
def datasets():
    return pytest.importorskip("statsmodels.api").datasets


def test_the_published_test_takes_few_valued_numbers_as_numbers(datasets):
    """The value is that of R's comets."""
    table, method = datasets.fair.load_pandas().data, gcm(learner="linear", correction=False)
    result = simstudy.analyze(table, "affairs ~ religious | age + yrs_married", method)
    assert result.statistic.item() ** 2 == pytest.approx(65.2790077169, rel=1e-10)


@pytest.mark.parametrize("learner", [None, "linear"])
def test_two_way_fixed_effects(datasets, learner):
    table = datasets.grunfeld.load_pandas().data
    design = pd.get_dummies(table[["firm", "year"]].astype(str)).to_numpy(float)
    pair = table[["invest", "capital"]].to_numpy()
    products = (pair - design @ np.linalg.lstsq(design, pair)[0]).prod(axis=1)
    formula, method = "invest ~ capital | firm + C(year)", gcm(learner=learner)
    result = simstudy.analyze(table, formula, method, dependence="declared")
    assert result.statistic.item() == pytest.approx(np.sqrt(220) * products.mean() / products.std())
    in_time = simstudy.analyze(table, formula, method)  # each firm's years follow one another
    assert in_time.low.item() < result.estimate.item() < in_time.high.item()
