"""Distributions of noise and signals: transforms of a standard normal, with mean 0 and SD 1."""

from dataclasses import dataclass
from functools import cache
from math import exp, expm1, sqrt
from typing import Literal

import numpy as np

from simstudy.core.data import Floats

Shape = Literal["normal", "heavy", "skewed"]

_TUKEY_H = 0.15  # kurtosis 10.2, close to that of Student's t with 5 degrees of freedom
_LOG_SD = 0.6  # skewness 2.3


def shaped(normal: Floats, shape: Shape) -> Floats:
    if shape == "heavy":
        return normal * np.exp(_TUKEY_H / 2 * normal**2) * (1 - 2 * _TUKEY_H) ** 0.75
    if shape == "skewed":
        mean = exp(_LOG_SD**2 / 2)
        return (np.exp(_LOG_SD * normal) - mean) / (mean * sqrt(expm1(_LOG_SD**2)))
    return normal


@dataclass(frozen=True)
class Law:
    """A distribution as weighted points, for computing true values."""

    points: Floats
    weights: Floats

    def mean(self, values: Floats) -> float:
        return float(np.sum(self.weights * values))


@cache
def law_of(shape: Shape) -> Law:
    normal = (np.arange(-12_000, 12_000) + 0.5) / 1000
    density = np.exp(-(normal**2) / 2)
    return Law(shaped(normal, shape), density / density.sum())
