"""A slope and its interval from tests of the outcome less a trial slope times the signal.

A filter that is fitted to the outcome takes a strong link for noise, which biases the slope and
its error. At the true slope no link is left, so the test there is as sound as one of no link.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from simstudy.core.data import Floats

# A statistic levels off far from the estimate, so no one step may change a reach by much more.
_STEPS, _LONGEST_STEP = 2, 2.0


class SlopeTest(NamedTuple):
    """A slope with its error, how far its interval reaches each way, and the p-value for 0."""

    slope: Floats
    se: Floats
    below: Floats
    above: Floats
    pvalue: Floats


def inverted(beyond: Callable[[Floats], SlopeTest], first: SlopeTest, level: float) -> SlopeTest:
    """`beyond` tests what some trial slopes leave of the outcome. The p-value stays the `first`.

    Each step moves both ends toward the slopes that would just be rejected.
    """
    again, critical = beyond(first.slope), ndtri(level / 2)
    slope, reaches = first.slope + again.slope, []
    for side, reach in ((-1, again.below), (1, again.above)):
        for _ in range(_STEPS):
            test = beyond(slope + side * np.nan_to_num(reach))
            share = ndtri(test.pvalue / 2) / critical * (side * test.slope < 0)
            reach = reach / np.nan_to_num(share, nan=1).clip(1 / _LONGEST_STEP, _LONGEST_STEP)
        reaches.append(reach)
    found = np.array([slope, again.se, *reaches, first.pvalue])
    return SlopeTest(*np.where(np.isfinite(found).all(axis=0), found, first))
