"""Distributions: the shapes that are drawn, and weighted points for computing true values."""

from dataclasses import dataclass
from functools import cache
from math import exp, expm1, sqrt
from typing import Literal

import numpy as np

from simstudy.core.data import Floats, Integers

Shape = Literal["normal", "heavy", "skewed"]

_TUKEY_H = 0.15  # kurtosis 10.2, close to that of Student's t with 5 degrees of freedom
_LOG_SD = 0.6  # skewness 2.3


def shaped(normal: Floats, shape: str) -> Floats:
    """A transform of standard normal values that keeps their mean and SD."""
    if shape == "heavy":
        return normal * np.exp(_TUKEY_H / 2 * normal**2) * (1 - 2 * _TUKEY_H) ** 0.75
    if shape == "skewed":
        mean = exp(_LOG_SD**2 / 2)
        return (np.exp(_LOG_SD * normal) - mean) / (mean * sqrt(expm1(_LOG_SD**2)))
    return normal


@dataclass(frozen=True, eq=False)
class Law:
    """A driver's distribution given Z, as weighted points.

    Arrays broadcast to (typical values of Z, points, columns). A column is a stratum, unless
    `bounds` says which run of columns makes up each. The weights of a stratum add up to 1.
    A `two_valued` driver has its two values 1 apart; any other has SD 1 given Z.
    """

    points: Floats
    weights: Floats
    bounds: Integers | None = None
    two_valued: bool = False

    def given_z(self, values: Floats) -> Floats:
        """The mean over the points, as (typical values of Z, strata)."""
        sums = np.atleast_2d((self.weights * values).sum(axis=-2))
        return sums if self.bounds is None else np.add.reduceat(sums, self.bounds[:-1], axis=-1)

    def means(self, values: Floats) -> Floats:
        """Each stratum's mean."""
        return self.given_z(values).mean(axis=0)

    def at_points(self, by_stratum: Floats) -> Floats:
        if self.bounds is not None:
            by_stratum = by_stratum.repeat(np.diff(self.bounds), axis=-1)
        return by_stratum[..., None, :]

    def centred(self, values: Floats) -> Floats:
        """Less their mean given Z."""
        return values - self.at_points(self.given_z(values))

    def variances(self, values: Floats) -> Floats:
        """Each stratum's mean variance given Z."""
        return self.means(self.centred(values) ** 2)


@cache
def law_of(shape: str) -> Law:
    normal = (np.arange(-12_000, 12_000)[:, None] + 0.5) / 1000
    density = np.exp(-(normal**2) / 2)
    return Law(shaped(normal, shape), density / density.sum())


def steady(values: Floats, digits: int = 12) -> Floats:
    """Rounded, so that another processor's last bits do not make it another scenario."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(fractions.round(digits), exponents) + 0.0
