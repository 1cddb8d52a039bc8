"""The most power that a fixed number of clusters can give, however many rows each has.

An estimate's variance is then a + b / n, so a z-test's mean is its limit over sqrt(1 + h / n). Both
the limit and h are weighed on a grid, by the likelihood of the rejections seen.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, softmax, xlogy

from simstudy.core.data import Floats
from simstudy.core.rates import normal_quantile
from simstudy.core.wording import percent
from simstudy.engine.driving import Rounds
from simstudy.planning.simulations import Simulations

_FAR = 20  # times h: the mean is then within 2.5% of its limit
_TOO_CLOSE = 0.015  # to the target, for any n to be of use
_NO_CEILING = 0.99
_MEANS = np.linspace(0, 1, 401)[:, None]  # at the largest n, as shares of a mean that never misses


@dataclass(frozen=True)
class Ceiling:
    """With its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        value, low, high = (percent(rate, 0) for rate in (self.value, self.low, self.high))
        return f"about {value} (95% interval {low} to {high})"


def ceiling(simulations: Simulations, precision: float, budget: int) -> Rounds[Ceiling | None]:
    """None if power nears 1, or is still rising at the largest n.

    It is found to within `precision` if it may be below the target, and otherwise more roughly.
    """
    question, nearest = simulations.question, simulations.positions.nearest
    far, count = simulations.positions.start, min(100, question.effort.glimpse)
    while True:
        near = nearest(max(far / 8, min(far, 2)))  # one row is no cluster to some methods
        yield from simulations.run({near: count // 2 + 1} | {far: count})
        found, half = _fitted(simulations)
        if (
            simulations.gives_nothing
            or simulations.rate(far).value > _NO_CEILING
            or found.low > _NO_CEILING
        ):
            return None
        further = nearest(min(_FAR * half, 4 * far))
        if further > 1.5 * far:
            far = further
            continue
        if half > far / 2:
            return None
        allowed = precision if found.high < question.power else min(precision, _TOO_CLOSE)
        allowed = 3 * precision if found.low > question.power else allowed
        if found.high - found.low <= 2 * allowed or simulations.spent + 3 * count > budget:
            return found
        count = max(count, len(simulations.rows[far]) * 2 // 3)


def _fitted(simulations: Simulations) -> tuple[Ceiling, float]:
    """The ceiling, and an h that is more likely too high than too low."""
    critical, edge = normal_quantile(simulations.question.level), max(simulations.rows)

    def power(mean: Floats) -> Floats:
        if simulations.question.margin:
            return np.clip(2 * ndtr(mean - critical) - 1, 1e-4, 1 - 1e-9)
        return np.minimum(ndtr(mean - critical) + ndtr(-mean - critical), 1 - 1e-9)

    halves = edge * np.geomspace(1e-3, 1e3, 120)
    limits, logs = _MEANS * (critical + 4) * np.sqrt(1 + halves / edge), np.zeros(1)
    for at in (
        at for at in simulations.rows if at > edge / 10
    ):  # further off, it is only roughly so
        rate, expected = simulations.rate(at), power(limits / np.sqrt(1 + halves / at))
        logs = logs + xlogy(rate.hits, expected) + xlogy(rate.count - rate.hits, 1 - expected)
    weights = softmax(logs)
    ends = np.quantile(limits, [0.5, 0.025, 0.975], weights=weights, method="inverted_cdf")
    half = halves[weights.sum(axis=0).cumsum().searchsorted(0.75)]
    return Ceiling(*power(ends).tolist()), float(half)
