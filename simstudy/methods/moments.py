"""Sums of products of a signal and the outcome, each centred within its group."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL
from simstudy.core.data import Floats, GroupedRows, Integers
from simstudy.core.result import Rows
from simstudy.support.compiled import vector_kernel


@dataclass(frozen=True)
class Moments:
    """Sums over centred x and y, as (sets, signals), or (sets, signals, groups) if kept apart.

    `shuffled_variance` and `shuffled_third` are the cumulants of `xy` when rows are shuffled
    within groups. `third_squares` adds up the squares of the groups' third cumulants.
    """

    xy: Floats
    xxyy: Floats
    xx: Floats
    yy: Floats
    shuffled_variance: Floats
    shuffled_third: Floats
    third_squares: Floats
    xxxx: Floats

    @property
    def weighty_rows(self) -> Floats:
        """As many rows of equal weight would say as much about the variance of `xy`."""
        return self.xx**2 / self.xxxx

    @property
    def skew_size(self) -> Floats:
        """The size of the shuffled skew of `xy`, or of its groups' if they cancel."""
        third = np.maximum(self.shuffled_third**2, self.third_squares)
        return np.sqrt(third / self.shuffled_variance) / self.shuffled_variance

    def failing_constants(self, rows: Rows) -> Rows:
        """Fail the tests whose signal or outcome is constant in every group."""
        if self.xx.all() and self.yy.all():
            return rows
        groups = tuple(range(2, self.xx.ndim))
        rows = rows.failing(~self.yy.any(axis=groups), CONSTANT_OUTCOME)
        return rows.failing(~self.xx.any(axis=groups), CONSTANT_SIGNAL)


def moments(rows: GroupedRows, tested: tuple[int, ...], by_group: bool = False) -> Moments:
    slots = rows.bounds.shape[1] - 1 if by_group else 1
    sums: Any = np.zeros((8, len(rows.y), len(tested), slots))
    _add_moments(rows.x, rows.y, rows.bounds, rows.counts, np.array(tested), sums)
    return Moments(*(sums if by_group else sums[..., 0]))


def cubed_products(rows: GroupedRows, tested: tuple[int, ...]) -> Floats:
    """The sums of x^3 y, as (sets, signals)."""
    sums = np.zeros((len(rows.y), len(tested)))
    _add_cubed_products(rows.x, rows.y, rows.bounds, rows.counts, np.array(tested), sums)
    return sums


def leverage_sums(rows: GroupedRows, tests: Integers, xy: Floats, xx: Floats) -> Floats:
    """(7, tests). Each of `tests` is a set and a signal, whose `Moments` are `xy` and `xx`.

    With x and y the centred `rows`, e = y - slope * x, h = x^2 / xx and w = h / (1 - h), they are
    the sums of w e^2, w^2 (1 - 2 h), w h, |x|, |e|, |x e| and e^2.
    """
    sums = np.zeros((7, len(tests)))
    _add_leverage_sums(rows.x, rows.y, rows.bounds, rows.counts, tests, xy / xx, xx, sums)
    return sums


def arm_sums(
    rows: GroupedRows, raw: GroupedRows, tests: Integers, slopes: Floats
) -> tuple[Floats, Floats]:
    """For signals with two values. Each of `tests` is a set and a signal.

    With x and y the centred `rows`, and e = y - slope * x, the first array is (5, 2, tests): the
    sums of x, x^2, x^4, x^2 e^2 and x over the higher `raw` outcomes, for the rows with the
    signal's lower value and for those with its higher. The second is (3, tests): the variance and
    third cumulant of the sum of x e when rows are shuffled within groups, and the sum of (x e)^3.
    """
    arms, shapes = np.zeros((5, 2, len(tests))), np.zeros((3, len(tests)))
    _add_arm_sums(
        rows.x, rows.y, rows.bounds, rows.counts, raw.x, raw.y, tests, slopes, arms, shapes
    )
    return arms, shapes


def gaps_between_two_values(values: Floats, chosen: tuple[int, ...]) -> Floats:
    """Higher less lower for the `chosen` of (sets, variables, n); 0 unless there are just two."""
    gaps = np.zeros((len(values), len(chosen)))
    _fill_gaps(values, np.array(chosen), gaps)
    return gaps


def as_one_group(x: Floats, y: Floats) -> GroupedRows:
    bounds = np.tile([0, y.shape[1]], (len(y), 1))
    return GroupedRows(np.ascontiguousarray(x), np.ascontiguousarray(y), bounds)


@vector_kernel
def _weight(counts: Floats | None, row: int) -> float:
    """How many rows this one stands for. Without `counts` it compiles to nothing."""
    return 1.0 if counts is None else counts[0, row]


@vector_kernel
def _size(counts: Floats | None, start: int, stop: int) -> float:
    return float(stop - start) if counts is None else counts[0, start:stop].sum()


@vector_kernel
def _mean(values: Floats, counts: Floats | None, start: int) -> float:
    """Of the rows from `start` on. Exact for a constant, and precise far from zero."""
    total, first = 0.0, values[0]
    for i in range(len(values)):
        total += _weight(counts, start + i) * (values[i] - first)
    return first + total / _size(counts, start, start + len(values))


@vector_kernel
def _unbiased_cumulants(m: float, squares: float, cubes: float) -> tuple[float, float]:
    return squares / (m - 1), cubes * m / (m - 1) / (m - 2) if m > 2 else 0.0


@vector_kernel
def _add_moments(
    x: Floats, y: Floats, bounds: Integers, counts: Floats | None, tested: Integers, sums: Floats
) -> None:
    centred = np.empty(y.shape[1])
    for s in range(len(y)):
        for group in range(bounds.shape[1] - 1):
            start, stop = bounds[s, group], bounds[s, group + 1]
            m = _size(counts, start, stop)
            if m < 2:
                continue
            slot = group if sums.shape[3] > 1 else 0
            outcome = y[s, start:stop]
            mean, rounding, yy, yyy = _mean(outcome, counts, start), 0.0, 0.0, 0.0
            for i in range(len(outcome)):
                centred[i] = outcome[i] - mean
                weighted = _weight(counts, start + i) * centred[i]
                rounding += weighted
                yy += weighted * centred[i]
                yyy += weighted * centred[i] * centred[i]
            second, third = _unbiased_cumulants(m, yy, yyy)
            for j in range(len(tested)):
                signal = x[s, tested[j], start:stop]
                # One pass, about the first value: that is within sqrt(m) SDs of the mean.
                total = xy = xyy = xxyy = xx = xxx = xxxx = 0.0
                for i in range(len(signal)):
                    deviation = signal[i] - signal[0]
                    weighted = _weight(counts, start + i) * deviation
                    product, square = weighted * centred[i], weighted * deviation
                    total += weighted
                    xy += product
                    xyy += product * centred[i]
                    xxyy += product * (deviation * centred[i])
                    xx += square
                    xxx += square * deviation
                    xxxx += square * (deviation * deviation)
                mean = total / m
                xy -= mean * rounding
                xxyy += mean * (mean * yy - 2 * xyy)
                xxxx += mean * (mean * (6 * xx - 3 * mean * total) - 4 * xxx)
                xxx += mean * (2 * mean * total - 3 * xx)
                xx -= mean * total
                sums[0, s, j, slot] += xy
                sums[1, s, j, slot] += xxyy
                sums[2, s, j, slot] += xx
                sums[3, s, j, slot] += yy
                sums[4, s, j, slot] += xx * second
                sums[5, s, j, slot] += xxx * third
                sums[6, s, j, slot] += (xxx * third) ** 2
                sums[7, s, j, slot] += xxxx


@vector_kernel
def _add_cubed_products(
    x: Floats, y: Floats, bounds: Integers, counts: Floats | None, tested: Integers, sums: Floats
) -> None:
    for s in range(len(y)):
        for group in range(bounds.shape[1] - 1):
            start, stop = bounds[s, group], bounds[s, group + 1]
            if _size(counts, start, stop) < 2:
                continue
            outcome = y[s, start:stop]
            y_mean = _mean(outcome, counts, start)
            for j in range(len(tested)):
                signal = x[s, tested[j], start:stop]
                x_mean, xxxy = _mean(signal, counts, start), 0.0
                for i in range(len(signal)):
                    deviation = signal[i] - x_mean
                    cube = _weight(counts, start + i) * deviation * deviation * deviation
                    xxxy += cube * (outcome[i] - y_mean)
                sums[s, j] += xxxy


@vector_kernel
def _add_leverage_sums(
    x: Floats,
    y: Floats,
    bounds: Integers,
    counts: Floats | None,
    tests: Integers,
    slopes: Floats,
    xx: Floats,
    sums: Floats,
) -> None:
    for t in range(len(tests)):
        s, j = tests[t, 0], tests[t, 1]
        for group in range(bounds.shape[1] - 1):
            start, stop = bounds[s, group], bounds[s, group + 1]
            if _size(counts, start, stop) < 2:
                continue
            signal, outcome = x[s, j, start:stop], y[s, start:stop]
            x_mean, y_mean = _mean(signal, counts, start), _mean(outcome, counts, start)
            for i in range(len(signal)):
                deviation = signal[i] - x_mean
                e = abs(outcome[i] - y_mean - slopes[t] * deviation)
                h, size = deviation * deviation / xx[t], abs(deviation)
                w = h / max(1 - h, 1e-6)
                terms = w * e * e, w * w * (1 - 2 * h), w * h, size, e, size * e, e * e
                for k, term in enumerate(terms):
                    sums[k, t] += _weight(counts, start + i) * term


@vector_kernel
def _add_arm_sums(
    x: Floats,
    y: Floats,
    bounds: Integers,
    counts: Floats | None,
    raw_x: Floats,
    raw_y: Floats,
    tests: Integers,
    slopes: Floats,
    arms: Floats,
    shapes: Floats,
) -> None:
    for t in range(len(tests)):
        s, j, slope = tests[t, 0], tests[t, 1], slopes[t]
        middle, outcome_middle = _mean(raw_x[s, j], None, 0), _mean(raw_y[s], None, 0)
        for group in range(bounds.shape[1] - 1):
            start, stop = bounds[s, group], bounds[s, group + 1]
            if _size(counts, start, stop) < 2:
                continue
            signal, outcome = x[s, j, start:stop], y[s, start:stop]
            codes, events = raw_x[s, j, start:stop], raw_y[s, start:stop]
            x_mean, y_mean = _mean(signal, counts, start), _mean(outcome, counts, start)
            xx = xxx = ee = eee = cubes = 0.0
            for arm in range(2):
                total = squares = fourths = products = weighted_events = 0.0
                for i in range(len(signal)):
                    inside = 1.0 if (codes[i] > middle) == arm else 0.0
                    deviation = inside * (signal[i] - x_mean)
                    error = inside * (outcome[i] - y_mean) - slope * deviation
                    weight = _weight(counts, start + i)
                    square = weight * deviation * deviation
                    total += weight * deviation
                    squares += square
                    fourths += square * (deviation * deviation)
                    products += square * error * error
                    weighted_events += weight * deviation if events[i] > outcome_middle else 0.0
                    xxx += square * deviation
                    ee += weight * error * error
                    eee += weight * error * error * error
                    cubes += square * deviation * error * error * error
                xx += squares
                for k, value in enumerate((total, squares, fourths, products, weighted_events)):
                    arms[k, arm, t] += value
            second, third = _unbiased_cumulants(_size(counts, start, stop), ee, eee)
            shapes[0, t] += xx * second
            shapes[1, t] += xxx * third
            shapes[2, t] += cubes


@vector_kernel
def _gap(values: Floats) -> float:
    first, place = values[0], 1
    while place < len(values) and values[place] == first:
        place += 1
    if place == len(values):
        return 0.0
    second = values[place]
    for value in values[place:]:
        if (value != first) & (value != second):
            return 0.0
    return abs(second - first)


@vector_kernel
def _fill_gaps(values: Floats, chosen: Integers, gaps: Floats) -> None:
    for s in range(len(values)):
        for j in range(len(chosen)):
            gaps[s, j] = _gap(values[s, chosen[j]])
