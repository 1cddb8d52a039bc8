"""Ways to aggregate a number from each replicate into a measure and its Monte Carlo error.

Each takes a window of replicates at a time, by columns, and leaves out NaN. The formulas are those
of Morris, White and Crowther (2019), Statistics in Medicine 38(11).
"""

from typing import Any, Protocol

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.rates import Rate

_PLAINLY = 4  # standard errors of a normal sample's kurtosis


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
    """The standard deviation.

    Morris's error, which readers check against rsimsum's, is for normal values, and is far too
    small under long tails. So it gives way to the delta method's, but only where the kurtosis is
    plainly not the normal's.
    """

    def __init__(self) -> None:
        super().__init__()
        self._centre: Any = 0.0  # the first mean, near enough to the last to keep the sums precise
        self._cubes: Any = 0.0
        self._fourths: Any = 0.0

    def add(self, values: Floats) -> None:
        is_first = self.count == 0
        super().add(values)
        self._centre = np.where(is_first, self._mean, self._centre)
        deviations = np.where(np.isnan(values), 0, values - self._centre)
        squares = deviations * deviations
        self._cubes += np.einsum("ij,ij->j", squares, deviations)
        self._fourths += np.einsum("ij,ij->j", squares, squares)

    def with_error(self) -> tuple[Any, Any]:
        kurtosis = self._kurtosis()
        is_unusual = abs(kurtosis - 3) > _PLAINLY * np.sqrt(np.divide(24, self.count))
        relative_variance = np.where(is_unusual, np.maximum(kurtosis - 1, 0), 2) / (self.count - 1)
        return self.sd, self.sd * np.sqrt(relative_variance) / 2

    def _kurtosis(self) -> Any:
        shift, variance = self._mean - self._centre, np.divide(self._squares, self.count)
        fourth = np.divide(self._fourths - 4 * shift * self._cubes, self.count)
        return (fourth + 6 * shift**2 * variance + 3 * shift**4) / variance**2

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
