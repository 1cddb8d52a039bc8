"""How the outcome follows from its drivers: through the mean, or through the spread.

A driver is the standardised variable that the link acts on, most often signal x1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.core.normals import normals
from simstudy.core.truth import UNLINKED, Link
from simstudy.scenarios.factory.design import Design
from simstudy.scenarios.factory.shapes import Law, shaped
from simstudy.support.errors import InputError

_NEGLIGIBLE = 1e-10


def refuse_discrete_spread(outcome: str) -> None:
    if outcome != "continuous":
        raise InputError(f"The spread of a {outcome} outcome follows its mean. Use `linear`.")


def same_slopes(shares: Floats) -> Floats:
    return np.ones(len(shares))


def cancelling_slopes(shares: Floats) -> Floats:
    """Slopes with a weighted mean of 0 and a weighted mean square of 1."""
    slopes = np.zeros(len(shares))
    slopes[:2] = 1 / shares[0], -1 / shares[1]
    return slopes / sqrt(shares @ slopes**2)


@dataclass(frozen=True)
class Curve:
    """A function of the driver, centred and scaled to SD 1."""

    function: Callable[[Floats], Any]
    centre: float
    scale: float

    @classmethod
    def under(cls, law: Law, function: Callable[[Floats], Any]) -> "Curve":
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(function(law.points.copy()), float).reshape(law.points.shape)
                centre = law.mean(values)
                scale = sqrt(law.mean((values - centre) ** 2))
        except Exception as error:
            fault = f"{type(error).__name__}: {error}"
            raise InputError(f"The link must map an array to an array, but gave {fault}") from error
        if not _NEGLIGIBLE < scale < np.inf:
            raise InputError(
                "The link must be finite for every value of the signal, and must vary."
            )
        # Rounded, so that another processor's last bits do not make it another scenario.
        return cls(function, round(centre / scale, 12), float(f"{scale:.12g}"))

    def __call__(self, driver: Floats) -> Floats:
        return self.unscaled(driver) / self.scale - self.centre

    def unscaled(self, driver: Floats) -> Floats:
        """A new array, whatever the function does with its argument."""
        return np.asarray(self.function(driver.flatten()), float).reshape(driver.shape)


@dataclass(frozen=True)
class MeanLink:
    """Each of `linked` drivers moves the mean along `curve`, with an SD of `effect`."""

    design: Design
    effect: float
    curve: Curve
    linked: int = 1
    slopes: Callable[[Floats], Floats] = same_slopes

    def draw(self, drivers: Floats, groups: Integers, shares: Floats, rng: Any) -> Floats:
        # In place, and with the constants folded by group, to spare passes over the rows.
        outcome = shaped(normals(rng, len(drivers), groups.shape[1]), self.design.noise)
        outcome *= sqrt(self.design.sd**2 - self.linked * self.effect**2)
        slopes = self.effect * self.slopes(shares)
        outcome += (self.design.group_means - self.linked * slopes * self.curve.centre)[groups]
        for driver in range(self.linked if self.effect else 0):
            link = self.curve.unscaled(drivers[:, driver])
            link *= (slopes / self.curve.scale)[groups]
            outcome += link
        return outcome

    def truth(self, law: Law) -> tuple[Link, float]:
        """A driver's link, and its beta."""
        covariance = self.effect * law.mean(law.points * self.curve(law.points))
        by_group = covariance * self.slopes(self.design.group_shares)
        return _mean_truth(self.effect, by_group, self.design.group_shares, median=True)


@dataclass(frozen=True)
class DiscreteLink:
    """A binary or count outcome whose mean keeps each group's average and has an SD of `effect`.

    The mean is the logistic function (binary) or softplus (count) of a line in the curve. Unlike
    the exponential, softplus has a finite variance under every shape of signal.
    """

    design: Design
    effect: float
    curve: Curve
    lines: Floats  # each group's intercept and slope, as (2, groups)

    @classmethod
    def like(cls, link: MeanLink, law: Law) -> "DiscreteLink":
        design, curve = link.design, link.curve(law.points)
        spreads = link.effect * link.slopes(design.group_shares)
        pairs = zip(design.group_means, spreads, strict=True)
        lines = [_fit_line(design.outcome, mean, spread, curve, law) for mean, spread in pairs]
        return cls(design, link.effect, link.curve, np.array(lines).T)

    def draw(self, drivers: Floats, groups: Integers, shares: Floats, rng: Any) -> Floats:
        intercept, slope = self.lines[:, groups]
        mean = squash(self.design.outcome, intercept + slope * self.curve(drivers[:, 0]))
        drawn = rng.random(mean.shape) < mean if self._binary else rng.poisson(mean)
        return drawn.astype(float)

    @cached_property
    def _binary(self) -> bool:
        return self.design.outcome == "binary"

    def truth(self, law: Law) -> tuple[Link, float]:
        curve = self.curve(law.points)
        means = (squash(self.design.outcome, a + b * curve) for a, b in self.lines.T)
        by_group = np.array([law.mean(law.points * mean) for mean in means])
        return _mean_truth(self.effect, by_group, self.design.group_shares, median=None)


@dataclass(frozen=True)
class SpreadLink:
    """Each driver, a standard normal, scales the noise and leaves the mean alone."""

    design: Design
    effect: float
    linked: int = 1

    def draw(self, drivers: Floats, groups: Integers, shares: Floats, rng: Any) -> Floats:
        noise = shaped(normals(rng, len(drivers), groups.shape[1]), self.design.noise)
        rate = self.effect / self.design.sd
        spread = self.design.sd * np.exp(rate * drivers.sum(axis=1) - self.linked * rate**2)
        return self.design.group_means[groups] + spread * noise

    def truth(self, law: Law) -> tuple[Link, float]:
        # Skewed noise has its median away from zero, so scaling it moves the median.
        link = Link(True, False, self.design.noise == "skewed", False, False)
        return link if self.effect else UNLINKED, 0.0


def _mean_truth(
    effect: float, covariances: Floats, shares: Floats, median: bool | None
) -> tuple[Link, float]:
    if not effect:
        return UNLINKED, 0.0
    beta = float(shares @ covariances)
    in_a_group, on_average = (bool(np.any(np.abs(v) > _NEGLIGIBLE)) for v in (covariances, beta))
    return Link(True, True, median, in_a_group, on_average), round(beta, 12) if on_average else 0.0


def squash(outcome: str, line: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(line / 2) if outcome == "binary" else np.logaddexp(0, line)


def _fit_line(outcome: str, mean: float, spread: float, curve: Floats, law: Law) -> Floats:
    """The intercept and slope that give the outcome's mean this average and this signed SD."""

    def misfit(line: Floats) -> list[float]:
        fitted = squash(outcome, line[0] + line[1] * curve)
        average = law.mean(fitted)
        return [average - mean, np.sign(line[1]) * sqrt(law.mean((fitted - average) ** 2)) - spread]

    if outcome == "binary":
        start = np.array([np.log(mean / (1 - mean)), spread / (mean * (1 - mean))])
    else:
        start = np.array([mean + np.log(-np.expm1(-mean)), spread / -np.expm1(-mean)])
    if not spread:
        return start
    from scipy.optimize import root

    line = root(misfit, start, tol=1e-12).x
    if not np.abs(misfit(line)).max() < 1e-8:
        raise InputError(
            f"A {outcome} outcome with a mean of {mean:g} cannot hold so large a link of this "
            "shape. Lower the effect."
        )
    return line
