"""A continuous outcome: its mean given Z, plus the link, plus noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import sqrt
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from simstudy.core.data import Floats
from simstudy.core.streams import Rng
from simstudy.scenarios.generator import Background
from simstudy.scenarios.laws import Law, shaped, steady
from simstudy.scenarios.links import Curve, LinkShape, Strata
from simstudy.scenarios.processes import SCORES
from simstudy.scenarios.truths import Influence
from simstudy.support.errors import InputError


class Noise(Protocol):
    @property
    def sd(self) -> float: ...

    @property
    def whole(self) -> bool:
        """Whether `sd` is the outcome's whole SD given Z, so that a link must fit within it."""

    @property
    def skewed(self) -> bool | None:
        """Whether its median is away from 0, so that scaling it moves the median."""

    def beside(self, taken: Floats, shares: Floats) -> "Noise":
        """What is left of it beside a link that has this variance in each stratum."""

    def draw(self, rows: Background, rng: Rng) -> Floats: ...

    def at_scores(self) -> Floats | None:
        """As `Outcome.at_scores`."""


@dataclass(frozen=True)
class ShapedNoise:
    shape: str
    sd: float
    whole: bool

    @property
    def skewed(self) -> bool:
        return self.shape == "skewed"

    def beside(self, taken: Floats, shares: Floats) -> "ShapedNoise":
        return replace(self, sd=float(steady(np.sqrt(self.sd**2 - shares @ taken), 11)))

    def draw(self, rows: Background, rng: Rng) -> Floats:
        if not self.sd:
            return np.zeros((rows.units.sets, rows.units.n))
        noise = shaped(rows.units.noise_normals(rng), self.shape)
        return noise if self.sd == 1 else np.multiply(noise, self.sd, noise)

    def at_scores(self) -> Floats | None:
        return None if self.shape == "normal" else shaped(SCORES, self.shape)[None]


@dataclass(frozen=True)
class Stretch:
    """How much the drivers widen the noise. `norms` keep each stratum's variance."""

    shape: LinkShape
    rate: float
    norms: Floats

    def __call__(self, drivers: Floats, rows: Background) -> Floats:
        factors = self.shape(drivers).sum(axis=1)
        factors *= self.rate
        factors -= self.norms[rows.stratum]
        return np.exp(factors, factors)


@dataclass(frozen=True)
class Continuous:
    """With `cuts`, the sum is only a score, and the outcome is the number of cuts that it passes.

    `mend` says how to make room for a link that is too large. A two-valued driver's difference is
    the same at every spread, so it is `unspread`.
    """

    noise: Noise
    mend: str
    cuts: tuple[float, ...] = ()
    curves: tuple[Curve, ...] = ()
    stretch: Stretch | None = None
    unspread: bool = False

    def linked(
        self, link: LinkShape, effect: float, laws: Sequence[Law], strata: Strata
    ) -> tuple["Continuous", dict[Law, Influence]]:
        if link.spread:
            return self._stretched(link, effect, laws, strata)
        curves, taken, influences = {}, {}, {}
        for law in dict.fromkeys(laws):
            curves[law], values = Curve.of(link, effect, law, strata), link(law.points)
            taken[law] = curves[law].slopes ** 2 * law.variances(values)
            covariances = partial(_covariances, law, values, curves[law].slopes)
            influences[law] = Influence(True, True, covariances)
        total = sum((taken[law] for law in laws), np.zeros(len(strata.shares)))
        noise = self.noise
        if noise.whole:
            self._refuse_beyond_room(effect, sqrt(strata.shares @ total), len(laws))
            noise = noise.beside(total, strata.shares)
        outcome = replace(
            self,
            noise=noise,
            curves=tuple(curves[law] for law in laws if effect),
            unspread=laws[0].two_valued,
        )
        return outcome, influences

    def _stretched(
        self, link: LinkShape, effect: float, laws: Sequence[Law], strata: Strata
    ) -> tuple["Continuous", dict[Law, Influence]]:
        self._refuse_beyond_room(effect, abs(effect), 1)
        rate, zeros = effect / self.noise.sd, np.zeros(len(strata.shares))
        squares = {law: law.means(np.exp(2 * rate * link(law.points))) for law in set(laws)}
        norms = sum((np.log(squares[law]) / 2 for law in laws), zeros).round(12) + 0.0
        mean, median = (None, None) if self.cuts else (False, self.noise.skewed)
        influence = Influence(mean, median, lambda points: zeros)
        return replace(self, stretch=Stretch(link, rate, norms)), dict.fromkeys(laws, influence)

    def _refuse_beyond_room(self, effect: float, size: float, drivers: int) -> None:
        if size >= self.noise.sd * (1 - 1e-9):
            each = f" on each of {drivers} signals" if drivers > 1 else ""
            raise InputError(
                f"An effect of {effect:g}{each} leaves no room for noise: the outcome's whole SD "
                f"given Z is {self.noise.sd:.3g}. {self.mend}"
            )

    def draw(self, drivers: Floats, rows: Background, rng: Rng) -> Floats:
        y = self.noise.draw(rows, rng)
        if self.stretch is not None:
            y *= self.stretch(drivers, rows)
        if rows.spread is not None and self.unspread:
            y *= rows.spread
        for driver, curve in enumerate(self.curves):
            curve.add(y, drivers[:, driver], rows.stratum, rows.shares)
        if rows.spread is not None and not self.unspread:
            y *= rows.spread
        y += rows.level
        return count_true([y > cut for cut in self.cuts]) if self.cuts else y

    def at_scores(self, strata: Strata) -> Floats | None:
        return self.noise.at_scores()


def count_true(masks: Sequence[NDArray[np.bool_]]) -> Floats:
    return reduce(np.add, (mask.view(np.uint8) for mask in masks)).astype(float)


def _covariances(law: Law, values: Floats, slopes: Floats, points: Floats) -> Floats:
    return slopes * law.means(points * values)
