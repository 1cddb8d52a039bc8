"""Fitting an autoregression by Burg's method, with as few parameters as the series calls for."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.data import Floats, Integers, Mask
from simstudy.support.compiled import aligned, vector_kernel

# Enough for a yearly cycle in weekly rows.
MOST_LAGS = 60
# The share of a variable that is never taken to be predictable, as rounding error would be left.
_LEAST_LEFT = 1e-8
# In deviance: the gain of a lag that stands out, and the loss at which longer orders are given up.
_PLAIN, _PATIENCE = 12.0, 8.0
_NEARLY_ONE = 0.99
# The rates at which later lags may fade. In deviance: how much worse than free lags they may fit,
# since Akaike's criterion flatters the order that it picks; and the gain that is worth applying.
_FADING, _LENIENCE, _FADED = (0.4, 0.6, 0.75), 2.0, 0.5
# Sums over a multiple of this many values need no slow loop for the last few.
_WHOLE_VECTORS = 64
_AT_ONCE = 4  # lags, which spares loads

# Single precision is twice as fast, and ample unless a lag leaves next to nothing.
Errors = NDArray[np.float32]


class Autoregression(NamedTuple):
    """Partial autocorrelations as (sets, lags), with 0 for a lag not used.

    `parameters` says for each set how many numbers were fitted to give them.
    """

    reflections: Floats
    parameters: Floats

    @classmethod
    def fitted(cls, values: Floats, series: Integers, most: int) -> "Autoregression":
        """For (sets, n) values, of which each set's `series` begin and end at these places."""
        fitted = cls(np.zeros((len(values), most)), np.zeros(len(values)))
        if most:
            padded = values.shape[1] + -values.shape[1] % _WHOLE_VECTORS
            errors = (aligned((padded + more,), np.float32) for more in (most + _AT_ONCE, 0))
            _fit(values, series, *errors, *fitted)
        return fitted

    def with_sets(self, sets: Mask, others: "Autoregression") -> "Autoregression":
        """With the `others` in place of these `sets`."""
        mixed = Autoregression(*map(np.copy, self))
        mixed.reflections[sets], mixed.parameters[sets] = others
        return mixed

    @property
    def unforeseen(self) -> Floats:
        """The share of each set's variance that its past does not foretell."""
        return np.prod(1 - self.reflections**2, axis=1)


def foretold(series: Floats) -> Floats:
    """The log-likelihood that an autoregression gains for each series, by Akaike's criterion."""
    n = series.shape[1]
    memory = Autoregression.fitted(series, np.array([[0, n]]), MOST_LAGS)
    return -n * np.log(memory.unforeseen) / 2 - memory.parameters


@vector_kernel
def _fit(
    values: Floats,
    series: Integers,
    forward: Errors,
    backward: Errors,
    reflections: Floats,
    parameters: Floats,
) -> None:
    plain = np.empty(reflections.shape[1], np.bool_)
    for s in range(len(values)):
        starts = series[s % len(series)]
        own = values[s, : starts[-1]]
        scale = 1 / np.sqrt(_dot(own, own))
        for i in range(len(own)):
            forward[i] = backward[i] = scale * own[i]
        forward[len(own) :], backward[len(own) :], plain[:] = 0, 0, False
        order, tried = _burg(forward, backward, starts, reflections[s], plain)
        parameters[s] = _simplify(reflections[s], plain, order, tried, len(own))


@vector_kernel
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += np.float64(first[i]) * second[i]
    return total


@vector_kernel
def _burg(
    forward: Errors, backward: Errors, starts: Integers, reflections: Floats, plain: np.ndarray
) -> tuple[int, int]:
    """Fit lag after lag while that pays, and then only those that stand out, which are `plain`.

    Returns the order that Akaike's criterion picks, and the number of lags tried in a row.
    """
    count, longest = starts[-1], 0
    for g in range(len(starts) - 1):
        longest = max(longest, starts[g + 1] - starts[g])
    near, left, total, best, order = int(1.2 * sqrt(count)), 1.0, 0.0, 0.0, 0
    squares, pairs, last, tried = 2 * _dot(backward, backward), count, 0, 0
    lag, most = 0, min(len(reflections), count // 4, longest - 1)
    while lag < most:
        lag += 1
        stepping = lag <= near and total > best - _PATIENCE
        if not stepping:
            lag = _next_plain(forward, backward, lag, most, squares / 2 * sqrt(_PLAIN / pairs))
        if lag > most:
            break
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
        tried += stepping and tried == lag - 1
        if stepping and total > best:
            best, order = total, lag
        reflections[lag - 1], left, squares = reflection, left * kept, squares * kept
        shift, by = np.uint64(lag), np.float32(reflection)
        for i in range(np.uint64(len(backward))):
            ahead, behind = forward[i + shift], backward[i]
            forward[i + shift], backward[i] = ahead - by * behind, behind - by * ahead
    return order, max(tried, order)


@vector_kernel
def _next_plain(forward: Errors, backward: Errors, first: int, most: int, bar: float) -> int:
    """From the `first` lag on, the one whose `_cross` reaches the `bar`; or one beyond `most`."""
    for lag in range(first, most + 1, _AT_ONCE):
        shift, one = np.uint64(lag), np.uint64(1)
        a = b = c = d = np.float32(0)
        for i in range(np.uint64(len(backward))):
            at, behind = i + shift, backward[i]
            a, b = a + forward[at] * behind, b + forward[at + one] * behind
            at += one + one
            c, d = c + forward[at] * behind, d + forward[at + one] * behind
        for later, cross in enumerate((a, b, c, d)):
            if not abs(cross) < bar:
                return lag + later
    return most + 1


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
def _simplify(reflections: Floats, plain: np.ndarray, order: int, tried: int, n: int) -> float:
    """Keep `order` lags, or let those after the first fade at one rate if that is about as good.

    They do so for a level that wanders under noise, and the error in many free lags would cost
    power. Any later lag that is `plain` stays, as a season. Returns the number of parameters.
    """
    least, height, rate = 2.0 * (order - 1) + _LENIENCE, 0.0, 0.0
    for lag in range(order, tried):
        least += n * reflections[lag] ** 2
    for fading in _FADING:
        start, misfit = _fading_fit(reflections[1:tried], fading)
        if order > 1 and n * misfit < least and abs(start) < 1:
            least, height, rate = n * misfit, start, fading
    parameters, settled = (2.0, tried) if rate else (float(order), order)
    for lag in range(1, tried if rate else 0):
        reflections[lag], height = height * (n * height**2 > _FADED), height * rate
    for lag in range(settled, len(reflections)):
        reflections[lag], parameters = reflections[lag] * plain[lag], parameters + plain[lag]
    return parameters


@vector_kernel
def _fading_fit(reflections: Floats, rate: float) -> tuple[float, float]:
    """The first value of the nearest sequence that fades at this rate, and the squares it misses.

    A lag that leaves little must be met the more closely.
    """
    shape, across, squares, total = 1.0, 0.0, 0.0, 0.0
    for reflection in reflections:
        weight = 1 / (1 - reflection**2)
        across += weight * shape * reflection
        squares += weight * shape**2
        total, shape = total + weight * reflection**2, shape * rate
    return across / squares, total - across**2 / squares
