"""Linear filters that make one variable's rows nearly uncorrelated, and pass others through alike.

The mean of each moment loses what an autoregression predicts from the earlier moments of its
series. It is then shrunk, beside the rows' departures from it, as a random intercept would have it.
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.support.compiled import vector_kernel

# Enough for a yearly cycle in weekly rows.
MOST_LAGS = 60
# The variance between moments over that within them. Beyond this, means would count for nothing.
_LARGEST_RATIO = 20.0
# The share of a variable that is never taken to be predictable, as rounding error would be left.
_LEAST_LEFT = 1e-8
_PLAIN_GAIN = 12.0
_CHUNK = 2048


@dataclass(frozen=True)
class Filter:
    """For each set, partial autocorrelations (0 for a lag not used) and a ratio of variances."""

    arrangement: Arrangement
    reflections: Floats
    ratios: Floats

    @classmethod
    def fitted(cls, residuals: Floats, terms: Floats, where: Arrangement, most: int) -> "Filter":
        """For (sets, n) `residuals` on orthogonal `terms`, by Burg's method."""
        reflections = np.zeros((len(residuals), most if where.timed else 0))
        ratios = np.zeros(len(residuals))
        _fit(residuals, terms, where.moments, where.series, reflections, ratios)
        return cls(where, reflections, ratios)

    def __call__(self, values: Floats) -> Floats:
        """(sets, variables, n) values, filtered. A first axis of 1 serves all sets."""
        filtered, where = np.empty((len(self.ratios), *values.shape[1:])), self.arrangement
        values = np.ascontiguousarray(values)
        _apply(values, where.moments, where.series, self.reflections, self.ratios, filtered)
        return filtered


@vector_kernel
def _fill_means(values: Floats, moments: Integers, means: Floats) -> None:
    for moment in range(len(means)):
        own, total = values[moments[moment] : moments[moment + 1]], 0.0
        for i in range(len(own)):
            total += own[i]
        means[moment] = total / len(own)


@vector_kernel
def _fit(
    residuals: Floats,
    terms: Floats,
    moments: Integers,
    series: Integers,
    reflections: Floats,
    ratios: Floats,
) -> None:
    n = residuals.shape[1]
    forward, backward = np.empty(n), np.empty(n)
    for s in range(len(residuals)):
        bounds, starts = moments[s % len(moments)], series[s % len(series)]
        values, count = residuals[s], starts[-1]
        means = values
        if count < n:
            means = np.empty(count)
            _fill_means(values, bounds, means)
        for i in range(count):
            forward[i] = backward[i] = means[i]
        _burg(forward, backward, starts, reflections[s])
        if count < n:
            _innovations(means, starts, _predictors(reflections[s]), forward)
            ratios[s] = _variance_ratio(values, terms[s % len(terms)], bounds, means, forward)


@vector_kernel
def _burg(forward: Floats, backward: Floats, starts: Integers, reflections: Floats) -> None:
    """The order that Akaike's criterion picks, and any later lag that stands out, as seasons do."""
    longest = 0
    for g in range(len(starts) - 1):
        longest = max(longest, starts[g + 1] - starts[g])
    near, left, total, best, order = int(1.2 * sqrt(starts[-1])), 1.0, 0.0, 0.0, 0
    plain = np.zeros(len(reflections), np.bool_)
    for lag in range(1, min(len(reflections), starts[-1] // 4, longest - 1) + 1):
        reflection, pairs = _reflection(forward, backward, starts, lag)
        if not left * (1 - reflection**2) > _LEAST_LEFT:
            break
        gain = -pairs * log(1 - reflection**2)
        total, plain[lag - 1] = total + gain - 2, gain > _PLAIN_GAIN
        if lag <= near and total > best:
            best, order = total, lag
        if lag <= near or plain[lag - 1]:
            reflections[lag - 1], left = reflection, left * (1 - reflection**2)
            _reflect(forward, backward, starts, lag, reflection)
    for lag in range(order, len(reflections)):
        reflections[lag] *= plain[lag]


@vector_kernel
def _reflection(forward: Floats, backward: Floats, starts: Integers, lag: int) -> tuple[float, int]:
    cross, squares, pairs = 0.0, 0.0, 0
    for g in range(len(starts) - 1):
        ahead, behind = forward[starts[g] + lag : starts[g + 1]], backward[starts[g] :]
        for i in range(len(ahead)):
            cross += ahead[i] * behind[i]
            squares += ahead[i] * ahead[i] + behind[i] * behind[i]
        pairs += len(ahead)
    return 2 * cross / squares, pairs


@vector_kernel
def _reflect(forward: Floats, backward: Floats, starts: Integers, lag: int, by: float) -> None:
    for g in range(len(starts) - 1):
        ahead, behind = forward[starts[g] + lag : starts[g + 1]], backward[starts[g] :]
        for i in range(len(ahead)):
            a, b = ahead[i], behind[i]
            ahead[i], behind[i] = a - by * b, b - by * a


@vector_kernel
def _variance_ratio(
    values: Floats, terms: Floats, bounds: Integers, means: Floats, innovations: Floats
) -> float:
    """The one-way analysis of variance, on what the earlier moments leave of each mean."""
    n, count = len(values), len(means)
    within = between = crowding = 0.0
    for moment in range(count):
        own = values[bounds[moment] : bounds[moment + 1]]
        for i in range(len(own)):
            within += (own[i] - means[moment]) ** 2
        between += len(own) * innovations[moment] ** 2
        crowding += len(own) ** 2 / n
    free, free_within = float(count), float(n - count)
    for term in terms:
        share = _share_between(term, bounds[: count + 1])
        if not np.isnan(share):
            free, free_within = free - share, free_within - (1 - share)
    if free < 0.5:
        return 0.0
    ratio = (between / free * free_within / within - 1) * (count - 1) / (n - crowding)
    return min(ratio, _LARGEST_RATIO) if ratio > 0 else 0.0


@vector_kernel
def _share_between(term: Floats, bounds: Integers) -> float:
    between = squares = 0.0
    for moment in range(len(bounds) - 1):
        total = 0.0
        for i in range(np.uint64(bounds[moment]), np.uint64(bounds[moment + 1])):
            total += term[i]
            squares += term[i] * term[i]
        between += total * total / (bounds[moment + 1] - bounds[moment])
    return between / squares


@vector_kernel
def _predictors(reflections: Floats) -> Floats:
    """Row k weighs a value and the k before it, so that all rows leave the same variance."""
    order = len(reflections)
    while order and reflections[order - 1] == 0:
        order -= 1
    table = np.zeros((order + 1, order + 1))
    table[0, 0] = 1
    for k in range(1, order + 1):
        for j in range(k + 1):
            table[k, j] = table[k - 1, j] - reflections[k - 1] * table[k - 1, k - j]
    scale = 1.0
    for k in range(order - 1, -1, -1):
        scale *= sqrt(1 - reflections[k] ** 2)
        for j in range(k + 1):
            table[k, j] *= scale
    return table


@vector_kernel
def _innovations(values: Floats, starts: Integers, table: Floats, out: Floats) -> None:
    order, count = len(table) - 1, starts[-1]
    for start in range(order, count, _CHUNK):
        stop = min(start + _CHUNK, count)
        filtered, now = out[start:stop], values[start:stop]
        for i in range(len(filtered)):
            filtered[i] = now[i]
        for lag in range(1, order + 1):
            weight, earlier = table[order, lag], values[start - lag : stop - lag]
            for i in range(len(filtered) if weight else 0):
                filtered[i] += weight * earlier[i]
    # The first values of each series have fewer before them.
    for g in range(len(starts) - 1):
        for place in range(min(order, starts[g + 1] - starts[g])):
            row, total = starts[g] + place, 0.0
            for lag in range(place + 1):
                total += table[place, lag] * values[row - lag]
            out[row] = total


@vector_kernel
def _apply(
    values: Floats,
    moments: Integers,
    series: Integers,
    reflections: Floats,
    ratios: Floats,
    out: Floats,
) -> None:
    n, work = values.shape[2], np.empty((3, moments.shape[1]))
    for s in range(len(out)):
        bounds, starts = moments[s % len(moments)], series[s % len(series)]
        table, count = _predictors(reflections[s]), starts[-1]
        means, innovations, shrinkage = work[0, :count], work[1, :count], work[2, :count]
        for moment in range(count if count < n else 0):
            shrinkage[moment] = 1 / sqrt(1 + ratios[s] * (bounds[moment + 1] - bounds[moment]))
        for j in range(values.shape[1]):
            variable, filtered = values[s % len(values), j], out[s, j]
            if count == n:
                _innovations(variable, starts, table, filtered)
                continue
            _fill_means(variable, bounds, means)
            _innovations(means, starts, table, innovations)
            for moment in range(count):
                shift = shrinkage[moment] * innovations[moment] - means[moment]
                for row in range(np.uint64(bounds[moment]), np.uint64(bounds[moment + 1])):
                    filtered[row] = variable[row] + shift
