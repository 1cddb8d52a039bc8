"""The variance of a slope when rows within a cluster may depend on one another in any way.

Residuals are smallest in the clusters that weigh most, so the plain sandwich is too small. Each
cluster's part is enlarged until the sum is unbiased for uncorrelated rows of equal variance, and
the t law gets Satterthwaite's degrees of freedom for such rows. For a weighted or a generalised
linear model, multiply every row by the square root of its weight first.

Bell and McCaffrey (2002), Survey Methodology 28(2); Pustejovsky and Tipton (2018), Journal of
Business and Economic Statistics 36(4).
"""

from typing import NamedTuple

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.support.compiled import kernel, vector_kernel

_SINGULAR = 1e-10


class Sandwich(NamedTuple):
    """Each array is (sets, signals), and the slope is `total / squares`.

    `variance` is that of the total. `unseen` is the share of the signal's squares in clusters
    that the model fits exactly, which say nothing of their own error.
    """

    total: Floats
    squares: Floats
    variance: Floats
    df: Floats
    unseen: Floats


def cr2(x: Floats, y: Floats, basis: Floats, bounds: Integers) -> Sandwich:
    """The CR2 estimator, for the regression of the outcome on Z and one signal at a time.

    `x` is (sets, signals, n) and `y` is (sets, n), both less their least-squares fits on `basis`.
    That holds Z's terms as orthonormal or zero rows, (sets, terms, n). Cluster g of set s is rows
    `bounds[s, g]` to `bounds[s, g + 1]`. A first axis of 1 in `basis` or `bounds` serves all sets.
    The time grows with the rows, and not with the cube of a cluster's size.
    """
    x, y, basis = (np.ascontiguousarray(values, float) for values in (x, y, basis))
    weights = x.copy()
    _adjust(weights, basis, bounds)
    return _sandwich(x, weights, y, basis, bounds, None, True)


def scaled_sandwich(
    x: Floats,
    y: Floats,
    basis: Floats,
    bounds: Integers,
    absorbed: Integers | None = None,
    with_df: bool = True,
) -> Sandwich:
    """As `cr2`, with one factor for each cluster in place of a matrix, which is far quicker.

    It is as unbiased, and is the same where signal and Z are constant within clusters. `absorbed`
    numbers groups whose means were taken out besides `basis`; they enter the factors and not the
    degrees of freedom. Those take the most time, and are NaN unless `with_df`.
    """
    return _sandwich(x, x, y, basis, bounds, absorbed, with_df)


def pooled_error(x: Floats, y: Floats, bounds: Integers) -> Floats:
    """The total's error by least squares on whole clusters, for an outcome with one value in each.

    A yes/no outcome leaves its least residuals where the signal is extreme, which fools a sandwich.
    """

    def sums(values: Floats) -> Floats:
        totals = np.pad(values.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
        return np.diff(np.take_along_axis(totals, bounds[:, None], axis=2))

    sizes = np.diff(bounds)[:, None]
    x, y = sums(x), sums(y[:, None]) / np.maximum(sizes, 1)
    left = np.vecdot(x, x) * np.vecdot(y, y) - np.vecdot(x, y) ** 2
    return np.sqrt(left.clip(0) / (np.count_nonzero(sizes, axis=2) - 2))


def _sandwich(
    x: Floats,
    weights: Floats,
    y: Floats,
    basis: Floats,
    bounds: Integers,
    absorbed: Integers | None,
    with_df: bool,
) -> Sandwich:
    found = np.zeros((5, *x.shape[:2]))
    found[0], found[1] = np.vecdot(x, y[:, None]), np.vecdot(x, x)
    groups = np.zeros(0, np.int64) if absorbed is None else absorbed
    _add_clusters(x, weights, y, basis, bounds, groups, np.bincount(groups), with_df, found)
    return Sandwich(*found)


@kernel
def _adjust(x: Floats, basis: Floats, bounds: Integers) -> None:
    """Multiply each cluster's x by (I - H)^(-1/2), from the eigenvalues that H has in few terms."""
    for s in range(len(x)):
        terms, starts = basis[s % len(basis)], bounds[s % len(bounds)]
        for j in range(x.shape[1]):
            signal = x[s, j]
            length = np.sqrt(signal @ signal)
            for g in range(len(starts) - 1 if length else 0):
                own = signal[starts[g] : starts[g + 1]]
                if not len(own):
                    continue
                rows = np.empty((len(terms) + 1, len(own)))
                rows[:-1], rows[-1] = terms[:, starts[g] : starts[g + 1]], own / length
                leverages, axes = np.linalg.eigh(rows @ rows.T)
                left = np.sqrt(np.maximum(1 - leverages, 0))
                gains = np.where(1 - leverages > _SINGULAR, 1 / (left * (1 + left)), -1.0)
                own += (axes @ (gains * (axes.T @ (rows @ own)))) @ rows


@vector_kernel
def _absorbed_square(weights: Floats, groups: Integers, sizes: Integers, totals: Floats) -> float:
    """What the groups' means explain of one cluster's weights. `totals` is left as zeros."""
    square = 0.0
    for i in range(len(groups)):
        totals[groups[i]] += weights[i]
    for group in groups:
        square += totals[group] ** 2 / sizes[group]
        totals[group] = 0
    return square


@vector_kernel
def _add_clusters(
    x: Floats,
    weights: Floats,
    y: Floats,
    basis: Floats,
    bounds: Integers,
    groups: Integers,
    sizes: Integers,
    with_df: bool,
    found: Floats,
) -> None:
    count = basis.shape[1]
    overlaps, shared = np.zeros(count + 1), np.zeros((count + 1, count + 1))
    totals = np.zeros(len(sizes))
    for s in range(len(x)):
        terms, starts, outcome = basis[s % len(basis)], bounds[s % len(bounds)], y[s]
        for j in range(x.shape[1]):
            signal, weight, squares = x[s, j], weights[s, j], found[1, s, j]
            slope = found[0, s, j] / squares
            along = 1 / np.sqrt(squares)
            variance = seen = spread = 0.0
            shared[:] = 0
            for g in range(len(starts) - 1):
                start, stop = np.uint64(starts[g]), np.uint64(starts[g + 1])
                xx = ww = wx = wy = 0.0
                for i in range(start, stop):
                    xx += signal[i] * signal[i]
                    ww += weight[i] * weight[i]
                    wx += weight[i] * signal[i]
                    wy += weight[i] * outcome[i]
                overlaps[count] = along * wx
                explained = (along * wx) ** 2
                for k in range(count):
                    overlap = 0.0
                    for i in range(start, stop):
                        overlap += weight[i] * terms[k, i]
                    overlaps[k] = overlap
                    explained += overlap * overlap
                left = ww - explained
                if len(groups):
                    left -= _absorbed_square(weight[start:stop], groups[start:stop], sizes, totals)
                if not left > _SINGULAR * squares:
                    continue
                factor = xx / left
                variance += factor * (wy - slope * wx) ** 2
                seen += xx
                spread += xx * xx - (factor * explained) ** 2
                for k in range(count + 1 if with_df else 0):
                    for other in range(k + 1):
                        shared[k, other] += factor * overlaps[k] * overlaps[other]
            for k in range(count + 1):
                for other in range(k + 1):
                    spread += (1 + (other < k)) * shared[k, other] ** 2
            found[2, s, j], found[3, s, j] = variance, seen * seen / spread if with_df else np.nan
            found[4, s, j] = 1 - seen / squares
