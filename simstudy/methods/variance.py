"""From a score to its variance, p-value and interval, however Z was taken out.

A score is one number for each row, whose mean is zero under the null: the product of two
residuals, for a test of covariance. Only its sums are needed while rows are independent.
"""

from dataclasses import dataclass
from functools import cached_property
from math import erfc, log1p, sqrt
from typing import Any

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from simstudy.core.data import Floats
from simstudy.core.rates import normal_quantile
from simstudy.methods.moments import Moments
from simstudy.support.compiled import kernel

# Below this a total's skewness moves no two-sided error rate, and normal data seldom show more.
_SLIGHT_SKEW = 0.05
# A gamma law more skewed than this has almost no short tail, whereas real totals keep one.
_MOST_SHORTENING = 0.6
_MOST_LENGTHENING = 2.0
_MANY_DF = 20


@dataclass(frozen=True)
class Score:
    """The `total` of a score over `rows`, and the total of its `squares`."""

    total: Floats
    squares: Floats
    rows: Any

    @cached_property
    def variance(self) -> Floats:
        """Of the total."""
        return np.maximum(self.squares - self.total**2 / self.rows, 0)


def covariance_score(sums: Moments, rows: Any) -> Score:
    return Score(sums.xy, sums.xxyy, rows)


def slope_score(sums: Moments, xxxy: Floats, rows: Any, power: Any) -> Score:
    """The score of xy / xx^power, whose variance allows for the error in the signal's spread."""
    part = power * sums.xy / sums.xx
    squares = sums.xxyy - 2 * part * xxxy + part**2 * sums.xxxx
    return Score(sums.xy * (1 - power), squares, rows)


def phased_in(size: Floats, start: float) -> Floats:
    """0 up to `start`, and 1 from twice that: no result jumps where a correction sets in."""
    return np.minimum(np.maximum(size / start - 1, 0), 1)


@dataclass(frozen=True)
class Total:
    """A total, its standard error, and the `df` of its t law; with no `df`, the normal law.

    Where scores are skewed, the standard error rises and falls with the total, and is least just
    where the total misleads. The total is then treated as a scaled count, whose variance grows
    with its mean, by Wilson and Hilferty's cube root. `skew` and `shuffled_se` are the total's
    when rows are shuffled, since the observed scores may hold no trace of a rare pairing.
    """

    value: Floats
    se: Floats
    df: Any = None
    skew: Any = None
    shuffled_se: Any = None

    @cached_property
    def tail(self) -> Floats:
        """The chance, if its mean is 0, of a total this far out on the same side."""
        if self.df is None:
            return ndtr(-np.abs(self.value) / self.se)
        distances, tails = np.empty((2, *self.value.shape))
        _fill_tails(self.value, self.se, self.df, self.skew, self.shuffled_se, distances, tails)
        if self.df.min() < _MANY_DF:
            df = np.broadcast_to(self.df, tails.shape)
            few = df < _MANY_DF
            tails[few] = stdtr(df[few], -distances[few])
        return tails

    def reaches(self, level: float) -> Floats:
        """How far a two-sided interval for the total's mean goes below it, and above it."""
        reaches = np.empty((2, *self.value.shape))
        reaches[:] = self._quantile(level)
        if self.df is None:
            return reaches * self.se
        _scale_reaches(self.se, self.skew, self.shuffled_se, reaches)
        return reaches

    def _quantile(self, level: float) -> Any:
        if self.df is None:
            return normal_quantile(level)
        if self.df.min() == self.df.max():
            return stdtrit(self.df.flat[0], 1 - level / 2)
        distinct, position = np.unique(self.df, return_inverse=True)
        return stdtrit(distinct, 1 - level / 2)[position].reshape(np.shape(self.df))


@kernel
def _leans(se: float, skew: float, shuffled_se: float) -> tuple[float, float, float]:
    """The skewness allowed for, and the safer of two readings on the long side and the short."""
    size = min(abs(skew) * min(abs(skew) / _SLIGHT_SKEW - 1, 1), _MOST_LENGTHENING)
    ratio = shuffled_se / se
    return size, size * max(ratio, 1), min(size * min(ratio, 1), _MOST_SHORTENING)


@kernel
def _straightened(distance: float, lean: float) -> float:
    """The normal score of a mean that lies `distance` standard errors above a skewed total."""
    spread = sqrt(1 + lean**2 / 2)
    beyond, bend = (distance - lean / 2) / spread, lean / spread
    root = np.cbrt(1 + bend * beyond)
    return 3 * beyond / (root**2 + root + 1) + bend / 3


@kernel
def _bent(score: float, lean: float) -> float:
    """The inverse of `_straightened`."""
    spread = sqrt(1 + lean**2 / 2)
    bend = lean / spread
    centred = score - bend / 3
    return lean / 2 + spread * centred * (1 + bend * centred / 3 + (bend * centred) ** 2 / 27)


@kernel
def _upper_t_tail(t: float, df: float) -> float:
    """Hill's (1970) normal approximation: for `_MANY_DF`, as good as scipy's and much faster."""
    if np.isinf(t * t):
        return 0.0 if t > 0 else 1.0
    square, b = (df - 0.5) * log1p(t * t / df), 48 * (df - 0.5) ** 2
    small = (((-0.4 * square - 3.3) * square - 24) * square - 85.5) / (0.8 * square**2 + 100 + b)
    return erfc(np.sign(t) * ((small + square + 3) / b + 1) * sqrt(square / 2)) / 2


@kernel
def _fill_tails(
    value: Floats,
    se: Floats,
    df: Floats,
    skew: Floats,
    shuffled_se: Floats,
    distances: Floats,
    tails: Floats,
) -> None:
    for s in range(len(value)):
        for j in range(value.shape[1]):
            distance = abs(value[s, j]) / se[s, j]
            if abs(skew[s, j]) > _SLIGHT_SKEW and se[s, j] > 0:
                size, _, shorter = _leans(se[s, j], skew[s, j], shuffled_se[s, j])
                distance = _straightened(
                    distance, -shorter if value[s, j] * skew[s, j] > 0 else size
                )
            distances[s, j] = distance
            tails[s, j] = _upper_t_tail(distance, df[s, min(j, df.shape[1] - 1)])


@kernel
def _scale_reaches(se: Floats, skew: Floats, shuffled_se: Floats, reaches: Floats) -> None:
    """From quantiles to distances, in place."""
    for s in range(len(se)):
        for j in range(se.shape[1]):
            below = above = reaches[0, s, j]
            if abs(skew[s, j]) > _SLIGHT_SKEW and se[s, j] > 0:
                _, longer, shorter = _leans(se[s, j], skew[s, j], shuffled_se[s, j])
                long, short = _bent(above, longer), _bent(above, -shorter)
                below, above = (short, long) if skew[s, j] > 0 else (long, short)
            reaches[0, s, j], reaches[1, s, j] = below * se[s, j], above * se[s, j]
