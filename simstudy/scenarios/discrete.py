"""Binary, ordinal and count outcomes, whose mean is a rising function of a line in the link."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import lgamma
from typing import Protocol

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.core.streams import Rng
from simstudy.scenarios.generator import Background
from simstudy.scenarios.laws import Law, steady
from simstudy.scenarios.links import Curve, LinkShape, Strata
from simstudy.scenarios.outcomes import count_true
from simstudy.scenarios.processes import SCORES, to_uniform
from simstudy.scenarios.truths import Influence
from simstudy.support.compiled import kernel
from simstudy.support.errors import InputError

USUAL_MEANS = (1.8, 3.2, 4.9)
_NUDGE = 1e-5  # for derivatives
_TYPICAL_LINES = 100
_TOGETHER = 64
_QUICK_POINTS, _MOST_POINTS = 20_000, 30_000_000


class Family(Protocol):
    """A type of outcome. Its means lie strictly between its `ends`."""

    @property
    def ends(self) -> tuple[float, float]: ...

    @property
    def usual_means(self) -> tuple[float, ...]: ...

    def mean(self, line: Floats) -> Floats: ...

    def line(self, mean: Floats) -> Floats:
        """The inverse of `mean`, or a first guess at it."""

    def beside(self, taken: Floats) -> "Family":
        """What is left of its own noise beside a link that has this variance in each stratum."""

    def draw(self, line: Floats, stratum: Integers, rng: Rng) -> Floats: ...

    def at(self, line: Floats, stratum: Integers, uniform: Floats) -> Floats:
        """The values that these uniform ones stand for, in their order or its reverse."""


@dataclass(frozen=True)
class Ratings:
    """Evenly spaced values with proportional odds, one step up for each of the `cuts`."""

    ends: tuple[float, float]
    cuts: tuple[float, ...] = (0.0,)
    usual_means: tuple[float, ...] = (0.2, 0.35, 0.5)

    @classmethod
    def up_to(cls, levels: int) -> "Ratings":
        """The values 1 to `levels`, which are equally likely in the middle group."""
        cuts = (round(float(np.log(k / (levels - k))), 12) for k in range(1, levels))
        return cls((1, levels), tuple(cuts), tuple(1 + (levels - 1) * s for s in (0.3, 0.5, 0.7)))

    def mean(self, line: Floats) -> Floats:
        steps = np.mean([_logistic(line - cut) for cut in self.cuts], axis=0)
        return self.ends[0] + (self.ends[1] - self.ends[0]) * steps

    def variance(self, line: Floats) -> Floats:
        chances = np.array([_logistic(line - cut) for cut in self.cuts])
        squares = np.tensordot(2 * np.arange(len(chances)) + 1, chances, 1)
        return (squares - chances.sum(axis=0) ** 2) * (np.ptp(self.ends) / len(chances)) ** 2

    def line(self, mean: Floats) -> Floats:
        return np.log((mean - self.ends[0]) / (self.ends[1] - mean))

    def beside(self, taken: Floats) -> "Ratings":
        return self

    def draw(self, line: Floats, stratum: Integers, rng: Rng) -> Floats:
        return self.at(line, stratum, rng.random(line.shape))

    def at(self, line: Floats, stratum: Integers, uniform: Floats) -> Floats:
        steps = count_true([uniform < _logistic(line - cut if cut else line) for cut in self.cuts])
        if self.ends == (0, len(self.cuts)):
            return steps
        return np.linspace(*self.ends, len(self.cuts) + 1)[steps.astype(np.int64)]


def _logistic(line: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(line / 2)


@dataclass(frozen=True)
class Counts:
    """Poisson, with a softplus mean: unlike the exponential, it has a variance under any signal."""

    ends = (0.0, 1e12)  # well short of where whole numbers lose their last digits
    usual_means = USUAL_MEANS

    def mean(self, line: Floats) -> Floats:
        return np.logaddexp(0, line)

    def line(self, mean: Floats) -> Floats:
        return mean + np.log(-np.expm1(-mean))

    def beside(self, taken: Floats) -> "Counts":
        return self

    def draw(self, line: Floats, stratum: Integers, rng: Rng) -> Floats:
        return rng.poisson(self.mean(line)).astype(float)

    def dispersion(self, stratum: Integers) -> Floats:
        """The variance beyond the mean, over the mean's square."""
        return np.zeros(1)

    def at(self, line: Floats, stratum: Integers, uniform: Floats) -> Floats:
        means, extra = self.mean(line), self.dispersion(stratum)
        extra = np.where(extra > 1e-6, extra, 0.0)
        log_none = -means
        if extra.any():
            np.divide(np.log1p(extra * means), -extra, out=log_none, where=extra > 0)
        arrays = np.broadcast_arrays(means, extra, np.exp(log_none), uniform)
        return _count_quantiles(*(a.flatten() for a in arrays)).reshape(arrays[0].shape)


@kernel
def _count_quantiles(means: Floats, extras: Floats, chances: Floats, left: Floats) -> Floats:
    """Of Poisson or negative binomial laws, by adding up chances from far down the lower tail.

    `chances` are those of 0, and `left` is uniform; both are overwritten. A few rows take each step
    together, which lets the loop use vector instructions.
    """
    counts = np.zeros(len(means))
    for i in range(len(means)):
        mean, extra = means[i], extras[i]
        k = np.floor(mean - 7 * np.sqrt(mean + extra * mean**2)) if mean > 49 else 0.0
        if k > 0:
            log_chance = k * np.log(mean / (1 + extra * mean)) - lgamma(k + 1)
            if extra:
                log_chance += lgamma(k + 1 / extra) - lgamma(1 / extra) + k * np.log(extra)
            log_chance -= np.log1p(extra * mean) / extra if extra else mean
            counts[i], chances[i] = k, np.exp(log_chance)
    for start in range(0, len(means), _TOGETHER):
        rising, stop = 1, min(start + _TOGETHER, len(means))
        while rising:
            rising = 0
            for i in range(np.uint64(start), np.uint64(stop)):
                k, mean, extra, chance = counts[i], means[i], extras[i], chances[i]
                left[i] -= chance
                rises = (left[i] > 0) & ((k < mean) | (chance > 1e-15))
                ratio = mean * (1 + extra * k) / ((1 + extra * mean) * (k + 1))
                counts[i], chances[i] = k + rises, rises * chance * ratio
                rising += rises
    return counts


# Each takes the setting `levels`.
FAMILIES: dict[str, Callable[[int], Family]] = {
    "binary": lambda levels: Ratings((0, 1)),
    "count": lambda levels: Counts(),
    "ordinal": Ratings.up_to,
}


def refuse_spread(outcome: str) -> InputError:
    return InputError(
        f"The spread of {outcome} outcomes follows their mean, so nothing else can change it. "
        "Use a continuous outcome."
    )


@dataclass(frozen=True)
class Discrete:
    """The link has its effect in the outcome's own units, and each stratum keeps its mean."""

    name: str
    family: Family
    means: Floats
    offsets: Floats | None = None
    curve: Curve | None = None

    def linked(
        self, link: LinkShape, effect: float, laws: Sequence[Law], strata: Strata
    ) -> tuple["Discrete", dict[Law, Influence]]:
        if link.spread:
            raise refuse_spread(self.name)
        if len(laws) > 1:
            raise InputError(
                f"Links do not add up in {self.name} outcomes, so they take one linked signal. "
                "Remove `linked`."
            )
        curve = Curve.of(link, effect, laws[0], strata)
        law, merged = _affordable(laws[0], strata.levels.size)
        shift = merged(link(laws[0].points)) - law.at_points(curve.centres)
        shift = shift * law.at_points(curve.slopes)
        with np.errstate(all="ignore"):
            offsets, gains, means = self._solved(shift, law, strata, link.opposed)
        slopes = steady(curve.slopes * gains, 10)
        outcome = replace(
            self,
            family=self.family.beside(law.variances(means.mean(axis=0))),
            offsets=offsets.round(10) + 0.0,
            curve=replace(curve, slopes=slopes),
        )
        moved = law.centred(means)
        logistic = self.name == "binary" and link.function is None and not np.ptp(slopes)
        ratios = {"log_odds_ratio": float(slopes[0])} if logistic else {}
        influence = Influence(True, None, lambda x: law.means(merged(x) * moved), False, ratios)
        return outcome, {laws[0]: influence}

    def _solved(
        self, shift: Floats, law: Law, strata: Strata, opposed: bool
    ) -> tuple[Floats, Floats, Floats]:
        """Offsets and gains that move the mean as far as `shift` would, and the resulting means.

        Newton's method, on each stratum's offset and on the logarithm of its gain.
        """
        size = partial(_link_size, law, strata, opposed)
        offsets, wanted = np.zeros(len(strata.shares)), size(shift)
        means, rise = self._mean_and_rise(strata.levels + 0 * law.points)
        rises = law.means(rise)
        gains = np.ones(len(rises)) / (strata.shares @ rises if strata.pooled else rises)
        near = 1e-11 * np.abs(wanted).max() + 1e-13 * np.abs(self.means).max()
        for _ in range(80):
            link = law.at_points(gains) * shift
            means, rise = self._mean_and_rise(strata.levels + law.at_points(offsets) + link)
            misfit, found = law.means(means) - self.means, size(means)
            if max(np.abs(misfit).max(), np.abs(found - wanted).max()) <= near:
                return offsets, gains, means
            # A steeper link moves the mean too, by `lean`, which the offset takes back.
            rises = np.maximum(law.means(rise), 1e-300)
            lean = law.means(rise * link) / rises
            steeper = size(means + _NUDGE * rise * (link - law.at_points(lean)))
            elasticity = np.clip((steeper / found - 1) / _NUDGE, 0.01, 4)
            step = np.where(wanted == 0, 0, np.clip(np.log(wanted / found) / elasticity, -0.5, 0.5))
            reach = 1 + np.abs(offsets) / 4
            offsets = offsets - np.clip(misfit / rises, -reach, reach) - np.expm1(step) * lean
            gains = gains * np.exp(step)
        raise InputError(
            f"This {self.name} outcome cannot hold so large a link of this shape at its means. "
            "Lower `effect`, which is in the outcome's units: for a risk, 0.1 is ten points."
        )

    def _mean_and_rise(self, line: Floats) -> tuple[Floats, Floats]:
        means = self.family.mean(line)
        return means, (self.family.mean(line + _NUDGE) - means) / _NUDGE

    def draw(self, drivers: Floats, rows: Background, rng: Rng) -> Floats:
        assert self.curve is not None and self.offsets is not None
        line = np.empty((rows.units.sets, rows.units.n))
        line[:] = rows.level + self.offsets[rows.stratum]
        self.curve.add(line, drivers[:, 0], rows.stratum, None)
        if rows.units.dependent:
            return self.family.at(line, rows.stratum, to_uniform(rows.units.noise_normals(rng)))
        return self.family.draw(line, rows.stratum, rng)

    def at_scores(self, strata: Strata) -> Floats:
        assert self.offsets is not None
        lines = strata.levels[:, 0] + self.offsets
        order = np.argsort(lines, axis=None)
        below = np.resize(strata.shares, lines.size)[order].cumsum() / len(lines)
        chosen = order[below.searchsorted((np.arange(_TYPICAL_LINES) + 0.5) / _TYPICAL_LINES), None]
        return self.family.at(lines.ravel()[chosen], chosen % len(self.offsets), to_uniform(SCORES))


def _link_size(law: Law, strata: Strata, opposed: bool, means: Floats) -> Floats:
    """How far the driver moves these means: in each stratum, or in all if they are pooled.

    Slopes that are `opposed` go by their covariances, since it is those that must cancel. Together
    they still have the size of the whole curve, which bends.
    """
    variances = law.variances(means.mean(axis=0) if means.ndim > 2 else means)
    if not (law.two_valued or opposed):
        return np.sqrt(strata.shares @ variances if strata.pooled else variances)
    centred = law.centred(law.points)
    covariances = law.means(centred * means)
    if strata.pooled:
        return strata.shares @ covariances
    slopes = covariances / (law.means(centred**2) + 1e-300)
    straight = strata.shares @ (slopes * covariances)
    bent = 1 if law.two_valued or not straight else np.sqrt(strata.shares @ variances / straight)
    return slopes * bent


def _affordable(law: Law, levels: int) -> tuple[Law, Callable[[Floats], Floats]]:
    """A fine law with neighbouring points merged, if there are many levels to pair them with."""
    count = len(law.points)
    if law.bounds is not None or law.two_valued:
        return law, np.asarray
    width = next((w for w in (1, 4, 10, 20, 50) if count * levels <= w * _QUICK_POINTS), 100)
    if count * levels > width * _MOST_POINTS:
        raise InputError(
            "There are too many groups to fit a link to such an outcome in each. Use fewer groups."
        )
    weights = law.weights.reshape(-1, width).sum(axis=1, keepdims=True)

    def merged(values: Floats) -> Floats:
        return (law.weights * values).reshape(-1, width).sum(axis=1, keepdims=True) / weights

    return Law(merged(law.points), weights), merged
