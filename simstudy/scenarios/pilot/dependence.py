"""Keep a pilot's clusters and order in time, with rows that are as alike as its own."""

from dataclasses import dataclass
from math import log

import numpy as np

from simstudy.core.data import FEWEST_CLUSTERS, Data, Floats, Integers
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.moments import ByMoments
from simstudy.scenarios.pilot.resemblance import FEWEST_UNITS, Resemblance, clusters_are_given
from simstudy.scenarios.processes import Process, normal_correlation
from simstudy.scenarios.units import Arranger, DependenceModel, Roster, mixed_order

_LARGEST_PARTIAL = 0.995
_RARE_MOVES = 0.05
_POOLS_TRIED = 5
_NEAR = 8  # rows


def fitted_dependence(
    fit: Fit, alike: Resemblance, growing: tuple[int, ...], noise: Floats
) -> DependenceModel:
    """Normal processes which, put through the pilot's own distributions, are as alike as it is.

    `growing` holds the positions of the conditions that gain levels with more rows, and `noise`
    the outcome's values as `Fit.at_scores` gives them.
    """
    between, own = alike.whole.astype(float), np.zeros(len(alike.whole))
    partials = np.zeros(alike.correlations[:, 1:].shape)
    settled = _keeps_its_pool(fit)
    for j in np.flatnonzero(~alike.whole & (fit.sds > 0)).tolist():
        wanted = np.append(alike.levels[j], alike.correlations[j])
        values = fit.at_scores(j) if j else noise
        level, tied, *lagged = _normal_correlations(wanted, values, settled)
        between[j] = level = min(max(level, 0), _LARGEST_PARTIAL)
        tied = 1 if wanted[1] == 1 else max(tied, level)
        own[j] = (1 - tied) / (1 - level)
        # The noise of a moment's few rows hides some of the series.
        seen = (1 - own[j]) / (1 - own[j] + own[j] / alike.crowd)
        if seen and lagged:
            steps = fit.data.n / alike.crowd * seen**2
            partials[j] = _partials((np.array(lagged) - level) / (tied - level), steps)
    copies = _copies(fit, growing)

    def process(columns: slice, balanced: bool) -> Process:
        parts = between[columns], partials[columns], 0.0, balanced
        if alike.crowd == 1:
            return Process(*parts)
        return ByMoments(*parts, arranger=copies, own=own[columns])

    signals = process(slice(1, None), bool(alike.whole[1:].any()))
    return DependenceModel(copies, signals, process(slice(1), False))


def _keeps_its_pool(fit: Fit) -> bool:
    """Whether neighbours nearly always draw from one pool, as where each series is a group."""
    first, second = fit.neighbouring_pools
    return fit.data.dependent and bool(np.sum(first != second) < _RARE_MOVES * len(first))


def _normal_correlations(wanted: Floats, values: Floats, settled: bool) -> Floats:
    """Pools that differ in shape part neighbouring rows, unless those are `settled` in one."""
    pools = values[np.ptp(values, axis=1) > 0][:: len(values) // _POOLS_TRIED or 1]
    parts = pools[:, None] if settled and len(pools) and np.ptp(values, axis=0).any() else [values]
    return np.mean([normal_correlation(wanted, part) for part in parts], axis=0) * (wanted != 0)


def _partials(correlations: Floats, n: float) -> Floats:
    """By the Durbin-Levinson recursion. Lags after the first must meet Schwarz's criterion.

    A later lag that is only chance would be a pattern from which tests gain power.
    """
    partials, weights, left, gains = np.zeros(len(correlations)), np.zeros(0), 1.0, []
    for lag, correlation in enumerate(correlations):
        partial = (correlation - weights @ correlations[:lag][::-1]) / left
        if impossible := lag and abs(partial) > _LARGEST_PARTIAL:
            partial = _closest_last_partial(correlations, weights)
        partials[lag] = partial = np.clip(partial, -_LARGEST_PARTIAL, _LARGEST_PARTIAL)
        weights = np.append(weights - partial * weights[::-1], partial)
        left = left * (1 - partial**2)
        gains.append(-n * log(left) - lag * log(max(n, 8)))
        if impossible:
            break
    partials[np.argmax(gains) + 1 :] = 0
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


def grows_in_time(data: Data) -> bool:
    """Whether more rows make each series longer: a few series are not a sample of many."""
    if data.time is None or data.cluster is None:
        return data.time is not None
    return data.cluster.max() + 1 < (FEWEST_UNITS if clusters_are_given(data) else FEWEST_CLUSTERS)


@dataclass(frozen=True)
class LaterCopies:
    """The pilot's rows in their `order` in time, again and again, each time one `period` later.

    `time`, and `series` if there are several, are in that order too. A schedule runs only once,
    however long its series is. If the rows are `stretched`, so does their Z.
    """

    order: Integers
    time: Floats
    series: Integers | None
    period: float
    stretched: bool
    min_rows = FEWEST_CLUSTERS

    @classmethod
    def of(cls, time: Floats, series: Integers | None, stretched: bool) -> "LaterCopies":
        order, moments = np.lexsort([mixed_order(len(time)), time]), np.unique(time)
        period = np.ptp(moments) + np.median(np.diff(moments))
        series = None if series is None else series[order]
        return cls(order, time[order], series, float(period), stretched)

    def roster(self, n: int) -> Roster:
        copy, place = np.divmod(np.arange(n), len(self.order))
        time, bounds = self.time[place] + copy * self.period, np.array([0, n])
        if self.series is not None:
            by_series = np.argsort(self.series[place], kind="stable")
            place, time, copy = place[by_series], time[by_series], copy[by_series]
            bounds = np.append(np.flatnonzero(np.diff(self.series[place], prepend=-1)), n)
        once = self.order[np.concatenate([*map(self._stretched, np.split(place, bounds[1:-1]))])]
        models = once if self.stretched else self.order[place]
        return Roster(bounds, self.series is not None, time, models, once, copy, self.stretched)

    def _stretched(self, place: Integers) -> Integers:
        """As many places, at even steps along the whole of their series."""
        series = np.zeros(len(self.order)) if self.series is None else self.series
        own = np.flatnonzero(series == series[place[0]])
        return own[(2 * np.arange(len(place)) + 1) * len(own) // (2 * len(place))]


@dataclass(frozen=True)
class FurtherCopies:
    """The pilot's clusters in some `order` of their rows, again and again, each time as new ones.

    `starts` marks each row in that order that begins a cluster, and `time` is in that order too.
    With the pilot's `groups`, later copies take their Z from rows that are near in the same group.
    """

    order: Integers
    starts: np.ndarray
    time: Floats | None
    clustered: bool
    groups: Integers | None

    @classmethod
    def of(cls, data: Data, codes: Integers, placed: bool) -> "FurtherCopies":
        """They are shuffled, so that the first few are like the rest."""
        times = [] if data.time is None else [data.time]
        order = np.lexsort([mixed_order(data.n), *times, mixed_order(codes.max() + 1)[codes]])
        time = None if data.time is None else data.time[order]
        # A row's own number would always come back beside its placed signal, and so set it.
        telling = placed and any(2 * len(np.unique(z)) > data.n for z in data.continuous)
        starts, groups = np.diff(codes[order], prepend=-1) != 0, data.groups if telling else None
        return cls(order, starts, time, data.cluster is not None, groups)

    @property
    def min_rows(self) -> int:
        return int(np.flatnonzero(np.tile(self.starts, FEWEST_CLUSTERS + 1))[FEWEST_CLUSTERS])

    def roster(self, n: int) -> Roster:
        copy, place = np.divmod(np.arange(n), len(self.order))
        bounds = np.append(np.flatnonzero(self.starts[place]), n)
        time = None if self.time is None else self.time[place]
        models = schedule = self.order[place]
        if self.groups is not None:
            own = self.groups[models]
            first, size = self.groups.searchsorted(own), np.bincount(self.groups)[own]
            steps = (mixed_order(n) % (2 * _NEAR + 1) - _NEAR) * (copy > 0)
            models = (first + (models - first + steps) % size).astype(np.int64)
        return Roster(bounds, self.clustered, time, models, schedule, copy)


def _copies(fit: Fit, growing: tuple[int, ...]) -> Arranger:
    data, placed = fit.data, any(fit.placed)
    if data.time is not None and grows_in_time(data):
        # Any other number would come back only beside its own value of a schedule, and so set it.
        steps = np.diff(data.continuous[:, np.argsort(data.time)])
        clocks = ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)).all()
        return LaterCopies.of(data.time, data.cluster, placed and bool(clocks) and not growing)
    if data.cluster is not None:
        return FurtherCopies.of(data, data.cluster, placed)
    finest = max(growing, key=lambda i: data.layout.conditions[i].classes)
    return FurtherCopies.of(data, data.z[finest].astype(np.int64), placed)
