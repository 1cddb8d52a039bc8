"""How much a total of products varies beyond its terms, for what a filter leaves of time.

A filter misses a faint trend or cycle, and one that signal and outcome both have moves the total.
A series' coordinates along cosines are nearly independent however it depends on its past, so the
squared products of those coordinates give the variance. Lots that change at the same rows in both
series escape that, but show in the sums over short stretches.
"""

from math import isqrt

import numpy as np
from scipy import fft

from simstudy.core.data import Floats
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.support.compiled import vector_kernel

_PIECES_PER_STRETCH = 2
# A product of two standard normal coordinates is this large once in 10,000.
_PEAK, _SPILL = 8.0, 3
# Stretches give a noisy variance, so only this share of what they add is believed.
_TRUST_IN_STRETCHES = 0.55


def serial_inflation(x: Floats, y: Floats, arrangement: Arrangement) -> Floats:
    """The variance of x @ y, as a multiple of the one that takes moments to be independent.

    `x` is (sets, signals, n) and `y` is (sets, n). Only a single set may have tied times.
    """
    count = arrangement.moments.shape[1] - 1
    pieces = arrangement.stretches(min(_PIECES_PER_STRETCH * isqrt(count), count))[0]
    by_stretches = _stretch_ratios(x, y, arrangement.moments[0], pieces)
    by_cosines = cosine_ratios(x, y, arrangement)
    return by_cosines + _TRUST_IN_STRETCHES * np.maximum(by_stretches - by_cosines, 0)


def cosine_ratios(x: Floats, y: Floats, arrangement: Arrangement) -> Floats:
    """Only the moments' means form a series. What rows have apart from those counts as it is."""
    y = y[:, None]
    series = [arrangement.moment_scores(values) for values in (x, y)]
    ratios = _product_spreads(*(fft.dct(_unit(v), norm="ortho", overwrite_x=True) for v in series))
    if not arrangement.tied:
        return ratios
    count = series[0].shape[2]
    xx, yy, xx_between, yy_between = (np.vecdot(values, values) for values in (x, y, *series))
    between = xx_between * yy_between / count
    within = (xx - xx_between) * (yy - yy_between) / (arrangement.n - count)
    return (within + between * ratios) / (within + between)


@vector_kernel
def _unit(values: Floats) -> np.ndarray:
    """At unit length, where single precision is ample and twice as fast."""
    scaled = np.empty(values.shape, np.float32)
    for s in range(len(values)):
        for j in range(values.shape[1]):
            variable, out, squares = values[s, j], scaled[s, j], 1e-300
            for i in range(len(variable)):
                squares += variable[i] * variable[i]
            scale = 1 / np.sqrt(squares)
            for i in range(len(variable)):
                out[i] = scale * variable[i]
    return scaled


@vector_kernel
def _leakage(products: np.ndarray) -> float:
    """A shared cycle spills into the cosines around its own, whose products then move with it."""
    n, added = len(products), 0.0
    for peak in range(_SPILL, n):
        around = products[peak - _SPILL : peak + _SPILL + 1]
        if _PEAK / n < abs(products[peak]) == np.abs(around).max():
            added += max(around.sum() ** 2 - (around * around).sum(), 0)
    return added


@vector_kernel
def _product_spreads(x: np.ndarray, y: np.ndarray) -> Floats:
    """Near 1 if large coordinates of the two do not coincide."""
    spreads, n = np.empty(x.shape[:2]), x.shape[2]
    for s in range(len(x)):
        outcome = y[s, 0]
        for j in range(x.shape[1]):
            signal, total, squares, peaks = x[s, j], 0.0, 0.0, 0
            for i in range(n):
                product = signal[i] * outcome[i]
                total += product
                squares += product * product
                peaks += abs(product) > _PEAK / n
            if peaks:
                squares += _leakage(signal * outcome)
            spreads[s, j] = (n * squares - total * total) / (1 + total * total)
    return spreads


@vector_kernel
def _stretch_ratios(x: Floats, y: Floats, moments: np.ndarray, pieces: np.ndarray) -> Floats:
    """The variance from overlapping stretches of a few pieces, over that from single moments."""
    n, count, span = x.shape[2], len(pieces) - 1, _PIECES_PER_STRETCH
    ratios, sums, products = np.empty(x.shape[:2]), np.zeros(count + 2 * span), np.empty(n)
    shrunk = max(1 - span / count, 0.5)
    for s in range(len(x)):
        for j in range(x.shape[1]):
            signal, outcome, total = x[s, j], y[s], 0.0
            for i in range(n):
                products[i] = signal[i] * outcome[i]
                total += products[i]
            mean, plain, overlapping = total / n, 0.0, 0.0
            if len(moments) > n:
                for i in range(n):
                    plain += (products[i] - mean) ** 2
            for moment in range(len(moments) - 1 if len(moments) <= n else 0):
                own = products[moments[moment] : moments[moment + 1]]
                plain += (own.sum() - mean * len(own)) ** 2
            for piece in range(count):
                part = 0.0
                for i in range(np.uint64(pieces[piece]), np.uint64(pieces[piece + 1])):
                    part += products[i] - mean
                sums[span + piece] = part
            for first in range(1, count + span):
                part = 0.0
                for piece in range(span):
                    part += sums[first + piece]
                overlapping += part * part
            ratios[s, j] = overlapping / (span * shrunk * plain)
    return ratios
