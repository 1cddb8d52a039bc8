"""From a score to its variance, p-value and interval, however Z was taken out.

A score is one number for each row, whose mean is zero under the null: the product of two
residuals, for a test of covariance. Only its sums are needed while rows are independent.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from simstudy.core.data import Floats
from simstudy.core.rates import normal_quantile
from simstudy.methods.moments import Moments


@dataclass(frozen=True)
class Score:
    """The `total` of a score over `rows`, and the total of its `squares`."""

    total: Floats
    squares: Floats
    rows: Any

    @cached_property
    def variance(self) -> Floats:
        """Of the total."""
        return np.maximum(self.squares - self.total**2 / self.rows, 0)

    @property
    def statistic(self) -> Floats:
        return self.total / np.sqrt(self.variance)


def covariance_score(sums: Moments, rows: Any) -> Score:
    return Score(sums.xy, sums.xxyy, rows)


def standardised_slope_score(sums: Moments, rows: Any) -> Score:
    """x*y - (slope / 2) * x^2, whose variance allows for the error in the signal's SD."""
    half_slope = sums.xy / sums.xx / 2
    squares = sums.xxyy - 2 * half_slope * sums.xxxy + half_slope**2 * sums.xxxx
    return Score(sums.xy / 2, squares, rows)


@dataclass(frozen=True)
class ReferenceLaw:
    """Student's t with the `df` that are left of the `rows`; with no `df`, the normal law."""

    rows: int
    df: Any = None

    @cached_property
    def shrink(self) -> Any:
        """Fitted residuals are too small, so a statistic is multiplied by this."""
        return 1.0 if self.df is None else np.sqrt(self.df / self.rows)

    def upper_tail(self, statistic: Floats) -> Floats:
        return ndtr(-statistic) if self.df is None else stdtr(self.df, -statistic * self.shrink)

    def quantile(self, level: float) -> Any:
        """The standard errors that a two-sided interval reaches out."""
        if self.df is None:
            return normal_quantile(level)
        # Solved once for each distinct `df`, since a batch rarely has more than one.
        distinct, position = np.unique(self.df, return_inverse=True)
        return stdtrit(distinct, 1 - level / 2)[position].reshape(np.shape(self.df))
