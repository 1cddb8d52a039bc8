"""Signals that are made up: how independent normal values become signals and drivers."""

from dataclasses import dataclass
from math import sqrt
from typing import ClassVar

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.streams import Rng
from simstudy.scenarios.generator import Background
from simstudy.scenarios.laws import Law, law_of, shaped
from simstudy.scenarios.truths import Cast, Role

SignalsAndDrivers = tuple[Floats, Floats]


@dataclass(frozen=True)
class Pattern:
    """Independent signals, of which the first `linked` are the drivers.

    `draw` may overwrite its (sets, signals, n) normal values. Signals and drivers have mean 0 and
    SD 1. `not_binary` is the reason why the pattern has no meaning for two values, if it has none.
    """

    linked: int = 1
    pair: ClassVar[bool] = False
    not_binary: ClassVar[str] = ""

    def draw(self, normal: Floats, shape: str, rng: Rng) -> SignalsAndDrivers:
        signals = shaped(normal, shape)
        return signals, signals[:, : self.linked]

    def law(self, shape: str) -> Law:
        return law_of(shape)

    def cast(self, shape: str) -> Cast:
        law = self.law(shape)
        role = Role(law, law.points, {}, {})
        return Cast([law] * self.linked, dict.fromkeys(range(self.linked), role))


class NormalScores(Pattern):
    """The exponential of a heavy-tailed signal has no variance; that of its normal score has."""

    def draw(self, normal: Floats, shape: str, rng: Rng) -> SignalsAndDrivers:
        return shaped(normal, shape), normal[:, : self.linked]

    def law(self, shape: str) -> Law:
        return law_of("normal")


@dataclass(frozen=True)
class Proxy(Pattern):
    correlation: float = 0.0
    pair = True

    def draw(self, normal: Floats, shape: str, rng: Rng) -> SignalsAndDrivers:
        signals = shaped(normal, shape)
        signals[:, 1] = _blend(self.correlation, signals[:, 0], signals[:, 1])
        return signals, signals[:, :1]

    def cast(self, shape: str) -> Cast:
        law, tied = law_of(shape), self.correlation != 0
        proxy = Role(law, self.correlation * law.points, {}, None, True) if tied else Role()
        return Cast([law], {0: Role(law, law.points, {}, {}, tied), 1: proxy})


@dataclass(frozen=True)
class Suppressor(Pattern):
    correlation: float = 0.0
    pair = True
    not_binary = "an error of measurement cannot be added to it"

    def draw(self, normal: Floats, shape: str, rng: Rng) -> SignalsAndDrivers:
        signals = shaped(normal, shape)
        true_value = signals[:, :1].copy()
        signals[:, 0] = _blend(self.correlation, signals[:, 1], signals[:, 0])
        return signals, true_value

    def cast(self, shape: str) -> Cast:
        law, tied = law_of(shape), self.correlation != 0
        gauge = Role(law, sqrt(1 - self.correlation**2) * law.points, {}, {}, tied)
        return Cast([law], {0: gauge, 1: Role(law, None, None, {}, True) if tied else Role()})


class AgreeingSigns(Pattern):
    """A plain product would not do: either signal alone would then move the spread."""

    pair = True
    not_binary = "each of the pair would be linked alone wherever the other is not one half ones"

    def draw(self, normal: Floats, shape: str, rng: Rng) -> SignalsAndDrivers:
        return shaped(normal, shape), np.sign(normal[:, :1] * normal[:, 1:2])

    def cast(self, shape: str) -> Cast:
        law = Law(np.array([[-1.0], [1.0]]), np.full((2, 1), 0.5))
        partner = Role(law, given_others={"average_covariance": False})
        joint = {"covariance": False, "average_covariance": False}
        return Cast([law], {0: partner, 1: partner}, joint)


@dataclass(frozen=True)
class Outliers(Pattern):
    share: float = 0.0
    size: float = 1.0
    not_binary = "it has no outliers"

    @property
    def sd(self) -> float:
        return sqrt(1 - self.share + self.share * self.size**2)

    def draw(self, normal: Floats, shape: str, rng: Rng) -> SignalsAndDrivers:
        signals = shaped(normal, shape)
        extreme = rng.random(signals[:, 0].shape) < self.share
        signals[:, 0] *= np.where(extreme, self.size, 1.0) / self.sd
        return signals, signals[:, :1]

    def law(self, shape: str) -> Law:
        usual = law_of(shape)
        weights = np.vstack([(1 - self.share) * usual.weights, self.share * usual.weights])
        return Law(np.vstack([usual.points, self.size * usual.points]) / self.sd, weights)


@dataclass(frozen=True)
class Rounded(Pattern):
    centre: float = 0.0
    scale: float = 1.0
    not_binary = "it is as tied as it can be already"

    @classmethod
    def of(cls, shape: str) -> "Rounded":
        law = law_of(shape)
        steps = np.round(law.points)
        centre, variance = law.means(steps).item(), law.variances(steps).item()
        return cls(centre=round(centre, 12) + 0.0, scale=round(sqrt(variance), 12))

    def draw(self, normal: Floats, shape: str, rng: Rng) -> SignalsAndDrivers:
        recorded = (np.round(shaped(normal, shape)) - self.centre) / self.scale
        return recorded, recorded[:, :1]

    def law(self, shape: str) -> Law:
        smooth = law_of(shape)
        return Law((np.round(smooth.points) - self.centre) / self.scale, smooth.weights)


def _blend(correlation: float, shared: Floats, own: Floats) -> Floats:
    return correlation * shared + sqrt(1 - correlation**2) * own


@dataclass(frozen=True)
class NumericSignals:
    """Each signal is its mean given Z, plus its own part times `sd`."""

    count: int
    pattern: Pattern
    shape: str
    sd: float

    def draw(self, rows: Background, rng: Rng) -> SignalsAndDrivers:
        return self.pattern.draw(rows.units.signal_normals(self.count, rng), self.shape, rng)

    def recorded(self, own: Floats, rows: Background) -> Floats:
        if self.sd != 1:
            own *= self.sd
        if rows.spread is not None:
            own *= rows.spread[:, None]
        own += rows.signal_means
        return own
