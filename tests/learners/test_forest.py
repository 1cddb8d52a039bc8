import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from simstudy.learners import make_learner

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "min_samples_split": 2}


def forest(params, x, y, x_test, **task):
    return make_learner("rf", params).fit_predict(x, y, x_test, seed=1, **task)


@given(
    rows=st.sampled_from([2, 5, 16, 17, 64, 65, 128, 129, 300]),
    digits=st.integers(0, 3),
    classes=st.sampled_from([0, 2, 4]),
    least=st.sampled_from([1, 4]),
    seed=st.integers(0, 1000),
)
def test_a_stump_leaves_as_little_error_as_the_best_of_all_cuts(rows, digits, classes, least, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3)).round(digits)
    y = rng.integers(classes, size=rows) if classes else rng.normal(size=rows)
    outputs = np.eye(classes)[y] if classes else y
    errors = [
        sum(np.square(outputs[side] - outputs[side].mean(axis=0)).sum() for side in (left, ~left))
        for left in (column <= value for column in x.T for value in column)
        if least <= left.sum() <= rows - least
    ]
    params = ONE_TREE | {"max_depth": 1, "min_samples_leaf": least}
    fitted = forest(params, x, y, x, target="probabilities" if classes else "mean", classes=classes)
    unsplit = np.square(outputs - outputs.mean(axis=0)).sum()
    assert np.square(outputs - fitted).sum() == pytest.approx(min(errors, default=unsplit), 1e-4)


@pytest.mark.parametrize("classes", [0, 3])
def test_one_tree_is_scikit_learns(classes):
    rng = np.random.default_rng(2)
    x, x_test = rng.normal(size=(2, 600, 4))
    y = x[:, 0] * x[:, 1] + x[:, 2] + rng.normal(size=600)
    limits = {"min_samples_leaf": 15, "max_depth": 5}
    if classes:
        y = np.digitize(y, [-1, 1])
        theirs = DecisionTreeClassifier(**limits, random_state=0).fit(x, y).predict_proba(x_test)
    else:
        theirs = DecisionTreeRegressor(**limits, random_state=0).fit(x, y).predict(x_test)
    target = "probabilities" if classes else "mean"
    ours = forest(ONE_TREE | limits, x, y, x_test, target=target, classes=classes)
    assert np.isclose(ours, theirs).mean() > 0.98


def test_a_full_tree_on_many_rows_reproduces_them():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(300_000, 1)), np.zeros(300_000)
    y[np.argsort(x[:, 0])[1000:1130]] = rng.normal(size=130) + 50  # a node that is few among many
    np.testing.assert_allclose(forest(ONE_TREE, x, y, x), y, atol=1e-9)


def mixed_table(rows, seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=rows)
    x = np.c_[rng.normal(size=(rows, 2)), rng.integers(4, size=(rows, 2)), np.eye(3)[group]]
    return x, np.sin(2 * x[:, 0]) + x[:, 2] * (group == 1) + 0.5 * rng.normal(size=rows)


def test_predicts_as_well_as_scikit_learn_with_ties_categories_and_classes():
    (x, y), (x_test, y_test) = mixed_table(400, 1), mixed_table(3000, 2)
    params = {"n_estimators": 150, "max_features": 2, "min_samples_split": 2}
    theirs = RandomForestRegressor(**params, random_state=0).fit(x, y).predict(x_test)
    errors = [np.mean((p - y_test) ** 2) for p in (forest(params, x, y, x_test), theirs)]
    assert errors[0] == pytest.approx(errors[1], rel=0.04)

    y, y_test = np.digitize(y, [0, 1]), np.eye(3)[np.digitize(y_test, [0, 1])]
    theirs = RandomForestClassifier(**params, random_state=0).fit(x, y).predict_proba(x_test)
    ours = forest(params, x, y, x_test, target="probabilities", classes=3)
    assert np.mean((ours - y_test) ** 2) == pytest.approx(np.mean((theirs - y_test) ** 2), rel=0.04)


def test_medians_are_as_good_as_the_absolute_error_forests():
    (x, y), (x_test, y_test) = mixed_table(300, 1), mixed_table(3000, 2)
    ours, theirs = (
        np.abs(forest(params, x, y, x_test, target="median") - y_test).mean()
        for params in ({}, {"criterion": "absolute_error"})
    )
    assert ours < 1.04 * theirs


def test_the_median_is_not_the_mean_of_a_skewed_outcome():
    rng = np.random.default_rng(4)
    x, y = rng.normal(size=(1500, 3)), rng.lognormal(size=1500)
    assert np.median(forest({}, x, y, -x, target="median")) == pytest.approx(1, abs=0.12)
    group = np.arange(1002.0)[:, None] % 2
    fitted = forest(ONE_TREE, group, y[:1002], group[:2], target="median")
    np.testing.assert_allclose(fitted, [np.median(y[:1002:2]), np.median(y[1:1002:2])])


def test_an_extreme_outcome_does_not_blur_the_other_rows():
    x = np.arange(60.0)[:, None]
    y = np.r_[np.arange(59) >= 20, 1e12]
    np.testing.assert_array_equal(forest(ONE_TREE | {"max_depth": 2}, x, y, x), y)


@pytest.mark.parametrize("target", ["mean", "median"])
def test_threads_do_not_change_a_forest_of_several_groves(target):
    x, y = mixed_table(2000, 1)
    one, three = (forest({}, x, y, x[:50], target=target, threads=count) for count in (1, 3))
    np.testing.assert_array_equal(one, three)
