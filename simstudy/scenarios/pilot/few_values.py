"""A signal of few values, whose chances of each follow Z."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import fdtrc

from simstudy.core.data import Floats, Integers
from simstudy.core.groups import group_means
from simstudy.scenarios.laws import steady

_PLAIN = 0.01
_MOST_STEPS, _MOST_CELLS = 200, 20_000
_ROUNDS = 200


@dataclass(frozen=True)
class Chances:
    """Row i takes one of the first k + 1 `values` with the chance `below[k, cell[i]]`.

    A cell is the rows of one pool that have nearly the same `trend`. A link acts on the signal
    less that trend. Less its own mean, which bends near the ends of the scale, it would put a bend
    into the outcome that the pilot does not have.
    """

    values: Floats
    cell: Integers
    below: Floats
    trend: Floats

    @classmethod
    def of(
        cls, x: Floats, trend: Floats, pool: Integers, spent: float, inflation: float
    ) -> "Chances | None":
        """None unless the `trend`, of `spent` parameters, plainly says more than the pools do."""
        pools, lean = pool.max() + 1, trend - group_means(trend, pool)
        terms, free = max(spent - pools, 1), len(x) - spent
        ratio = lean @ lean / terms / max((x - trend) @ (x - trend) / free, 1e-12 * x.var(), 1e-300)
        if lean.std() <= 1e-9 * x.std() or not fdtrc(terms, free, ratio / inflation) < _PLAIN:
            return None
        lean, values = (lean / lean.std()).round(8), np.unique(x)
        steps = int(np.clip(_MOST_CELLS // pools, 4, _MOST_STEPS))
        edges = np.quantile(lean, np.arange(1, steps) / steps, method="lower")
        cells, cell = np.unique(pool * steps + edges.searchsorted(lean), return_inverse=True)
        counts = np.bincount(
            values.searchsorted(x) * len(cells) + cell, minlength=len(values) * len(cells)
        ).reshape(len(values), -1)
        leans = np.bincount(cell, lean) / counts.sum(axis=0)
        # The part of the trend that is chance would take from the signal's variance given Z.
        real = sqrt(max(1 - 1 / ratio, 0))
        chances = _tilted(counts, (values - x.mean()) / x.std(), leans, cells // steps, real)
        return cls(values, cell, steady(chances.cumsum(axis=0)[:-1], 9), trend)

    def at(self, rows: Integers, uniform: Floats) -> Floats:
        cell = self.cell[rows]
        return self.values[sum(uniform > below[cell] for below in self.below)]


def _tilted(counts: Integers, scores: Floats, leans: Floats, pool: Integers, real: float) -> Floats:
    """The (values, cells) chances under a logit of adjacent categories, with one slope in `leans`.

    Each value is as common in each pool as in `counts`, and the covariance of `scores` with
    `leans` is the share `real` of theirs.
    """
    sizes, starts = counts.sum(axis=0), np.flatnonzero(np.diff(pool, prepend=-1))
    totals = np.add.reduceat(counts, starts, axis=1)
    weights, slope, wanted = totals.astype(float), 0.0, real * scores @ counts @ leans
    products = np.outer(scores, leans)
    for _ in range(_ROUNDS):
        chances = weights[:, pool] * np.exp((slope * products).clip(-100, 100))
        chances /= chances.sum(axis=0)
        found, means = np.add.reduceat(chances * sizes, starts, axis=1), scores @ chances
        rise = (scores**2 @ chances - means**2) @ (sizes * leans**2)
        step = np.clip((wanted - means @ (sizes * leans)) / max(rise, 1e-9), -0.5, 0.5)
        if max(abs(step), np.abs(found - totals).sum() / sizes.sum()) < 1e-4:
            break
        # Half steps, since the slope and the weights both answer the same misfit.
        weights *= np.sqrt(totals / np.maximum(found, 1e-100))
        weights /= weights.sum(axis=0)
        slope += step / 2
    return chances
