"""Daily values with no dates, in which some days of each month stand out.

Months are too uneven for a search by period, so the calendar itself is tried from each of its days.
"""

from math import log

import numpy as np
from scipy.ndimage import uniform_filter1d

from simstudy.core.data import Floats, Integers

MONTH = 365.25 / 12
_DAYS = 1461  # in four years, after which the calendar repeats
_FIRSTS = np.arange(48).astype("M8[M]").astype("M8[D]").astype(np.int64)
_SHORTEST, _FEWEST = 28, 5
_PRICE_OF_A_DAY = 4.5  # as -log p; with less, days that are high by chance would add up


def likely_months(series: Floats, level: float) -> tuple[Integers, int] | None:
    """Each step's place in its month, and the row of the signal that shows them best.

    `series` and `level` are as in `rhythms`. A month may begin on any of the calendar's days.
    """
    steps = np.arange(series.shape[1])
    if len(steps) < _FEWEST * MONTH:
        return None
    counts = _on_like_days(np.ones(len(steps)))
    squares = np.array([_on_like_days(values) for values in series]) ** 2 / counts
    surplus = np.maximum((squares[0] + squares[1:]) / 2 - _PRICE_OF_A_DAY, 0)
    by_start = uniform_filter1d(surplus, _SHORTEST, mode="wrap", origin=-_SHORTEST // 2) * _SHORTEST
    if by_start.max() + _PRICE_OF_A_DAY - log(by_start.size) <= level:
        return None
    signal, start = divmod(int(by_start.astype(np.float32).argmax()), _DAYS)
    days = (steps - start) % _DAYS
    return np.minimum(
        days - _FIRSTS[_FIRSTS.searchsorted(days, "right") - 1], _SHORTEST
    ), signal + 1


def _on_like_days(values: Floats) -> Floats:
    """For each step on which the calendar might begin, the total over the firsts of its months."""
    folded = np.bincount(np.arange(len(values)) % _DAYS, values, _DAYS)
    twice = np.tile(folded, 2)
    return np.sum([twice[first : first + _DAYS] for first in _FIRSTS], axis=0)
