"""The variance that an effect of Z adds to a total of products, where that effect drifts in time.

A group's lead may grow and shrink, as it must in a rating or a rate that wanders toward its
ceiling. Where groups are mixed through time that looks like noise to a filter. If the outcome shows
such a drift, both series are multiplied by the contrast that drifts, which makes it slow again.
"""

from dataclasses import dataclass
from math import isqrt, sqrt

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.learners.dependence.adjustment import orthonormalising
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.methods.serial_variance import plain_ratios
from simstudy.support.compiled import vector_kernel

_BY_CHANCE = 2.0  # standard errors
_MOST_CONTRASTS = 3


@dataclass(frozen=True)
class DriftingEffects:
    """The `chosen` sets, whose outcome `y` shows a drift, and the `contrasts` that drift."""

    y: Floats
    where: Arrangement
    chosen: Integers
    contrasts: Floats | None = None

    @classmethod
    def of(cls, y: Floats, terms: Floats, where: Arrangement) -> "DriftingEffects":
        """`y` is (sets, n) and filtered. `terms` are those of Z."""
        (sets, n), count = y.shape, terms.shape[1]
        # With a term for each time, the contrasts would be single times, which cannot drift.
        if not 2 <= count < np.diff(where.series).max():
            return cls(y, where, np.empty(0, np.int64))
        bounds = where.stretches(isqrt(n) // 2 + 2)[0]
        stretches = len(bounds) - 1
        effects, sizes = np.empty((sets, count, stretches)), np.empty(sets)
        _fill_effects(y, terms, bounds, effects, sizes)
        chosen = np.flatnonzero(sizes > 1 + _BY_CHANCE * sqrt(2 / (count * (stretches - 1))))
        if not len(chosen):
            return cls(y, where, chosen)
        terms = terms if len(terms) == 1 else terms[chosen]
        return cls(y, where, chosen, _contrasts(effects[chosen], terms))

    def excess(self, x: Floats, by_group: bool = False) -> Floats:
        """As (sets, signals), in units of the variance for independent rows.

        `x` is (sets, signals, n) and filtered. Totals that are taken `by_group` also set the
        outcome's drift against the signal's own course.
        """
        excess, chosen = np.zeros(x.shape[:2]), self.chosen
        if self.contrasts is None:
            return excess
        x, y = x[chosen], self.y[chosen, None]
        usual = np.vecdot(x * x, y * y) + 1e-300
        a, b = (self.contrasts[:, :, None] * values for values in (x, y))
        parts = [a, np.broadcast_to(x, a.shape)] if by_group else [a]
        b, *parts = map(self.where.moment_scores, (b, *parts))  # rows that tie have no order
        excess[chosen] = np.max([_slow_variance(part, b) for part in parts], axis=0).sum(0) / usual
        return excess


def _contrasts(effects: Floats, terms: Floats) -> Floats:
    """As (contrasts, sets, n): the combinations of terms that drift most, at a mean square of 1.

    Uneven noise makes a term's effects large too, but not alike from one stretch to the next.
    """
    mixing = orthonormalising(terms)
    effects = mixing @ effects
    lasting = effects[..., 1:] @ effects[..., :-1].mT
    directions = np.linalg.eigh(lasting + lasting.mT + effects @ effects.mT / 4)[1][..., ::-1]
    chosen = directions[..., : min(_MOST_CONTRASTS, terms.shape[1] - 1)]
    return (sqrt(terms.shape[2]) * chosen.mT @ mixing @ terms).swapaxes(0, 1)


def _slow_variance(x: Floats, y: Floats) -> Floats:
    """What cosines that are large in both add to the variance of their total, for each contrast."""
    ratios = plain_ratios(*(values.reshape(-1, *values.shape[2:]) for values in (x, y)))
    added = np.fmax(ratios - 1, 0).reshape(x.shape[:3])
    return added * np.vecdot(x, x) * np.vecdot(y, y) / x.shape[3]


@vector_kernel
def _fill_effects(
    y: Floats, terms: Floats, bounds: Integers, effects: Floats, sizes: Floats
) -> None:
    """Each term's effect in each stretch, and their squares over what noise alone would give."""
    n, (count, stretches) = y.shape[1], effects.shape[1:]
    for s in range(len(y)):
        outcome, noise, shares = y[s], 1e-300, 0.0
        for i in range(n):
            noise += outcome[i] * outcome[i]
        for t in range(count):
            term, length, squares = terms[s % len(terms), t], 1e-300, 0.0
            for i in range(n):
                length += term[i] * term[i]
            for k in range(stretches):
                start, stop = bounds[k], bounds[k + 1]
                part, own, total = outcome[start:stop], term[start:stop], 0.0
                for i in range(len(part)):
                    total += own[i] * part[i]
                effects[s, t, k] = total
                squares += total * total
            shares += squares / length
        sizes[s] = shares * n * stretches / (noise * count * (stretches - 1))
