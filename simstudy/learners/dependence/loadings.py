"""The part of a signal that comes from shocks which move some series of a panel more than others.

A mean for each time leaves that part in signal and outcome alike. A slope on the shocks for each
series would take it out, at the cost of a column each. One column does as much, by Mundlak's
argument: the signal's own fitted part. Evidence is -log p.
"""

from collections.abc import Sequence
from functools import cached_property
from math import log

import numpy as np
from scipy.special import chdtrc, fdtrc

from simstudy.core.data import Floats, Integers
from simstudy.learners.dependence.panel_grid import PASSES, TINY, PanelGrid

_FEWEST_CHANGES = 3  # in the usual series; a law that lasts has fewer
_HINT, _GOING_ON, _FAINT, _CLEAR = -log(0.3), -log(0.1), -log(0.05), -log(0.01)
_TOGETHER, _PLAIN = -log(0.003), -log(0.001)
# A signal that keeps less, as an exposure times a common price does, is set by the shocks.
_LEAST_KEPT = 0.08
_COSTLY = 0.7  # for a larger share of it, the outcome must show that the part misleads
# A component stands out if it is so many of Johnstone's scales above what noise gives (p = 0.001).
_BEYOND_NOISE = 3.3
_MANY_COMPONENTS, _MOST_COMPONENTS = 5, 20


class UnevenShocks(PanelGrid):
    """The search of a panel for such parts."""

    def uneven_part(self, signal: Floats, regions: Sequence[Integers], even: bool) -> Floats | None:
        """For each row, if the signal has such a part.

        Each of the `regions` has a code for each series. Less evidence is needed in a panel that
        is known to have `even` shocks.
        """
        x, x_shocks = self._parts(signal)
        if not (x.any() and self._y.any() and self._keeps_changing(signal)):
            return None
        local, spent = self._without_regional_shocks(x, regions)
        rest = self._without_common_shocks(local, x_shocks) if even else local
        rest = self._without_components(local, rest, spent, even)
        if rest is x or not rest.any():
            return None
        if _share(rest, x) < _LEAST_KEPT and self._against_link(x, x - rest) < _PLAIN:
            return None
        # A series' level is its response to the mean of the shocks, so that goes with them. In a
        # pair, Z could then rebuild the whole signal.
        whole = self._means(signal) if len(x) > 2 else x
        return (whole - rest).ravel()[self._cells]

    def _without_regional_shocks(
        self, x: Floats, regions: Sequence[Integers]
    ) -> tuple[Floats, int]:
        """And how many series' worth that took. Both variables must show such shocks."""
        spent = 0
        for codes in sorted(regions, key=np.max):
            part = self._regional(x, codes)
            shown = self._between_regions(x, codes, spent)
            if shown < _FAINT:
                continue
            noise = self._between_regions(_beside(self._y, x), codes, 0)
            if _share(part, x) > _COSTLY and self._against_link(x, part, together=0) < _FAINT:
                continue
            beyond = noise + self._against_link(x, part)
            if beyond > _FAINT and min(shown, _CLEAR) + beyond > _TOGETHER + _FAINT:
                x, spent = self._two_way_of(x - part)[0], int(codes.max())
        return x, spent

    def _between_regions(self, grid: Floats, codes: Integers, spent: int) -> float:
        """That the series of one region move together."""
        news = self._news(grid, self._memory(grid))
        between, times = np.sum(self._regional(news, codes) ** 2), self._shape[1]
        cells = len(np.unique((codes[:, None] * times + np.arange(times))[self._sizes > 0]))
        degrees = cells - times * (1 + spent) - codes.max() + spent
        free = self._filled.sum() - cells - len(codes) + codes.max() + 1
        if min(degrees, free) < 1 or (within := np.sum(news**2) - between) <= 0:
            return 0.0
        return -log(fdtrc(degrees, free, between * free / (within * degrees)) + 1e-300)

    def _without_common_shocks(self, x: Floats, x_shocks: Floats) -> Floats:
        """`x` itself, unless its series follow the outcome's shocks by different amounts."""
        y_sudden, x_sudden = map(_beyond_growth, (self._y_shocks, x_shocks))
        shocks = self._filled * y_sudden
        slopes = _slopes(x, self._filled, y_sudden[None])[:, 1:]
        memory = self._memory(self._without_growth(_left(x, self._filled, y_sudden[None])))
        alone = _unevenness(self._news(x, memory), self._news(shocks, memory))
        if alone < _HINT:
            return x
        fitted = self._beyond_z(self._two_way_of(slopes * x_sudden * self._filled)[0])
        if alone + self._against_link(x, fitted) < _TOGETHER:
            return x
        if len(x) == 2:
            return self._without_in_a_pair(x, x_shocks)
        rest = self._without(x, self._y_shocks[None])
        costly = _share(x - rest, x) > _COSTLY
        return x if costly and self._against_link(x, x - rest) < _HINT else rest

    def _without_growth(self, grid: Floats) -> Floats:
        """Series that rise at rates of their own are growth curves, whose link is real."""
        return grid - self._lines * np.vecdot(grid, self._lines)[:, None]

    @cached_property
    def _lines(self) -> Floats:
        """A straight one for each series, centred and of length 1."""
        times = np.arange(self._shape[1])
        lines = self._filled * (times - (self._filled @ times / self._filled.sum(axis=1))[:, None])
        return lines / np.linalg.norm(lines, axis=1, keepdims=True).clip(TINY)

    def _without_components(self, x: Floats, rest: Floats, spent: int, even: bool) -> Floats:
        """Some series may share shocks of their own, with no column to say which.

        Components that are too faint to stand out may still mislead a test. They come from the
        signal alone, so the outcome can judge them with no allowance for their choice.
        """
        taken = np.empty((0, self._shape[1])) if rest is x else self._y_shocks[None]
        sudden = self._without_growth(rest)
        news = self._news(sudden, self._memory(sudden))
        spreads = np.sqrt(np.vecdot(news, news) / self._filled.sum(axis=1))[:, None]
        weights = np.divide(1, spreads, np.zeros_like(spreads), where=spreads > TINY * x.std())
        vectors, plain = _components(weights * news, spent + len(taken), 1 + len(taken))
        shocks, count, left = vectors @ (weights * sudden), 0, rest
        # In a small panel each holds so much of the signal that a choice would bias the rest.
        large = len(vectors) >= _MANY_COMPONENTS
        counts = {plain, *(2 ** np.arange(5) if even or plain else ())}
        for more in sorted(own for own in counts if 0 < own <= len(vectors)):
            fewer = rest - self._filled * spreads * (vectors[:more].T @ shocks[:more])
            needed = _FAINT if even and more == plain else _TOGETHER
            needed = _GOING_ON if count and large else needed
            together = 1 if _share(fewer, left) < 1 - _COSTLY else None
            if self._against_link(left, left - fewer, together) > needed:
                count, left = more, fewer
        if not count:
            return rest
        # The next is often a shock too, and costs a large panel little.
        count += large
        fewer = self._without(x, np.vstack([taken, vectors[:count] @ (weights * rest)]))
        return fewer if self._against_link(rest, rest - fewer) > _GOING_ON else rest

    def _without(self, x: Floats, shocks: Floats) -> Floats:
        """Less its fit, at each time, on how much each series follows the `shocks`.

        The shocks are known only with noise, which a fit on them alone would leave behind.
        """
        rest, slopes = x, np.zeros((len(x), len(shocks)))
        memory = self._memory(_left(x, self._filled, shocks))
        for _ in range(1 if self._filled.all() else PASSES):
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
        inverses = np.linalg.pinv(terms @ terms.mT, TINY, hermitian=True)
        return (inverses @ (terms @ self._news(x, memory)[..., None]))[:, 1:, 0] / scales

    def _without_in_a_pair(self, x: Floats, x_shocks: Floats) -> Floats:
        """Two series would keep nothing, so the outcome's shocks are an instrument for its own."""
        both = self._filled.all(axis=0)
        y_shocks, x_shocks = (both * (own - own[both].mean()) for own in (self._y_shocks, x_shocks))
        free = x * (x_shocks @ y_shocks) - np.outer(x @ y_shocks, x_shocks)
        return x - _beside(x, free) if free.any() else x

    def _against_link(self, x: Floats, part: Floats, together: int | None = None) -> float:
        """That the outcome follows a `part` of the signal by another slope than the rest.

        The cells may err `together` along an axis: 0 for those of a time, 1 for those of a series.
        """
        y, x, part = map(self._without_growth, (self._y, x, part))
        noise = _beside(_beside(y, x), _beside(part, x))
        memory = self._memory(noise)
        y, x, part, noise = (self._news(own, memory) for own in (y, x, part, noise))
        part = _beside(part, x)
        products = part * noise
        sums = products if together is None else products.sum(axis=together)
        variance = max(np.sum(products**2), np.sum(sums**2))
        return _evidence(1, np.sum(part * y) ** 2 / variance) if variance else 0.0

    def _keeps_changing(self, signal: Floats) -> bool:
        means = np.where(self._filled, self._means(signal), np.nan)
        latest = np.maximum.accumulate(np.arange(self._shape[1]) * (self._sizes > 0), axis=1)
        steps = np.abs(np.diff(np.take_along_axis(means, latest, axis=1)))
        changes = np.sum(steps > TINY * np.ptp(signal), axis=1)
        return bool(changes.any() and np.median(changes[changes > 0]) >= _FEWEST_CHANGES)


def _share(part: Floats, whole: Floats) -> float:
    return float(np.sum(part**2) / (np.sum(whole**2) or 1))


def _beyond_growth(shocks: Floats) -> Floats:
    return _beside(shocks, np.linspace(-1, 1, len(shocks)))


def _slopes(grid: Floats, filled: Floats, terms: Floats) -> Floats:
    """Each row's level, and then its slopes on the `terms`."""
    scales = np.append(1, terms.std(axis=1).clip(1e-300))
    terms = np.vstack([np.ones(grid.shape[1]), terms]) / scales[:, None]
    products = np.tensordot(filled, terms[:, None] * terms, (1, 2))
    inverses = np.linalg.pinv(products, TINY, hermitian=True)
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


def _components(news: Floats, series_spent: int, times_spent: int) -> tuple[Floats, int]:
    """The series' weights in the first principal components, and how many stand out from noise."""
    series, times = len(news) - 1 - series_spent, news.shape[1] - 1 - times_spent
    most = min(min(series, times) // 2, _MOST_COMPONENTS)
    if most < 1:
        return np.empty((0, len(news))), 0
    wide = len(news) <= news.shape[1]
    sizes, vectors = np.linalg.eigh(news @ news.T if wide else news.T @ news)
    sizes, vectors, taken = sizes[::-1], vectors[:, ::-1][:, :most], np.arange(most)
    noise = np.cumsum(sizes[::-1])[::-1][:most] / ((series - taken) * (times - taken))
    rows, columns = np.sqrt(series - taken - 0.5), np.sqrt(times - taken - 0.5)
    edge = (rows + columns) * (rows + columns + _BEYOND_NOISE * np.cbrt(1 / rows + 1 / columns))
    count = np.flatnonzero(sizes[:most] > edge * noise + TINY).max(initial=-1) + 1
    vectors = vectors if wide else news @ vectors / np.sqrt(sizes[:most].clip(TINY))
    return vectors.T, int(count)


def _evidence(degrees: int, statistic: float) -> float:
    return -log(chdtrc(degrees, statistic) + 1e-300)
