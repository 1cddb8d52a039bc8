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
_TOGETHER, _VALUES_AT_ONCE = 4, 2**14
SCORES = np.linspace(-7, 7, 2801)  # normal values at which a transform is tabulated


@dataclass(frozen=True)
class Process:
    """How each column's values hang together. A first axis of 1 stands for all columns.

    The share `between` of the variance is common to a cluster. Of the rest, the share `drift`
    wanders slowly, and what is left is an autoregression with the (columns, lags) partial
    autocorrelations `partials`. The cluster values of a `balanced` process are evenly spread, so
    that a cut parts the clusters in a fixed ratio.
    """

    between: Floats
    partials: Floats
    drift: float = 0.0
    balanced: bool = False

    def draw(self, shape: tuple[int, int], bounds: Integers, rng: np.random.Generator) -> Floats:
        """Values as (sets, columns, rows). Cluster c is rows `bounds[c]` to `bounds[c + 1]`."""
        rows, clusters = int(bounds[-1]), len(bounds) - 1
        within = (self.between < 1).any()
        values = self._within(shape, bounds, rng) if within else np.zeros((*shape, rows))
        if self.between.any():
            common = (_evenly_spread if self.balanced else normals)(rng, *shape, clusters)
            _blend_clusters(values, common, np.resize(self.between, shape[1]), bounds)
        return values

    def _within(self, shape: tuple[int, int], bounds: Integers, rng: np.random.Generator) -> Floats:
        rows = int(bounds[-1])
        values = normals(rng, *shape, rows)
        series = values.reshape(-1, rows)
        if self.partials.size == 1 and self.partials.any():
            _follow(series, series, self.partials.item(), 0.0, 1.0, bounds)
        elif self.partials.any():
            _autoregress(values, np.ascontiguousarray(self.partials), bounds)
        # A few series at a time, so that the further normal values stay in the cache.
        step = _TOGETHER * max(1, _VALUES_AT_ONCE // (_TOGETHER * rows))
        for start in range(0, len(series) if self.drift else 0, step):
            part, kept = series[start : start + step], sqrt(1 - self.drift)
            _follow(part, normals(rng, *part.shape), _DRIFT, kept, sqrt(self.drift), bounds)
        return values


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
def _follow(
    out: Floats, news: Floats, lag_one: float, kept: float, added: float, bounds: Integers
) -> None:
    """Make `out` `kept` times itself, plus `added` times an autoregression of order one on `news`.

    Each step waits for the last, so four series advance together. Where fewer are left, the last
    is computed more than once.
    """
    new, last = np.sqrt(1 - lag_one**2), len(out) - 1
    for s in range(0, len(out), _TOGETHER):
        t, u, v = min(s + 1, last), min(s + 2, last), min(s + 3, last)
        for cluster in range(len(bounds) - 1):
            a = b = c = d = 0.0
            weight = 1.0  # a series is stationary from its first row
            for i in range(np.uint64(bounds[cluster]), np.uint64(bounds[cluster + 1])):
                a, b = lag_one * a + weight * news[s, i], lag_one * b + weight * news[t, i]
                c, d = lag_one * c + weight * news[u, i], lag_one * d + weight * news[v, i]
                old = out[s, i], out[t, i], out[u, i], out[v, i]
                out[s, i], out[t, i] = kept * old[0] + added * a, kept * old[1] + added * b
                out[u, i], out[v, i] = kept * old[2] + added * c, kept * old[3] + added * d
                weight = new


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
