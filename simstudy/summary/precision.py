"""How many replicates a cell needs for its rates to reach a Monte Carlo error."""

from math import ceil

import numpy as np

from simstudy.core.rates import wilson
from simstudy.summary.tally import Tally

_GROWTH = 4


def first_stage(target_mcse: float) -> int:
    return max(100, ceil(2 / target_mcse))


def next_stage(tally: Tally, target_mcse: float) -> int:
    """The count to go on to; no more than the present one once the cell is precise enough.

    It depends only on the rows so far, so every run stops at the same count. Each rate is taken at
    the end of its interval nearest to a half, so a run of luck does not end a cell early and bias
    it.
    """
    rate = tally.rates["rejection"]
    count = np.atleast_1d(rate.count)
    if not count.any():
        return tally.replicates
    hits, count = np.atleast_1d(rate.hits)[count > 0], count[count > 0]
    worst = np.clip(0.5, *wilson(hits, count))
    needed = worst * (1 - worst) / target_mcse**2 * tally.replicates / count
    return min(ceil(needed.max()), _GROWTH * tally.replicates)
