"""Keep a pilot's clusters and order in time, and how alike they make its rows."""

from dataclasses import dataclass, replace
from math import log, sqrt

import numpy as np

from simstudy.core.data import FEWEST_CLUSTERS, Data, Floats, Integers
from simstudy.core.groups import constant_within
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.processes import Process, normal_correlation
from simstudy.scenarios.units import Arranger, DependenceModel, Roster, mixed_order

FEWEST_UNITS = 8  # levels of a condition that can be taken for a sample
_MOST_LAGS = 60
_LARGEST_PARTIAL = 0.995


@dataclass(frozen=True)
class Resemblance:
    """Of the outcome and then each signal, given Z: its ICC, and its correlation at each lag.

    `whole` marks those that have one value in each cluster. `companions` is the mean number of
    other rows in a row's cluster.
    """

    shares: Floats
    correlations: Floats
    whole: np.ndarray
    companions: float

    @classmethod
    def of(cls, data: Data) -> "Resemblance":
        from simstudy.learners.dependence import cluster_shares, persistence  # slow to import

        count, longest = 1 + len(data.x), data.n
        shares, whole, companions = np.zeros(count), np.zeros(count, bool), 0.0
        if data.cluster is not None:
            sizes = np.bincount(data.cluster)
            longest, companions = sizes.max(), float(sizes @ sizes / data.n - 1)
            if not clusters_are_given(data):
                whole = constant_within(np.vstack([data.y, data.x]), data.cluster)
                shares = np.where(whole, 1, np.nan_to_num(cluster_shares(data)).clip(0, 1))
        lags = min(_MOST_LAGS, int(1.2 * sqrt(data.n)), data.n // 4, longest - 1)
        if data.time is None or not lags:
            return cls(shares, np.empty((count, 0)), whole, companions)
        # Rows are drawn one step apart, so those that tie in time are put one after the other.
        steps = np.argsort(np.argsort(data.time, kind="stable")).astype(float)
        correlations = np.nan_to_num(persistence(replace(data, time=steps), lags))
        return cls(shares, correlations, whole, companions)

    @property
    def inflation(self) -> Floats:
        """The variance of each two signals' chance correlation, over the usual one."""
        shares, lagged = self.shares[1:], self.correlations[1:]
        return 1 + np.maximum(self.companions * np.outer(shares, shares), 2 * lagged @ lagged.T)

    def with_signals(self, kept: list[int]) -> "Resemblance":
        rows = [0, *(signal + 1 for signal in kept)]
        return Resemblance(
            self.shares[rows], self.correlations[rows], self.whole[rows], self.companions
        )


def fitted_dependence(fit: Fit, alike: Resemblance, growing: tuple[int, ...]) -> DependenceModel:
    """Normal processes which, put through the pilot's own distributions, are as alike as it is.

    `growing` holds the positions of the conditions that gain levels with more rows.
    """
    between, partials = alike.whole.astype(float), np.zeros(alike.correlations.shape)
    for j in np.flatnonzero(~alike.whole & (fit.sds > 0)).tolist():
        wanted = np.append(alike.shares[j], alike.correlations[j])
        share, *lagged = normal_correlation(wanted, fit.at_scores(j)) * (wanted != 0)
        between[j] = share = min(max(share, 0), _LARGEST_PARTIAL)
        partials[j] = _partials((np.array(lagged) - share) / (1 - share), fit.data.n)
    signals = Process(between[1:], partials[1:], balanced=bool(alike.whole[1:].any()))
    return DependenceModel(_copies(fit.data, growing), signals, Process(between[:1], partials[:1]))


def _partials(correlations: Floats, n: int) -> Floats:
    """By the Durbin-Levinson recursion, up to the order that Akaike's criterion chooses."""
    partials, weights, left, gains = np.zeros(len(correlations)), np.zeros(0), 1.0, [0.0]
    for lag, correlation in enumerate(correlations):
        partial = (correlation - weights @ correlations[:lag][::-1]) / left
        if impossible := lag and abs(partial) > _LARGEST_PARTIAL:
            partial = _closest_last_partial(correlations, weights)
        partials[lag] = partial = np.clip(partial, -_LARGEST_PARTIAL, _LARGEST_PARTIAL)
        weights = np.append(weights - partial * weights[::-1], partial)
        left = left * (1 - partial**2)
        gains.append(-n * log(left) - 2 * (lag + 1))
        if impossible:
            break
    partials[np.argmax(gains) :] = 0
    return partials.round(6) + 0.0


def _closest_last_partial(correlations: Floats, weights: Floats) -> float:
    """Where no process has the next correlation, as for a flag that is set for whole weeks.

    To stop short there would leave a process that lasts far longer than the later ones show.
    """
    tried, order = np.linspace(-_LARGEST_PARTIAL, _LARGEST_PARTIAL, 399)[:, None], len(weights)
    longer = np.hstack([weights - tried * weights[::-1], tried])
    reached = np.tile(np.append(1, correlations), (len(tried), 1))
    for lag in range(order + 1, reached.shape[1]):
        reached[:, lag] = (longer[:, ::-1] * reached[:, lag - order - 1 : lag]).sum(axis=1)
    misfits = ((reached[:, 1:] - correlations) ** 2).sum(axis=1)
    return float(tried[misfits.argmin(), 0])


def clusters_are_given(data: Data) -> bool:
    return any(column.name == data.layout.cluster for column in data.layout.conditions)


def grows_in_time(data: Data) -> bool:
    """Whether more rows make each series longer: a few series are not a sample of many."""
    if data.time is None or data.cluster is None:
        return data.time is not None
    return data.cluster.max() + 1 < (FEWEST_UNITS if clusters_are_given(data) else FEWEST_CLUSTERS)


@dataclass(frozen=True)
class LaterCopies:
    """The pilot's rows in their `order` in time, again and again, each time one `period` later.

    `time`, and `series` if there are several, are in that order too.
    """

    order: Integers
    time: Floats
    series: Integers | None
    period: float
    min_rows = FEWEST_CLUSTERS

    @classmethod
    def of(cls, time: Floats, series: Integers | None) -> "LaterCopies":
        order, moments = np.lexsort([mixed_order(len(time)), time]), np.unique(time)
        period = np.ptp(moments) + np.median(np.diff(moments))
        return cls(order, time[order], None if series is None else series[order], float(period))

    def roster(self, n: int) -> Roster:
        copy, place = np.divmod(np.arange(n), len(self.order))
        time, bounds = self.time[place] + copy * self.period, np.array([0, n])
        if self.series is not None:
            by_series = np.argsort(self.series[place], kind="stable")
            place, time = place[by_series], time[by_series]
            bounds = np.append(np.flatnonzero(np.diff(self.series[place], prepend=-1)), n)
        return Roster(bounds, self.series is not None, time, self.order[place])


@dataclass(frozen=True)
class FurtherCopies:
    """The pilot's clusters in some `order` of their rows, again and again, each time as new ones.

    `starts` marks each row in that order that begins a cluster, and `time` is in that order too.
    """

    order: Integers
    starts: np.ndarray
    time: Floats | None
    clustered: bool

    @classmethod
    def of(cls, data: Data, codes: Integers) -> "FurtherCopies":
        """They are shuffled, so that the first few are like the rest."""
        times = [] if data.time is None else [data.time]
        order = np.lexsort([mixed_order(data.n), *times, mixed_order(codes.max() + 1)[codes]])
        time = None if data.time is None else data.time[order]
        return cls(order, np.diff(codes[order], prepend=-1) != 0, time, data.cluster is not None)

    @property
    def min_rows(self) -> int:
        return int(np.flatnonzero(np.tile(self.starts, FEWEST_CLUSTERS + 1))[FEWEST_CLUSTERS])

    def roster(self, n: int) -> Roster:
        place = np.arange(n) % len(self.order)
        bounds = np.append(np.flatnonzero(self.starts[place]), n)
        time = None if self.time is None else self.time[place]
        return Roster(bounds, self.clustered, time, self.order[place])


def _copies(data: Data, growing: tuple[int, ...]) -> Arranger:
    if data.time is not None and grows_in_time(data):
        return LaterCopies.of(data.time, data.cluster)
    if data.cluster is not None:
        return FurtherCopies.of(data, data.cluster)
    finest = max(growing, key=lambda i: data.layout.conditions[i].classes)
    return FurtherCopies.of(data, data.z[finest].astype(np.int64))
