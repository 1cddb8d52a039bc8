"""Signals that a schedule sets, as in an interrupted series or a stepped wedge.

Drawn at random, such a signal would change at other times and more often, or never.
"""

import numpy as np

from simstudy.core.data import FEWEST_CLUSTERS, Data, Floats, Integers, Mask
from simstudy.core.groups import constant_within
from simstudy.core.signals import without_conditions
from simstudy.core.wording import listed
from simstudy.scenarios.pilot.dependence import grows_in_time

_MOST_CHANGES = 4  # in a series
_ROWS_PER_CELL = 1.5  # with fewer, any signal would seem to be set


def scheduled(data: Data) -> Mask:
    """For each signal. One that never changes within a cluster is an arm, and has no schedule."""
    series = np.zeros(data.n, np.int64) if data.cluster is None else data.cluster.astype(np.int64)
    found = np.zeros(len(data.x), bool)
    if data.time is not None:
        moments = _cells(series, data.time)
        firsts = np.unique(moments, return_index=True)[1]
        keeps = _changes_seldom if grows_in_time(data) else _is_taken_up
        for j in np.flatnonzero(constant_within(data.x, moments)):
            found[j] = keeps(data.x[j, firsts], series[firsts])
    if data.cluster is not None and not grows_in_time(data):
        for i in data.layout.categorical_z:
            cells = _cells(series, data.z[i])
            if data.n >= _ROWS_PER_CELL * (cells.max() + 1):
                found |= constant_within(data.x, cells)
    return found & ~constant_within(data.x, series)


def without_sequences(data: Data, notes: list[str]) -> Data:
    """Units or their sequences would, with the periods, make groups in which a signal is fixed."""
    from simstudy.learners.dependence.schedules import (
        scheduled_periods,
        schedules,
    )  # slow to import

    if data.cluster is None or grows_in_time(data):
        return data
    units = set()
    for signal in data.x:
        if periods := scheduled_periods(data, signal):
            units |= {unit for unit, period in schedules(data, signal) if period in periods}
    if names := listed(repr(data.layout.conditions[i].name) for i in sorted(units)):
        notes.append(f"Simulated data have no {names} in Z, but keep how the clusters differ.")
    return without_conditions(data, sorted(units)) if units else data


def _cells(series: Integers, periods: Floats) -> Integers:
    codes = series * len(series) + np.unique(periods, return_inverse=True)[1]
    return np.unique(codes, return_inverse=True)[1]


def _changes_seldom(values: Floats, series: Integers) -> bool:
    """And under half as often as in a random order, which a flag for a few events does not."""
    changes = np.bincount(series[1:], (np.diff(values) != 0) & (np.diff(series) == 0))
    counts = np.unique(values, return_counts=True)[1]
    by_chance = len(values) - counts @ counts / len(values)
    return bool(changes.max() <= _MOST_CHANGES and 2 * changes.sum() < by_chance)


def _is_taken_up(values: Floats, series: Integers) -> bool:
    """Whether a yes/no signal changes in several clusters, and always the same way."""
    steps = np.diff(values)[np.diff(series) == 0]
    steps = steps[steps != 0]
    return len(np.unique(values)) == 2 and len(steps) >= FEWEST_CLUSTERS and not np.ptp(steps)
