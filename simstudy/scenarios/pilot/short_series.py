"""The noise about each cluster's own line, as an autoregression of order one.

Slopes that differ look like a drift in each cluster, and a drift like slopes that differ. The
restricted likelihood tells them apart, with little bias even in short series.
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from simstudy.core.data import Floats, Integers

_LARGEST = 0.95
_ROUNDING = 1e-12


@dataclass(frozen=True)
class ShortSeries:
    """Its `correlation` and `variance`, and the `outcome` and `signal` with it filtered out."""

    correlation: float
    variance: float
    outcome: Floats
    signal: Floats
    misfit: float

    @classmethod
    def fitted(cls, outcome: Floats, signal: Floats, codes: Integers) -> "ShortSeries":
        """The rows are in order of cluster and time, and the codes run from 0 with no gaps."""
        from scipy.optimize import minimize_scalar

        def misfit(correlation: float) -> float:
            return cls._at(correlation, outcome, signal, codes).misfit

        best = minimize_scalar(misfit, bounds=(-_LARGEST, _LARGEST), options={"xatol": 1e-4})
        return cls._at(round(float(best.x), 3), outcome, signal, codes)

    @classmethod
    def _at(
        cls, correlation: float, outcome: Floats, signal: Floats, codes: Integers
    ) -> "ShortSeries":
        first, kept = np.diff(codes, prepend=-1) != 0, 1 - correlation**2
        ones, x, y = (
            np.where(first, sqrt(kept) * values, values - correlation * np.roll(values, 1))
            for values in (np.ones(len(codes)), signal, outcome)
        )
        sizes = np.bincount(codes, ones**2)
        x, y = (v - ones * (np.bincount(codes, ones * v) / sizes)[codes] for v in (x, y))
        weights = np.bincount(codes, x * x)
        sloped = weights > _ROUNDING * (signal @ signal)
        left = y @ y - (np.bincount(codes, x * y)[sloped] ** 2 / weights[sloped]).sum()
        free = max(len(codes) - len(sizes) - sloped.sum(), 1)
        variance = max(left / free, _ROUNDING * outcome.var(), 1e-300)
        spent = np.log(sizes).sum() + np.log(weights[sloped]).sum() - len(sizes) * log(kept)
        return cls(correlation, variance / kept, y, x, free * log(variance) + spent)
