"""A pilot's outcome, as an ingredient of the generator."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.scenarios.discrete import Counts, Discrete, Family, Ratings
from simstudy.scenarios.generator import Background, Outcome
from simstudy.scenarios.laws import shaped
from simstudy.scenarios.outcomes import Continuous
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.ingredients import typical
from simstudy.scenarios.processes import SCORES
from simstudy.scenarios.units import Rng
from simstudy.support.errors import InputError

_LARGEST_COUNT_MEAN = 30


def fitted_outcome(fit: Fit, noise: str | None) -> tuple[Outcome, Floats]:
    """The outcome, and its level at each row of the pilot."""
    kind, y, pools = _outcome_type(fit), fit.data.y, fit.pools
    if kind == "continuous":
        borrowed = BorrowedNoise(fit, noise, float(fit.sds[0]), np.ones(len(pools.sizes)))
        levels = fit.trend[0] + pools.means(fit.stock[0])[pools.of_row]
        return Continuous(borrowed, "Lower `effect`."), levels
    if noise is not None:
        raise InputError(f"The pilot's {kind} outcome has its own noise. Remove `noise`.")
    # A group with no event in the pilot is not taken to have none ever.
    family: Family
    if kind == "binary":
        family, edge = Ratings((y.min(), y.max())), np.ptp(y) * 0.5 / len(y)
        means = np.clip(fit.outcome_means, y.min() + edge, y.max() - edge)
    else:
        means = np.maximum(fit.outcome_means, 0.5 / len(y))
        family = OverdispersedCounts.of(fit, means)
    levels = family.line(means)
    return Discrete(kind, family, family.mean(typical(levels, fit)).mean(axis=0)), levels


def _outcome_type(fit: Fit) -> str:
    """Whole numbers are counts if they are small and spread at least about as a Poisson's are."""
    y = fit.data.y
    if len(np.unique(y)) == 2:
        return "binary"
    whole = y.min() >= 0 and not (y % 1).any() and y.mean() <= _LARGEST_COUNT_MEAN
    return "count" if whole and fit.sds[0] ** 2 > 0.6 * y.mean() else "continuous"


@dataclass(frozen=True)
class BorrowedNoise:
    """The outcome's residuals, from donors of their own, so that no link survives.

    `room` shrinks them beside a link, so that each pool keeps its spread. With a `shape`, only
    each pool's SD is the pilot's.
    """

    fit: Fit
    shape: str | None
    sd: float
    room: Floats
    whole = True

    @property
    def skewed(self) -> bool | None:
        return None if self.shape is None else self.shape == "skewed"

    def beside(self, taken: Floats, shares: Floats) -> "BorrowedNoise":
        floor = (1 - shares @ taken / self.sd**2) / 4
        left = 1 - taken / np.maximum(self.fit.variances[0], 1e-200)
        return replace(self, room=np.sqrt(np.maximum(left, floor)))

    def draw(self, rows: Background, rng: Rng) -> Floats:
        fit, pool = self.fit, rows.stratum
        if self.shape is not None:
            sds = self.room * np.sqrt(fit.variances[0])
            return sds[pool] * shaped(rows.units.noise_normals(rng), self.shape)
        if rows.units.dependent:
            donors = fit.pools.ranked(fit.stock[0], pool, rows.units.noise_normals(rng))
        else:
            donors = fit.pools.pick(pool, rows.units.sets, rng)
        noise = fit.pools.centred(fit.stock[0])[donors]
        noise += fit.blur[0][pool] * rows.units.noise_normals(rng)
        noise *= self.room[pool]
        return noise

    def at_scores(self) -> Floats | None:
        return self.fit.at_scores(0) if self.shape is None else shaped(SCORES, self.shape)[None]


@dataclass(frozen=True)
class OverdispersedCounts(Counts):
    """Negative binomial, by each pool's `excess` over a Poisson's variance and mean `square`."""

    excess: Floats
    square: Floats

    @classmethod
    def of(cls, fit: Fit, means: Floats) -> "OverdispersedCounts":
        pools = fit.pools
        average, square = (pools.means(means[pools.donors] ** power) for power in (1, 2))
        noise = pools.means((fit.data.y - means)[pools.donors] ** 2)
        return cls(noise * pools.sizes / (pools.sizes - 1) - average, square)

    def beside(self, taken: Floats) -> "OverdispersedCounts":
        return OverdispersedCounts(self.excess - taken, self.square + taken)

    def dispersion(self, stratum: Integers) -> Floats:
        return np.maximum(self.excess / self.square, 1e-9)[stratum]

    def draw(self, line: Floats, stratum: Integers, rng: Rng) -> Floats:
        dispersion = self.dispersion(stratum)
        return rng.poisson(rng.gamma(1 / dispersion, self.mean(line) * dispersion)).astype(float)
