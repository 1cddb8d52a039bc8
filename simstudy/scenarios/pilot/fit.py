"""Split each column of a pilot into its trend in Z and a stock of residuals to draw from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from math import sqrt

import numpy as np
from scipy.special import chdtrc, ndtri

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.signals import with_only_signals
from simstudy.scenarios.pilot.balance import Placed
from simstudy.scenarios.pilot.few_values import Chances
from simstudy.scenarios.pilot.pools import Pools, in_named_groups
from simstudy.scenarios.pilot.resemblance import Resemblance
from simstudy.scenarios.pilot.residuals import given_z
from simstudy.scenarios.processes import SCORES, to_uniform
from simstudy.scenarios.units import mixed_order
from simstudy.support.errors import InputError
from simstudy.support.progress import tell

# The SD of the noise added to a reused residual, as a share of its pool's: enough to part ties.
_BLUR = 0.1
_FEW_VALUES = 12
_EVEN_SHARES = (np.arange(20) + 0.5) / 20


@dataclass(frozen=True)
class Fit:
    """Row 0 of each array is the outcome, and row j + 1 is signal j.

    A drawn value is `trend[row] + stock[donor] + blur[pool] * normal`. Columns with the same
    `block` number take the same donor. A column of few values has no trend or blur, and its stock
    is the values themselves. The rows of `data` are ordered by group. `spent` counts the
    parameters of the outcome's trend. `noise` is the outcome less that trend and its own link.

    Two kinds of signal depend on their row in other ways, and have an entry that is not None. One
    that is `placed` keeps each row's value. One with `chances` has its donors' ranks as its stock.
    """

    data: Data
    pools: Pools
    trend: Floats
    stock: Floats
    blur: Floats
    block: Integers
    spent: int
    noise: Floats
    placed: tuple[Placed | None, ...]
    chances: tuple[Chances | None, ...]

    @classmethod
    def of(
        cls,
        data: Data,
        unlinked: Floats,
        discrete: bool,
        alike: Resemblance,
        balanced: Mapping[int, Integers],
        scheduled: tuple[int, ...],
    ) -> "Fit":
        """`unlinked` is the outcome without its own link. A `discrete` one keeps its values.

        `balanced` gives each row's unit, for the signals that are balanced within units. The
        `scheduled` ones are placed too, in a block of their own.
        """
        order = np.lexsort((data.y, *data.continuous, data.groups))
        data = data.rows(order)
        values = np.vstack([unlinked[order], data.x])
        trend, leverage = _trends(values, data)
        position = data.continuous[0] if len(data.continuous) == 1 else trend[0]
        pools = Pools.of(in_named_groups(data).groups, position, lending=leverage[0] < 1 - 1e-9)
        residuals = pools.centred((values - trend)[:, pools.donors])
        # Residuals are smaller than the noise by what the fit, or else the centring, took.
        taken = np.maximum(leverage[:, pools.donors], 1 / pools.sizes[pools.of_donor])
        taken += (1 - taken) * alike.in_the_mean(data.n)[:, None]
        residuals /= np.sqrt(np.maximum(pools.means(1 - taken), 1e-9))[:, pools.of_donor]
        spent = round(leverage[0].sum())
        tell("Comparing the pilot's signals")
        inflation = alike.inflation[1:, 1:] * _unit_inflation(data, spent, balanced)
        block = tied_blocks(residuals[1:, : data.n], spent, inflation)
        block[[*scheduled]] = len(block)
        units = {block[j]: codes[order] for j, codes in balanced.items()}
        units[len(block)] = np.zeros(data.n, np.int64) if data.cluster is None else data.cluster
        placed = tuple(
            Placed(units[number], trend[j + 1]) if number in units else None
            for j, number in enumerate(block)
        )
        few, fixed = _keeps_its_values(data), np.isin(block, list(units))
        smooth = ~np.append(discrete, few | fixed)[:, None]
        stock = residuals / sqrt(1 + _BLUR**2)
        blur = _BLUR * np.sqrt(pools.means(stock**2)) * smooth
        stock = np.where(smooth, stock, np.vstack([data.y, data.x])[:, pools.donors])
        ordered = few & ~fixed & ~_unordered(data, block)
        chances = tuple(
            Chances.of(x, trend[j + 1], pools.of_row, leverage[j + 1].sum(), inflation[j, j])
            if ordered[j]
            else None
            for j, x in enumerate(data.x)
        )
        for j in compress(range(len(chances)), chances):
            stock[j + 1] = pools.ranks(residuals[j + 1])
        noise, trend, block = values[0] - trend[0], trend * smooth, np.append(-1, block)
        return cls(data, pools, trend, stock, blur, block, spent, noise, placed, chances)

    def with_signals(self, kept: list[int]) -> "Fit":
        rows = [0, *(signal + 1 for signal in kept)]
        return replace(
            self,
            data=with_only_signals(self.data, kept),
            trend=self.trend[rows],
            stock=self.stock[rows],
            blur=self.blur[rows],
            block=self.block[rows],
            placed=tuple(self.placed[j] for j in kept),
            chances=tuple(self.chances[j] for j in kept),
        )

    def unconfounded(self, signals: list[int]) -> "Fit":
        """With these signals free of Z and of the others: each pool has all their values."""
        trend, stock, blur = self.trend.copy(), self.stock.copy(), self.blur.copy()
        block = self.block.copy()
        pools, of_donor = self.pools, self.pools.of_donor
        places = (np.arange(len(of_donor)) - pools.bounds[of_donor] + 0.5) / pools.sizes[of_donor]
        for j in signals:
            stock[j + 1] = np.quantile(self.data.x[j], places, method="inverted_cdf")
            trend[j + 1], blur[j + 1], block[j + 1] = 0, 0, block.max() + 1
        placed = tuple(None if j in signals else own for j, own in enumerate(self.placed))
        chances = tuple(None if j in signals else own for j, own in enumerate(self.chances))
        return replace(
            self, trend=trend, stock=stock, blur=blur, block=block, placed=placed, chances=chances
        )

    def lent(self, normal: Floats, donors: Integers, rows: Integers) -> Floats:
        """What donors lend to these rows, as (sets, signals, n). It overwrites `normal`."""
        pool, stock = self.pools.of_row[rows], self.stock[1:]
        parts = {j: to_uniform(normal[:, j]) for j, own in enumerate(self.chances) if own}
        normal *= self.blur[1:].take(pool, axis=1).swapaxes(0, 1)
        normal += stock.take(donors + stock.shape[1] * np.arange(len(stock))[:, None])
        for j, chances in enumerate(self.chances):
            if chances:
                normal[:, j] = chances.at(rows, (normal[:, j] + parts[j]) / self.pools.sizes[pool])
        return normal

    def at_scores(self, column: int) -> Floats:
        """In evenly likely pools, the stock's values that rank as the normal `SCORES` do."""
        if column and (chances := self.chances[column - 1]):
            places = (_EVEN_SHARES * self.data.n).astype(np.int64)
            rows = np.argsort(chances.trend, kind="stable")[places]
            return chances.at(rows[:, None], to_uniform(SCORES))
        pool = self.pools.shares.cumsum().searchsorted(_EVEN_SHARES)[:, None]
        return self.stock[column][self.ranked(column, pool, SCORES)]

    @cached_property
    def neighbouring_pools(self) -> Integers:
        """As (2, pairs), those of each row and the next in its cluster or series."""
        data = self.data
        keys = [key for key in (data.time, data.cluster) if key is not None]
        order = np.lexsort([mixed_order(data.n), *keys])
        pairs = np.array([order[:-1], order[1:]])
        if data.cluster is not None:
            pairs = pairs[:, np.diff(data.cluster[order]) == 0]
        return self.pools.of_row[pairs]

    def ranked(self, column: int, pool: Integers, normal: Floats) -> Integers:
        """The donor that ranks in its pool's stock as each normal value does among its like."""
        sizes = self.pools.sizes[pool]
        places = np.minimum((to_uniform(normal) * sizes).astype(np.int64), sizes - 1)
        return self.orders[column][places + self.pools.bounds[pool]]

    @cached_property
    def orders(self) -> list[Integers]:
        """Each column's donors, by pool and then by value."""
        of_donor = self.pools.of_donor
        return [np.lexsort((values, of_donor)) for values in self.stock]

    @cached_property
    def centres(self) -> Floats:
        """The mean of each column's stock, as (columns, pools)."""
        return self.pools.means(self.stock)

    @cached_property
    def groups(self) -> Integers:
        """Those that the user named."""
        return in_named_groups(self.data).groups

    @cached_property
    def group_sizes(self) -> Integers:
        return np.bincount(self.groups)

    @cached_property
    def variances(self) -> Floats:
        """Of each column about its mean given Z, as (columns, pools)."""
        return self.pools.means(self.pools.centred(self.stock) ** 2) + self.blur**2

    @property
    def sds(self) -> Floats:
        """Of each column given Z, over all rows."""
        return np.sqrt(self.variances @ self.pools.shares)

    @property
    def outcome_means(self) -> Floats:
        """At each row."""
        return _trends(self.data.y[None], self.data)[0][0]


def _keeps_its_values(data: Data) -> np.ndarray:
    categorical = [column.categorical for column in data.layout.signals]
    distinct = 1 + np.count_nonzero(np.diff(np.sort(data.x)), axis=1)
    return (distinct <= min(_FEW_VALUES, data.n // 2)) | categorical


def _unordered(data: Data, block: Integers) -> np.ndarray:
    """The signals of three categories or more, and the yes/no columns that spell such a one out."""
    classes = np.array([column.classes for column in data.layout.signals])
    found = classes > 2
    for number in np.unique(block):
        flags = np.flatnonzero((block == number) & (classes == 2))
        if len(flags) > 1:
            found[flags] = data.x[flags].sum(axis=0).max() == 1
    return found


def _unit_inflation(data: Data, spent: int, balanced: Mapping[int, Integers]) -> Floats:
    """Two balanced signals vary only within units, so their chance correlation is larger."""
    factors = np.ones(len(data.x))
    for j, units in balanced.items():
        factors[j] = max(1, (data.n - spent) / (data.n - units.max() - 1))
    return np.minimum.outer(factors, factors)


def _trends(values: Floats, data: Data) -> tuple[Floats, Floats]:
    """Each column's mean given Z at each row, and the row's leverage on it.

    Only terms that the pilot plainly shows are fitted. The wiggles of a needlessly flexible fit
    would be drawn as real confounding, which no method could learn.
    """
    trend, leverage = np.empty((2, *values.shape))
    for column, row in enumerate(values):
        tell("Fitting the pilot's columns", column / len(values))
        residuals, leverage[column] = given_z(data, row)
        if data.n - round(leverage[column].sum()) < 3:
            raise InputError("The pilot has too few rows for its groups and conditions. Add rows.")
        trend[column] = row - residuals
    if not len(data.continuous):  # rows of one group must tie, whatever the rounding
        trend = trend[:, np.bincount(data.groups).cumsum() - 1][:, data.groups]
    return trend, leverage


def tied_blocks(residuals: Floats, spent: int, inflation: Floats) -> Integers:
    """Number the sets of signals that the pilot shows to be tied to one another.

    Chance correlations are dropped: kept, they would link every signal to the outcome.
    """
    from scipy.sparse.csgraph import connected_components

    count, free = len(residuals), max(1, residuals.shape[1] - spent)
    scores = np.vstack([_rank_scores(residuals), _rank_scores(np.abs(residuals))])
    # Sizes are compared as well as signs, so that a U or a shared spread counts as a tie.
    z = (scores @ scores.T).reshape(2, count, 2, count) * np.sqrt(free / inflation)[:, None]
    bar = -ndtri(0.01 / (4 * count * count))
    block = connected_components(np.abs(z).max(axis=(0, 2)) > bar, directed=False)[1]
    apart = z[0, :, 0][block[:, None] < block]
    if len(apart) and chdtrc(len(apart), apart @ apart) < 0.01:  # many ties, each too weak to show
        return np.zeros(count, np.int64)
    return block


def _rank_scores(values: Floats) -> Floats:
    """Centred mid-ranks, each row of length 1, or 0 if it is constant."""
    ranks = np.empty_like(values)
    for row, out in zip(values, ranks, strict=True):
        order = row.argsort()
        starts = np.flatnonzero(np.diff(row[order], prepend=np.nan, append=np.nan))
        out[order] = np.repeat(starts[:-1] + starts[1:] - len(row), np.diff(starts))
        out /= max(sqrt(out @ out), 1)
    return ranks
