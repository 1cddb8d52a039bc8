"""Confounders that are made up: groups, continuous covariates and further factors.

They add up to one index for the signals, which each signal follows by its own loading, and to one
for the outcome.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import exp, sin, sqrt
from typing import Any, Literal

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.core.normals import normals
from simstudy.core.shares import rows_for_two_each, sizes_by_share
from simstudy.core.streams import Rng, stream
from simstudy.scenarios.generator import Background
from simstudy.scenarios.units import Units, mixed_order

Indices = tuple[Floats, Floats, Floats]  # Z as (sets, columns, n); the signals'; the outcome's
_FINEST_STEP = 0.0099


def _smooth(z: Floats) -> Floats:
    return np.sin(2 * z) / sqrt((1 - exp(-8)) / 2)


# What a standard normal covariate adds to the indices. Each has mean 0 and SD 1.
_COVARIATE_SHAPES: dict[str, Any] = {
    "linear": np.asarray,
    "smooth": _smooth,
    "step": np.sign,
    "spread": np.asarray,
}
CovariateShape: Any = Literal[tuple(_COVARIATE_SHAPES)]


@dataclass(frozen=True)
class Covariates:
    """Normal covariates. Their sum times `weight` is both indices; the last `omitted` hide."""

    count: int
    shape: str = "linear"
    omitted: int = 0
    weight: float = 1.0

    @property
    def kept(self) -> int:
        return self.count - self.omitted

    @property
    def hidden(self) -> tuple[float, float]:
        """Given those kept: the variance of the signals' index, and the indices' covariance."""
        return self.omitted * self.weight**2, self.omitted * self.weight**2

    def draw(self, sets: int, n: int, rng: Rng) -> Indices:
        z = normals(rng, sets, self.count, n)
        terms = _COVARIATE_SHAPES[self.shape](z)
        index = terms.sum(axis=1) if self.count > 1 else terms[:, 0]
        index = index if self.weight == 1 else index * self.weight
        return z, index, index

    def spread(self, kept: Floats) -> Floats | None:
        if self.shape != "spread":
            return None
        return np.exp(kept.sum(axis=1) / (2 * sqrt(self.kept)) - 0.25)


class Waves(Covariates):
    """The signals follow h = sin(z1) cos(z2), added up over pairs, and the outcome its square."""

    @property
    def hidden(self) -> tuple[float, float]:
        sine_square, cosine_square, cosine_mean = 0.5 - sin(4) / 8, 0.5 + sin(4) / 8, sin(2) / 2
        firsts = range(0, self.count, 2)
        whole = sum(cosine_square if i + 1 < self.count else 1 for i in firsts if i >= self.kept)
        split = cosine_square - cosine_mean**2 if self.omitted and self.kept % 2 else 0
        # h is symmetric about 0, so its hidden part has no average covariance with its square.
        return sine_square * (whole + split) / len(firsts), 0.0

    def draw(self, sets: int, n: int, rng: Rng) -> Indices:
        z = rng.uniform(-2, 2, (sets, self.count, n))
        waves = np.sin(z[:, ::2])
        waves[:, : self.count // 2] *= np.cos(z[:, 1::2])
        h = waves.sum(axis=1) / sqrt(waves.shape[1])
        return z, h, h**2


class BentFirst(Covariates):
    """The first covariate acts along two different curves, and the others along lines."""

    def draw(self, sets: int, n: int, rng: Rng) -> Indices:
        z = normals(rng, sets, self.count, n)
        first, others = z[:, 0], z[:, 1:].sum(axis=1)
        return z, np.exp(first) + others, np.log1p(np.abs(first)) + others


@dataclass(frozen=True)
class Groups:
    """By group: the share of rows, the signals' index, the outcome's level, and the spread."""

    shares: Floats
    places: Floats
    levels: Floats
    spreads: Floats | None
    random: bool
    recorded: bool

    def draw(self, units: Units, rng: Rng) -> tuple[Integers, Floats]:
        """Each row's group, as (1 or sets, n); and the shares that hold on average.

        Independent rows come in order of group. Others have their groups mixed.
        """
        codes, sets, n = np.arange(len(self.shares)), units.sets, units.n
        if not self.random:
            sizes = sizes_by_share(self.shares, n)
            order = mixed_order(n) if units.dependent else slice(None)
            return codes.repeat(sizes)[None, order], sizes / n
        if units.dependent:
            return rng.choice(codes, (sets, n), p=self.shares), self.shares
        sizes = rng.multinomial(n, self.shares, sets)
        return np.tile(codes, sets).repeat(sizes.ravel()).reshape(sets, n), self.shares


@dataclass(frozen=True)
class MadeUpConfounders:
    """`unit` is how far the outcome's level follows its index."""

    groups: Groups
    covariates: Covariates
    factors: tuple[int, ...]
    loadings: Floats
    unit: float

    @property
    def min_rows(self) -> int:
        spent = self.covariates.kept + sum(levels - 1 for levels in self.factors)
        return rows_for_two_each(self.groups.shares) + spent

    def draw(self, units: Units, rng: Rng) -> Background:
        groups = self.groups
        group, shares = groups.draw(units, rng)
        z, index, level = group[:, None].astype(float), groups.places[group], groups.levels[group]
        spread = None
        if groups.spreads is not None:
            spread = (groups.spreads / sqrt(shares @ groups.spreads**2))[group]
        if self.covariates.count or self.factors:
            more, signals, outcome = _beside(
                self.covariates, self.factors, units.sets, units.n, rng
            )
            z = (
                np.hstack([z.repeat(len(more) // len(z), axis=0), more])
                if groups.recorded
                else more
            )
            outcome = outcome if self.unit == 1 else self.unit * outcome
            index = signals + index if groups.places.any() else signals
            level = outcome + level if groups.levels.any() else outcome
            if (own := self.covariates.spread(more[:, : self.covariates.kept])) is not None:
                spread = own if spread is None else own * spread
        elif not groups.recorded:
            z = z[:, :0]
        plain = self.loadings.tolist() == [1]
        signal_means = index[:, None] if plain else self.loadings[:, None] * index[:, None]
        return Background(units, z, group, signal_means, level, spread, shares)

    def typical(self, count: int, of_signals: bool) -> tuple[Floats, Floats]:
        """The signals' index and the outcome's level at evenly likely Z, as (count, 1, groups).

        They are spread evenly along the first if `of_signals`, and otherwise along the second.
        """
        signals = outcome = np.zeros((1, 1, 1))
        if count > 1 and (self.covariates.count or self.factors):
            signals, outcome = _typical(self.covariates, self.factors, count, of_signals)
        return signals + self.groups.places, self.unit * outcome + self.groups.levels


class BaselineZ(MadeUpConfounders):
    """Z that moves no signal, so that straight covariates give the outcome's level in one pass."""

    def draw(self, units: Units, rng: Rng) -> Background:
        groups, covariates = self.groups, self.covariates
        if groups.recorded or self.factors or not covariates.count or covariates.shape != "linear":
            return super().draw(units, rng)
        z = normals(rng, units.sets, covariates.count, units.n)
        level = np.full(covariates.count, covariates.weight * self.unit) @ z
        level += groups.levels
        return Background(units, z, np.zeros((1, units.n), np.int64), z[:, :0], level)


def _beside(
    covariates: Covariates, factors: tuple[int, ...], sets: int, n: int, rng: Rng
) -> Indices:
    """The confounders that stand beside the groups: the covariates that are kept, then factors."""
    z, signals, outcome = np.empty((sets, 0, n)), np.zeros(1), np.zeros(1)
    if covariates.count:
        z, signals, outcome = covariates.draw(sets, n, rng)
        z = z[:, : covariates.kept]
    if not factors:
        return z, signals, outcome
    levels = np.array(factors)[:, None]
    codes = np.floor(rng.random((sets, len(factors), n)) * levels)
    index = _steps(codes, levels, len(factors)).sum(axis=1)
    return np.hstack([z, codes]), signals + index, outcome + index


def _steps(codes: Any, levels: Any, factors: int) -> Floats:
    """What a factor's levels add to the indices. Over all factors, that has mean 0 and SD 1."""
    return (codes - (levels - 1) / 2) / np.sqrt((levels**2 - 1) / 12 * factors)


@lru_cache(maxsize=32)
def index_law(covariates: Covariates, factors: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Points and chances of the index of plain covariates and factors, far into its tails.

    The terms are added one at a time, and sums that lie close together are merged.
    """
    z = np.linspace(-11, 11, 1100)
    density = np.exp(-(z**2) / 2)
    curve, count = _COVARIATE_SHAPES[covariates.shape], covariates.count
    terms = [(covariates.weight * curve(z), density)] * count
    if count and curve is np.asarray:  # a sum of normal values is normal
        terms = [(covariates.weight * sqrt(count) * z, density)]
    terms += [(_steps(np.arange(k), k, len(factors)), np.ones(k)) for k in factors]
    points: Floats = np.zeros(1)
    chances: Any = np.ones(1)
    for values, weights in terms:
        sums = np.add.outer(points, values).ravel()
        each = np.outer(chances, weights / weights.sum()).ravel()
        bins = ((sums - sums.min()) / _FINEST_STEP).astype(np.int64)
        chances, totals = np.bincount(bins, each), np.bincount(bins, each * sums)
        kept = chances > 1e-30
        points, chances = totals[kept] / chances[kept], chances[kept]
    return points, chances


@lru_cache(maxsize=32)
def _typical(
    covariates: Covariates, factors: tuple[int, ...], count: int, of_signals: bool
) -> Floats:
    """Quantiles of a large fixed sample, stretched to give them the sample's mean and SD."""
    rows = count * max(16, 2**22 // max(4, covariates.count + len(factors)) // count)
    sample = np.vstack(_beside(covariates, factors, 1, rows, stream("typical"))[1:])
    step = rows // count
    chosen = sample[:, np.argsort(sample[0 if of_signals else 1])[step // 2 :: step]]
    chosen -= chosen.mean(axis=1, keepdims=True)
    chosen *= (sample.std(axis=1) / chosen.std(axis=1))[:, None]
    return (chosen + sample.mean(axis=1, keepdims=True))[..., None, None]
