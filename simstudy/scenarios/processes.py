"""Make standard normal values depend on each other, while each one stays standard normal.

Every row keeps the law that it has among independent rows, and so every true value is unchanged.
"""

from dataclasses import dataclass
from math import factorial, sqrt

import numpy as np
from numpy.polynomial.hermite_e import hermevander

from simstudy.core.data import Floats, Integers
from simstudy.core.normals import normals
from simstudy.support.compiled import exact_kernel

_DRIFT = 0.98  # the lag-one correlation of what wanders slowly: half of it is left after 34 rows
_TERMS = 120
SCORES = np.linspace(-7, 7, 2801)  # normal values at which a transform is tabulated


@dataclass(frozen=True)
class Process:
    """How each column's values hang together. A first axis of 1 stands for all columns.

    The share `between` of the variance is common to a cluster. Of the rest, the share `drift`
    wanders slowly, and what is left is an autoregression with the (columns, lags) partial
    autocorrelations `partials`, of which there is one at most beside a drift. The cluster values
    of a `balanced` process are evenly spread, so that a cut parts the clusters in a fixed ratio.
    """

    between: Floats
    partials: Floats
    drift: float = 0.0
    balanced: bool = False

    def draw(
        self,
        shape: tuple[int, int],
        bounds: Integers,
        rng: np.random.Generator,
        tilts: Floats | None = None,
    ) -> Floats:
        """Values as (sets, columns, rows). Cluster c is rows `bounds[c]` to `bounds[c + 1]`.

        `tilts` are each row's correlation, within its cluster, with the cluster's own slope.
        """
        rows, clusters = int(bounds[-1]), len(bounds) - 1
        within = (self.between < 1).any()
        values = self.within_series(shape, bounds, rng) if within else np.zeros((*shape, rows))
        if tilts is not None:
            slopes = normals(rng, *shape, clusters).repeat(np.diff(bounds), axis=2)
            values = np.sqrt(1 - tilts**2) * values + tilts * slopes
        if self.between.any():
            common = (_evenly_spread if self.balanced else normals)(rng, *shape, clusters)
            _blend_clusters(values, common, np.resize(self.between, shape[1]), bounds)
        return values

    def within_series(
        self, shape: tuple[int, int], bounds: Integers, rng: np.random.Generator
    ) -> Floats:
        values = normals(rng, *shape, int(bounds[-1]))
        if self.partials.size > 1:
            _autoregress(values, np.ascontiguousarray(self.partials), bounds)
        elif self.partials.any() or self.drift:
            lag_one = float(self.partials.sum())
            gains = _gains(lag_one, self.drift, np.diff(bounds).max())
            _follow(values.reshape(-1, values.shape[2]), lag_one, gains, bounds)
        return values


def tilts_at(places: Floats) -> Floats:
    """The correlation with a slope of the sum of noise and that slope times these `places`."""
    return places / np.sqrt(1 + places**2)


def _evenly_spread(rng: np.random.Generator, sets: int, columns: int, count: int) -> Floats:
    """One normal value from each of `count` equally likely slices, in a random order."""
    from scipy.special import ndtri

    slices = rng.permuted(np.tile(np.arange(count), (sets, columns, 1)), axis=2)
    return ndtri((slices + rng.uniform(1e-9, 1 - 1e-9, (sets, columns, 1))) / count)


@exact_kernel
def _blend_clusters(values: Floats, common: Floats, between: Floats, bounds: Integers) -> None:
    for s in range(len(values)):
        for j in range(len(between)):
            own, shared = np.sqrt(1 - between[j]), np.sqrt(between[j])
            for c in range(len(bounds) - 1):
                part, level = values[s, j, bounds[c] : bounds[c + 1]], shared * common[s, j, c]
                for i in range(len(part)):
                    part[i] = own * part[i] + level


@exact_kernel
def _gains(lag_one: float, drift: float, rows: int) -> Floats:
    """(rows, 2): how far a row's one normal value moves the autoregression, and the drift.

    They are those of Kalman's filter for the sum of the two. Given that sum, the errors in the two
    parts are opposite, and `doubt` is their variance.
    """
    gains, quick, slow, both = np.empty((rows, 2)), 1 - drift, drift, 0.0
    for i in range(rows):
        variance = quick + slow + 2 * both
        gains[i, 0], gains[i, 1] = (quick + both) / sqrt(variance), (slow + both) / sqrt(variance)
        doubt = (quick * slow - both * both) / variance
        quick = lag_one**2 * doubt + (1 - lag_one**2) * (1 - drift)
        slow, both = _DRIFT**2 * doubt + (1 - _DRIFT**2) * drift, -lag_one * _DRIFT * doubt
    return gains


@exact_kernel
def _follow(values: Floats, lag_one: float, gains: Floats, bounds: Integers) -> None:
    """In place: an autoregression of order one plus a drift, stationary from its first row.

    Each step waits for the last, so three series advance together. A last one left over is
    computed again.
    """
    for s in range(0, len(values), 3):
        t, u = min(s + 1, len(values) - 1), min(s + 2, len(values) - 1)
        for cluster in range(len(bounds) - 1):
            a = b = c = slow_a = slow_b = slow_c = 0.0
            for i in range(np.uint64(bounds[cluster + 1] - bounds[cluster])):
                row, quick, slow = np.uint64(bounds[cluster]) + i, gains[i, 0], gains[i, 1]
                new_a, new_b, new_c = values[s, row], values[t, row], values[u, row]
                a, slow_a = lag_one * a + quick * new_a, _DRIFT * slow_a + slow * new_a
                b, slow_b = lag_one * b + quick * new_b, _DRIFT * slow_b + slow * new_b
                c, slow_c = lag_one * c + quick * new_c, _DRIFT * slow_c + slow * new_c
                values[s, row], values[t, row], values[u, row] = a + slow_a, b + slow_b, c + slow_c


@exact_kernel
def _predictors(partials: Floats) -> tuple[Floats, Floats]:
    """By the number of earlier rows at hand: their weights, and the SD of what is new."""
    order = len(partials)
    while order and partials[order - 1] == 0:
        order -= 1
    weights, news = np.zeros((order + 1, order)), np.ones(order + 1)
    for k in range(order):
        for lag in range(k):
            weights[k + 1, lag] = weights[k, lag] - partials[k] * weights[k, k - 1 - lag]
        weights[k + 1, k] = partials[k]
        news[k + 1] = news[k] * np.sqrt(1 - partials[k] ** 2)
    return weights, news


@exact_kernel
def _autoregress(values: Floats, partials: Floats, bounds: Integers) -> None:
    """In place. Each cluster is a series of its own, which is stationary from its first row."""
    for j in range(values.shape[1]):
        weights, news = _predictors(partials[min(j, len(partials) - 1)])
        order = len(news) - 1
        for s in range(len(values)):
            for c in range(len(bounds) - 1):
                part = values[s, j, bounds[c] : bounds[c + 1]]
                for i in range(1, len(part)):
                    known = min(i, order)
                    total = news[known] * part[i]
                    for lag in range(known):
                        total += weights[known, lag] * part[i - 1 - lag]
                    part[i] = total


def to_uniform(normal: Floats) -> Floats:
    from scipy.special import ndtr

    return ndtr(normal)


def normal_correlation(wanted: Floats, values: Floats) -> Floats:
    """The correlation of normal values that gives these transforms of them the `wanted` one.

    `values` holds evenly likely transforms of `SCORES`, of which each row takes one at random. By
    Mehler's formula the covariance is a power series in the normal correlation, whose coefficients
    are the squares of the mean transform's Hermite coefficients. It is 1 if none is high enough.
    """
    density = np.exp(-(SCORES**2) / 2)
    density /= density.sum()
    centred = values - (values @ density)[:, None]
    norms = np.array([float(factorial(k)) for k in range(_TERMS + 1)])
    squares = (centred.mean(axis=0) * density @ hermevander(SCORES, _TERMS)) ** 2 / norms
    tried = np.linspace(-1, 1, 2001)
    reached = np.polynomial.polynomial.polyval(tried, squares) / np.mean(centred**2 @ density)
    return np.interp(wanted, np.maximum.accumulate(reached), tried).round(6) + 0.0
