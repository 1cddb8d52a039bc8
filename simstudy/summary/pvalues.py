"""What whole sets of p-values show: how well they tell a link from its null, and how even they are.

`linked` and `null` are one test's p-values on independent data sets, each in rising order. Every
Monte Carlo error has the noise of both.
"""

from functools import cache
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.data import Floats
from simstudy.core.streams import stream

_RESAMPLES = 400
_BRIDGE_STEPS = 512
_NEAR = 6  # standard errors of the critical value's rank, beyond which no resample puts it
_ROUNDING = 1e-9


def critical_value(null: Floats, alpha: float) -> float:
    """The smallest p-value at or below which `alpha` of the null's lie."""
    return float(null[ceil(alpha * len(null) - _ROUNDING) - 1])


def power_at_size(linked: Floats, null: Floats, alpha: float) -> float:
    """The power of the test whose critical value gives it the size `alpha` on these nulls.

    A p-value that ties with the critical value rejects with the chance that makes the size exact.
    """
    critical = critical_value(null, alpha)
    below, tied = _below_and_tied(null, critical)
    return float(_rejected(linked, critical, (alpha * len(null) - below) / tied)[0])


def power_at_size_error(linked: Floats, null: Floats, alpha: float) -> float:
    """By resampling the null, of which only the counts near the critical value matter."""
    size, rank = len(null), alpha * len(null)
    reach = _NEAR * (sqrt(rank) + 2)
    near = np.unique(null[max(0, int(rank - reach)) : int(rank + reach)])
    below, tied = _below_and_tied(null, near)
    counts = np.diff([0, *below, below[-1] + tied[-1], size])
    near = np.pad(near, 1, "edge")  # for all that lie below them, and all above
    drawn = stream("resample").multinomial(size, counts / size, _RESAMPLES)
    reached = drawn.cumsum(axis=1)
    chosen = np.arange(_RESAMPLES), (reached >= rank - _ROUNDING).argmax(axis=1)
    chance = (rank - reached[chosen]) / drawn[chosen] + 1
    power, variance = _rejected(linked, near[chosen[1]], chance)
    return sqrt(power.var(ddof=1) + max(variance.mean(), 0) / len(linked))


def _rejected(linked: Floats, critical: Any, chance: Any) -> tuple[Any, Any]:
    """The mean and the variance, over replicates, of the chance to reject."""
    below, tied = (count / len(linked) for count in _below_and_tied(linked, critical))
    power = below + chance * tied
    return power, below + chance**2 * tied - power**2


def _below_and_tied(ordered: Floats, values: Any) -> tuple[Any, Any]:
    below = np.searchsorted(ordered, values)
    return below, np.searchsorted(ordered, values, "right") - below


def area_under_curve(linked: Floats, null: Floats) -> float:
    """The chance that a link's p-value is below a null's, with half of the chance of a tie."""
    return float(_placements(null, linked).mean())


def area_under_curve_error(linked: Floats, null: Floats) -> float:
    """DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44(3)."""
    both = _placements(null, linked), _placements(linked, null)
    return sqrt(sum(placed.var(ddof=1) / len(placed) for placed in both))


def _placements(values: Floats, among: Floats) -> Floats:
    below, tied = _below_and_tied(among, values)
    return (below + tied / 2) / len(among)


def uniform_distance(null: Floats) -> float:
    """The largest gap between their distribution function and the uniform one."""
    steps = np.arange(len(null) + 1) / len(null)
    return float(max((steps[1:] - null).max(), (null - steps[:-1]).max()))


def uniform_distance_error(null: Floats) -> float:
    """The spread of the largest gap, when sampling noise is added to the gaps that were seen.

    Those are first shrunk by the share that noise explains. A plain resample would take that noise
    for a true gap, and overstate the error for a sound test by a third.
    """
    shares, root = np.linspace(0, 1, _BRIDGE_STEPS + 1), sqrt(len(null))
    quantiles = null[np.minimum(shares * len(null), len(null) - 1).astype(int)]
    gaps, rises = shares - quantiles, np.diff(quantiles, prepend=-1, append=2) > 0
    at_a_step = rises[:-1] | rises[1:]  # within a run of ties the function has no value
    by_chance = 2 / (6 * len(null))  # twice a bridge's mean square, which noise seldom exceeds
    gaps *= max(0, 1 - by_chance / np.mean(gaps**2))
    seen = _bridges()[:, at_a_step] + (root * gaps[at_a_step]).astype(np.float32)
    return float(np.abs(seen, out=seen).max(axis=1).std(ddof=1)) / root


@cache
def _bridges() -> NDArray[np.float32]:
    """Brownian bridges: the noise of an empirical distribution function, times the root of n."""
    steps = stream("bridges").standard_normal((2 * _RESAMPLES, _BRIDGE_STEPS))
    steps -= steps.mean(axis=1, keepdims=True)
    paths = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0))) / sqrt(_BRIDGE_STEPS)
    return paths.astype(np.float32)
