"""A panel as grids of (series, times), with 0 in each gap, and the sums and fits on those."""

from collections.abc import Iterator
from math import prod, sqrt
from typing import Self

import numpy as np
from scipy.linalg import orth

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.groups import constant_within
from simstudy.learners.adaptive import numbers_and_factors
from simstudy.learners.dependence.evidence import standardised
from simstudy.learners.dependence.grids import renumbered

PASSES = 6  # of fits by turns, where there are gaps
TINY = 1e-9
_FEWEST_TIMES, _ROWS_AT_A_TIME = 4, 1.5
_MOST_EMPTY = 10  # cells for each row
_MOST_LEVELS = 30


class PanelGrid:
    """The cells of some rows, whose `series` and `times` are codes from 0 that leave none out."""

    def __init__(self, data: Data, series: Integers, times: Integers) -> None:
        self._shape = series.max() + 1, times.max() + 1
        self._cells = series * self._shape[1] + times
        self._sizes = self._sums(np.ones(len(series)))
        self._filled = (self._sizes > 0).astype(float)
        terms = [self._two_way(term)[0].ravel() for term in _plain_terms(data, series, times)]
        self._terms = orth(np.array(terms).reshape(-1, self._sizes.size).T, TINY).T
        self._y, self._y_shocks = self._parts(data.y)

    @classmethod
    def of(cls, data: Data, series: Integers, times: Integers) -> Self | None:
        """None unless there are enough times, and the series mostly share them."""
        series, times = renumbered(series), renumbered(times)
        if not series.any() or times.max() + 1 < _FEWEST_TIMES:
            return None
        full = (series.max() + 1) * (times.max() + 1) <= _MOST_EMPTY * len(series)
        shared = full and len(series) >= _ROWS_AT_A_TIME * (times.max() + 1)
        return cls(data, series, times) if shared else None

    def _regional(self, grid: Floats, codes: Integers) -> Floats:
        """The mean of each cell's region at its time."""
        members = np.arange(codes.max() + 1)[:, None] == codes
        return self._filled * (members @ grid / (members @ self._filled).clip(1))[codes]

    def _parts(self, values: Floats) -> tuple[Floats, Floats]:
        """What the series, the times and Z leave of a variable, and its shocks."""
        left, shocks = self._two_way(values)
        return self._beyond_z(left), shocks - shocks.mean()

    def _beyond_z(self, grid: Floats) -> Floats:
        return _or_zeros(
            grid - (self._terms @ grid.ravel() @ self._terms).reshape(self._shape), grid
        )

    def _two_way(self, values: Floats) -> tuple[Floats, Floats]:
        return self._two_way_of(self._means(values))

    def _two_way_of(self, grid: Floats) -> tuple[Floats, Floats]:
        """What a mean for each series and each time leave, and the times' means."""
        left, effects = grid, np.zeros(self._shape[1])
        for _ in range(1 if self._filled.all() else PASSES):
            left = left - self._filled * (left.sum(axis=1) / self._filled.sum(axis=1))[:, None]
            means = left.sum(axis=0) / self._filled.sum(axis=0)
            left, effects = left - self._filled * means, effects + means
        return _or_zeros(left, grid), effects

    def _memory(self, grid: Floats) -> float:
        """The correlation of neighbours. Each series' own mean was taken out, which lowers it."""
        before = np.sum((grid[:, :-1] * self._filled[:, 1:]) ** 2)
        seen = np.sum(grid[:, 1:] * grid[:, :-1]) / before if before else 0.0
        return float(np.clip(seen + (1 + seen) / self._shape[1], 0, 1))

    def _news(self, grid: Floats, memory: float) -> Floats:
        """What each cell adds to the one before it."""
        before, known = (np.pad(own[:, :-1], ((0, 0), (1, 0))) for own in (grid, self._filled))
        return self._filled * np.where(known, grid - memory * before, sqrt(1 - memory**2) * grid)

    def _means(self, values: Floats) -> Floats:
        return self._sums(values) / self._sizes.clip(1)

    def _sums(self, values: Floats) -> Floats:
        sums = np.bincount(self._cells, values, prod(self._shape))
        return np.asarray(sums, float).reshape(self._shape)


def _plain_terms(data: Data, series: Integers, times: Integers) -> Iterator[Floats]:
    """Z's numbers and levels, but for those that the series or the times hold.

    A fit with a slope for each series would hide much of what is sought.
    """
    numbers, factors = numbers_and_factors(data)

    def varies(values: Floats) -> bool:
        return not any(constant_within(values[None], codes)[0] for codes in (series, times))

    yield from filter(varies, standardised(numbers))
    for codes in factors:
        if codes.max() < _MOST_LEVELS and varies(codes.astype(float)):
            yield from ((codes == level).astype(float) for level in np.unique(codes)[1:])


def _or_zeros(left: Floats, whole: Floats) -> Floats:
    return left * (np.sum(left**2) > TINY**2 * np.sum(whole**2))
