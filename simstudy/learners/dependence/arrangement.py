"""Dependent rows put in order: cluster after cluster, and each cluster's rows by time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.core.data import FEWEST_CLUSTERS, Batch, Data, Floats, Integers, Mask
from simstudy.core.groups import constant_within
from simstudy.support.compiled import kernel

TOO_FEW_CLUSTERS = (
    f"too few clusters: a test that allows for them needs at least {FEWEST_CLUSTERS}. Add clusters"
)
TOO_FEW_TIMES = (
    f"too few distinct times: a test that allows for time needs at least {FEWEST_CLUSTERS}. "
    "Check the time column, or condition on it in place of declaring it"
)
_SERIES = "(series)"
_EVEN = 0.8
_FEW_SERIES, _LONG_SERIES = 8, 40


@dataclass(frozen=True)
class Arrangement:
    """Where the parts of ordered rows begin. A moment is the rows of one cluster at one time.

    Each array is (sets, parts + 1), or (1, parts + 1) if the sets are alike, and ends with empty
    parts where a set has fewer. `clusters` and `moments` count rows, and `series` says at which
    moment each cluster begins. Without clusters there is one, and without time each is one moment.
    `time` is that of each row, if they have one. `few_series` are long, have means of their own in
    Z, and are so few that comparing them would waste most of what they show.
    """

    clusters: Integers
    moments: Integers
    series: Integers
    time: Floats | None
    few_series: bool = False

    @classmethod
    def of(cls, rows: Batch | Data) -> "Arrangement":
        """For rows that are `in_order`."""
        where = cls.of_arrays(rows.n, rows.cluster, rows.time)
        if not (where.timed and where.comparable) or where.cluster_counts.min() > _FEW_SERIES:
            return where
        long = where.series[:, -1] >= _LONG_SERIES * where.cluster_counts
        return replace(where, few_series=bool(long.any()) and _has_cluster_means(rows))

    @classmethod
    def of_arrays(cls, n: int, cluster: Integers | None, time: Floats | None) -> "Arrangement":
        new_cluster = _changes(cluster, n)
        new_cluster, new_moment = np.broadcast_arrays(new_cluster, new_cluster | _changes(time, n))
        clusters, moments, series = _bounds(new_cluster.copy(), new_moment.copy())
        return cls(clusters, moments, series, None if time is None else np.atleast_2d(time))

    @property
    def n(self) -> int:
        return int(self.clusters[0, -1])

    @property
    def timed(self) -> bool:
        return self.time is not None

    @cached_property
    def waits(self) -> Floats | None:
        """Each row's time since the last of its series, over the usual; infinite for the first.

        None if the waits are much alike, or some times tie.
        """
        if self.time is None or self.tied:
            return None
        steps = self.time[:, 1:] - self.time[:, :-1]
        if (steps == steps[:, :1]).all():
            return None
        sets = max(len(self.time), len(self.clusters))
        waits = np.diff(np.broadcast_to(self.time, (sets, self.n)), prepend=np.nan, append=np.nan)
        np.put_along_axis(waits, self.clusters, np.nan, axis=1)
        waits = waits[:, :-1]
        if not (np.fmin.reduce(waits, axis=1) < _EVEN * np.fmax.reduce(waits, axis=1)).any():
            return None
        return np.nan_to_num(waits / np.nanmedian(waits, axis=1, keepdims=True), nan=np.inf)

    @cached_property
    def cluster_counts(self) -> Integers:
        return np.count_nonzero(self.clusters < self.n, axis=1)

    @cached_property
    def clustered(self) -> bool:
        """Whether clusters are the independent units. Otherwise the rows are tested along time."""
        return not self.timed or (self.comparable and not self.few_series)

    @property
    def comparable(self) -> bool:
        return bool(self.cluster_counts.min() >= FEWEST_CLUSTERS)

    @cached_property
    def tied(self) -> bool:
        return bool(np.count_nonzero(self.moments < self.n) < len(self.moments) * self.n)

    @property
    def units(self) -> Integers:
        """The bounds of the rows whose products are summed before they are squared."""
        return self.clusters if self.clustered else self.moments

    @cached_property
    def failure(self) -> str:
        if np.count_nonzero(self.units < self.n, axis=1).min() >= FEWEST_CLUSTERS:
            return ""
        return TOO_FEW_CLUSTERS if self.clustered else TOO_FEW_TIMES

    @property
    def plain(self) -> bool:
        """Whether every set has enough clusters, or is one series without ties."""
        single = self.cluster_counts.max() == 1 and not self.tied
        return not self.failure and (self.clustered or single)

    def stretches(self, count: int) -> Integers:
        """The clusters; or, along time, the bounds of at most `count` runs of whole moments."""
        if self.clustered:
            return self.clusters
        last = self.moments.shape[1] - 1
        count = min(count, last)
        return self.moments.take(np.arange(count + 1) * last // count, axis=1)

    def moment_scores(self, values: Floats) -> Floats:
        """Each moment's sum over the root of its size, along the last axis. For one set if tied."""
        if not self.tied:
            return values
        bounds = self.moments[0]
        return np.add.reduceat(values, bounds[:-1], axis=-1) / np.sqrt(np.diff(bounds))

    def of_sets(self, chosen: Mask) -> "Arrangement":
        bounds = (of_sets(one, chosen) for one in (self.clusters, self.moments, self.series))
        clusters, moments, series = bounds
        time = None if self.time is None else of_sets(self.time, chosen)
        return Arrangement(clusters, moments, series, time, self.few_series)

    def without_time(self) -> "Arrangement":
        counted = np.minimum(np.arange(self.clusters.shape[1]), self.cluster_counts[:, None])
        return Arrangement(self.clusters, self.clusters, counted, None)


def of_sets(values: np.ndarray, chosen: Mask) -> np.ndarray:
    """A first axis of 1 serves all sets, and stays."""
    return values[chosen] if len(values) > 1 else values


def row_order(rows: Batch | Data) -> Integers | None:
    """The (sets, n) positions that put the rows in order, or None if they are in order."""
    keys = [np.atleast_2d(key) for key in (rows.time, rows.cluster) if key is not None]
    backward: Any = False
    for key in keys:
        backward = (key[:, 1:] < key[:, :-1]) | (backward & (key[:, 1:] == key[:, :-1]))
    return np.lexsort(np.broadcast_arrays(*keys)) if np.any(backward) else None


def in_order(data: Data) -> Data:
    """The rows in order. Series that are too few to be compared each get a level of their own."""
    if (order := row_order(data)) is not None:
        data = data.rows(order[0])
    if data.cluster is None or data.time is None:
        return data
    codes = np.cumsum(_changes(data.cluster, data.n)) - 1
    return data.with_factor(_SERIES, codes) if 0 < codes[-1] < FEWEST_CLUSTERS - 1 else data


def _has_cluster_means(rows: Batch | Data) -> bool:
    """Whether, in any set, a factor of Z tells the clusters apart."""
    assert rows.cluster is not None
    for factor in rows.layout.categorical_z:
        sets = np.broadcast_arrays(*np.atleast_2d(rows.cluster, rows.z[..., factor, :]))
        if any(constant_within(own[None], codes).all() for own, codes in zip(*sets, strict=True)):
            return True
    return False


def _changes(values: np.ndarray | None, n: int) -> np.ndarray:
    """(sets, n): whether each row is the first, or differs from the one before."""
    if values is None:
        return np.arange(n)[None] == 0
    values = np.atleast_2d(values)
    changes = np.ones(values.shape, bool)
    np.not_equal(values[:, 1:], values[:, :-1], out=changes[:, 1:])
    return changes


@kernel
def _bounds(new_cluster: np.ndarray, new_moment: np.ndarray) -> tuple[Integers, ...]:
    sets, n = new_cluster.shape
    most_clusters = most_moments = 0
    for s in range(sets):
        most_clusters = max(most_clusters, new_cluster[s].sum())
        most_moments = max(most_moments, new_moment[s].sum())
    clusters, series = np.full((sets, most_clusters + 1), n), np.full((sets, most_clusters + 1), n)
    moments = np.full((sets, most_moments + 1), n)
    for s in range(sets):
        cluster = moment = 0
        for row in range(n):
            if new_cluster[s, row]:
                clusters[s, cluster], series[s, cluster] = row, moment
                cluster += 1
            if new_moment[s, row]:
                moments[s, moment] = row
                moment += 1
        series[s, cluster:] = moment
    return clusters, moments, series
