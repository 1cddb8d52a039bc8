from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.methods.cluster_variance import cr2, scaled_sandwich


def fitted(estimator, x, y, z, cluster):
    """The slope, its standard error and its degrees of freedom."""
    basis = np.linalg.qr(np.column_stack([np.ones(len(y)), *z]))[0].T.copy()
    x, y = (values - values @ basis.T @ basis for values in (x, y))
    bounds = np.flatnonzero(np.diff(cluster, prepend=-1, append=-1))
    found = estimator(x[None, None], y[None], basis[None], bounds[None])
    total, squares, variance, df, _ = (value.item() for value in found)
    return total / squares, np.sqrt(variance) / squares, df


def by_definition(x, y, z, cluster):
    design = np.column_stack([x, np.ones(len(y)), *z])
    solver = np.linalg.pinv(design)
    left, weights = np.eye(len(y)) - design @ solver, []
    for rows in cluster == np.unique(cluster)[:, None]:
        values, axes = np.linalg.eigh(left[np.ix_(rows, rows)])
        weights.append(left[:, rows] @ axes @ (axes.T @ solver[0, rows] / np.sqrt(values)))
    overlaps = np.array(weights) @ np.array(weights).T
    se = np.linalg.norm(np.array(weights) @ y)
    return solver[0] @ y, se, np.trace(overlaps) ** 2 / (overlaps**2).sum()


@pytest.mark.parametrize(
    ("signal", "other", "expected"),
    [
        ("tutored", "baseline", (0.372132390745579, 0.209671463075307, 8.53649863442232)),
        ("baseline", "tutored", (0.467652831963181, 0.0706340236799319, 9.84000665565695)),
    ],
)
def test_cr2_matches_estimatr(signal, other, expected):
    table = pd.read_csv(Path(__file__).parents[1] / "data" / "schools.csv")
    x, y, z = table[[signal, "score", other]].to_numpy(float).T
    found = fitted(cr2, x, y, [z], pd.factorize(table.school)[0])
    assert found == pytest.approx(expected, rel=1e-9)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 9), min_size=8, max_size=12), st.integers(0, 2), st.integers(0, 99))
def test_cr2_matches_its_definition(sizes, columns, seed):
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    x, y, *z = np.random.default_rng(seed).normal(size=(2 + columns, len(cluster)))
    assert fitted(cr2, x, y, z, cluster) == pytest.approx(by_definition(x, y, z, cluster), rel=1e-7)


def test_the_scaled_form_is_cr2_where_all_is_constant_in_clusters():
    rng = np.random.default_rng(1)
    cluster = np.repeat(np.arange(10), rng.integers(2, 30, 10))
    (x, z), y = rng.normal(size=(2, 10))[:, cluster], rng.normal(size=len(cluster))
    assert fitted(scaled_sandwich, x, y, [z], cluster) == pytest.approx(
        by_definition(x, y, [z], cluster)
    )


def test_the_scaled_form_is_unbiased():
    """For uncorrelated rows, a quadratic form's mean is its sum over the unit vectors."""
    rng = np.random.default_rng(2)
    cluster = np.repeat(np.arange(6), [2, 3, 4, 5, 6, 15])
    x, z = rng.normal(size=(2, 35))
    slopes, errors, _ = np.transpose(
        [fitted(scaled_sandwich, x, y, [z], cluster) for y in np.eye(35)]
    )
    assert (errors**2).sum() == pytest.approx((slopes**2).sum())
