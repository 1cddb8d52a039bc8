"""The test of a slope that rests on the few rows in which a long-tailed signal is far out.

A real link makes those rows' products large, and the usual variance takes that for noise. Their
scatter about the fitted line does not grow with the link, and gives the HC2 variance with Bell and
McCaffrey's degrees of freedom. That is too small where the outcome's spread grows with the signal's
size, so it counts only as far as the rows show no such growth, and never wholly.
"""

import numpy as np

from simstudy.core.data import Floats
from simstudy.methods.moments import leverage_sums
from simstudy.methods.pairs import Pairs
from simstudy.methods.variance import Total, phased_in

_MOST_WEIGHT = 0.75
# The two variances differ little with less kurtosis in the signal, or with more weighty rows.
_KURTOSIS, _WEIGHTY_ROWS = (3.5, 4.5), (2, 14, 50, 100)
_UNREMARKABLE_TAILS = 0.2, 0.3  # beyond these the blend is not worth its time
_GROWTH_BY_CHANCE = 0.5  # in standard errors


def blended_tails(pairs: Pairs, total: Total, free: Floats) -> Floats:
    """The tails of `total`, moved toward those from the scatter about the line."""
    sums, n = pairs.sums, pairs.n
    rows = sums.weighty_rows
    chosen = (rows < min(n / _KURTOSIS[0], _WEIGHTY_ROWS[-1])) & (
        total.tail < _UNREMARKABLE_TAILS[1]
    )
    chosen &= (rows > _WEIGHTY_ROWS[0]) & (pairs.signal_gaps == 0)
    if not chosen.any():
        return total.tail
    places = np.nonzero(chosen)
    rows, xy, xx, usual = (values[places] for values in (rows, sums.xy, sums.xx, total.tail))
    free, hidden = ((np.zeros(chosen.shape) + own)[places] for own in (free, pairs.hidden_noise))
    weight = np.interp(n / rows, _KURTOSIS, (0, _MOST_WEIGHT))
    weight *= np.interp(rows, _WEIGHTY_ROWS, (0, 1, 1, 0))
    weight *= np.interp(usual, _UNREMARKABLE_TAILS, (1, 0))
    scatter, own, shared, x, e, xe, ee = leverage_sums(pairs.residuals, pairs.tests(chosen), xy, xx)
    growth = np.sqrt(n) * (xe - x * e / n) / np.sqrt((xx - x * x / n) * (ee - e * e / n))
    weight *= 1 - phased_in(np.fmax(growth, 0), _GROWTH_BY_CHANCE)
    se = np.sqrt(xx * scatter * hidden * (n - 1) / free)
    df = np.fmax(np.fmin(1 / (own + shared**2), free), 1)
    about_line = Total(
        *np.array([xy, se, df, total.skew[places], total.shuffled_se[places]])[:, None]
    )
    tails = total.tail.copy()
    tails[places] = usual ** (1 - weight) * about_line.tail[0] ** weight
    return tails
