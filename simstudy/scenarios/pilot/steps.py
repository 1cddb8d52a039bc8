"""Measure a variable along time, as a level for each series and an autoregression about it."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.groups import group_means
from simstudy.scenarios.pilot.moments import shared_moments

_MOST_LAGS = 60
_MOST_LAGS_SUMMED = 500
_TRIED_LEVELS = 400
_LARGEST = 0.9999
_ROUNDS, _MOST_HIDDEN = 3, 0.3


@dataclass(frozen=True)
class Steps:
    """For rows in order of cluster and time: each row's moment, and each moment's series."""

    moments: Integers
    series: Integers

    @classmethod
    def of(cls, data: Data) -> "Steps":
        moments = shared_moments(data)
        moments = np.arange(data.n) if moments is None else moments
        series = np.zeros(moments[-1] + 1, np.int64)
        if data.cluster is not None:
            series[moments] = np.unique(data.cluster, return_inverse=True)[1]
        return cls(moments, series)

    @property
    def lengths(self) -> Integers:
        return np.bincount(self.series)

    @property
    def crowd(self) -> float:
        return len(self.moments) / len(self.series)

    @property
    def lags(self) -> int:
        count = len(self.series)
        return int(min(_MOST_LAGS, 1.2 * sqrt(count), count // 4, self.lengths.max() - 1))

    def hidden_share(self, values: Floats, terms: int) -> float:
        """Of a slow series' variance, what so many means and trends took beyond a row's each.

        Its standardised `values` then look rougher than it is, and a step in them plainer.
        """
        span, hidden = len(self.series) / terms, 0.0
        lags = np.arange(1, min(span, _MOST_LAGS_SUMMED))
        for _ in range(_ROUNDS):
            own, first = self._own_and_first(values * sqrt(1 - hidden))
            fading = (max(first, 0) / max(1 - own, 1e-9)) ** lags
            companions = self.crowd - 1 + 2 * self.crowd * fading @ (1 - lags / span)
            hidden = min((1 - own) * companions * terms / len(values), _MOST_HIDDEN)
        return float(hidden)

    def _own_and_first(self, values: Floats) -> tuple[float, float]:
        """The share of the variance that is each row's alone, and the correlation at one step."""
        sizes, inner = np.bincount(self.moments), values - group_means(values, self.moments)
        means = np.bincount(self.moments, values) / sizes
        own = min(float(inner @ inner) / max(len(values) - len(sizes), 1), 1.0)
        apart = np.mean(np.diff(means)[np.diff(self.series) == 0] ** 2) / 2
        return own, float(np.clip(1 - own - apart + own * np.mean(1 / sizes), own - 1, 1 - own))

    def likeness(self, values: Floats, icc: float) -> tuple[float, Floats]:
        """Of standardised values: the levels' share, and two rows' correlation at each lag from 0.

        Power rests on how far neighbours differ, so the first lag comes from that. Their mean
        product would blur it with the levels of the longer series, and with each series' ends.
        """
        sizes, (own, first) = np.bincount(self.moments), self._own_and_first(values)
        means, tied = np.bincount(self.moments, values) / sizes, 1 - own
        blur = own * np.mean(1 / sizes)  # what the rows' own noise adds to a moment's mean
        level = self._level(icc, tied, first)
        partials = self._partials(means, level, icc)
        variance = max(tied - level + blur, 1 - _LARGEST)
        partials[0] = np.clip((first - level) / variance, -_LARGEST, _LARGEST)
        return level, np.append(tied, level + variance * _correlations(partials))

    def _level(self, icc: float, tied: float, first: float) -> float:
        """The share that gives this ICC, beside an autoregression that gives the first lag."""
        if not icc or tied + first <= 0:
            return 0.0
        lengths, crowd = self.lengths, self.crowd
        lags = np.arange(1, min(lengths.max(), _MOST_LAGS_SUMMED))
        pairs = 2 * crowd * np.bincount(lengths)[::-1].cumsum().cumsum()[::-1][lags + 1]
        tried = np.linspace(0, (tied + first) / 2, _TRIED_LEVELS, endpoint=False)
        fading = ((first - tried) / (tied - tried))[:, None] ** lags
        kept = (fading @ pairs + (crowd - 1) * lengths.sum()) / (lengths @ (crowd * lengths - 1))
        misfits = np.abs(tried + (tied - tried) * kept - icc).round(9)
        # Series of two rows fit every level alike.
        return float(tried[np.lexsort((np.abs(tried - icc), misfits))[0]])

    def _partials(self, means: Floats, level: float, icc: float) -> Floats:
        """As a test's own filter finds them, once the series' means have lost the levels."""
        from simstudy.learners.dependence.autoregression import Autoregression  # slow to import

        lengths = self.lengths
        kept = np.sqrt(np.maximum(1 - level / (icc + (1 - icc) / (self.crowd * lengths)), 0))
        means = means - (1 - kept[self.series]) * group_means(means, self.series)
        if not means.any():
            return np.zeros(self.lags)
        bounds = np.append(0, lengths.cumsum())[None]
        # They are found in single precision, whose last digits differ between processors.
        return Autoregression.fitted(means[None], bounds, self.lags).reflections[0].round(3)


def _correlations(partials: Floats) -> Floats:
    """By the Durbin-Levinson recursion, run backward."""
    correlations, weights, left = np.zeros(len(partials)), np.zeros(0), 1.0
    for lag, partial in enumerate(partials):
        correlations[lag] = weights @ correlations[:lag][::-1] + partial * left
        weights = np.append(weights - partial * weights[::-1], partial)
        left *= 1 - partial**2
    return correlations
