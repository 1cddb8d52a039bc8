import numpy as np
import pandas as pd
import pytest
from helpers import on_frame, simulate
from sklearn.linear_model import LinearRegression

from simstudy.core.adapters import CONSTANT_SIGNAL
from simstudy.methods.gcm import gcm
from simstudy.scenarios import correlated
from simstudy.scenarios.continuous import nonlinear_confounders, normal_confounders
from simstudy.support.errors import InputError

BOTH = "Y ~ X | Z1 + Z2"


@pytest.fixture(scope="module")
def dat(reference):
    return pd.read_csv(reference / "dat.csv")


def least_squares_statistic(frame, y, x, design):
    design = np.column_stack([np.ones(len(frame)), design]).astype(float)
    pair = frame[[y, x]].to_numpy()
    products = (pair - design @ np.linalg.lstsq(design, pair)[0]).prod(axis=1)
    return np.sqrt(len(frame)) * products.mean() / products.std()


def test_linear_learner_gives_the_published_values(reference, dat):
    expected = pd.read_csv(reference / "gcm_values.csv").query("file == 'dat.csv'")
    assert len(expected) == 2
    for _, row in expected.iterrows():
        rows = on_frame(gcm(learner="linear", correction=False), dat, row.formula)
        for name in ("statistic", "pvalue", "estimate", "se"):
            assert rows[name].item() == pytest.approx(row[name], rel=1e-9)


def test_linear_learner_with_many_groups_is_least_squares_on_indicators(dat):
    frame = dat.assign(site=[f"s{i % 50}" for i in range(len(dat))])
    design = np.column_stack([pd.get_dummies(frame.site), frame.Z1])
    rows = on_frame(gcm(learner="linear"), frame, "Y ~ X | Z1 + site")
    assert rows["statistic"].item() == pytest.approx(
        least_squares_statistic(frame, "Y", "X", design)
    )


def test_given_others_adds_the_other_signals_to_z(dat):
    rows = on_frame(gcm(learner="linear", given="others"), dat, "Y ~ X + Z2 | Z1")
    expected = [
        least_squares_statistic(dat, "Y", "X", dat[["Z1", "Z2"]]),
        least_squares_statistic(dat, "Y", "Z2", dat[["Z1", "X"]]),
    ]
    assert rows["statistic"][0] == pytest.approx(expected)


def test_given_others_clears_a_proxy():
    scenario, method = correlated(effect=0.3, signals=2), gcm(given="others")
    cause, proxy = (simulate(method, scenario, 400, 100)["pvalue"] <= 0.05).mean(axis=0)
    assert cause > 0.95
    assert proxy < 0.12
    assert scenario.truth.value(method.estimand, "x2") is None


def test_cross_fitting_is_the_default_except_for_linear(dat):
    def statistic(**settings):
        return on_frame(gcm(**settings), dat, BOTH)["statistic"].item()

    plain, crossed = statistic(learner="linear"), statistic(learner="linear", cross_fit=True)
    assert crossed != pytest.approx(plain)
    assert statistic(learner=LinearRegression()) == pytest.approx(crossed)
    assert statistic(learner=LinearRegression(), cross_fit=False) == pytest.approx(plain)


@pytest.mark.parametrize("learner", [None, "rf", "xgboost", "knn", "svm"])
def test_an_omitted_confounder_is_found(dat, learner):
    assert on_frame(gcm(learner=learner), dat, "Y ~ X | Z1")["pvalue"].item() < 1e-6


def test_a_forest_is_not_fooled_by_a_steep_trend():
    method = gcm(learner="rf", learner_params={"n_estimators": 20})
    assert abs(simulate(method, normal_confounders(dimension=5), 300, 30)["statistic"].mean()) < 0.6


@pytest.mark.slow
def test_level_and_coverage_under_nonlinear_confounding():
    assert np.mean(simulate(gcm(), nonlinear_confounders(), 500, 300)["pvalue"] <= 0.05) < 0.08
    rows = simulate(gcm(), nonlinear_confounders(0.05), 200, 1000)
    assert rows["estimate"].mean() == pytest.approx(0.05, abs=0.003)
    assert np.mean((rows["low"] < 0.05) & (rows["high"] > 0.05)) > 0.92


@pytest.mark.parametrize("learner", [None, "linear"])
def test_a_signal_that_z_determines_fails_alone(dat, learner):
    frame = dat.assign(copy=2 * dat.Z1 - dat.Z2)
    rows = on_frame(gcm(learner=learner), frame, "Y ~ X + copy | Z1 + Z2")
    assert rows.messages[0].tolist() == [None, CONSTANT_SIGNAL]
    assert rows["pvalue"][0, 0] == pytest.approx(
        on_frame(gcm(learner=learner), dat, BOTH)["pvalue"]
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"cross_fit": True},
        {"learner_params": {"max_depth": 2}},
        {"learner": "linear", "folds": 3},
        {"learner": "rf", "learner_params": {"max_dept": 2}},
    ],
)
def test_a_setting_without_effect_is_refused(settings):
    with pytest.raises(InputError):
        gcm(**settings)


@pytest.mark.slow
def test_size_on_the_hard_case():
    assert np.mean(simulate(gcm(), nonlinear_confounders(), 500, 4000)["pvalue"] <= 0.05) <= 0.06
