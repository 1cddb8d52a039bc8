"""Linear filters that make one variable's rows nearly uncorrelated, and pass others through alike.

The mean of each moment loses what an autoregression predicts from the earlier moments of its
series. It is then shrunk, beside the rows' departures from it, as a random intercept would have it.
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np
from numpy.typing import NDArray

from simstudy.core.data import Floats, Integers
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.support.compiled import vector_kernel

# Enough for a yearly cycle in weekly rows.
MOST_LAGS = 60
# The variance between moments over that within them. Beyond this, means would count for nothing.
_LARGEST_RATIO = 20.0
# The share of a variable that is never taken to be predictable, as rounding error would be left.
_LEAST_LEFT = 1e-8
# In deviance: the gain of a lag that stands out, and the loss at which longer orders are given up.
_PLAIN, _PATIENCE = 12.0, 8.0
_NEARLY_ONE = 0.99
_CHUNK = 2048
# Sums over a multiple of this many values need no slow loop for the last few.
_WHOLE_VECTORS = 64
_LINE_BYTES = 64
_REDUNDANT = 1e-8
_ROUNDING = 1e-14

# Single precision is twice as fast, and ample unless a lag leaves next to nothing.
Errors = NDArray[np.float32]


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

    def regress(self, terms: Floats, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """Filtered `x` and `y` less their fits on the filtered `terms`, and the slopes of `y`.

        Each set is finished while it is in the cache, which is quickest for a few short terms.
        With no signals in `x`, only the slopes are found.
        """
        where, slopes = self.arrangement, np.empty((len(y), terms.shape[1]))
        x_left, y_left = np.empty(x.shape), np.empty(y.shape)
        terms, x, y = map(np.ascontiguousarray, (terms, x, y))
        _regress(terms, x, y, where.series, self.reflections, x_left, y_left, slopes)
        return x_left, y_left, slopes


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
    n, lags = residuals.shape[1], reflections.shape[1]
    forward = _aligned_zeros(_padded(n) + lags, np.float32)
    backward = _aligned_zeros(_padded(n), np.float32)
    for s in range(len(residuals)):
        bounds, starts = moments[s % len(moments)], series[s % len(series)]
        values, count = residuals[s], starts[-1]
        means = values
        if count < n:
            means = np.empty(count)
            _fill_means(values, bounds, means)
        scale = 1 / sqrt(_dot(means, means))
        for i in range(count):
            forward[i] = backward[i] = scale * means[i]
        forward[count:] = backward[count:] = 0
        _burg(forward, backward, starts, reflections[s])
        if count < n:
            news = np.empty(count)
            _innovations(means, starts, _predictors(reflections[s]), news)
            ratios[s] = _variance_ratio(values, terms[s % len(terms)], bounds, means, news)


@vector_kernel
def _padded(count: int) -> int:
    return count + -count % _WHOLE_VECTORS


@vector_kernel
def _aligned_zeros(count: int, dtype: type) -> np.ndarray:
    """They begin where a line of the cache does, which halves the time to load them."""
    room: np.ndarray = np.zeros(count + _WHOLE_VECTORS, dtype)
    first = -np.int64(room.ctypes.data) % _LINE_BYTES // room.itemsize
    return room[first : first + count]


@vector_kernel
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += np.float64(first[i]) * second[i]
    return total


@vector_kernel
def _burg(forward: Errors, backward: Errors, starts: Integers, reflections: Floats) -> None:
    """The order that Akaike's criterion picks, and any later lag that stands out, as seasons do."""
    count, longest = starts[-1], 0
    for g in range(len(starts) - 1):
        longest = max(longest, starts[g + 1] - starts[g])
    near, left, total, best, order = int(1.2 * sqrt(count)), 1.0, 0.0, 0.0, 0
    squares, pairs, last = 2 * _dot(backward, backward), count, 0
    plain = np.zeros(len(reflections), np.bool_)
    for lag in range(1, min(len(reflections), count // 4, longest - 1) + 1):
        stepping = lag <= near and total > best - _PATIENCE
        if not stepping and pairs * (2 * _cross(forward, backward, lag) / squares) ** 2 < _PLAIN:
            continue
        lost, unpaired = _drop_unpaired(forward, backward, starts, last, lag)
        squares, pairs, last = squares - lost, pairs - unpaired, lag
        reflection = 2 * _cross(forward, backward, lag) / squares
        if abs(reflection) > _NEARLY_ONE:
            reflection = 2 * _dot(backward, forward[lag:]) / squares
        kept = 1 - reflection**2
        if not left * kept > _LEAST_LEFT:
            break
        gain = -pairs * log(kept)
        total, plain[lag - 1] = total + gain - 2, gain > _PLAIN
        if stepping and total > best:
            best, order = total, lag
        reflections[lag - 1], left, squares = reflection, left * kept, squares * kept
        shift, by = np.uint64(lag), np.float32(reflection)
        for i in range(np.uint64(len(backward))):
            ahead, behind = forward[i + shift], backward[i]
            forward[i + shift], backward[i] = ahead - by * behind, behind - by * ahead
    for lag in range(order, len(reflections)):
        reflections[lag] *= plain[lag]


@vector_kernel
def _cross(forward: Errors, backward: Errors, lag: int) -> float:
    shift, total = np.uint64(lag), np.float32(0)
    for i in range(np.uint64(len(backward))):
        total += forward[i + shift] * backward[i]
    return float(total)


@vector_kernel
def _drop_unpaired(
    forward: Errors, backward: Errors, starts: Integers, last: int, lag: int
) -> tuple[float, int]:
    """Clear the errors left without a partner since the `last` lag, so one loop serves all.

    Returns their squares, and how many pairs are lost.
    """
    squares, pairs = 0.0, 0
    for g in range(len(starts) - 1):
        for place in range(last, min(lag, starts[g + 1] - starts[g])):
            head, tail = starts[g] + place, starts[g + 1] - 1 - place
            squares += np.float64(forward[head]) ** 2 + np.float64(backward[tail]) ** 2
            forward[head], backward[tail], pairs = 0, 0, pairs + 1
    return squares, pairs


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
        before, weight = (values[start - 1 :], table[order, 1]) if order else (now, 0.0)
        for i in range(len(filtered)):
            filtered[i] = now[i] + weight * before[i]
        for lag in range(2, order + 1, 2):  # two at a time, which spares loads
            other = min(lag + 1, order)
            first, second = table[order, lag], table[order, other] if other > lag else 0.0
            near, far = values[start - lag :], values[start - other :]
            for i in range(len(filtered) if first or second else 0):
                filtered[i] += first * near[i] + second * far[i]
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


@vector_kernel
def _project(values: Floats, basis: Floats, steps: Floats, weights: Floats, count: int) -> float:
    """Put in `steps[count]` the slopes on the first terms, as if those had been made orthogonal.

    Returns the squares that they take. Terms go four at a time, which spares loads.
    """
    own, taken = steps[count], 0.0
    for k in range(0, count, 4):
        a = b = c = d = 0.0
        for i in range(len(values)):
            a, b = a + basis[k, i] * values[i], b + basis[k + 1, i] * values[i]
            c, d = c + basis[k + 2, i] * values[i], d + basis[k + 3, i] * values[i]
        own[k], own[k + 1], own[k + 2], own[k + 3] = a, b, c, d
    for k in range(count):
        for earlier in range(k):
            own[k] -= steps[k, earlier] * own[earlier]
    for k in range(count):
        taken += weights[k] * own[k] ** 2
        own[k] *= weights[k]
    return taken


@vector_kernel
def _take_out(values: Floats, basis: Floats, slopes: Floats) -> float:
    """Subtract the fit, and give the squares that are left."""
    left = 0.0
    for k in range(0, len(basis), 4):
        a, b, c, d, left = slopes[k], slopes[k + 1], slopes[k + 2], slopes[k + 3], 0.0
        for i in range(len(values)):
            fit = a * basis[k, i] + b * basis[k + 1, i] + c * basis[k + 2, i] + d * basis[k + 3, i]
            values[i] -= fit
            left += values[i] * values[i]
    return left


@vector_kernel
def _regress(
    terms: Floats,
    x: Floats,
    y: Floats,
    series: Integers,
    reflections: Floats,
    x_left: Floats,
    y_left: Floats,
    slopes: Floats,
) -> None:
    count, n = terms.shape[1:]
    room, work = count + -count % 4, _aligned_zeros(_padded(n), np.float64)
    basis = _aligned_zeros(room * len(work), np.float64).reshape(room, len(work))
    weights, steps = np.empty(count), np.zeros((count + 1, room))
    own = steps[count]
    for s in range(len(y)):
        starts, table = series[s % len(series)], _predictors(reflections[s])
        for k in range(count):
            term = basis[k]
            _innovations(terms[s % len(terms), k], starts, table, term)
            taken = _project(term, basis, steps, weights, k)
            left = _dot(term, term) - taken
            weights[k] = 1 / left if left > _REDUNDANT * taken else 0
        for j in range(x.shape[1] + 1):
            _innovations(x[s, j] if j < x.shape[1] else y[s], starts, table, work)
            taken = _project(work, basis, steps, weights, count)
            for k in range(count - 1, -1, -1):
                slopes[s, k] = own[k]
                for earlier in range(k):
                    own[earlier] -= own[k] * steps[k, earlier]
            if not x.shape[1]:
                continue
            out = x_left[s, j] if j < x.shape[1] else y_left[s]
            varies = _take_out(work, basis, own) > _ROUNDING * taken
            for i in range(n):
                out[i] = work[i] if varies else 0
