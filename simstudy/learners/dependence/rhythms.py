"""Searching a series for a sharp cycle, or for lots of one size.

A filter spends few lags on a smooth wave or a drift. It cannot follow a narrow pulse that recurs or
a level that jumps, and what it leaves of those is at the same rows in every series.

Each search takes the outcome and then the signals as (variables, steps), and the `level` of
evidence, as -log p, that a find must reach beyond the price of the search.
"""

from math import log
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage
from scipy.special import chdtrc, log_ndtr

from simstudy.core.data import Floats, Integers
from simstudy.learners.dependence.autoregression import MOST_LAGS, foretold
from simstudy.learners.dependence.evidence import either, lagged_correlations, standardised

STEPS_SEARCHED = 4000
# More steps to a cycle than this would not fit among Z's terms.
LONGEST_CYCLE = 180
_SHORTEST_CYCLE, FEWEST_TURNS = 4, 5
_HARMONICS = (2, 3, 5, 7, 10, 15, 22, 32)
# How finely frequencies are tried, and phases for each harmonic.
_FINENESS, _PHASES = 4, 3
# A hump in the spectrum has this many times the usual power, over so many frequencies.
_HUMP, _BAND = 1.5, 31
# The days in a week, or in a working one; and what the likeness after each of a few weeks counts.
_WEEKS, _FADING = np.array([5, 6, 7]), np.array([1, 0.8, 0.6]) / np.sqrt(2)
_DOUBT = log(2)  # since weeks get this second chance
_SELDOM = 0.2  # times as often as they differ from the row before


class Period(NamedTuple):
    """A cycle's length in steps, and the `row` of the signal that shows it best.

    One that is not `steady` shows only as a lag at which values are alike, as any memory may.
    """

    length: float
    row: int
    steady: bool


def likely_periods(series: Floats, level: float) -> list[Period]:
    head, found = series[:, :STEPS_SEARCHED], []
    lengths, strengths = _by_harmonics(head)
    if best := _plainest(strengths - log(len(strengths)), level):
        found.append(Period(lengths[best[1]], best[0] + 1, True))
    n = head.shape[1]
    alike, pairs = lagged_correlations(
        head, np.array([0, n]), min(MOST_LAGS, n // (2 * FEWEST_TURNS))
    )
    lags = np.arange(_SHORTEST_CYCLE, len(pairs) + 1)
    likeness = alike * np.sqrt(pairs)
    strengths = either(-log_ndtr(-likeness))[:, lags - 1]
    if best := _plainest(strengths, level):
        own = strengths[best[0]]  # in which the multiples of a period show as well
        length = lags[(lags[best[1]] % lags == 0) & (own > own.max() / 4)][0]
        found.append(Period(length, best[0] + 1, False))
    return found or _likely_week(likeness, level)


def _likely_week(likeness: Floats, level: float) -> list[Period]:
    """Weeks are so common that they need not pay for a search of all periods.

    Holidays that are left out blur one, so it is judged by the `likeness` at a few lags together.
    """
    lags = np.outer(_WEEKS, np.arange(len(_FADING)) + 1)
    if lags.max() > likeness.shape[1]:
        return []
    best = _plainest(either(-log_ndtr(-likeness[:, lags - 1] @ _FADING)) - _DOUBT, level)
    return [Period(_WEEKS[best[1]], best[0] + 1, False)] if best else []


def likely_lots(series: Floats, level: float) -> tuple[int, int] | None:
    """The size of a lot, and the steps by which the first is short.

    Lots count only so far as they fit better than an autoregression, and than lots that begin
    anywhere else: steps fit a trend too, but wherever they are put.
    """
    head = standardised(series[:, :STEPS_SEARCHED])
    sizes = np.arange(2, min(head.shape[1] // FEWEST_TURNS, LONGEST_CYCLE) + 1)
    kinds = np.column_stack([sizes.repeat(sizes), np.concatenate([*map(np.arange, sizes)])])
    gains = _lot_gains(head, *kinds.T)
    anywhere = (np.add.reduceat(gains, sizes.cumsum() - sizes, axis=1) / sizes).repeat(sizes, 1)
    best = _plainest(either(gains - np.maximum(foretold(head)[:, None], anywhere)), level)
    return None if best is None else tuple(kinds[best[1]].tolist())


def repeats_itself(values: Floats) -> bool:
    """Whether they are nearly always those of some rows before, as doses that take turns are."""
    head = values[:STEPS_SEARCHED]
    lags = 1 + np.flatnonzero(head[1 : len(head) // 2 + 1] == head[0])[:LONGEST_CYCLE]
    most = _SELDOM * np.mean(head[1:] != head[:-1])
    return any(np.mean(head[lag:] != head[:-lag]) < most for lag in lags)


def _plainest(strengths: Floats, level: float) -> tuple[int, int] | None:
    """The place of the largest of the (signals, patterns), if it is beyond chance."""
    if not strengths.size or not strengths.max() - log(strengths.shape[1]) > level:
        return None
    return divmod(int(strengths.argmax()), strengths.shape[1])


def _by_harmonics(values: Floats) -> tuple[Floats, Floats]:
    """Some periods, and -log p that the outcome and a signal have each, as (signals, periods).

    A period is judged by its first few harmonics, of which the largest is cut down to the next:
    alone it is a mere wave.
    """
    n = values.shape[1]
    longest, size = (
        min(n / FEWEST_TURNS, LONGEST_CYCLE),
        _FINENESS * fft.next_fast_len(n, real=True),
    )
    waves, periods, found = _flattened(fft.rfft(values.astype(np.float32), size)), [], []
    for count in _HARMONICS:
        rates = np.arange(1 / longest, 1 / max(2 * count, _SHORTEST_CYCLE), 1 / (2 * n * count))
        places = np.rint(size * np.outer(rates, np.arange(1, count + 1))).astype(np.int64)
        periods.append(1 / rates)
        outcome = _overtones(waves[0, places])
        found.append([_together(outcome, _overtones(own[places]), count) for own in waves[1:]])
    return np.concatenate(periods), np.hstack(found)


def _flattened(waves: np.ndarray) -> np.ndarray:
    """At unit power, and turned down in a broad hump, which would pass for many harmonics."""
    power = np.abs(waves[:, ::_FINENESS]) ** 2
    nearby = ndimage.median_filter(power, (1, _BAND), mode="mirror")
    usual = np.maximum(nearby / _HUMP, np.median(power, axis=1, keepdims=True)) / log(2) + 1e-6
    return waves / np.sqrt(usual).repeat(_FINENESS, axis=1)[:, : waves.shape[1]]


def _overtones(waves: np.ndarray) -> tuple[Floats, Floats]:
    """For (periods, harmonics): their total power, and that of a pulse at each of some phases."""
    count, sizes = waves.shape[1], np.abs(waves) + 1e-9
    capped = np.minimum(sizes, np.sort(sizes, axis=1)[:, -2:-1])
    pulses = np.abs(fft.fft(waves * (capped / sizes), _PHASES * count)) ** 2 / (count - 1)
    return np.vecdot(capped, capped), pulses


def _together(outcome: tuple[Floats, Floats], signal: tuple[Floats, Floats], count: int) -> Floats:
    """Under chance, a total is a sum of count - 1 exponentials, and a pulse is about one."""
    total = -np.log(chdtrc(4 * (count - 1), 2.0 * (outcome[0] + signal[0]).astype(float)) + 1e-300)
    pulse = (outcome[1] + signal[1]).max(axis=1) * (count - 1) / (count - 0.5)
    return np.maximum(total, pulse - np.log1p(pulse) - log(count))


def _lot_gains(values: Floats, sizes: Integers, shorts: Integers) -> Floats:
    """(variables, kinds): the log-likelihood that a random intercept for each kind of lot gains."""
    n = values.shape[1]
    counts = (n + shorts + sizes - 1) // sizes
    firsts = counts.cumsum() - counts
    size = sizes.repeat(counts)
    starts = (np.arange(counts.sum()) - firsts.repeat(counts)) * size - shorts.repeat(counts)
    starts, ends = np.maximum(starts, 0), np.minimum(starts + size, n)
    totals, rows = np.pad(values.cumsum(axis=1), ((0, 0), (1, 0))), ends - starts
    squares = [np.add.reduceat((own[ends] - own[starts]) ** 2 / rows, firsts) for own in totals]
    between = np.maximum(squares, counts)
    within = np.maximum(n - between, 1e-9) / (n - counts)
    return -((n - counts) * np.log(within) + counts * np.log(between / counts)) / 2
