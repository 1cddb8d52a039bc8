"""The model-based methods beside plain scikit-learn loops with the same trees, rows and folds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import xgboost
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benchmarks.measure import Row, cpu_seconds
from simstudy import methods, scenarios
from simstudy.core.data import Data
from simstudy.core.method import Context
from simstudy.methods.fitting import FOR_ACCURACY, FOR_IMPORTANCE, FOR_RESIDUALS
from simstudy.methods.residuals import given_z

SHAPES = ((50, 1), (400, 12), (400, 200), (5_000, 3), (50_000, 1))


def inputs_of(data):
    return np.column_stack([data.x.T, np.eye(3)[data.groups]])


def less_group(values, groups, centre=np.mean):
    return values - np.array([centre(values[groups == g]) for g in np.unique(groups)])[groups]


def gcm_statistic(left, right):
    products = left * right
    return np.sqrt(len(products)) * products.mean() / (products.std() or 1)


def forward_loop(x, residuals, folds=5, **params):
    fold, predicted = np.random.default_rng(1).permutation(len(x)) % folds, np.zeros(len(x))
    for k in range(1, folds):
        forest = RandomForestRegressor(**FOR_RESIDUALS["rf"], **params)
        predicted[fold == k] = forest.fit(x[fold < k], residuals[fold < k]).predict(x[fold == k])
    return gcm_statistic(predicted, residuals)


def residual_loop(data):
    return forward_loop(inputs_of(data), less_group(data.y, data.groups))


def comparison_loop(data):
    residuals = less_group(data.y, data.groups, np.median)
    return forward_loop(inputs_of(data), residuals, criterion="absolute_error")


def per_group_loop(data):
    residuals = less_group(data.y, data.groups)
    return [forward_loop(data.x.T[data.groups == g], residuals[data.groups == g]) for g in range(3)]


def pcm_loop(data):
    residuals, z = less_group(data.y, data.groups), np.eye(3)[data.groups]
    return [forward_loop(np.column_stack([x, z]), residuals, folds=4) for x in data.x]


def permutation_loop(data):
    x, y = inputs_of(data), data.y
    forest = RandomForestRegressor(**FOR_IMPORTANCE["rf"]).fit(x[::2], y[::2])
    rng, held, groups = np.random.default_rng(1), x[1::2], data.groups[1::2]
    errors = np.empty((len(data.x), 249))
    for signal, turn in np.ndindex(errors.shape):
        shuffled = held.copy()
        for rows in groups == np.arange(3)[:, None]:
            shuffled[rows, signal] = rng.permutation(held[rows, signal])
        errors[signal, turn] = np.mean((forest.predict(shuffled) - y[1::2]) ** 2)
    return errors


def shap_loop(data):
    x = inputs_of(data)
    model = xgboost.XGBRegressor(**FOR_IMPORTANCE["xgboost"], n_jobs=1).fit(x, data.y)
    parts = model.get_booster().predict(xgboost.DMatrix(x[:200], nthread=1), pred_contribs=True)
    return np.abs(parts).mean(axis=0)


def gcm_loop(fit_predict, data):
    left = data.y - fit_predict(data.z.T, data.y)
    return [gcm_statistic(left, x - fit_predict(data.z.T, x)) for x in data.x]


def by_polynomials(degree, z, values):
    model = make_pipeline(StandardScaler(), PolynomialFeatures(degree), LinearRegression())
    return model.fit(z, values).predict(z)


def by_forest(z, values):
    forest = RandomForestRegressor(**FOR_ACCURACY["rf"])
    return cross_val_predict(forest, z, values, cv=KFold(5, shuffle=True))


def with_continuous_z(n, signals):
    hard = scenarios.nonlinear_confounders().sample(n)
    noise = np.random.default_rng(1).normal(scale=0.2, size=(signals, n))
    names = scenarios.null(signals=signals).layout.signals
    return Data(replace(hard.layout, signals=names), hard.x + noise, hard.y, hard.z)


def jobs(n, signals):
    """Each method, its data, the loop, and the most rows at which the loop is affordable."""
    grouped = scenarios.linear(signals=signals).sample(n)
    yield methods.residual_model(), grouped, residual_loop, 50_000
    yield methods.per_group_models(), grouped, per_group_loop, 50_000
    yield methods.model_comparison(), grouped, comparison_loop, 5_000
    yield methods.pcm(), grouped, pcm_loop, 50_000
    yield methods.permutation_importance(), grouped, permutation_loop, 50_000
    yield methods.shap_importance(), grouped, shap_loop, 50_000
    smooth = with_continuous_z(n, signals)
    terms = given_z([smooth.y], smooth).spent
    degree = round(np.sqrt(2 * terms) - 1.5)  # about as many terms as ours
    yield methods.gcm(), smooth, partial(gcm_loop, partial(by_polynomials, degree)), 50_000
    yield methods.gcm(learner="rf"), smooth, partial(gcm_loop, by_forest), 5_000


def refits_for_each_signal(method):
    """With 200 signals, such a loop takes minutes."""
    return method.kind in ("pcm", "permutation_importance") or method.spec == "gcm(learner='rf')"


def rows() -> Iterator[Row]:
    for n, signals in SHAPES:
        context = Context(tuple(range(signals)), reraise=True)
        for method, data, loop, most_rows in jobs(n, signals):
            if n > most_rows or (signals > 12 and refits_for_each_signal(method)):
                continue
            ours = cpu_seconds(partial(method.test, data.as_batch(), context), 0.2)
            theirs = cpu_seconds(partial(loop, data), 0.2, warm_up=False)
            z = "continuous Z" if data.layout.continuous_z else "3 groups"
            peer = "XGBoost loop" if loop is shap_loop else "scikit-learn loop"
            yield Row(f"{method}, {n:,} rows × {signals}, {z}", ours, peer, theirs)
