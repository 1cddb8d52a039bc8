"""How a pilot's outcome follows from the linked signal.

Each link has `draw(driver, rows, pool, rng)`, and `shift`: how far it moves the outcome's mean at
each of the driver's points.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.core.normals import normals
from simstudy.scenarios.factory.outcomes import Curve, cancelling_slopes
from simstudy.scenarios.pilot.driver import Driver
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.pools import FEWEST_ROWS
from simstudy.support.errors import InputError

Rng = np.random.Generator
_SPREAD_REACH = 3.0  # in SDs: beyond it, one extreme row would set the whole variance


@dataclass(frozen=True)
class Shape:
    """A curve that averages 0 in each pool and has an SD of 1 over all."""

    curve: Curve
    centres: Floats
    slopes: Floats

    @classmethod
    def under(cls, driver: Driver, function: Callable[[Floats], Any], slopes: Floats) -> "Shape":
        curve = Curve.under(driver.law, function)
        values = curve(driver.points)
        centres = driver.means(values)
        variances = driver.means((values - driver.spread_over(centres)) ** 2)
        if not (size := driver.pools.shares @ (slopes**2 * variances)) > 1e-12:
            raise InputError("This link is flat over the signal's values. Choose another.")
        return cls(curve, centres, slopes / sqrt(size))

    def __call__(self, driver: Floats, pool: Integers) -> Floats:
        return (self.curve(driver) - self.centres[pool]) * self.slopes[pool]


def opposite_slopes(fit: Fit, driver: Driver) -> Floats:
    """For each pool, slopes in the two largest groups whose covariances cancel."""
    sizes, pools = np.bincount(fit.data.groups), fit.pools
    variances = np.bincount(fit.data.groups, driver.means(driver.points**2)[pools.of_row])
    largest = np.argsort(-sizes, kind="stable")[:2]
    if len(sizes) < 2 or sizes[largest].min() < FEWEST_ROWS or not variances[largest].all():
        raise InputError(
            f"Opposite slopes need two groups of {FEWEST_ROWS} or more rows in which the signal "
            "varies. Add a categorical column to Z."
        )
    by_group, slopes = np.zeros(len(sizes)), np.zeros(len(pools.sizes))
    by_group[largest] = cancelling_slopes(variances[largest].astype(float))
    slopes[pools.of_row] = by_group[fit.data.groups]
    return slopes


@dataclass(frozen=True)
class Noise:
    """The pilot's outcome about its mean, drawn from donors of its own: so no link survives."""

    fit: Fit

    def draw(self, rows: Integers, pool: Integers, sets: int, rng: Rng) -> tuple[Floats, Floats]:
        """The mean given Z, and the noise."""
        fit = self.fit
        centres = fit.pools.means(fit.stock[0])[pool]
        noise = fit.stock[0][fit.pools.pick(pool, sets, rng)] - centres
        noise += fit.blur[0][pool] * normals(rng, *noise.shape)
        return fit.trend[0][rows] + centres, noise

    def sd_with_room_for(self, effect: float) -> float:
        sd = sqrt(self.fit.variances[0] @ self.fit.pools.shares)
        if abs(effect) >= sd:
            raise InputError(
                f"An effect of {effect:g} leaves no room for noise: the pilot's outcome has an SD "
                f"of {sd:.3g} given Z, link included. Lower `effect`."
            )
        return sd


@dataclass(frozen=True)
class MeanLink:
    """The noise shrinks to make room for the link, so that each group keeps its spread."""

    noise: Noise
    effect: float
    shape: Shape
    shift: Floats
    room: Floats

    @classmethod
    def of(cls, fit: Fit, driver: Driver, shape: Shape, effect: float) -> "MeanLink":
        noise = Noise(fit)
        floor = (1 - (effect / noise.sd_with_room_for(effect)) ** 2) / 4
        shift = effect * shape(driver.points, fit.pools.of_donor)
        taken = driver.means(shift**2) / np.maximum(fit.variances[0], 1e-200)
        return cls(noise, effect, shape, shift, np.sqrt(np.maximum(1 - taken, floor)))

    def draw(self, driver: Floats, rows: Integers, pool: Integers, rng: Rng) -> Floats:
        mean, noise = self.noise.draw(rows, pool, len(driver), rng)
        return mean + self.effect * self.shape(driver, pool) + self.room[pool] * noise


@dataclass(frozen=True)
class SpreadLink:
    noise: Noise
    rate: float
    norms: Floats
    shift: Floats

    @classmethod
    def of(cls, fit: Fit, driver: Driver, effect: float) -> "SpreadLink":
        rate = effect / Noise(fit).sd_with_room_for(effect)
        norms = np.sqrt(driver.means(_stretch(rate, driver.points) ** 2))
        return cls(Noise(fit), rate, norms, np.zeros_like(driver.points))

    def draw(self, driver: Floats, rows: Integers, pool: Integers, rng: Rng) -> Floats:
        mean, noise = self.noise.draw(rows, pool, len(driver), rng)
        return mean + _stretch(self.rate, driver) / self.norms[pool] * noise


def _stretch(rate: float, driver: Floats) -> Floats:
    return np.exp(rate * np.clip(driver, -_SPREAD_REACH, _SPREAD_REACH))
