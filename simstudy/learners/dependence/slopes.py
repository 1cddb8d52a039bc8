"""How far a signal's slope differs between clusters, beyond what the noise in each explains."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from simstudy.core.data import FEWEST_CLUSTERS, Floats, Integers
from simstudy.core.groups import group_means

_FEWEST_ROWS = 3  # in a pair, a slope of its own is the same thing as noise
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Slopes:
    """For each cluster that has a slope, sums over its rows about its own means.

    `weights` are the signal's squares. `misfits` are the squares that the cluster's own slope takes
    off the common one's residuals. Noise alone would give them the means `by_chance`, and variances
    of twice `wobbles`, whatever each row's spread. A variance of 1 between slopes adds `gains`.
    """

    weights: Floats
    misfits: Floats
    by_chance: Floats
    wobbles: Floats
    gains: Floats

    @classmethod
    def of(cls, outcome: Floats, signal: Floats, codes: Integers) -> "Slopes | None":
        """From residuals, and codes that run from 0 with no gaps. None if too few have a slope."""
        x, y = (values - group_means(values, codes) for values in (signal, outcome))
        sizes, weights = np.bincount(codes), np.bincount(codes, x * x).astype(float)
        kept = (sizes >= _FEWEST_ROWS) & (weights > _ROUNDING * (signal @ signal))
        if kept.sum() < FEWEST_CLUSTERS:
            return None
        products = x * (y - x * (x @ y) / (x @ x))
        squares, weights, shares = products**2, weights[kept], weights[kept] / weights.sum()
        sums, seconds, fourths, reach = (
            np.bincount(codes, values)[kept]
            for values in (products, squares, squares**2, (x * x) ** 2)
        )
        if not seconds.sum() > _ROUNDING * (x @ x) * outcome.var():
            return None
        # The cluster's own mean and the common slope have each taken some of the noise.
        scale = (1 - shares) * sizes[kept] / (sizes[kept] - 1) / weights
        gains = weights * (1 - 2 * shares + shares @ shares) - scale * reach
        return cls(
            weights, sums**2 / weights, scale * seconds, scale**2 * (seconds**2 - fourths), gains
        )

    @property
    def chance(self) -> float:
        """The p-value of one slope for all."""
        expected = self.by_chance.sum()
        free = min(expected**2 / max(self.wobbles.sum(), 1e-300), len(self.weights) - 1)
        return float(chdtrc(free, free * self.misfits.sum() / expected))

    @property
    def variance(self) -> float:
        """Of the true slopes, by the method of moments."""
        surplus, gain = self.misfits.sum() - self.by_chance.sum(), self.gains.sum()
        return float(surplus / gain) if min(surplus, gain) > 0 else 0.0
