"""One test of all levels at once: the statistic of ANOVA, or of the chi-square test for a table.

It is the sum of squared products of two sides, with Z taken out of both. A side is one variable,
or an indicator for each level. The law is fitted to three cumulants, which take the sides to be
independent given Z and let Z set the spread and skew of each.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from simstudy.core.data import Data, Floats
from simstudy.learners.adaptive import ZFit, group_means_suffice, regress_on_z
from simstudy.methods.omnibus.probes import LEVEL, outcome_scores
from simstudy.methods.omnibus.ranks import rank_cells
from simstudy.methods.omnibus.residuals import level_scores
from simstudy.methods.variance import phased_in

_TINY = 1e-12
_FEWEST_FREE = 3
# A level counts half if its rows are this many times the other side's excess kurtosis, as with
# half an expected event. One event in a rare level would otherwise outweigh all other levels.
_HALF_WEIGHT = 0.5
# Of a variable's mean variance: a fitted variance below this is mostly the fit's own error.
_LEAST_SPREAD = 0.2
# The skew of one squared normal is 2.8. Beyond this a few rows decide, and no smooth law fits.
_LUMPY_SKEW = 2.5
# Tied values can fit the levels perfectly by chance, so their law must reach beyond a perfect fit.
_FURTHER_IF_TIED = 4
_FEW_DISTINCT = 2 / 3  # of the rows: values count as tied, as ranks do, if no more are distinct


class Joint(NamedTuple):
    """`trust` falls from 1 to 0 as the data grow too sparse for the law behind `pvalue`."""

    pvalue: float = 1.0
    trust: float = 0.0


@dataclass(frozen=True)
class _Given:
    """How Z is taken out. Each row stands for `counts` rows, and `free` are left in all.

    A row's residual keeps the share `kept` of its variance.
    """

    without_z: Callable[[Floats], Floats]
    counts: Floats
    kept: Floats
    free: int
    least_spread: float = 0.0

    def mean(self, values: Floats) -> Floats:
        """Each row's, given Z."""
        return values - self.without_z(np.atleast_2d(values)).reshape(values.shape)

    def variance(self, squares: Floats) -> Floats:
        """Each row's, given Z, from the squares of residuals."""
        fitted = self.mean(squares / np.maximum(self.kept, _TINY**0.5))
        return np.maximum(fitted, self.least_spread * fitted.mean())


@dataclass(frozen=True)
class _Side:
    """`values` are residuals, as (parts, n)."""

    values: Floats
    given: _Given

    @classmethod
    def of(cls, raw: Floats, residuals: Floats, given: _Given) -> "_Side":
        """Without the parts that Z determines. A level is scaled by its rows, as in ANOVA."""
        sizes = residuals**2 @ given.counts
        scales = raw @ given.counts if len(raw) > 1 else sizes
        varies = sizes > _TINY * scales
        return cls(residuals[varies] / np.sqrt(scales[varies, None]), given)

    @cached_property
    def squares(self) -> Floats:
        return self.values**2

    @cached_property
    def sizes(self) -> Floats:
        return self.squares @ self.given.counts

    @cached_property
    def lengths(self) -> Floats:
        """Each row's squared length."""
        return self.squares.sum(axis=0)

    @cached_property
    def variance(self) -> Floats:
        return self.given.variance(self.lengths)

    @cached_property
    def rows(self) -> Floats:
        """How many rows carry each part: those of a rare level, or a third of all if normal."""
        return self.sizes**2 / (self.squares**2 @ self.given.counts)

    def gram(self, weights: Floats | float = 1.0) -> Floats:
        return (self.values * (self.given.counts * weights)) @ self.values.T

    def shrunk(self, other: "_Side") -> "_Side":
        """Each part in its standard errors, and less where its total is far from normal."""
        if len(self.values) == 1:
            return self
        counts = self.given.counts
        kurtosis = max(np.mean(counts.sum() / other.rows) - 3, 0)
        weights = self.rows / (self.rows + _HALF_WEIGHT * kurtosis)
        spreads = self.squares @ (counts * other.variance) / self.sizes
        weights /= np.maximum(spreads / spreads.max(), _LEAST_SPREAD)
        return replace(self, values=self.values * np.sqrt(weights)[:, None])

    def beyond_normal(self, terms: float) -> Floats:
        """How far each row's squared and cubed `lengths` exceed those of so many normal terms."""
        mean, kept = np.maximum(self.given.mean(self.lengths), 0), self.given.kept
        # Beside their own variance, a few normal residuals have shorter tails than many.
        second = mean**2 * (1 + 2 / terms) * kept / (2 - kept)
        third = second * mean * (1 + 4 / terms) * kept / (4 - 3 * kept)
        return np.array([self.lengths**2 - second, self.lengths**3 - third])


def joint_tests(data: Data, x: Floats, y: Floats) -> tuple[Joint, Joint]:
    """On the values and on ranks, for the (parts, n) sides of independent rows.

    Only Z and the counts are read from `data`. The side with fewer parts acts as the outcome.
    """
    x, y = (x, y) if len(x) >= len(y) else (y, x)
    distinct = len(np.unique(y))
    has_ranks = distinct > 2
    prepare = _in_groups if group_means_suffice(data.layout, data.total) else _regressed
    sides = prepare(data, x, y, has_ranks)
    if not sides:
        return Joint(), Joint()
    on_values = _test(sides[0], sides[1], tied=distinct <= _FEW_DISTINCT * data.total)
    return on_values, _test(sides[0], sides[2], tied=True) if has_ranks else on_values


def _in_groups(data: Data, x: Floats, y: Floats, has_ranks: bool) -> list[_Side]:
    """The levels, the outcome, and any ranks of it."""
    order, lengths = np.argsort(data.groups, kind="stable"), np.bincount(data.groups)
    bounds = np.append(0, lengths.cumsum())
    counts = np.ones(data.n) if data.counts is None else data.counts[order]
    sizes = np.add.reduceat(counts, bounds[:-1])

    def centred(values: Floats) -> Floats:
        shifted = values - values[:, bounds[:-1]].repeat(lengths, axis=1)  # constants leave zeros
        means = np.add.reduceat(shifted * counts, bounds[:-1], axis=1) / sizes
        return shifted - means.repeat(lengths, axis=1)

    kept = (1 - 1 / sizes).repeat(lengths)
    given = _Given(centred, counts, kept, data.total - len(sizes))
    sides = [x[:, order], y[:, order]]
    if has_ranks:
        groups = bounds[None], None if data.counts is None else counts[None]
        sides.append(outcome_scores(rank_cells(sides[1], *groups), *groups)[:, LEVEL])
    return [_Side.of(values, centred(values), given) for values in sides]


def _regressed(data: Data, x: Floats, y: Floats, has_ranks: bool) -> list[_Side]:
    """As `_in_groups`, or nothing if Z cannot be taken out.

    Each pair of parts has a regression of its own. The richest is widened to serve them all.
    """
    left_x, left_y, fits = np.zeros(x.shape), np.zeros(y.shape), list[ZFit]()
    for part, left in zip(y, left_y, strict=True):
        for fit in regress_on_z(data, part, x):
            left_x[fit.signals] += fit.x / len(y)
            left += fit.y * len(fit.signals) / len(x)
            fits.append(fit)
    if any(fit.failure for fit in fits) or not (left_x.any() and left_y.any()):
        return []
    raw, residuals = [x, y], [left_x, left_y]
    guides = [left_x, left_y]
    if has_ranks:
        ranks, rank_guides = level_scores(y[0], left_y[0])
        raw, residuals, guides = [*raw, ranks], [*residuals, ranks], [*guides, rank_guides]
    shown = np.vstack(guides)
    richest = max(fits, key=lambda fit: (fit.spent, -(fit.without_z(y) ** 2).sum()))
    fit = richest.widened(shown[shown.any(axis=1)])
    free = data.n - fit.spent
    kept = (1 - fit.leverage) * free / max(data.n - fit.parameters, 1)
    given = _Given(fit.without_z, np.ones(data.n), kept, free, _LEAST_SPREAD)
    pairs = zip(raw, residuals, strict=True)
    return [_Side.of(values, fit.without_z(left), given) for values, left in pairs]


def _test(x: _Side, y: _Side, tied: bool) -> Joint:
    if not (len(x.values) and len(y.values)) or x.given.free < _FEWEST_FREE:
        return Joint()
    if x.lengths @ y.variance < _TINY * x.lengths.sum() * y.variance.mean():
        return Joint()  # they vary in different groups
    x, y = x.shrunk(y), y.shrunk(x)
    statistic = (((x.values * x.given.counts) @ y.values.T) ** 2).sum()
    mean, variance, third = _cumulants(x, y, tied)
    if variance < _TINY * mean**2:
        return Joint()
    most = np.linalg.eigvalsh(x.gram())[-1] * y.sizes.sum()
    sd, skew = np.sqrt(variance), third / variance**1.5
    end = (most - mean) / sd * (_FURTHER_IF_TIED if tied else 1)
    pvalue = _bounded_tail((statistic - mean) / sd, skew, end)
    return Joint(pvalue, float(1 - phased_in(skew, _LUMPY_SKEW)))


def _cumulants(x: _Side, y: _Side, tied: bool) -> tuple[float, float, float]:
    """Those for normal data, as of Pillai's trace, and whatever skew and long tails add."""
    given, free = x.given, x.given.free
    mean = (given.counts * x.lengths) @ y.variance
    (p, x_uneven), (q, y_uneven) = _terms(x.gram(y.variance)), _terms(y.gram(x.variance))
    unit = mean / (p * q)
    # Pillai's trace takes the groups' spreads to differ by chance, which those of ranks do not.
    chance = 0 if tied else 2
    variance = 2 * mean * unit * (free - p) * (free - q) / ((free - 1) * (free + chance))
    third = 4 * unit * variance * (free - 2 * p) * (free - 2 * q)
    third /= (free - 2) * (free + 2 * chance)
    third += 8 * mean * unit**2 * (x_uneven * y_uneven - 1)
    weights = given.counts / np.maximum(given.kept, 0.5)
    fourth, sixth = np.maximum((given.mean(x.beyond_normal(p)) * y.beyond_normal(q)) @ weights, 0)
    cubes = (x.values * x.squares * weights) @ given.mean(y.values * y.squares).T
    leans = (x.values * x.lengths * weights) @ given.mean(y.values * y.lengths).T
    third += 4 * (cubes**2).sum() + 6 * (leans**2).sum() + 12 * unit * fourth + sixth
    uneven = _unevenness(x, y)
    return float(mean), float(variance * uneven + fourth), float(third * uneven**2)


def _unevenness(x: _Side, y: _Side) -> float:
    """How much more the statistic varies because Z crowds a table's rows into some of its cells."""
    if len(y.values) == 1:
        return 1.0
    cells = (x.squares * x.given.counts) @ x.given.mean(y.squares).T
    even = np.outer(cells.sum(axis=1), cells.sum(axis=0)) / cells.sum()
    return float(max((cells**2).sum() / (even**2).sum(), 1))


def _terms(gram: Floats) -> tuple[float, float]:
    """How many equal terms vary as these do, and how many times more skewed these are."""
    first, second, third = gram.trace(), (gram**2).sum(), (gram @ gram * gram).sum()
    return first**2 / second, third * first / second**2


def _bounded_tail(score: float, skew: float, most: float) -> float:
    """Of the beta law that has mean 0, variance 1 and this skew, and that ends at `most`."""
    # A beta law with ends -a and b has the skew 2 (b - a) / (ab + 1).
    most = max(most, 1.5 + max(skew, 0))  # a nearer end would leave no room for the cumulants
    skew = max(skew, -1.9 / most)
    least = (2 * most - skew) / (2 + skew * most)
    width = least + most
    shape = (least * most - 1) / width
    return float(betainc(shape * most, shape * least, np.clip((most - score) / width, _TINY, 1)))
