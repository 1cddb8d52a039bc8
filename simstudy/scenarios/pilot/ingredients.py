"""A pilot's confounders and signals, as ingredients of the generator."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from simstudy.core.data import Column, Floats, Integers
from simstudy.core.scenario import Scenario
from simstudy.core.shares import sizes_by_share
from simstudy.core.streams import Rng
from simstudy.scenarios.generator import Background
from simstudy.scenarios.laws import Law
from simstudy.scenarios.links import Strata
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.pools import FEWEST_ROWS, pick_between
from simstudy.scenarios.pilot.ties import mean_beside
from simstudy.scenarios.processes import to_uniform
from simstudy.scenarios.truths import Cast, Role
from simstudy.scenarios.units import Units
from simstudy.support.errors import InputError

_POINTS = 20_000
_TYPICAL_LEVELS = 32


@dataclass(frozen=True)
class BorrowedConfounders:
    """The pilot's own Z, drawn again within each group. `levels` are the outcome's, by row.

    Dependent rows each take the Z of their model. The conditions at the positions `growing` then
    have new levels in each copy of the pilot.
    """

    fit: Fit
    levels: Floats
    growing: tuple[int, ...] = ()

    @property
    def min_rows(self) -> int:
        data = self.fit.data
        return (10 if self.growing else int(data.groups.max())) + len(data.continuous) + 5

    def draw(self, units: Units, rng: Rng) -> Background:
        fit, data = self.fit, self.fit.data
        rows = self._lenders(units, rng) if units.models is None else units.models[None]
        z, layout = np.ascontiguousarray(data.z[:, rows].swapaxes(0, 1)), None
        if self.growing:
            conditions, copies = list(data.layout.conditions), np.arange(units.n) // data.n
            for i in self.growing:
                conditions[i], z[0, i] = _with_new_levels(conditions[i], z[0, i], copies)
            layout = replace(data.layout, conditions=tuple(conditions))
        signal_means = fit.trend[1:].take(rows, axis=1).swapaxes(0, 1)
        pool = fit.pools.of_row[rows]
        return Background(units, z, pool, signal_means, self.levels[rows], layout=layout)

    def _lenders(self, units: Units, rng: Rng) -> Integers:
        data, sizes = self.fit.data, self.fit.group_sizes
        bounds = np.append(0, sizes.cumsum())
        groups = np.arange(len(sizes)).repeat(sizes_by_share(sizes / data.n, units.n))[None]
        varied = len(data.continuous)
        return pick_between(bounds, groups, units.sets, rng) if varied else bounds[groups]

    def strata(self, pooled: bool) -> Strata:
        """The pools. Opposite slopes go to the two largest groups, unless they share a pool."""
        pools, groups = self.fit.pools, self.fit.data.groups
        sizes, sides = self.fit.group_sizes, np.zeros(len(pools.sizes))
        for group, side in zip(np.argsort(-sizes, kind="stable"), (1, -1), strict=False):
            sides[pools.of_row[groups == group]] = side * (sizes[group] >= FEWEST_ROWS)
        levels = typical(self.levels, self.fit)[:, None, pools.of_donor]
        return Strata(pools.shares, levels, sides, pooled)


def _with_new_levels(column: Column, codes: Floats, copies: Integers) -> tuple[Column, Integers]:
    present, new = np.unique(copies * column.classes + codes.astype(np.int64), return_inverse=True)
    old = column.levels or ()
    pairs = zip(*np.divmod(present, column.classes), strict=True)
    levels = (f"{old[code]} ({copy + 1})" if copy else str(old[code]) for copy, code in pairs)
    return Column(column.name, tuple(levels)), new


def typical(by_row: Floats, fit: Fit) -> Floats:
    """Evenly likely values in each pool, as (values, pools)."""
    of_row = fit.pools.of_row
    sizes, ordered = np.bincount(of_row), by_row[np.lexsort((by_row, of_row))]
    steps = (np.arange(_TYPICAL_LEVELS)[:, None] + 0.5) / _TYPICAL_LEVELS
    values = ordered[(steps * sizes + sizes.cumsum() - sizes).astype(np.int64)]
    return values if np.ptp(values, axis=0).any() else values[:1]


@dataclass(frozen=True)
class BorrowedSignals:
    """The pilot's residuals. The driver is the linked one's, less `centres`, over `scale`.

    The signals at the positions `assigned` take one of the pilot's values for each whole cluster.
    `mixing` ties the normal values by which dependent rows choose their donors.
    """

    fit: Fit
    linked: int
    centres: Floats
    scale: float
    mixing: Floats | None = None
    assigned: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, fit: Fit, linked: int, straight: bool, mixing: Floats | None
    ) -> tuple["BorrowedSignals", Cast]:
        """Signals that are tied to the linked one are linked through it."""
        pools, blocks, roles = fit.pools, fit.block[1:], {}
        units, scales = _units_and_scales(fit)
        law = _driver_law(fit, linked, units[linked])
        for j in np.flatnonzero(np.bincount(blocks)[blocks] > 1).tolist():
            points = pools.centred(fit.stock[j + 1])[None] / units[j]
            follows = Role(law, points, {"median": None}, None, True, scales[j])
            roles[j] = follows if blocks[j] == blocks[linked] else Role(tied=True)
        if mixing is not None:
            for j in np.flatnonzero(np.count_nonzero(mixing @ mixing.T, axis=1) > 1).tolist():
                roles[j] = Role(tied=True)
                if correlation := mixing[j, linked]:
                    points = pools.centred(mean_beside(fit, j, linked, correlation)) / units[j]
                    roles[j] = Role(law, points[None], {"median": None}, None, True, scales[j])
        # Given the signals that it is tied to, a curve's covariance is no longer the same.
        tied = linked in roles
        unsure = ("covariance", "average_covariance") if tied and not straight else ()
        roles[linked] = Role(law, law.points, {}, dict.fromkeys(unsure), tied, scales[linked])
        centres, per = fit.centres[linked + 1], np.where(_two_valued(fit), 1, units)
        return cls(fit, linked, centres, units[linked], mixing), Cast([law], roles, units=per)

    def draw(self, rows: Background, rng: Rng) -> tuple[Floats, Floats]:
        fit, pool, stock = self.fit, rows.stratum, self.fit.stock[1:]
        own = rows.units.signal_normals(len(stock), rng)
        own *= fit.blur[1:].take(pool, axis=1).swapaxes(0, 1)
        # The signals of one block share each row's donor.
        blocks, leaders, block_of = np.unique(fit.block[1:], return_index=True, return_inverse=True)
        if rows.units.dependent:
            leaders[block_of[self.linked]] = self.linked
            normal = rows.units.signal_normals(len(stock), rng)
            normal = normal if self.mixing is None else self.mixing @ normal
            donors = np.stack([fit.ranked(j + 1, pool, normal[:, j]) for j in leaders], 1)
        else:
            donors = fit.pools.pick(pool[:, None], (len(own), len(blocks)), rng)
        if len(blocks) < len(stock) or rows.units.dependent:
            donors = donors.take(block_of, axis=1)
        donors += stock.shape[1] * np.arange(len(stock))[:, None]
        own += stock.take(donors)
        for j in self.assigned:
            ranks = (to_uniform(normal[:, j]) * fit.data.n).astype(np.int64)
            own[:, j] = np.sort(fit.data.x[j]).take(ranks, mode="clip")
        return own, ((own[:, self.linked] - self.centres[pool]) / self.scale)[:, None]

    def recorded(self, own: Floats, rows: Background) -> Floats:
        own += rows.signal_means
        return own


def borrowed_signals(scenario: Scenario) -> BorrowedSignals | None:
    """None for a scenario that is not a pilot."""
    signals = getattr(scenario.draw, "signals", None)
    return signals if isinstance(signals, BorrowedSignals) else None


def _two_valued(fit: Fit) -> NDArray[np.bool_]:
    x = fit.data.x
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    return ((x == low) | (x == high)).all(axis=1)


def _units_and_scales(fit: Fit) -> tuple[Floats, Floats]:
    """What each signal is measured in, and its `Role.scale` in that unit.

    The unit is its SD given Z, or the gap between its values if it has two.
    """
    sds = fit.sds[1:]
    units = np.where(_two_valued(fit), np.ptp(fit.data.x, axis=1), sds)
    units[sds == 0] = 1
    return units, np.where(sds > 0, sds / units, 1) ** 2


def _driver_law(fit: Fit, signal: int, scale: float) -> Law:
    """A column for each donor, with its value at evenly likely values of the blur."""
    pools, stock, column = fit.pools, fit.stock[signal + 1], fit.data.layout.signals[signal]
    if column.classes > 2 or not fit.sds[signal + 1] > 1e-12 * np.abs(fit.data.x[signal]).max():
        fault = "has categories" if column.classes > 2 else "does not vary once Z is known"
        raise InputError(f"{column.name!r} {fault}, so it cannot carry the link. Set `signal`.")
    count = max(2, _POINTS // len(stock))
    nodes = ndtri((np.arange(count) + 0.5) / count)
    blur = np.outer(nodes / nodes.std(), fit.blur[signal + 1, pools.of_donor])
    weights = 1 / (count * pools.sizes[None, pools.of_donor])
    two_valued = bool(_two_valued(fit)[signal])
    return Law((pools.centred(stock) + blur) / scale, weights, pools.bounds, two_valued)
