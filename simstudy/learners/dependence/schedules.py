"""Signals that a schedule sets by unit and period, as in a difference in differences.

Crossing the two would leave nothing of such a signal. Where whole units are compared, the variance
over them allows for whatever each does in each period, so their effects need only be added.
"""

from itertools import combinations

import numpy as np

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.groups import constant_within
from simstudy.learners.dependence.grids import joined_codes

_MOST_PERIODS, _MOST_VALUES = 500, 2**26
_ROWS_AT_FIRST = 1000
_ROWS_PER_CELL = 1.5  # with fewer, any signal would seem to be set


def schedules(data: Data, signal: Floats) -> list[tuple[int, int]]:
    """Each unit and period among the conditions that set the signal, as neither does alone."""
    step = 1 + data.n // _ROWS_AT_FIRST
    some = [*map(_codes, data.z[:, ::step])]
    few = [i for i, codes in enumerate(some) if step > 1 or _repeat(codes)]
    likely = [
        (i, j) for i, j in combinations(few, 2) if _sets(_cells(some[i], some[j]), signal[::step])
    ]
    codes = {i: _codes(data.z[i]) for i in {i for pair in likely for i in pair}}
    codes = {i: own for i, own in codes.items() if _repeat(own)}
    if any(_sets(own, signal) for own in codes.values()):
        return []
    crossed = ((i, j, _cells(codes[i], codes[j])) for i, j in likely if i in codes and j in codes)
    pairs = [(i, j) for i, j, cells in crossed if _repeat(cells) and _sets(cells, signal)]
    most = min(_MOST_PERIODS, _MOST_VALUES // data.n)
    return [(i, j) for pair in pairs for i, j in (pair, pair[::-1]) if codes[j].max() < most]


def scheduled_periods(data: Data, signal: Floats) -> list[int]:
    """The conditions that cut across clusters, and set the signal with one that does not."""
    if data.cluster is None or len(data.z) < 2:
        return []
    nested = constant_within(data.z, data.cluster)
    pairs = schedules(data, signal)
    for i in {i for pair in pairs for i in pair}:
        nested[i] |= _sets(data.z[i], data.cluster)
    return sorted({period for unit, period in pairs if nested[unit] and not nested[period]})


def _codes(values: np.ndarray) -> Integers:
    return np.unique(values, return_inverse=True)[1]


def _cells(first: Integers, second: Integers) -> Integers:
    return _codes(joined_codes(first, second))


def _repeat(codes: Integers) -> bool:
    return bool(_ROWS_PER_CELL * (codes.max() + 1) <= len(codes))


def _sets(codes: np.ndarray, values: np.ndarray) -> bool:
    return bool(constant_within(values[None], codes)[0])
