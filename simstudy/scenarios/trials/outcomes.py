"""A trial's discrete outcome, solved from what is said of the control arm."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import log, sqrt
from typing import Any

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.core.streams import Rng, random_words
from simstudy.scenarios.discrete import Counts, Discrete, Ratings
from simstudy.scenarios.laws import Law, steady
from simstudy.scenarios.links import Curve, LinkShape, Strata
from simstudy.scenarios.truths import Influence
from simstudy.support.compiled import kernel
from simstudy.support.errors import InputError

_WORST_GUESS = 5.0  # of `Family.line`
_STEEPEST = 16.0
_SMALL_MEAN = 100  # below which counting up from 0 is the quickest way to draw


class Events(Ratings):
    """0 or 1, drawn from 32 random bits a row in half the time that ratings take."""

    def draw(self, line: Floats, stratum: Integers, rng: Rng) -> Floats:
        words = random_words(rng, 1, line.size)[0]
        odds = np.exp(line).reshape(-1)
        _decide(odds, words)
        return odds.reshape(line.shape)


@kernel
def _decide(odds: Floats, words: Any) -> None:
    for i in range(len(odds)):
        uniform = (words[i] + 0.5) * 2.0**-32
        odds[i] = uniform < (1 - uniform) * odds[i]


@dataclass(frozen=True)
class Rates(Counts):
    """Counts whose mean is the exponential of the line; negative binomial with an `extra`."""

    extra: float = 0.0

    def mean(self, line: Floats) -> Floats:
        return np.exp(line)

    def variance(self, line: Floats) -> Floats:
        return np.exp(line) + self.extra * np.exp(2 * line)

    def line(self, mean: Floats) -> Floats:
        return np.log(mean)

    def dispersion(self, stratum: Integers) -> Floats:
        return np.full(1, self.extra)

    def draw(self, line: Floats, stratum: Integers, rng: Rng) -> Floats:
        if line.max() < log(_SMALL_MEAN):
            return self.at(line, stratum, rng.random(line.shape))
        frailty = rng.gamma(1 / self.extra, self.extra, line.shape) if self.extra else 1
        return rng.poisson(self.mean(line) * frailty).astype(float)


@dataclass(frozen=True)
class Shifted(Discrete):
    """Treatment moves every row's line by the effect, and each group's mean by its `rises`."""

    rises: Floats = field(kw_only=True)
    ratios: Mapping[str, float] = field(kw_only=True)

    def linked(
        self, link: LinkShape, effect: float, laws: Sequence[Law], strata: Strata
    ) -> tuple[Discrete, dict[Law, Influence]]:
        law, zeros = laws[0], np.zeros(len(strata.shares))
        moved = law.centred(law.points) * self.rises
        influence = Influence(True, None, lambda x: law.means(x * moved), False, self.ratios)
        curve = Curve(link, zeros, zeros + effect, None)
        return Discrete(self.name, self.family, self.means, zeros, curve), {law: influence}


@dataclass(frozen=True)
class ControlArm:
    """A discrete outcome with these `means` in groups with these `shares`.

    The index of the covariates and factors takes the values `index` with these `chances`.
    """

    family: Ratings | Rates
    means: Floats
    shares: Floats
    index: Floats
    chances: Floats

    def levels(self, weight: float) -> Floats:
        """Each group's line where the index is 0, if the line follows it by `weight`."""
        distinct, positions = np.unique(self.means, return_inverse=True)
        lines = weight * self.index[:, None]
        return np.array([self.shift_to(mean, lines, np.ones(1)) for mean in distinct])[positions]

    def lines(self, weight: float) -> Floats:
        return self.levels(weight) + weight * self.index[:, None]

    def means_at(self, lines: Floats) -> Floats:
        return self.chances @ self.family.mean(lines)

    def shift_to(self, mean: float, lines: Floats, shares: Floats) -> float:
        """What must be added to these (values, groups) lines for the outcome to have this mean."""
        guess = self.family.line(np.array([mean])).item()
        low, high = guess - lines.max() - _WORST_GUESS, guess - lines.min() + _WORST_GUESS
        return _root(lambda shift: float(self.means_at(lines + shift) @ shares) - mean, low, high)

    def variances(self, weight: float) -> tuple[float, float]:
        """Within a group: the variance that the index explains, and the rest."""
        lines = self.lines(weight)
        parts = (self.family.mean(lines) - self.means) ** 2, self.family.variance(lines)
        explained, rest = (float(self.chances @ part @ self.shares) for part in parts)
        return explained, rest

    def weight(self, r2: float, sd: float | None) -> float:
        """That at which the index explains the share `r2` of the variance, or of `sd` squared."""

        def excess(weight: float) -> float:
            explained, rest = self.variances(weight)
            return explained / (sd**2 if sd else explained + rest) - r2

        if r2 and excess(_STEEPEST) < 0:
            raise InputError("Z cannot explain so much of an outcome of this type. Lower `r2`.")
        return _root(excess, 0, _STEEPEST) if r2 else 0.0

    def with_sd(self, sd: float, weight: float) -> Rates:
        """Counts that vary this much within a group."""
        explained, mean = self.variances(weight)
        if (excess := sd**2 - explained - mean) < -1e-3 * mean:
            raise InputError(
                f"Counts with a mean of {mean:.3g} vary at least as a Poisson's do, which needs an "
                f"SD of {sqrt(mean / (1 - explained / sd**2)):.4g} here. Raise `sd`, or remove it."
            )
        extra = max(excess, 0) / (explained + self.shares @ self.means**2)
        return Rates(float(steady(np.array(extra), 8)))


def _root(excess: Callable[[float], float], low: float, high: float) -> float:
    """Rounded, so that another processor's last bits do not make it another scenario."""
    from scipy.optimize import brentq

    return round(brentq(excess, low, high, xtol=1e-14, maxiter=2000), 11) + 0.0
