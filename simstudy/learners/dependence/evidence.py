"""Evidence that single variables depend on their neighbours in time, or on their cluster.

It is given as -log p, for scores that are about standard normal where rows are independent.
Where a few large values happen to meet, as rare events do, a sum of products is scaled down by the
size of its own terms.
"""

from dataclasses import dataclass
from math import isqrt, log

import numpy as np
from scipy import fft
from scipy.special import betainc, chdtrc, kl_div, log_ndtr

from simstudy.core.data import Floats, Integers
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.learners.dependence.autoregression import MOST_LAGS
from simstudy.support.compiled import vector_kernel

_FEWEST_MOMENTS = 8
_SHORTEST_EPISODE, _OVERLAP = 4, 4
_NEARLY_NORMAL = 1e-4
_CHUNK = 1024
_SMALLEST, _ROUNDING = 1e-300, 1e-9


@dataclass(frozen=True)
class Patterns:
    """The evidence `found` for each of some patterns, as (variables, patterns).

    Looking among many has its `costs`: the logarithm of each one's share of the level, negated.
    """

    found: Floats
    costs: Floats

    @classmethod
    def of(cls, families: list[Floats]) -> "Patterns":
        """Each family gets an equal share, and splits it evenly."""
        sizes = np.array([family.shape[1] for family in families])
        return cls(np.hstack(families), np.log(len(sizes) * sizes).repeat(sizes))

    @property
    def overall(self) -> Floats:
        """For each variable, that it shows any of them."""
        return (self.found - self.costs).max(axis=1)


def either(found: Floats) -> Floats:
    """(signals, patterns): that the outcome or that signal shows a pattern, by Fisher's method.

    `found` has the evidence of the outcome and then of each signal.
    """
    total = found[0].clip(0) + (found[1:] - log(len(found) - 1)).clip(0)
    return total - np.log1p(total)


def between(scores: Floats, where: Arrangement) -> Patterns:
    """That the clusters differ in level: the one-way analysis of variance."""
    return Patterns.of([by_levels(scores, where.clusters[0])])


def by_levels(scores: Floats, bounds: Integers) -> Floats:
    """As (variables, 1), that the runs of rows between these `bounds` differ in level."""
    n, count, sizes = scores.shape[1], len(bounds) - 1, np.diff(bounds)
    if not 1 < count < n:
        return np.zeros((len(scores), 1))
    scores = standardised(scores)
    squares = scores * scores
    sums, seconds, fourths = (
        np.add.reduceat(values, bounds[:-1], axis=1) for values in (scores, squares, squares**2)
    )
    unevenness = ((seconds**2 - fourths) / sizes**2).sum(axis=1) / (1 - 1 / sizes).sum()
    surplus = ((sums**2 - seconds) / sizes).sum(axis=1) + (n - count) / (n - 1)
    explained = n * (count - 1) / (n - 1) + surplus / np.sqrt(np.maximum(unevenness, 1))
    left = np.clip(1 - explained / n, 0, 1)[:, None]
    return _surprise(betainc((n - count) / 2, (count - 1) / 2, left))


def for_balance(scores: Floats, bounds: Integers) -> Floats:
    """For each variable, that those runs differ less than chance would have it."""
    n, count = scores.shape[1], len(bounds) - 1
    if not 1 < count < n:
        return np.zeros(len(scores))
    sums = np.add.reduceat(standardised(scores), bounds[:-1], axis=1)
    explained = (sums**2 / np.diff(bounds)).sum(axis=1) / n
    chance = betainc((count - 1) / 2, (n - count) / 2, explained.clip(0, 1))
    return _surprise(chance) * scores.any(axis=1)


def along_time(scores: Floats, where: Arrangement) -> Patterns:
    """That neighbours in a series are alike, in any of several ways that share the level."""
    moments = standardised(where.moment_scores(scores))
    found = [by_levels(scores, where.moments[0])] if where.tied else []
    if moments.shape[1] >= _FEWEST_MOMENTS:
        found += _by_lags(moments, where.series[0])
        if where.cluster_counts[0] == 1:
            found += _by_waves(moments) + _by_episodes(moments)
    return Patterns.of(found or [np.zeros((len(scores), 1))])


@vector_kernel
def lagged_correlations(values: Floats, series: Integers, lags: int) -> tuple[Floats, Floats]:
    """Of standardised values within their series, as (variables, lags), and each lag's pairs."""
    sums, pairs = np.zeros((len(values), lags)), np.zeros(lags)
    for g in range(len(series) - 1):
        for start in range(series[g], series[g + 1], _CHUNK):
            for lag in range(1, min(lags + 1, series[g + 1] - start)):
                stop = min(start + _CHUNK, series[g + 1] - lag)
                pairs[lag - 1] += stop - start
                for j in range(len(values)):
                    now, later, total = values[j, start:stop], values[j, start + lag :], 0.0
                    for i in range(len(now)):
                        total += now[i] * later[i]
                    sums[j, lag - 1] += total
    return sums / np.maximum(pairs, 1), pairs


def _by_lags(values: Floats, series: Integers) -> list[Floats]:
    """The first lag, and any one alone, which is a season."""
    correlations, pairs = lagged_correlations(values, series, min(MOST_LAGS, values.shape[1] // 4))
    unevenness = lagged_correlations(values * values, series, len(pairs))[0]
    scores = correlations * np.sqrt(pairs / np.maximum(unevenness, 1))
    lags = max(int(np.count_nonzero(pairs)), 1)
    first = -log_ndtr(-np.abs(scores[:, :1])) - log(2)
    return [first, -log_ndtr(-scores[:, :lags])]


def _by_waves(values: Floats) -> list[Floats]:
    """Power in the slowest waves, which is drift; and at any one frequency, which is a cycle."""
    n, power = values.shape[1], fft.dct(values, norm="ortho")[:, 1:] ** 2
    widths = 3 ** np.arange(int(log((n - 1) / 2, 3)) + 1)
    slow = chdtrc(widths, power.cumsum(axis=1)[:, widths - 1])
    # At half steps of frequency, so that no cycle falls between two. The ends have another law.
    waves = fft.rfft(values, 2 * fft.next_fast_len(n, real=True))[:, 2:-2]
    return [_surprise(slow), (waves.real**2 + waves.imag**2) / n]


def _by_episodes(values: Floats) -> list[Floats]:
    """A run of rows that stands out, such as a warm-up or a strike, which lags and waves dilute.

    Runs double in length, and those of one length overlap. The total of a skewed or long-tailed
    score is judged as a count would be, by its deviance.
    """
    n, squares = values.shape[1], values * values
    # A run moves a test by its length over the root of n, so a long table can skip the shortest.
    shortest = max(_SHORTEST_EPISODE, isqrt(n) // 10)
    lengths = shortest * 2 ** np.arange(int(log(n / (2 * shortest), 2)))
    if not len(lengths):
        return []
    edges = [np.linspace(0, n, _OVERLAP * n // length + 1).astype(np.int64) for length in lengths]
    starts, stops = np.hstack([[one[:-_OVERLAP], one[_OVERLAP:]] for one in edges])
    totals, sizes = np.pad(values.cumsum(axis=1), ((0, 0), (1, 0))), stops - starts
    scores = np.abs(totals[:, stops] - totals[:, starts]) / np.sqrt(sizes * (1 - sizes / n))
    shape = np.maximum((np.vecdot(squares, values) / n) ** 2, np.vecdot(squares, squares) / n - 3)
    means = sizes / np.maximum(shape, _NEARLY_NORMAL)[:, None]
    deviances = 2 * kl_div(means + scores * np.sqrt(means), means)
    return [-log_ndtr(-np.sqrt(deviances.clip(0))) - log(2)]


def standardised(values: Floats) -> Floats:
    values = np.subtract(values, values.mean(axis=1, keepdims=True), order="C")
    values /= np.sqrt(np.vecdot(values, values) / values.shape[1])[:, None] + _SMALLEST
    return values


def apart(values: Floats) -> Floats:
    """With the signals freed of the outcome, or a link would make a chance pattern count twice."""
    shares = values[1:] @ values[0] / values.shape[1]
    # Of a signal that equals the outcome only rounding is left, which has the outcome's pattern.
    left = (values[1:] - shares[:, None] * values[0]) * (shares**2 < 1 - _ROUNDING)[:, None]
    return standardised(np.vstack([values[0], left]))


def _surprise(pvalues: Floats) -> Floats:
    return -np.log(np.maximum(pvalues, _SMALLEST))
