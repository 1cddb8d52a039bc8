"""How many replicates a cell needs for its rates to reach a Monte Carlo error."""

from collections.abc import Iterable
from math import ceil

import numpy as np

from simstudy.core.rates import Rate, rejects
from simstudy.core.result import Rows
from simstudy.summary.measures import with_any

_GROWTH = 4


def first_stage(target_mcse: float) -> int:
    return max(100, ceil(2 / target_mcse))


def next_stage(windows: Iterable[Rows], alpha: float, target_mcse: float) -> int:
    """The count to go on to; no more than the present one once the cell is precise enough.

    It depends only on the rows so far, so every run stops at the same count. Each rate is taken at
    the end of its interval nearest to a half, so a run of luck does not end a cell early and bias
    it.
    """
    replicates, rate = 0, Rate()
    for rows in windows:
        replicates += len(rows)
        rate += Rate.of(with_any(rejects(rows["pvalue"], alpha)))
    if not np.any(rate.count):
        return replicates
    worst = np.clip(0.5, *rate.interval())
    needed = worst * (1 - worst) / target_mcse**2 * replicates / rate.count
    return min(ceil(np.nanmax(needed)), _GROWTH * replicates)
