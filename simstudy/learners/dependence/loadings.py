"""The part of a signal that comes from shocks which move some series of a panel more than others.

A mean for each time leaves that part in signal and outcome alike. A slope on the shocks for each
series would take it out, at the cost of a column each. One column does as much, by Mundlak's
argument: the signal's own fitted part. Grids are (series, times), with 0 in each gap. Evidence is
-log p.
"""

from collections.abc import Iterator
from math import log, prod, sqrt

import numpy as np
from scipy.linalg import orth
from scipy.special import chdtrc

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.groups import constant_within
from simstudy.learners.adaptive import numbers_and_factors
from simstudy.learners.dependence.evidence import standardised
from simstudy.learners.dependence.grids import renumbered

_FEWEST_TIMES, _MOST_EMPTY = 5, 4  # the latter in cells for each row
# In fewer times, series that rise at rates of their own are growth curves, whose link is real.
_LONG = 12
_FEWEST_CHANGES = 3  # in the usual series; a law that lasts has fewer
_HINT, _FAINT, _TOGETHER, _PLAIN = -log(0.3), -log(0.05), -log(0.003), -log(0.001)
# A signal that keeps less, as an exposure times a common price does, is set by the shocks.
_LEAST_KEPT = 0.08
# A component stands out if it is so many of Johnstone's scales above what noise gives (p = 0.001).
_BEYOND_NOISE, _MOST_COMPONENTS = 3.3, 20
_MOST_LEVELS = 30
_PASSES = 6
_TINY = 1e-9


class PanelGrid:
    """The cells of some rows, whose `series` and `times` are codes from 0 that leave none out."""

    def __init__(self, data: Data, series: Integers, times: Integers) -> None:
        self._shape = series.max() + 1, times.max() + 1
        self._cells = series * self._shape[1] + times
        self._sizes = self._sums(np.ones(len(series)))
        self._filled = (self._sizes > 0).astype(float)
        terms = [self._two_way(term)[0].ravel() for term in _plain_terms(data, series, times)]
        self._terms = orth(np.array(terms).reshape(-1, self._sizes.size).T, _TINY).T
        self._y, self._y_shocks = self._parts(data.y)

    @classmethod
    def of(cls, data: Data, series: Integers, times: Integers) -> "PanelGrid | None":
        """None unless there are enough times, and the series mostly share them."""
        series, times = renumbered(series), renumbered(times)
        if not series.any() or times.max() + 1 < _FEWEST_TIMES:
            return None
        full = (series.max() + 1) * (times.max() + 1) <= _MOST_EMPTY * len(series)
        return cls(data, series, times) if full else None

    def uneven_part(self, signal: Floats) -> Floats | None:
        """For each row, if the signal has such a part."""
        x, x_shocks = self._parts(signal)
        if not (x.any() and self._y.any() and self._keeps_changing(signal)):
            return None
        rest = self._without_group_shocks(x, self._without_common_shocks(x, x_shocks))
        if rest is x or not rest.any():
            return None
        mostly = np.sum(rest**2) < _LEAST_KEPT * np.sum(x**2)
        if mostly and self._against_link(x, x - rest) < _PLAIN:
            return None
        return (x - rest).ravel()[self._cells]

    def _without_common_shocks(self, x: Floats, x_shocks: Floats) -> Floats:
        """`x` itself, unless its series follow the outcome's shocks by different amounts."""
        shocks = self._filled * self._y_shocks
        slopes = _slopes(x, self._filled, self._y_shocks[None])[:, 1:]
        memory = self._memory(x - slopes * shocks)
        alone = _unevenness(self._news(x, memory), self._news(shocks, memory))
        if alone < _HINT:
            return x
        fitted = self._beyond_z(self._two_way_of(slopes * x_shocks * self._filled)[0])
        if alone + self._against_link(x, fitted) < _TOGETHER:
            return x
        if len(x) > 2:
            return self._without(x, self._y_shocks[None])
        return self._without_in_a_pair(x, x_shocks)

    def _without_group_shocks(self, x: Floats, rest: Floats) -> Floats:
        """Some series may share shocks of their own, as the shops of a region do."""
        taken = np.empty((0, self._shape[1])) if rest is x else self._y_shocks[None]
        news = self._news(rest, self._memory(rest))
        spreads = np.sqrt(np.vecdot(news, news) / self._filled.sum(axis=1))[:, None]
        weights = np.divide(1, spreads, np.zeros_like(spreads), where=spreads > _TINY * x.std())
        shocks = _components(weights * news, len(taken)) @ (weights * rest)
        if not len(shocks):
            return rest
        fewer = self._without(x, np.vstack([taken, shocks]))
        return fewer if self._against_link(rest, rest - fewer) > _FAINT else rest

    def _without(self, x: Floats, shocks: Floats) -> Floats:
        """Less its fit, at each time, on how much each series follows the `shocks`.

        The shocks are known only with noise, which a fit on them alone would leave behind.
        """
        rest, slopes = x, np.zeros((len(x), len(shocks)))
        memory = self._memory(_left(x, self._filled, shocks))
        for _ in range(1 if self._filled.all() else _PASSES):
            more = self._filtered_slopes(rest, shocks, memory)
            levels = np.vecdot(rest - more @ shocks, self._filled) / self._filled.sum(axis=1)
            x, slopes = x - levels[:, None] * self._filled, slopes + more
            rest = _left(x.T, self._filled.T, slopes.T).T
        return rest

    def _filtered_slopes(self, x: Floats, shocks: Floats, memory: float) -> Floats:
        """Each series' own. The errors of plain slopes would pass through a filter as a link."""
        scales = shocks.std(axis=1).clip(1e-300)
        whole = (1, *shocks / scales[:, None])
        terms = np.stack([self._news(self._filled * term, memory) for term in whole], axis=1)
        inverses = np.linalg.pinv(terms @ terms.mT, _TINY, hermitian=True)
        return (inverses @ (terms @ self._news(x, memory)[..., None]))[:, 1:, 0] / scales

    def _without_in_a_pair(self, x: Floats, x_shocks: Floats) -> Floats:
        """Two series would keep nothing, so the outcome's shocks are an instrument for its own."""
        both = self._filled.all(axis=0)
        y_shocks, x_shocks = (both * (own - own[both].mean()) for own in (self._y_shocks, x_shocks))
        free = x * (x_shocks @ y_shocks) - np.outer(x @ y_shocks, x_shocks)
        return x - _beside(x, free) if free.any() else x

    def _against_link(self, x: Floats, part: Floats) -> float:
        """That the outcome follows a `part` of the signal by another slope than the rest."""
        noise = _beside(_beside(self._y, x), _beside(part, x))
        memory = self._memory(noise)
        y, x, part, noise = (self._news(own, memory) for own in (self._y, x, part, noise))
        part = _beside(part, x)
        variance = np.sum((part * noise) ** 2)
        return _evidence(1, np.sum(part * y) ** 2 / variance) if variance else 0.0

    def _keeps_changing(self, signal: Floats) -> bool:
        means = np.where(self._filled, self._means(signal), np.nan)
        latest = np.maximum.accumulate(np.arange(self._shape[1]) * (self._sizes > 0), axis=1)
        steps = np.abs(np.diff(np.take_along_axis(means, latest, axis=1)))
        changes = np.sum(steps > _TINY * np.ptp(signal), axis=1)
        return bool(changes.any() and np.median(changes[changes > 0]) >= _FEWEST_CHANGES)

    def _parts(self, values: Floats) -> tuple[Floats, Floats]:
        """What the series, the times and Z leave of a variable, and its shocks."""
        left, shocks = self._two_way(values)
        line = np.linspace(-1, 1, len(shocks)) * (len(shocks) < _LONG)
        return self._beyond_z(left), _beside(shocks - shocks.mean(), line)

    def _beyond_z(self, grid: Floats) -> Floats:
        return _or_zeros(
            grid - (self._terms @ grid.ravel() @ self._terms).reshape(self._shape), grid
        )

    def _two_way(self, values: Floats) -> tuple[Floats, Floats]:
        return self._two_way_of(self._means(values))

    def _two_way_of(self, grid: Floats) -> tuple[Floats, Floats]:
        """What a mean for each series and each time leave, and the times' means."""
        left, effects = grid, np.zeros(self._shape[1])
        for _ in range(1 if self._filled.all() else _PASSES):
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
    return left * (np.sum(left**2) > _TINY**2 * np.sum(whole**2))


def _slopes(grid: Floats, filled: Floats, terms: Floats) -> Floats:
    """Each row's level, and then its slopes on the `terms`."""
    scales = np.append(1, terms.std(axis=1).clip(1e-300))
    terms = np.vstack([np.ones(grid.shape[1]), terms]) / scales[:, None]
    products = np.tensordot(filled, terms[:, None] * terms, (1, 2))
    inverses = np.linalg.pinv(products, _TINY, hermitian=True)
    return np.vecdot(inverses, (grid @ terms.T)[:, None]) / scales


def _left(grid: Floats, filled: Floats, terms: Floats) -> Floats:
    slopes = _slopes(grid, filled, terms)
    return filled * (grid - slopes[:, :1] - slopes[:, 1:] @ terms)


def _beside(values: Floats, term: Floats) -> Floats:
    return values - term * np.sum(values * term) / (np.sum(term**2) or 1)


def _unevenness(x: Floats, shocks: Floats) -> float:
    """That the series of `x`, which sum to 0 at each time, have slopes on the `shocks`."""
    products = x * shocks
    scores = products.sum(axis=1) ** 2 / np.vecdot(products, products).clip(1e-300)
    return _evidence(len(x) - 1, scores.mean() * (len(x) - 1))


def _components(news: Floats, spent: int) -> Floats:
    """The series' weights in each principal component that stands out from independent noise."""
    series, times = len(news) - 1 - spent, news.shape[1] - 1 - spent
    most = min(min(series, times) // 2, _MOST_COMPONENTS)
    if most < 1:
        return np.empty((0, len(news)))
    wide = len(news) <= news.shape[1]
    sizes, vectors = np.linalg.eigh(news @ news.T if wide else news.T @ news)
    sizes, vectors, taken = sizes[::-1], vectors[:, ::-1][:, :most], np.arange(most)
    noise = np.cumsum(sizes[::-1])[::-1][:most] / ((series - taken) * (times - taken))
    rows, columns = np.sqrt(series - taken - 0.5), np.sqrt(times - taken - 0.5)
    edge = (rows + columns) * (rows + columns + _BEYOND_NOISE * np.cbrt(1 / rows + 1 / columns))
    count = np.flatnonzero(sizes[:most] > edge * noise + _TINY).max(initial=-1) + 1
    return (vectors if wide else news @ vectors)[:, :count].T


def _evidence(degrees: int, statistic: float) -> float:
    return -log(chdtrc(degrees, statistic) + 1e-300)
