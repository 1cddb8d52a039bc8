"""A test for a signal that changes only a few times, from the same changes at all other times.

A variance that is read from the products themselves rests on those few changes, and grows with the
effect, so that no effect can be plain. What the link leaves of the outcome shows instead how large
a slope the signal would have had by chance, had it come earlier or later.
"""

import numpy as np
from scipy import fft
from scipy.special import stdtr, stdtrit

from simstudy.core.data import Floats, Mask
from simstudy.methods.inversion import SlopeTest
from simstudy.support.compiled import kernel

_MOST_CHANGES = 12
# The share of the level that this test gets, beside the usual one, which uses less than all.
_SHARE = 0.3
# Where the outcome moves by rare jumps, the signal may well change just then. So at the usual
# level a slope must be so many times the largest placebo: more, the more there are to choose from.
_LEAST_LEAD, _LEAD_PER_DF, _MOST_LEAD, _USUAL_LEVEL = 1.2, 0.05, 2.0, 0.05


@kernel
def changes_seldom(signals: Floats) -> Mask:
    """For (sets, signals, n) values in order."""
    seldom = np.empty(signals.shape[:2], np.bool_)
    for s in range(len(signals)):
        for j in range(signals.shape[1]):
            changes = 0
            for i in range(1, signals.shape[2]):
                changes += signals[s, j, i] != signals[s, j, i - 1]
                if changes > _MOST_CHANGES:
                    break
            seldom[s, j] = changes <= _MOST_CHANGES
    return seldom


def placebo_spread(x: Floats, left: Floats) -> tuple[Floats, Floats]:
    """The SD of the total of products as `x` is shifted in time, and its degrees of freedom.

    Both series are filtered, and time is their last axis.
    """
    waves = fft.rfft(x)
    totals, powers = fft.irfft(waves.conj() * fft.rfft(left), x.shape[-1]), np.abs(waves) ** 2
    df = np.maximum(2 * powers.sum(axis=-1) ** 2 / np.vecdot(powers, powers) - 1, 1)
    lead = np.minimum(_LEAST_LEAD + _LEAD_PER_DF * df, _MOST_LEAD)
    least = lead * np.abs(totals).max(axis=-1) / stdtrit(df, 1 - _SHARE * _USUAL_LEVEL / 2)
    return np.maximum(totals.std(axis=-1), least), df


def with_placebos(test: SlopeTest, se: Floats, df: Floats, level: float) -> SlopeTest:
    """Either test may reject. The usual interval, from few products, is kept in bounds."""
    se = np.maximum(se, test.se)
    pvalue = 2 * stdtr(df, -np.abs(test.slope) / se) / _SHARE
    least, most = (se * stdtrit(df, 1 - share * level / 2) for share in (1, _SHARE))
    below, above = (np.fmin(np.fmax(own, least), most) for own in (test.below, test.above))
    return SlopeTest(test.slope, se, below, above, np.fmin(test.pvalue, pvalue))
