"""How independent normal draws become the recorded signals and the outcome's drivers.

Each function takes (sets, signals, n) normals, which it may overwrite, and returns the signals
and the (sets, drivers, n) drivers. All have mean 0 and SD 1.
"""

from math import sqrt

import numpy as np

from simstudy.core.data import Floats
from simstudy.scenarios.factory.shapes import Law, Shape, shaped

Rng = np.random.Generator
Drawn = tuple[Floats, Floats]


def independent(linked: int, normal: Floats, shape: Shape, rng: Rng) -> Drawn:
    signals = shaped(normal, shape)
    return signals, signals[:, :linked]


def by_normal_score(linked: int, normal: Floats, shape: Shape, rng: Rng) -> Drawn:
    """The exponential of a heavy-tailed signal has no variance; that of its normal score has."""
    return shaped(normal, shape), normal[:, :linked]


def with_proxy(correlation: float, normal: Floats, shape: Shape, rng: Rng) -> Drawn:
    signals = shaped(normal, shape)
    signals[:, 1] = _blend(correlation, signals[:, 0], signals[:, 1])
    return signals, signals[:, :1]


def with_suppressor(correlation: float, normal: Floats, shape: Shape, rng: Rng) -> Drawn:
    signals = shaped(normal, shape)
    true_value = signals[:, :1].copy()
    signals[:, 0] = _blend(correlation, signals[:, 1], signals[:, 0])
    return signals, true_value


def agreeing_signs(normal: Floats, shape: Shape, rng: Rng) -> Drawn:
    """A plain product would not do: either signal alone would then move the spread."""
    return shaped(normal, shape), np.sign(normal[:, :1] * normal[:, 1:2])


def with_outliers(share: float, size: float, normal: Floats, shape: Shape, rng: Rng) -> Drawn:
    signals = shaped(normal, shape)
    extreme = rng.random(signals[:, 0].shape) < share
    signals[:, 0] *= np.where(extreme, size, 1.0) / _sd_with_outliers(share, size)
    return signals, signals[:, :1]


def law_with_outliers(share: float, size: float, law: Law) -> Law:
    points = np.concatenate([law.points, size * law.points]) / _sd_with_outliers(share, size)
    return Law(points, np.concatenate([(1 - share) * law.weights, share * law.weights]))


def _sd_with_outliers(share: float, size: float) -> float:
    return sqrt(1 - share + share * size**2)


def _blend(correlation: float, shared: Floats, own: Floats) -> Floats:
    return correlation * shared + sqrt(1 - correlation**2) * own
