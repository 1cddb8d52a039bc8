"""The cells that two columns of labels make, and their two-way analysis of variance."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from simstudy.core.data import Floats, Integers, Mask
from simstudy.core.groups import constant_within, group_means

_FEWEST_CELLS, _FEWEST_FREE = 6, 2
_ROWS_PER_CELL = 1.5
_ONCE = 0.98  # a share of the rows
_MOST_EMPTY = 3  # cells for each row
_MOST_INNER = 300
_ROUNDING = 1e-9


def joined_codes(outer: Integers, inner: Integers) -> Integers:
    """A code for each pair of codes. It is negative, for a gap, where either is."""
    return np.where((outer < 0) | (inner < 0), -1, outer * (inner.max() + 1) + inner)


def renumbered(codes: Integers) -> Integers:
    """From 0 with no gaps, in the same order."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def is_panel(codes: Integers, time: Floats) -> bool:
    """Whether the levels run side by side: few come twice at a time, and few alone."""
    levels, moments = (np.unique(v, return_inverse=True)[1] for v in (codes, time))
    if len(time) < _ROWS_PER_CELL * (moments.max() + 1):
        return False
    return len(np.unique(joined_codes(moments, levels))) >= _ONCE * len(time)


@dataclass(frozen=True)
class TwoWay:
    """The `outer` and `inner` labels and the `cells` of the `rows` that have both.

    `solver` gives the inner labels' effects. They take `spent` degrees of freedom from the cells,
    which have `free` left.
    """

    rows: Mask
    outer: Integers
    inner: Integers
    cells: Integers
    solver: Floats
    spent: int
    free: int

    @classmethod
    def of(cls, outer: Integers, inner: Integers) -> "TwoWay | None":
        """None unless the inner labels come again in other outer levels, and repeat in each."""
        if not (rows := (outer >= 0) & (inner >= 0)).any():
            return None
        outer, inner = renumbered(outer[rows]), renumbered(inner[rows])
        shape = outer.max() + 1, inner.max() + 1
        if shape[1] > _MOST_INNER or np.prod(shape) > _MOST_EMPTY * len(outer):
            return None
        cells = joined_codes(outer, inner)
        counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        if not _FEWEST_CELLS <= (filled := np.count_nonzero(counts)) <= len(cells) / _ROWS_PER_CELL:
            return None
        sizes, vectors = np.linalg.eigh(
            np.diag(counts.sum(axis=0)) - counts.T / counts.sum(axis=1) @ counts
        )
        kept = sizes > _ROUNDING * len(cells)
        if (free := filled - shape[0] - kept.sum()) < _FEWEST_FREE:
            return None
        solver = vectors[:, kept] / sizes[kept] @ vectors[:, kept].T
        return cls(rows, outer, inner, renumbered(cells), solver, int(kept.sum()), int(free))

    def interaction(self, values: Floats) -> Floats:
        """In its own rows, what the effects of the two columns leave."""
        within = self._within(values[self.rows])
        left = within - self._within((self.solver @ np.bincount(self.inner, within))[self.inner])
        return left * (left @ left > _ROUNDING * (within @ within))

    def chance(self, values: Floats) -> float:
        """The p-value of the cells differing only by the effects of the two columns."""
        return self.chance_of_cells(self.interaction(values))

    def chance_of_cells(self, left: Floats) -> float:
        """The same, from an `interaction`. Uneven spreads and rare values need more evidence."""
        if not left.any():
            return 1.0
        squares, sizes = left * left / np.mean(left * left), np.bincount(self.cells)
        seconds, fourths = (np.bincount(self.cells, v) for v in (squares, squares * squares))
        between = np.bincount(self.cells, left) ** 2 / sizes / np.mean(left * left)
        repeats, within = len(left) - len(sizes), (seconds - between)[sizes > 1]
        noise = max(within.sum() / repeats, np.mean(within / (sizes[sizes > 1] - 1)), _ROUNDING)
        unevenness = ((seconds**2 - fourths) / sizes**2).sum() / (1 - 1 / sizes).sum()
        ratio = 1 + (between.sum() / self.free / noise - 1) / np.sqrt(max(unevenness, 1))
        return float(fdtrc(self.free, repeats, ratio))

    def chance_of_inner_effect(self, values: Floats) -> float:
        """The p-value of the inner labels differing no more than any cells do."""
        within, left = self._within(values[self.rows]), self.interaction(values)
        effect, cells = np.sum((within - left) ** 2), np.sum(group_means(left, self.cells) ** 2)
        return float(
            fdtrc(self.spent, self.free, effect * self.free / (cells * self.spent + 1e-300))
        )

    def sets(self, values: Floats) -> bool:
        """Whether a signal has one value in each cell, but not in each outer level."""
        values = values[self.rows]
        known = ~np.isnan(values)
        in_cells, in_outer = (
            constant_within(values[None, known], codes[known])[0]
            for codes in (self.cells, self.outer)
        )
        return bool(in_cells and not in_outer)

    def _within(self, values: Floats) -> Floats:
        return values - group_means(values, self.outer)
