"""How much a total of products varies beyond its terms, for what a filter leaves of time.

A filter misses a faint trend or cycle, and one that signal and outcome both have moves the total.
A series' coordinates along cosines are nearly independent however it depends on its past, so the
squared products of those coordinates give the variance. Lots that change at the same rows in both
series escape that, but make neighbouring products alike. So does a wave whose period changes, which
spreads over many cosines, but gives them another slope than the rest.
"""

from math import sqrt

import numpy as np
from scipy import fft

from simstudy.core.data import Floats
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.learners.dependence.autoregression import MOST_LAGS
from simstudy.support.compiled import vector_kernel

# A product of two standard normal coordinates is this large once in 10,000.
_PEAK, _SPILL = 8.0, 3
# The weights of neighbouring pieces, of which there are about this many times the root of n.
_WEIGHTS = tuple(0.76**lag for lag in range(8))
_PIECES_PER_ROOT = 20
# Likeness between products is noisy, so it counts by its number of standard errors, up to a limit.
# It counts more than once where it is plain, since the weights leave out part of it. Large values
# on the same rows of both series are a further sign, and their standard errors count in part.
_MOST_TRUST, _FOR_JUMPS = 2.25, 0.5
# Cosines are loud where the filter shrinks their variance by more than this factor.
_LOUD, _BANDS = 1.5, 64
_ANGLES = np.pi * np.outer(np.arange(MOST_LAGS) + 1, np.arange(_BANDS) + 0.5) / _BANDS
_COSINES, _SINES = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
# The least that lags after the first must add to Akaike's criterion, for there to be any wave.
_PLAIN_LAGS = 8.0
# Two slopes may differ by so many standard errors. Each further one adds to the variance, up to a
# limit, since a real link may also hold for slow changes alone.
_AGREEMENT, _PER_ERROR, _MOST_ADDED = 2.0, 1.25, 3.0


def serial_inflation(x: Floats, y: Floats, arrangement: Arrangement, reflections: Floats) -> Floats:
    """The variance of x @ y, as a multiple of the one that takes moments to be independent.

    `x` is (sets, signals, n) and `y` is (sets, n), and both have passed through the filter with
    these (sets, lags) `reflections`. Only a single set may have tied times.
    """
    count = arrangement.moments.shape[1] - 1
    span = max(round(sqrt(count) / _PIECES_PER_ROOT), 1)
    excess, jumps = np.maximum(_product_excesses(x, y, arrangement.moments[0], span), 0)
    error = 2 * sqrt(sum(weight**2 for weight in _WEIGHTS) * span / count)
    trust = np.minimum(excess / error + _FOR_JUMPS * jumps, _MOST_TRUST)
    return cosine_ratios(x, y, arrangement, reflections) * (1 + trust * excess)


def cosine_ratios(x: Floats, y: Floats, arrangement: Arrangement, reflections: Floats) -> Floats:
    """Only the moments' means form a series. What rows have apart from those counts as it is."""
    y = y[:, None]
    series = [arrangement.moment_scores(values) for values in (x, y)]
    cosines = [*map(_cosines, series)]
    added = _PER_ERROR * (_discord(*cosines, reflections) - _AGREEMENT)
    ratios = _product_spreads(*cosines) * (1 + added.clip(0, _MOST_ADDED))
    if not arrangement.tied:
        return ratios
    count = series[0].shape[2]
    xx, yy, xx_between, yy_between = (np.vecdot(values, values) for values in (x, y, *series))
    between = xx_between * yy_between / count
    within = (xx - xx_between) * (yy - yy_between) / (arrangement.n - count)
    return (within + between * ratios) / (within + between)


def plain_ratios(x: Floats, y: Floats) -> Floats:
    """As `cosine_ratios`, for rows as they come. `y` is (sets, 1, n)."""
    return _product_spreads(*map(_cosines, (x, y)))


def _cosines(values: Floats) -> np.ndarray:
    return fft.dct(_unit(values), norm="ortho", overwrite_x=True)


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
        if abs(products[peak]) <= _PEAK / n:
            continue
        around = products[peak - _SPILL : peak + _SPILL + 1]
        if abs(products[peak]) == np.abs(around).max():
            added += max(around.sum() ** 2 - (around * around).sum(), 0)
    return added


@vector_kernel
def _product_spreads(x: np.ndarray, y: np.ndarray) -> Floats:
    """Near 1 if large coordinates of the two do not coincide."""
    spreads, n = np.empty(x.shape[:2]), x.shape[2]
    for s in range(len(x)):
        outcome = y[s, 0]
        for j in range(x.shape[1]):
            signal, total, squares, peaks = x[s, j], np.float64(0), np.float64(0), False
            for i in range(n):
                product = signal[i] * outcome[i]
                total += product
                squares += product * product
                peaks |= abs(product) > np.float32(_PEAK / n)
            spilt = _leakage(signal * outcome) if peaks else 0.0
            spreads[s, j] = (n * (squares + spilt) - total * total) / (1 + total * total)
    return spreads


@vector_kernel
def _loudness(reflections: Floats, bands: np.ndarray, out: np.ndarray) -> None:
    """For each cosine, which lies in one of the `bands`: how far the filter turns it down."""
    real, imaginary = np.ones(_BANDS, np.float32), np.zeros(_BANDS, np.float32)
    for lag in range(len(reflections)):
        by = np.float32(reflections[lag])
        for band in range(_BANDS if by else 0):
            a, b, cosine, sine = real[band], imaginary[band], _COSINES[lag, band], _SINES[lag, band]
            real[band] = a - by * (cosine * a - sine * b)
            imaginary[band] = b + by * (sine * a + cosine * b)
    for band in range(_BANDS):
        real[band] = max(1 - _LOUD * (real[band] ** 2 + imaginary[band] ** 2), 0)
    for i in range(len(out)):
        out[i] = real[bands[i]]


@vector_kernel
def _discord(x: np.ndarray, y: np.ndarray, reflections: Floats) -> Floats:
    """By how many standard errors the slope along the loud cosines differs from the rest."""
    discord, n = np.zeros(x.shape[:2]), x.shape[2]
    loudness, bands = np.empty(n, np.float32), ((np.arange(n) + 0.5) * _BANDS / n).astype(np.uint8)
    for s in range(len(reflections)):
        gain = 0.0
        for lag in range(1, reflections.shape[1]):
            gain += n * reflections[s, lag] ** 2 - 2 * (reflections[s, lag] != 0)
        if gain < _PLAIN_LAGS:
            continue
        _loudness(reflections[s], bands, loudness)
        for j in range(x.shape[1]):
            signal, outcome = x[s, j], y[s, 0]
            slope = usual = total = squares = np.float32(0)
            for i in range(n):
                slope += signal[i] * outcome[i]
                usual += loudness[i] * signal[i] * signal[i]
            for i in range(n):
                part = (loudness[i] - usual) * signal[i] * (outcome[i] - slope * signal[i])
                total += part
                squares += part * part
            discord[s, j] = abs(total) / np.sqrt(squares) if squares > 0 else 0
    return discord


@vector_kernel
def _product_excesses(x: Floats, y: Floats, moments: np.ndarray, span: int) -> Floats:
    """Two (sets, signals) measures, which are about 0 if the products are independent and even.

    The first is the variance of their total over that of independent moments, less 1. It is judged
    from pieces of `span` moments, each with the few before it. The second is the number of
    standard errors by which they vary more than if large values met only by chance.
    """
    n, count = x.shape[2], len(moments) - 1
    pieces = (count + span - 1) // span
    found, products = np.empty((2, len(x), x.shape[1])), np.empty(n)
    sums = products if pieces == n else np.empty(pieces)
    for s in range(len(x)):
        for j in range(x.shape[1]):
            signal, outcome, total, plain, xx, yy = x[s, j], y[s], 0.0, 0.0, 0.0, 0.0
            for i in range(n):
                products[i] = signal[i] * outcome[i]
                total += products[i]
                xx += signal[i] ** 2
                yy += outcome[i] ** 2
            for i in range(n):
                products[i] -= total / n
                plain += products[i] ** 2
            found[1, s, j] = (n * plain / (xx * yy) - 1) * sqrt(count) / 2
            if pieces < n:
                sums[:] = plain = 0.0
                for moment in range(count):
                    part = products[moments[moment] : moments[moment + 1]].sum()
                    sums[moment // span] += part
                    plain += part * part
            # Taking out the mean lowers each autocorrelation by 1 / pieces.
            found[0, s, j] = _with_neighbours(sums) / plain - 1 + 2 * sum(_WEIGHTS) / pieces
    return found


@vector_kernel
def _with_neighbours(values: Floats) -> float:
    """The squares of the values, and twice their weighted products with later ones."""
    total, whole = 0.0, max(len(values) - len(_WEIGHTS), 0)
    for i in range(whole):
        later = 0.0
        for lag in range(len(_WEIGHTS)):
            later += _WEIGHTS[lag] * values[i + lag + 1]
        total += values[i] * (values[i] + 2 * later)
    for i in range(whole, len(values)):
        total += values[i] ** 2
        for lag in range(len(values) - i - 1):
            total += 2 * _WEIGHTS[lag] * values[i] * values[i + lag + 1]
    return total
