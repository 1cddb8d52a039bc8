"""Ways to aggregate a number from each replicate into a measure and its Monte Carlo error.

Each takes a window of replicates at a time, by columns, and leaves out NaN. The formulas are those
of Morris, White and Crowther (2019), Statistics in Medicine 38(11).
"""

from typing import Any, Protocol

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.rates import Rate


class Aggregate(Protocol):
    def add(self, values: Floats) -> None: ...

    def with_error(self) -> tuple[Any, Any]: ...

    def influence(self, values: Floats) -> Floats:
        """Once all is added: numbers whose mean varies, to first order, as the measure does."""


class Proportion:
    def __init__(self) -> None:
        self.rate = Rate()

    def add(self, values: Floats) -> None:
        self.rate += Rate.of(values)

    def with_error(self) -> tuple[Any, Any]:
        return self.rate.value, self.rate.mcse

    def influence(self, values: Floats) -> Floats:
        return values


class Mean:
    def __init__(self) -> None:
        self.count: Any = 0
        self._mean: Any = 0.0
        self._squares: Any = 0.0

    def add(self, values: Floats) -> None:
        count, mean = len(values), values.mean(axis=0)
        deviations = values - mean
        if np.isnan(mean).any():  # only then are the slower sums needed
            absent = np.isnan(values)
            count = len(values) - absent.sum(axis=0)
            mean = np.where(absent, 0, values).sum(axis=0) / np.maximum(count, 1)
            deviations = np.where(absent, 0, values - mean)
        shift, share = mean - self._mean, count / np.maximum(self.count + count, 1)
        squares = np.einsum("ij,ij->j", deviations, deviations)
        self._squares += squares + shift**2 * share * self.count
        self._mean += shift * share
        self.count = self.count + count

    @property
    def sd(self) -> Any:
        return np.sqrt(np.where(self.count > 1, self._squares, np.nan) / (self.count - 1))

    def with_error(self) -> tuple[Any, Any]:
        return np.where(self.count > 0, self._mean, np.nan), self.sd / np.sqrt(self.count)

    def influence(self, values: Floats) -> Floats:
        return values


class Spread(Mean):
    """The standard deviation."""

    def with_error(self) -> tuple[Any, Any]:
        return self.sd, self.sd / np.sqrt(2 * (self.count - 1))

    def influence(self, values: Floats) -> Floats:
        return (values - self._mean) ** 2 / _twice(self.sd)


class RootMean(Mean):
    """Its error is by the delta method."""

    def with_error(self) -> tuple[Any, Any]:
        mean, error = super().with_error()
        return np.sqrt(mean), error / (2 * np.sqrt(mean))

    def influence(self, values: Floats) -> Floats:
        return values / _twice(np.sqrt(self._mean))


def _twice(root: Any) -> Any:
    """The divisor in a square root's derivative. A root of 0 comes from values that never vary."""
    return np.where(root == 0, 1, 2 * root)
