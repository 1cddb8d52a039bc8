"""Linear filters that make one variable's rows nearly uncorrelated, and pass others through alike.

The mean of each moment loses what an autoregression predicts from the earlier moments of its
series. It is then shrunk, beside the rows' departures from it, as a random intercept would have it.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.learners.dependence.autoregression import Autoregression
from simstudy.support.compiled import aligned, vector_kernel

# The variance between moments over that within them. Beyond this, means would count for nothing.
_LARGEST_RATIO = 20.0
_CHUNK = 2048
# Sums over a multiple of this many values need no slow loop for the last few.
_WHOLE_VECTORS = 16
_REDUNDANT = 1e-8
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Filter:
    """For each set, an autoregression of the moments' means and a ratio of variances."""

    arrangement: Arrangement
    memory: Autoregression
    ratios: Floats

    @classmethod
    def fitted(cls, residuals: Floats, terms: Floats, where: Arrangement, most: int) -> "Filter":
        """For (sets, n) `residuals` on orthogonal `terms`, with at `most` so many lags."""
        means, ratios = residuals, np.zeros(len(residuals))
        if where.tied:
            means = _moment_means(residuals, where.moments)
        memory = Autoregression.fitted(means, where.series, most if where.timed else 0)
        if where.tied:
            _fill_ratios(
                residuals, means, terms, where.moments, where.series, memory.reflections, ratios
            )
        return cls(where, memory, ratios)

    @property
    def reflections(self) -> Floats:
        return self.memory.reflections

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
        x_left, y_left, (count, n) = aligned(x.shape), aligned(y.shape), terms.shape[1:]
        rows = aligned((count + -count % 4 + 1, n + -n % _WHOLE_VECTORS))
        terms, x, y = map(np.ascontiguousarray, (terms, x, y))
        _regress(terms, x, y, where.series, self.reflections, rows, x_left, y_left, slopes)
        return x_left, y_left, slopes


@vector_kernel
def _fill_means(values: Floats, moments: Integers, means: Floats) -> None:
    for moment in range(len(means)):
        total = 0.0
        for i in range(np.uint64(moments[moment]), np.uint64(moments[moment + 1])):
            total += values[i]
        means[moment] = total / (moments[moment + 1] - moments[moment])


@vector_kernel
def _moment_means(values: Floats, moments: Integers) -> Floats:
    means = np.empty((len(values), moments.shape[1] - 1))
    for s in range(len(values)):
        _fill_means(values[s], moments[s % len(moments)], means[s])
    return means


@vector_kernel
def _fill_ratios(
    residuals: Floats,
    means: Floats,
    terms: Floats,
    moments: Integers,
    series: Integers,
    reflections: Floats,
    ratios: Floats,
) -> None:
    """The one-way analysis of variance, on what the earlier moments leave of each mean."""
    n, news, shares = residuals.shape[1], np.empty(means.shape[1]), (0.0, 0.0)
    for s in range(len(residuals)):
        values, bounds, starts = residuals[s], moments[s % len(moments)], series[s % len(series)]
        _innovations(means[s], starts, _predictors(reflections[s]), news)
        count, within, between, crowding = starts[-1], 0.0, 0.0, 0.0
        for moment in range(count):
            size, mean = bounds[moment + 1] - bounds[moment], means[s, moment]
            for i in range(np.uint64(bounds[moment]), np.uint64(bounds[moment + 1])):
                within += (values[i] - mean) ** 2
            between, crowding = between + size * news[moment] ** 2, crowding + size**2
        if s < max(len(terms), len(moments)):
            shares = _shares(terms[s % len(terms)], bounds[: count + 1])
        free, free_within = count - shares[0], n - count - shares[1]
        ratio = (between / free * free_within / within - 1) * (count - 1) / (n - crowding / n)
        ratios[s] = min(ratio, _LARGEST_RATIO) if ratio > 0 and free >= 0.5 and count < n else 0


@vector_kernel
def _shares(terms: Floats, bounds: Integers) -> tuple[float, float]:
    """The degrees of freedom that the terms take between moments, and within them."""
    taken = counted = 0.0
    for k in range(len(terms)):
        term, between, squares = terms[k], 0.0, _squares(terms[k])
        for moment in range(len(bounds) - 1):
            total = 0.0
            for i in range(np.uint64(bounds[moment]), np.uint64(bounds[moment + 1])):
                total += term[i]
            between += total * total / (bounds[moment + 1] - bounds[moment])
        if squares:
            taken, counted = taken + between / squares, counted + 1
    return taken, counted - taken


@vector_kernel
def _squares(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * values[i]
    return total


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
def _tap(table: Floats, lag: int, row: int) -> tuple[float, np.uint64]:
    """A lag's weight, which is 0 beyond the order, and the place of its value for this row."""
    order = len(table) - 1
    return table[order, lag] if lag <= order else 0.0, np.uint64(row - min(lag, order))


@vector_kernel
def _add_lags(
    values: Floats, table: Floats, lag: int, start: int, rows: np.uint64, out: Floats
) -> None:
    """Eight lags from this one on, which in one pass spare loads. The first pass begins `out`."""
    (a, at_a), (b, at_b) = _tap(table, lag, start), _tap(table, lag + 1, start)
    (c, at_c), (d, at_d) = _tap(table, lag + 2, start), _tap(table, lag + 3, start)
    (e, at_e), (f, at_f) = _tap(table, lag + 4, start), _tap(table, lag + 5, start)
    (g, at_g), (h, at_h) = _tap(table, lag + 6, start), _tap(table, lag + 7, start)
    first = np.uint64(start)
    for i in range(rows):
        near = a * values[at_a + i] + b * values[at_b + i] + c * values[at_c + i]
        middle = d * values[at_d + i] + e * values[at_e + i] + f * values[at_f + i]
        far = g * values[at_g + i] + h * values[at_h + i]
        if lag == 1:
            out[first + i] = values[first + i] + near + middle + far
        else:
            out[first + i] += near + middle + far


@vector_kernel
def _innovations(values: Floats, starts: Integers, table: Floats, out: Floats) -> None:
    order, count = len(table) - 1, starts[-1]
    for start in range(order, count, _CHUNK):
        first, rows = np.uint64(start), np.uint64(min(_CHUNK, count - start))
        if order > 1:
            _add_lags(values, table, 1, start, rows, out)
        else:
            weight, at = _tap(table, 1, start)
            for i in range(rows):
                out[first + i] = values[first + i] + weight * values[at + i]
        for lag in range(9, order + 1, 8):
            if _squares(table[order, lag : lag + 8]):
                _add_lags(values, table, lag, start, rows, out)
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
    rows: Floats,
    x_left: Floats,
    y_left: Floats,
    slopes: Floats,
) -> None:
    """`rows` is room for the filtered terms, in fours, and for one variable."""
    (count, n), room = terms.shape[1:], len(rows) - 1
    rows[:] = 0
    basis, work = rows[:room], rows[room]
    weights, steps = np.empty(count), np.zeros((count + 1, room))
    own = steps[count]
    for s in range(len(y)):
        starts, table = series[s % len(series)], _predictors(reflections[s])
        for k in range(count):
            term = basis[k]
            _innovations(terms[s % len(terms), k], starts, table, term)
            taken = _project(term, basis, steps, weights, k)
            left = _squares(term) - taken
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
