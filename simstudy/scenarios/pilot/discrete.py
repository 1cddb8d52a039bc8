"""Links to a pilot's binary or count outcome."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.scenarios.factory.outcomes import squash
from simstudy.scenarios.pilot.driver import Driver
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.links import Rng, Shape
from simstudy.support.errors import InputError

_LARGEST_COUNT_MEAN = 30


def outcome_kind(fit: Fit) -> str:
    """Whole numbers are counts if they are small and spread at least about as a Poisson's are."""
    y = fit.data.y
    if len(np.unique(y)) == 2:
        return "binary"
    whole = y.min() >= 0 and not (y % 1).any() and y.mean() <= _LARGEST_COUNT_MEAN
    dispersed = fit.variances[0] @ fit.pools.shares > 0.6 * y.mean()
    return "count" if whole and dispersed else "continuous"


@dataclass(frozen=True)
class DiscreteLink:
    """A binary outcome, or a count with the pilot's overdispersion (a negative binomial).

    The mean is a logistic or softplus function of each row's `base` and of the shape, with a
    pool's `slopes` and `offsets`, which give the link an SD of `effect` and keep each average.
    """

    kind: str
    ends: tuple[float, float]
    shape: Shape
    base: Floats
    slopes: Floats
    offsets: Floats
    dispersions: Floats
    shift: Floats

    @classmethod
    def of(cls, fit: Fit, driver: Driver, shape: Shape, effect: float) -> "DiscreteLink":
        kind, y, pools = outcome_kind(fit), fit.data.y, fit.pools
        low, gap = (y.min(), np.ptp(y)) if kind == "binary" else (0.0, 1.0)
        means = _inside(kind, (fit.outcome_means - low) / gap)
        base = (
            np.log(means / (1 - means)) if kind == "binary" else means + np.log(-np.expm1(-means))
        )
        slopes, offsets, shift = _solve(kind, _typical(base, fit), shape, effect / gap, driver)
        average, square = (pools.means(means[pools.donors] ** power) for power in (1, 2))
        link = driver.means(shift**2)
        noise = pools.means((y - means)[pools.donors] ** 2) * pools.sizes / (pools.sizes - 1)
        dispersions = np.maximum((noise - average - link) / (square + link), 1e-9)
        return cls(kind, (low, low + gap), shape, base, slopes, offsets, dispersions, shift * gap)

    def draw(self, driver: Floats, rows: Integers, pool: Integers, rng: Rng) -> Floats:
        line = self.base[rows] + self.offsets[pool] + self.slopes[pool] * self.shape(driver, pool)
        mean = squash(self.kind, line)
        if self.kind == "binary":
            return np.where(rng.random(mean.shape) < mean, self.ends[1], self.ends[0])
        dispersion = self.dispersions[pool]
        return rng.poisson(rng.gamma(1 / dispersion, mean * dispersion)).astype(float)


def _inside(kind: str, means: Floats) -> Floats:
    """A group with no event in the pilot is not taken to have none ever."""
    edge = 0.5 / len(means)
    return np.clip(means, edge, 1 - edge if kind == "binary" else None)


def _typical(base: Floats, fit: Fit, count: int = 32) -> Floats:
    """Evenly likely values of `base` in each donor's pool, as (count, 1, donors)."""
    of_row = fit.pools.of_row
    sizes, ordered = np.bincount(of_row), base[np.lexsort((base, of_row))]
    places = (np.arange(count)[:, None] + 0.5) / count * sizes + sizes.cumsum() - sizes
    typical = ordered[places.astype(np.int64)]
    return typical[: count if np.ptp(typical, axis=0).any() else 1, None, fit.pools.of_donor]


def _solve(
    kind: str, base: Floats, shape: Shape, effect: float, driver: Driver
) -> tuple[Floats, Floats, Floats]:
    """The slopes, the offsets and the shift, by Newton steps on the offsets and on log(slope).

    Pools share one slope, so that a rare event is not asked to move as far as a common one. Only
    slopes that must cancel are sized pool by pool.
    """
    curve, shares = shape(driver.points, driver.pools.of_donor), driver.pools.shares
    slopes, offsets = np.full(len(shares), float(effect)), np.zeros(len(shares))
    if not effect:
        return slopes, offsets, 0 * curve

    def sizes(shift: Floats) -> Floats:
        squares = driver.means(shift**2)
        return np.sqrt(squares if shape.slopes.min() < 0 else shares @ squares)

    goal, wanted = squash(kind, base).mean(axis=0), sizes(effect * curve)
    for _ in range(100):
        line = base + (driver.spread_over(offsets) + driver.spread_over(slopes) * curve)
        mean = squash(kind, line)
        shift = mean.mean(axis=0) - goal
        misfit = driver.means(shift)
        shift -= driver.spread_over(misfit)
        size = sizes(shift)
        if max(np.abs(misfit).max(), np.abs(size - wanted).max()) < 1e-6 * abs(effect):
            return slopes, offsets, shift
        rise = mean * (1 - mean) if kind == "binary" else -np.expm1(-mean)
        offsets -= np.clip(misfit / np.maximum(driver.means(rise.mean(axis=0)), 1e-12), -1, 1)
        slopes *= np.minimum(2, wanted / np.maximum(size, 1e-100))
    raise InputError(
        f"The pilot's {kind} outcome cannot hold so large a link of this shape. Lower `effect`."
    )
