"""A pilot's outcome, as an ingredient of the generator."""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
from scipy.special import expit, logit

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.streams import Rng
from simstudy.scenarios.discrete import Counts, Discrete, Family, Ratings
from simstudy.scenarios.generator import Outcome
from simstudy.scenarios.outcomes import Continuous
from simstudy.scenarios.pilot.borrowed_noise import BorrowedNoise
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.ingredients import typical
from simstudy.scenarios.pilot.residuals import given_z
from simstudy.support.errors import InputError

_LARGEST_COUNT_MEAN = 30
_MOST_STEPS = 10  # of a rating, as from 0 to 10
_THIN_TAIL = 0.02  # the most rows that a count has at its largest value
_LINES = np.linspace(-30, 30, 1201)


def outcome_type(data: Data, unlinked: Floats, asked: str | None, notes: list[str]) -> str:
    """A few evenly spaced values are ratings, unless they start at 0 and thin out as counts do.

    Whole numbers are counts if they are small and spread at least about as a Poisson's are.
    """
    y, outcome = data.y, data.layout.outcome
    values, tallies = np.unique(y, return_counts=True)
    suits = {
        "binary": len(values) == 2,
        "ordinal": 1 < len(_steps(y)) <= (2 * _MOST_STEPS if asked else _MOST_STEPS),
        "count": y.min() >= 0 and not (y % 1).any() and not outcome.categorical,
        "continuous": not outcome.categorical,
    }
    if asked and not suits[asked]:
        raise InputError(f"The values of {outcome.name!r} are not {asked}. Remove `outcome`.")
    if asked or suits["binary"] or outcome.categorical:
        return asked or ("binary" if suits["binary"] else "ordinal")
    small = suits["count"] and y.mean() <= _LARGEST_COUNT_MEAN
    counts = small and given_z(data, unlinked)[0].var() > 0.6 * y.mean()
    thins_out = y.min() == 0 and tallies[-1] <= max(2, _THIN_TAIL * data.n)
    if not suits["ordinal"]:
        return "count" if counts else "continuous"
    kind, other = ("count", "ordinal") if counts and thins_out else ("ordinal", "count")
    if counts and y.min() == 0:
        what = "a count" if kind == "count" else f"a rating from 0 to {y.max():g}"
        notes.append(f'{outcome.name!r} is taken for {what}. If it is not, set outcome="{other}".')
    return kind


def _steps(y: Floats) -> Floats:
    """The places between the values of an evenly spaced scale; none if there is no short one."""
    values = np.unique(y)
    gap = np.diff(values).min()
    places = (values - values[0]) / gap
    even = places[-1] < 100 and np.allclose(places, places.round())
    return values[0] + gap * (np.arange(round(places[-1]) if even else 0) + 0.5)


def fitted_outcome(fit: Fit, kind: str, noise: BorrowedNoise) -> tuple[Outcome, Floats]:
    """The outcome, and its level at each row of the pilot. Only a continuous one adds `noise`."""
    y, pools = fit.data.y, fit.pools
    if kind == "continuous":
        levels = fit.trend[0] + fit.centres[0][pools.of_row]
        return Continuous(noise, "Lower `effect`."), levels
    if noise.shape is not None:
        raise InputError(f"The pilot's {kind} outcome has its own noise. Remove `noise`.")
    # A group with no event in the pilot is not taken to have none ever.
    family: Family
    if kind == "count":
        means = np.maximum(_without_chance(fit.outcome_means, fit), 0.5 / len(y))
        family = OverdispersedCounts.of(fit, means)
        levels = family.line(means)
    else:
        edge = np.ptp(y) * 0.5 / len(y)
        inside = y.min() + edge, y.max() - edge
        means = _without_chance(fit.outcome_means, fit).clip(*inside)
        family = Ratings((y.min(), y.max()))
        if kind == "ordinal":
            family = _with_cuts(family, y, _without_chance(y - fit.noise, fit).clip(*inside))
        levels = _lines(family, means) if kind == "ordinal" else family.line(means)
    return Discrete(kind, family, family.mean(typical(levels, fit)).mean(axis=0)), levels


def _without_chance(means: Floats, fit: Fit) -> Floats:
    """A balanced design's means, drawn together until they have lost the spread that is noise.

    A discrete outcome's noise follows its mean: a pair that agreed by chance would always agree.
    """
    if not any(fit.placed):
        return means
    lean, variance = means - means.mean(), fit.noise @ fit.noise / (len(means) - fit.spent)
    chance = float((fit.spent - 1) * variance / (lean @ lean + 1e-300))
    return means.mean() + lean * sqrt(max(1 - chance, 0))


def _with_cuts(ratings: Ratings, y: Floats, means: Floats) -> Ratings:
    """Cuts at which rows with these `means` have each rating as often as the pilot has it."""
    above = (y > _steps(y)[:, None]).mean(axis=1)
    means, cuts = np.quantile(means, (np.arange(200) + 0.5) / 200), -logit(above)
    for _ in range(40):
        lines = _lines(replace(ratings, cuts=tuple(cuts)), means)
        cuts = np.sort(cuts + logit(expit(lines - cuts[:, None]).mean(axis=1)) - logit(above))
        cuts = (cuts - cuts.mean()).clip(-20, 20)
    return replace(ratings, cuts=tuple(cuts.round(8).tolist()))


def _lines(ratings: Ratings, means: Floats) -> Floats:
    return np.interp(means, ratings.mean(_LINES), _LINES)


@dataclass(frozen=True)
class OverdispersedCounts(Counts):
    """Negative binomial, by each pool's `excess` over a Poisson's variance, per squared mean."""

    excess: Floats

    @classmethod
    def of(cls, fit: Fit, means: Floats) -> "OverdispersedCounts":
        pools, noise = fit.pools, fit.noise[fit.pools.donors]
        # The small units of a balanced design share a pool, but each has a mean of its own.
        rows, spent = (fit.data.n, fit.spent) if any(fit.placed) else (pools.sizes, 1)
        variances = pools.means(noise**2) * rows / (rows - spent)
        squares = pools.means(np.maximum(fit.data.y - fit.noise, means.min())[pools.donors] ** 2)
        return cls(np.maximum((variances - pools.means(means[pools.donors])) / squares, 1e-9))

    def dispersion(self, stratum: Integers) -> Floats:
        return self.excess[stratum]

    def draw(self, line: Floats, stratum: Integers, rng: Rng) -> Floats:
        dispersion = self.dispersion(stratum)
        return rng.poisson(rng.gamma(1 / dispersion, self.mean(line) * dispersion)).astype(float)
