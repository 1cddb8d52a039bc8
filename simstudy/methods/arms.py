"""A signal with two values parts the rows into two arms, each with a spread of its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.rates import normal_quantile


@dataclass(frozen=True)
class Arms:
    """The sums of `moments.arm_sums`, each as (2, tests). With no Z they give Welch's test.

    `pooled` is the total's variance if both arms had one spread, and `free` is the rows less the
    parameters spent on Z and on the slope.
    """

    pooled: Floats
    rows: int
    free: Any
    weights: Floats
    squares: Floats
    fourths: Floats
    products: Floats
    events: Floats

    @cached_property
    def _sizes(self) -> Floats:
        """As many rows of equal weight would say as much about the arm's spread."""
        return np.fmax(self.squares**2 / self.fourths, 1)

    @cached_property
    def variances(self) -> Floats:
        """A few rows may be alike by chance, so an arm has at least one of the pooled spread."""
        observed = self.products * (self.rows - 2) / self.free
        borrowed = self.pooled * self.squares / self.squares.sum(axis=0)
        return observed + np.maximum(
            observed / np.maximum(self._sizes - 1, 1), borrowed / self._sizes
        )

    @property
    def df(self) -> Floats:
        """Satterthwaite's, from the observed spreads or from equal ones, whichever is fewer."""
        own = np.maximum(self._sizes - 1, 1)
        seen, equal = (
            parts.sum(axis=0) ** 2 / (parts**2 / own).sum(axis=0)
            for parts in (self.variances, self.squares)
        )
        # Whole numbers, of which a batch has few: the t law's quantiles are slow to find.
        return np.maximum(np.rint(np.fmin(seen, equal) * self.free / (self.rows - 2)), 1)

    def rate_reaches(self, gap: Floats, level: float) -> Floats:
        """How far Newcombe's interval goes below and above a difference of two rates.

        The outcome's two values lie `gap` apart. Z changes how many rows each arm is worth.
        """
        rates = np.clip(self.events / self.weights, 0, 1)
        binomial = gap**2 * (self.squares * rates * (1 - rates)).sum(axis=0)
        observed = self.products.sum(axis=0) * (self.rows - 2) / self.free
        design = np.where(binomial > 1e-9 * self.pooled, observed / binomial, 1)
        prior = normal_quantile(level) ** 2 * design * self.squares / self.weights**2
        centres = (rates + prior / 2) / (1 + prior)
        half = np.sqrt(prior * rates * (1 - rates) + prior**2 / 4) / (1 + prior)
        below, above = rates - (centres - half), centres + half - rates
        return gap * np.hypot([below[1], above[1]], [above[0], below[0]])
