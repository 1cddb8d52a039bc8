"""The linked signal's distribution given Z, as weighted points, for computing true values."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from simstudy.core.data import Floats, Integers
from simstudy.scenarios.factory.shapes import Law
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.pools import Pools
from simstudy.support.errors import InputError

_POINTS = 20_000


@dataclass(frozen=True)
class Driver:
    """The signal less its mean given Z, in units of its SD given Z.

    `points` is (nodes, donors): each donor's value at evenly likely values of the blur.
    """

    pools: Pools
    centres: Floats
    scale: float
    points: Floats

    @classmethod
    def of(cls, fit: Fit, signal: int) -> "Driver":
        pools, stock, column = fit.pools, fit.stock[signal + 1], fit.data.layout.signals[signal]
        scale = float(np.sqrt(fit.variances[signal + 1] @ pools.shares))
        if column.classes > 2 or not scale > 1e-12 * np.abs(fit.data.x[signal]).max():
            fault = "has categories" if column.classes > 2 else "does not vary once Z is known"
            raise InputError(f"{column.name!r} {fault}, so it cannot carry the link. Set `signal`.")
        count = max(2, _POINTS // len(stock))
        nodes = ndtri((np.arange(count) + 0.5) / count)
        blur = np.outer(nodes / nodes.std(), fit.blur[signal + 1, pools.of_donor])
        return cls(pools, pools.means(stock), scale, (pools.centred(stock) + blur) / scale)

    def __call__(self, residuals: Floats, pool: Integers) -> Floats:
        return (residuals - self.centres[pool]) / self.scale

    @property
    def law(self) -> Law:
        weights = (self.pools.shares / self.pools.sizes)[self.pools.of_donor] / len(self.points)
        return Law(self.points, np.broadcast_to(weights, self.points.shape))

    def means(self, values: Floats) -> Floats:
        """Each pool's mean of values given at `points`."""
        return self.pools.means(values.mean(axis=0))

    def spread_over(self, by_pool: Floats) -> Floats:
        """Each pool's value at each of its points."""
        return by_pool[self.pools.of_donor]
