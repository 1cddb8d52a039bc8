"""Tests as users write them: some sound, some with a known fault."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from simstudy.learners import make_learner


def _codes(z):
    return pd.factorize(z["z"].to_numpy(), sort=True)[0]


def _centred(values, codes):
    return values - (np.bincount(codes, values) / np.bincount(codes))[codes]


def _residuals(x, y, z):
    """And the number of parameters spent. Each value of a continuous Z is its own group."""
    codes = _codes(z)
    return _centred(x, codes), _centred(y, codes), codes.max() + 1


def _studentised(rx, ry, spent):
    products, df = rx * ry, len(rx) - spent - 1
    return 2 * stdtr(df, -abs(products.mean()) / products.std() * np.sqrt(df))


def stratified(x, y, z, rng):
    return _studentised(*_residuals(x, y, z))


def refuses_numbers(x, y, z, rng):
    if z["z"].dtype != "category":
        raise ValueError("groups only")
    return stratified(x, y, z, rng)


def for_both(x, y, z, rng):
    if z["z"].dtype == "category":
        return stratified(x, y, z, rng)
    design, both = np.column_stack([np.ones(len(x)), z]), np.column_stack([x, y])
    return _studentised(*(both - design @ np.linalg.lstsq(design, both)[0]).T, 2)


def ignores_numbers(x, y, z, rng):
    grouped = z["z"].dtype == "category"
    return stratified(x, y, z if grouped else z * 0, rng)


def least_squares(x, y, z, rng):
    rx, ry, spent = _residuals(x, y, z)
    r, df = rx @ ry / np.sqrt((rx @ rx) * (ry @ ry)), len(x) - spent - 1
    return 2 * stdtr(df, -abs(r) * np.sqrt(df / (1 - r**2)))


def permutation(x, y, z, rng, tail=1):
    codes = _codes(z)
    order = np.argsort(codes, kind="stable")
    rx, ry = (_centred(values, codes)[order] for values in (x, y))
    shuffled = np.abs(rx[np.argsort(codes[order] + rng.random((99, len(x))))] @ ry)
    observed = abs(rx @ ry)
    return (1 + np.sum(tail * (shuffled - observed) >= -1e-9 * observed)) / 100


def wrong_tail(x, y, z, rng):
    return permutation(x, y, z, rng, tail=-1)


def in_units(x, y, z, rng):
    """Divides by the variance where the SD belongs."""
    rx, ry, _ = _residuals(x, y, z)
    return 2 * ndtr(-abs((rx * ry).mean()) * np.sqrt(len(x)) / (rx * ry).var())


def pooled_cross_validation(x, y, z, rng):
    """Correlates held-out predictions with residuals, as if the folds were independent."""
    forest = make_learner("rf", {"n_estimators": 30}, {})
    residuals, fold = _centred(y, _codes(z)), rng.permutation(len(y)) % 5
    inputs, predicted = np.column_stack([x, _codes(z)]), np.empty(len(y))
    seed = rng.integers(2**31)
    for held in (fold == k for k in range(5)):
        predicted[held] = forest.fit_predict(
            inputs[~held], residuals[~held], inputs[held], seed=seed
        )
    r = np.corrcoef(predicted, residuals)[0, 1]
    return 2 * stdtr(len(y) - 2, -abs(r) * np.sqrt((len(y) - 2) / (1 - r**2)))


def of_size(x, y, z, rng, size=0.05):
    return rng.random() ** (np.log(0.05) / np.log(size))


def withholds(x, y, z, rng, size=0.05):
    """NaN on half of its rejections."""
    pvalue = of_size(x, y, z, rng, size)
    return np.nan if pvalue <= 0.05 and rng.random() < 0.5 else pvalue


def scaled(x, y, z, rng, factor=1.0):
    return stratified(x, y, z, rng) * factor


def _matrix(z):
    return pd.get_dummies(z, dtype=float).to_numpy()


def straight_lines(x, y, z):
    design, both = np.column_stack([np.ones(len(x)), _matrix(z)]), np.column_stack([x, y])
    fit, _, rank, _ = np.linalg.lstsq(design, both)
    return _studentised(*(both - design @ fit).T, rank)


def first_column(x, y, z):
    return straight_lines(x, y, z.iloc[:, :1])


def first_two_columns(x, y, z):
    return straight_lines(x, y, z.iloc[:, :2])
