"""Signals that are more balanced within units than chance, as in pairs, crossovers and blocks.

Such a signal was laid out by design. Rows that drew it one by one would lose the design's power.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtr

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.groups import group_means
from simstudy.core.signals import without_conditions
from simstudy.core.streams import Rng

_CHANCE = 0.002  # that any signal is called balanced within a factor, though it is not
_ENOUGH_ROWS = 20_000


@dataclass(frozen=True)
class Placed:
    """A signal whose rows keep their values: each row's unit, and its mean given Z."""

    units: Integers
    trend: Floats

    def shuffled(self, rows: Integers, copies: Integers, sets: int, rng: Rng) -> Integers:
        """The pilot's `rows`, in a random order within each copy of each unit."""
        keys = self.units[rows] + copies * len(self.units) + np.zeros((sets, 1))
        mixed = np.argsort(keys + rng.random(keys.shape))
        lenders = np.take_along_axis(np.broadcast_to(rows, keys.shape), mixed, 1)
        return np.take_along_axis(lenders, np.argsort(np.argsort(keys)), 1)


def balanced_within(data: Data, units: Integers, factors: list[int]) -> list[int]:
    """The signals whose means differ too little between these units, given the rest of Z.

    `factors` are the positions of the conditions that make up the units.
    """
    from simstudy.learners.dependence import plain_fit  # which is slow to import

    sizes = np.bincount(units)
    several = np.flatnonzero(sizes > 1)  # a unit of one row shows no balance, nor its lack
    if len(several) < 2:
        return []
    step = max(1, min(sizes[several].sum() // _ENOUGH_ROWS, len(several) // 100))
    kept = np.isin(units, several[::step])
    data, units = data.rows(kept), np.unique(units[kept], return_inverse=True)[1]
    data, bar = without_conditions(data, factors), _CHANCE / len(data.x)
    # A curve in a Z that every unit runs through looks like balance until it is fitted.
    return [
        j
        for j in np.flatnonzero(_chances(data, data.x, units) < bar).tolist()
        if _chances(data, plain_fit(data, data.x[j])[0][None], units)[0] < bar
    ]


def _chances(data: Data, signals: Floats, units: Integers) -> Floats:
    """The lower tail of the F test of units, after the groups' means and lines in numeric Z."""
    sizes, groups = np.bincount(units), data.groups
    columns = np.array([v - group_means(v, groups) for v in (*signals, *data.continuous)])
    basis, spans, _ = np.linalg.svd(columns[len(signals) :].T, full_matrices=False)
    basis = basis[:, spans > 1e-10 * spans.max(initial=0)]
    left = columns[: len(signals)] - columns[: len(signals)] @ basis @ basis.T
    between = np.array([np.bincount(units, v) ** 2 @ (1 / sizes) for v in (*left, *basis.T)])
    # The fit takes some of its degrees of freedom from between the units, and the rest from within.
    pairs, counts = np.unique(groups * len(sizes) + units, return_counts=True)
    group, unit = np.divmod(pairs, len(sizes))
    taken = (counts**2 / np.bincount(groups)[group] / sizes[unit]).sum()
    between_df = len(sizes) - taken - between[len(signals) :].sum()
    within_df = data.n - (groups.max() + 1) - basis.shape[1] - between_df
    between = between[: len(signals)]
    within = (left**2).sum(axis=1) - between
    if min(between_df, within_df) < 0.99:
        return np.ones(len(signals))
    varies = within > 1e-12 * data.n * signals.var(axis=1) + 1e-20 * (signals**2).sum(axis=1)
    ratios = between / between_df / np.where(varies, within / within_df, 1)
    return np.where(varies, fdtr(between_df, within_df, ratios), 1)
