"""Pools of pilot rows that are alike in Z, and so may lend one another their residuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.data import Data, Floats, Integers, Layout
from simstudy.core.signals import without_conditions

FEWEST_ROWS = 5
_ROWS_PER_BAND = 60
_MOST_BANDS = 4


@dataclass(frozen=True)
class Pools:
    """Pool p lends the rows `donors[bounds[p] : bounds[p + 1]]`, to each row whose `of_row` is p.

    A pool is a group or, with a continuous Z, a band of it, so that spreads can follow Z. Groups
    too small to show a spread share a last pool, which lends every row of the other pools.
    """

    of_row: Integers
    donors: Integers
    bounds: Integers

    @classmethod
    def of(cls, groups: Integers, position: Floats, lending: np.ndarray) -> "Pools":
        """Bands are cut along `position`, and never part rows that tie in it.

        `lending` marks the rows that have a residual to lend, as a group's only row may not.
        """
        order, sizes = np.lexsort((position, groups)), np.bincount(groups)
        labels = np.full(len(groups), len(sizes) * _MOST_BANDS)
        for group, rows in enumerate(np.split(order, sizes.cumsum()[:-1])):
            if len(rows) >= FEWEST_ROWS:
                labels[rows] = group * _MOST_BANDS + _bands(position[rows])
        of_row = np.unique(labels, return_inverse=True)[1]
        members = np.split(np.argsort(of_row, kind="stable"), np.bincount(of_row).cumsum()[:-1])
        if (sizes < FEWEST_ROWS).any():
            members[-1] = np.flatnonzero(lending)
        bounds = np.cumsum([0, *map(len, members)])
        return cls(of_row, np.concatenate(members), bounds)

    @property
    def sizes(self) -> Integers:
        return np.diff(self.bounds)

    @property
    def shares(self) -> Floats:
        """The share of rows that each pool serves."""
        return np.bincount(self.of_row) / len(self.of_row)

    @property
    def of_donor(self) -> Integers:
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def means(self, values: Floats) -> Floats:
        """Each pool's mean of values that have a donor on their last axis."""
        return np.add.reduceat(values, self.bounds[:-1], axis=-1) / self.sizes

    def centred(self, values: Floats) -> Floats:
        return values - self.means(values).repeat(self.sizes, axis=-1)

    def ranks(self, values: Floats) -> Integers:
        """How many donors of its pool come before each donor, in the order of these values."""
        of_donor, ranks = self.of_donor, np.empty(len(values), np.int64)
        # Rounded, so that values which tie do so on every processor.
        keys = of_donor + (values / (4 * np.abs(values).max() + 1e-300)).round(9)
        ranks[np.argsort(keys, kind="stable")] = np.arange(len(values)) - self.bounds[of_donor]
        return ranks

    def pick(self, pool: Integers, sets: Any, rng: np.random.Generator) -> Integers:
        """A random donor for each row of each data set."""
        return pick_between(self.bounds, pool, sets, rng)


def times_in_z(layout: Layout) -> list[int]:
    """The factors that have a level for each of the table's times or periods."""
    factors = ((i, layout.conditions[i]) for i in layout.categorical_z)
    return [i for i, c in factors if c.name == layout.time or (c.found and not c.derived)]


def in_named_groups(data: Data) -> Data:
    """Without the patterns that were found, or times that would cut the groups into crumbs."""
    found = [i for i, column in enumerate(data.layout.conditions) if column.found]
    named = without_conditions(data, found)
    crumbs = named.n < 2 * FEWEST_ROWS * (named.groups.max() + 1)
    return without_conditions(named, times_in_z(named.layout)) if crumbs else named


def pick_between(bounds: Integers, part: Integers, sets: Any, rng: np.random.Generator) -> Integers:
    """Positions from `bounds[part]` up to the next bound, as (sets, n); `sets` may be a shape."""
    steps = rng.random(np.append(sets, part.shape[-1]))
    steps *= np.diff(bounds)[part]
    positions = steps.astype(np.int64)
    positions += bounds[part]
    return positions


def _bands(ordered: Floats) -> Integers:
    count = min(_MOST_BANDS, max(1, len(ordered) // _ROWS_PER_BAND))
    bands = np.searchsorted(ordered, ordered) * count // len(ordered)
    sizes = np.bincount(bands)
    return bands if sizes[sizes > 0].min() >= FEWEST_ROWS else np.zeros_like(bands)
