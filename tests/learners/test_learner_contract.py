import pickle
from importlib.util import find_spec
from itertools import permutations, product

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from simstudy.core.data import Column
from simstudy.learners import make_learner
from simstudy.learners.contract import FitRequest
from simstudy.learners.features import features_with_owners
from simstudy.support.errors import InputError

NAMES = ["rf", "xgboost", "knn", "svm", "linear"]
SMALL = {"rf": {"n_estimators": 30}, "xgboost": {"n_estimators": 15}}
needs_shap = pytest.mark.skipif(not find_spec("shap"), reason="needs the shap extra")

RNG = np.random.default_rng(1)
X, X_TEST = RNG.normal(size=(200, 3)), RNG.normal(size=(60, 3))
Y = 2 * X[:, 0] + 0.5 * RNG.normal(size=200)


def predict(learner, params=None, x=X, y=Y, x_test=X_TEST, **task):
    return make_learner(learner, params, SMALL).fit_predict(x, y, x_test, **{"seed": 1, **task})


@pytest.mark.parametrize("target", ["mean", "median"])
@pytest.mark.parametrize("name", NAMES)
def test_finds_a_link_in_any_units(name, target):
    plain = predict(name, target=target)
    assert np.median(np.abs(plain - 2 * X_TEST[:, 0])) < 0.5  # a constant gives 1.3
    scale, shift = np.array([1000, 1e-6, 1]), np.array([0, 0, 1e9])
    x, x_test = X * scale + shift, X_TEST * scale + shift
    moved = predict(name, None, x, Y * 1e-4 + 5, x_test, target=target)
    np.testing.assert_allclose((moved - 5) * 1e4, plain, atol=5e-3)


@pytest.mark.parametrize("codes", [(0, 3), (0, 2, 3)])
@pytest.mark.parametrize("name", [*NAMES, LogisticRegression, RidgeClassifier()])
def test_a_class_absent_from_training_gets_probability_zero(name, codes):
    cuts, codes = [0] if len(codes) == 2 else [-0.4, 0.4], np.array(codes)
    y, truth = (codes[np.digitize(x[:, 0], cuts)] for x in (X, X_TEST))
    probabilities = predict(name, y=y, target="probabilities", classes=4)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert not probabilities[:, 1].any()
    assert np.mean(probabilities.argmax(axis=1) == truth) > 0.65


@pytest.mark.parametrize("name", NAMES)
def test_a_kept_fit_a_pickled_learner_and_threads_give_the_same_answer(name):
    learner = pickle.loads(pickle.dumps(make_learner(name.upper(), None, SMALL)))
    np.testing.assert_array_equal(learner.fit(X, Y, seed=1, threads=2)(X_TEST), predict(name))


@pytest.mark.parametrize("target", ["mean", "median"])
@pytest.mark.parametrize("name", NAMES)
def test_inputs_that_say_nothing(name, target):
    plain = getattr(np, target)(Y)
    np.testing.assert_allclose(
        predict(name, None, X[:, :0], Y, X_TEST[:, :0], target=target), plain
    )
    assert np.abs(predict(name, x=np.full_like(X, 0.1), target=target) - plain).max() < 1.5
    np.testing.assert_array_equal(predict(name, y=np.full(200, 3.0), target=target), 3)


CHANGES = {
    "rf": {
        "n_estimators": 7, "max_features": 1.0, "min_samples_split": 30, "min_samples_leaf": 0.1,
        "max_depth": 1, "bootstrap": False, "max_samples": 0.5, "criterion": "absolute_error",
    },
    "xgboost": {
        "n_estimators": 7, "learning_rate": 0.1, "max_depth": 1, "max_bin": 8, "max_leaves": 3,
        "min_child_weight": 9, "gamma": 1, "reg_alpha": 1, "reg_lambda": 9, "max_delta_step": 0.1,
        "subsample": 0.5, "colsample_bytree": 0.4, "colsample_bylevel": 0.4,
        "colsample_bynode": 0.4,
    },
    "knn": {"n_neighbors": 3, "weights": "distance"},
    "svm": {"C": 9, "epsilon": 0.5, "gamma": 2, "kernel": "poly", "tol": 0.5},
    "linear": {"alpha": 50},
}  # fmt: skip


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_changes_the_fit(name):
    plain = predict(name)
    for key, value in CHANGES[name].items():
        assert np.abs(predict(name, {key: value}) - plain).max() > 0.01, key


@pytest.mark.parametrize(
    ("learner", "params", "message"),
    [
        ("xgbost", None, "Did you mean 'xgboost'"),
        ("rf", {"max_dept": 1}, "Did you mean 'max_depth'"),
        ("xgboost", {"max_dept": 1}, "Did you mean 'max_depth'"),
        (Ridge(), {"alpah": 1}, "Did you mean 'alpha'"),
        (Ridge, {"alpha": -1}, "alpha"),
        ("rf", {"n_estimators": 0}, "n_estimators"),
        ("rf", {"max_features": 1.5}, "max_features"),
        ("rf", {"random_state": 1}, "seeded"),
        ("rf", {"bootstrap": False, "max_samples": 5}, "no effect"),
        ("rf", {"criterion": "gini"}, "cannot predict the mean"),
        ("svm", {"degree": 2}, "no effect"),
        ("linear", {"C": 2}, "no effect"),
        (LogisticRegression(), None, "Use a regressor"),
        (StandardScaler(), None, "predict"),
        (3, None, "learner"),
    ],
)
def test_refusals(learner, params, message):
    with pytest.raises(InputError, match=message):
        make_learner(learner, params).refuse_unfit("mean")


def test_a_pipeline_is_cloned_configured_and_seeded():
    pipeline = make_pipeline(StandardScaler(), ExtraTreesRegressor(3))
    first = predict(pipeline)
    np.testing.assert_array_equal(predict(pipeline), first)
    assert (predict(pipeline, seed=2) != first).any()
    assert len(set(predict(pipeline, {"extratreesregressor__max_depth": 1}))) <= 8
    assert not hasattr(pipeline[-1], "estimators_")


def test_linear_agrees_with_scikit_learn_despite_a_repeated_column():
    x, x_test = np.c_[X, X[:, 0]], np.c_[X_TEST, X_TEST[:, 0]]
    for target, peer in (("mean", Ridge(0)), ("median", QuantileRegressor(alpha=0))):
        ours = predict("linear", None, x, Y, x_test, target=target)
        np.testing.assert_allclose(ours, peer.fit(X, Y).predict(X_TEST), atol=1e-6)


@pytest.mark.parametrize("rows", [12, 200, 2500])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbours_agree_with_scikit_learn(rows, weights):
    from sklearn.neighbors import KNeighborsRegressor

    x = np.random.default_rng(rows).normal(size=(rows, 3))
    peer = make_pipeline(StandardScaler(), KNeighborsRegressor(9, weights=weights))
    ours = predict("knn", {"n_neighbors": 9, "weights": weights}, x, x.prod(axis=1))
    np.testing.assert_allclose(ours, peer.fit(x, x.prod(axis=1)).predict(X_TEST))


@pytest.mark.parametrize(
    ("name", "rmse", "within"), [("knn", 1.16617572819, 1e-10), ("svm", 1.1686, 1e-4)]
)
def test_fixed_split_values_of_kknn_and_e1071(reference, name, rmse, within):
    a, b, signal, y = np.loadtxt(reference / "dat.csv", delimiter=",", skiprows=1).T
    x = np.c_[signal, a, b, a**2, b**2, a**3, b**3, a * b]
    errors = predict(name, None, x[:250], y[:250], x[250:]) - y[250:]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(rmse, abs=within)


@pytest.mark.parametrize(
    "name",
    [
        "xgboost",
        "linear",
        "rf",
        pytest.param(ExtraTreesRegressor(5), marks=needs_shap),
        pytest.param("knn", marks=[needs_shap, pytest.mark.slow]),
    ],
)
def test_contributions_add_up_to_the_prediction(name):
    parts = make_learner(name, None, SMALL).contributions(X, Y, X_TEST, seed=1)
    assert np.ptp(predict(name) - parts.sum(axis=1)) < 1e-4
    assert np.abs(parts[:, 0]).sum() > 0.7 * np.abs(parts).sum()


def test_the_forests_contributions_are_shapley_values():
    x, x_test = X[:, :3], X_TEST[:4, :3]
    forest, task = make_learner("rf", {"n_estimators": 1}), FitRequest("mean", 0, 1, 1)
    grow, (seeds,) = forest._plan(x, Y, task)
    tree = grow(seeds)

    def expected(row, known, node=0):
        left, column = tree.left[node], tree.column[node]
        if left == node:
            return tree.value[node, 0]
        if column in known:
            return expected(row, known, left + (row[column] > tree.threshold[node]))
        sides = (tree.weight[side] * expected(row, known, side) for side in (left, left + 1))
        return sum(sides) / tree.weight[node]

    naive = np.zeros(x_test.shape)
    for (i, row), order, k in product(enumerate(x_test), permutations(range(3)), range(3)):
        naive[i, order[k]] += (expected(row, order[: k + 1]) - expected(row, order[:k])) / 6
    np.testing.assert_allclose(forest.contributions(x, Y, x_test, seed=1), naive, atol=1e-10)


def test_features_ignore_labels_and_stay_narrow():
    columns = [Column("few", tuple("abc")), Column("number"), Column("many", tuple(range(500)))]
    values = np.array([np.arange(1000) % 3, np.arange(1000) / 7, np.arange(1000) % 500])
    matrix, owners = features_with_owners(columns, values)
    assert owners.tolist() == [0, 0, 0, 1, 2]
    relabelled = np.array([(values[0] + 1) % 3, values[1], 499 - values[2]])
    np.testing.assert_array_equal(features_with_owners(columns, relabelled)[0], matrix)


@pytest.mark.parametrize("n_jobs", [None, -1])
def test_another_librarys_estimator_gets_one_thread(n_jobs):
    class ThreadCounter(RegressorMixin, BaseEstimator):
        def __init__(self, n_jobs=None):
            self.n_jobs = n_jobs

        def fit(self, x, y):
            self.threads_ = self.n_jobs

        def predict(self, x):
            return np.full(len(x), self.threads_)

    assert set(predict(make_pipeline(StandardScaler(), ThreadCounter(n_jobs)))) == {1}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("inverse_penalty", [0.02, 1.0, 5.0])
def test_c_is_the_inverse_penalty_of_the_logistic_regression(inverse_penalty):
    classes, x = (Y > 0) * 1.0, (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    learner = make_learner("linear", {"C": inverse_penalty})
    shares = learner.fit_predict(X, classes, X, target="probabilities", classes=2, seed=1)[:, 1]
    slopes = np.linalg.lstsq(np.column_stack([x, np.ones(200)]), np.log(shares / (1 - shares)))[0]
    # At the optimum, the gradient of the log-likelihood balances that of the penalty.
    np.testing.assert_allclose(x.T @ (classes - shares), slopes[:3] / inverse_penalty, atol=0.05)
