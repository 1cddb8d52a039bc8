"""Signals that a cluster keeps, or takes up once and then keeps: an arm, a law, a treatment.

Their effect seldom comes at once and stays the same. A filter along time would estimate it from the
first visit and the last, or from the moment of the switch, where users ask for its average. The
clusters alone weigh all times alike, and the variance over clusters needs no filter.
"""

import numpy as np

from simstudy.core.data import Floats, Mask
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.support.compiled import kernel

# Of the clusters in which the signal changes, the share in which it may do so again.
_MOST_AGAIN = 0.1


def lasting(signals: Floats, where: Arrangement) -> Mask:
    """For ordered (sets, signals, n) values: whose slope is best found by clusters alone."""
    found = np.zeros(signals.shape[:2], bool)
    if where.timed and where.comparable:
        _mark_lasting(np.ascontiguousarray(signals), where.moments, where.series, found)
    return found


def of_whole_clusters(outcomes: Floats, where: Arrangement) -> Mask:
    """For ordered (sets, n) values: whether each cluster has just one, as a diagnosis does.

    A filter would then weigh most the comparisons within clusters, where no slope can show.
    """
    if not where.clustered:
        return np.zeros(len(outcomes), bool)
    return _are_constant(np.ascontiguousarray(outcomes), where.clusters)


@kernel
def _is_lasting(signal: Floats, moments: np.ndarray, series: np.ndarray) -> bool:
    changed = again = 0
    for cluster in range(len(series) - 1):
        changes = 0
        for moment in range(series[cluster], series[cluster + 1]):
            start = moments[moment]
            for row in range(start + 1, moments[moment + 1]):
                if signal[row] != signal[start]:
                    return False
            if moment > series[cluster] and signal[start] != signal[start - 1]:
                changes += 1
        changed, again = changed + min(changes, 1), again + min(changes // 2, 1)
    return again <= _MOST_AGAIN * changed


@kernel
def _mark_lasting(signals: Floats, moments: np.ndarray, series: np.ndarray, found: Mask) -> None:
    for s in range(len(signals)):
        for j in range(signals.shape[1]):
            own = s % len(moments)
            found[s, j] = _is_lasting(signals[s, j], moments[own], series[own])


@kernel
def _are_constant(values: Floats, clusters: np.ndarray) -> Mask:
    found = np.ones(len(values), np.bool_)
    for s in range(len(values)):
        bounds, cluster = clusters[s % len(clusters)], 0
        for row in range(1, values.shape[1]):
            if row == bounds[cluster + 1]:
                cluster += 1
            elif values[s, row] != values[s, row - 1]:
                found[s] = False
                break
    return found
