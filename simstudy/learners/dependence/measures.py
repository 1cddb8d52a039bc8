"""How much the rows of a data set depend on one another, for a report or a pilot."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from simstudy.core.data import Data, Floats
from simstudy.core.groups import group_means
from simstudy.learners.adaptive import group_means_suffice
from simstudy.learners.dependence.arrangement import Arrangement, in_order
from simstudy.learners.dependence.evidence import lagged_correlations
from simstudy.learners.dependence.regression import plain_fit

_MOST_LAGS = 200
_ROUNDING = 1e-20


def persistence(data: Data, lags: int = 20) -> Floats:
    """The autocorrelations given Z of the outcome and then each signal, as (variables, lags).

    A lag is a step from one time to the next within a cluster. Rows at one time count as one.
    A lag that no cluster is long enough for gives NaN.
    """
    found = (_autocorrelations(*one, lags) for one in _each_variable(data))
    return np.array([np.where(pairs > 0, values, np.nan) for values, pairs in found])


def cluster_shares(data: Data) -> Floats:
    """The share of the variance given Z between clusters, for the outcome and then each signal."""
    return np.array([_share(values, where.clusters[0]) for values, where in _each_variable(data)])


def rows_worth(data: Data) -> Floats:
    """For each signal, how many independent rows would give as steady a plain covariance.

    That is Kish's effective sample size for clusters and Bartlett's for time. A test that allows
    for the dependence often does better, since it can compare each row with its neighbours.
    """
    variables = _each_variable(data)
    outcome = _Profile(*next(variables))
    return np.array([outcome.worth_beside(_Profile(*signal)) for signal in variables])


class _Profile:
    """One variable's correlation between the rows of a moment, and between moments at each lag."""

    def __init__(self, values: Floats, where: Arrangement) -> None:
        self.n, sizes = len(values), np.diff(where.moments[0])
        lags = min(_MOST_LAGS, len(sizes) // 4) if where.timed else 0
        self.crowding, self.share = (sizes**2).sum() / self.n, _share(values, where.moments[0])
        self.correlations, pairs = _autocorrelations(values, where, lags)
        self.pairs = pairs / len(sizes)

    def worth_beside(self, other: "_Profile") -> float:
        together = 1 + (self.crowding - 1) * self.share * other.share
        # Gaps may leave the two with different numbers of lags.
        lags = zip(self.pairs, self.correlations, other.correlations, strict=False)
        lagged = 2 * sum(map(prod, lags))
        n = min(self.n, other.n)
        return float(np.clip(n / (together * max(1 + lagged, 1)), 1, n))


def available_residuals(data: Data, values: Floats) -> Floats:
    """What the plain effects of Z leave of a variable; NaN where it or Z is missing."""
    known = ~(np.isnan(values) | np.isnan(data.z).any(axis=0))
    residuals = np.full(data.n, np.nan)
    if known.any():
        rows = data if known.all() else replace(data, x=data.x[:0]).rows(known)
        residuals[known] = _residuals(rows, values[known])
    return residuals


def _residuals(data: Data, values: Floats) -> Floats:
    if not group_means_suffice(data.layout, data.n):
        return plain_fit(data, values, wary=data.cluster is None)[0]
    values = values - values[0]
    left = values - group_means(values, data.groups)
    return left * (left @ left > _ROUNDING * (values @ values))


def _each_variable(data: Data) -> Iterator[tuple[Floats, Arrangement]]:
    data = in_order(data)
    for values in (data.y, *data.x):
        residuals = available_residuals(data, values)
        known = ~np.isnan(residuals)
        if not known.any():
            residuals, known = np.zeros(data.n), ~known
        cluster = None if data.cluster is None else data.cluster[known]
        time = None if data.time is None else data.time[known]
        yield residuals[known], Arrangement.of_arrays(int(known.sum()), cluster, time)


def _autocorrelations(values: Floats, where: Arrangement, lags: int) -> tuple[Floats, Floats]:
    moments = where.moment_scores(values[None])
    found, pairs = lagged_correlations(moments / (moments.std() or 1), where.series[0], lags)
    return np.clip(found[0], -1, 1), pairs


def _share(values: Floats, bounds: np.ndarray) -> float:
    """The intraclass correlation, by the one-way analysis of variance."""
    n, sizes = len(values), np.diff(bounds)
    if not (1 < len(sizes) < n and values.any()):
        return 0.0
    between = (np.add.reduceat(values, bounds[:-1]) ** 2 / sizes).sum()
    within = max(values @ values - between, 0) / (n - len(sizes))
    levels = max(between - (len(sizes) - 1) * within, 0) / (n - (sizes**2).sum() / n)
    return float(levels / (levels + within))
