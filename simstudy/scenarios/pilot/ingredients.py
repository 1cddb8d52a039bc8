"""A pilot's confounders and signals, as ingredients of the generator."""

from dataclasses import dataclass, field, replace
from functools import cached_property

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
from simstudy.scenarios.pilot.row_laws import RowLaw, drawn_law, placed_law
from simstudy.scenarios.pilot.ties import mean_beside
from simstudy.scenarios.processes import to_uniform
from simstudy.scenarios.truths import Cast, Role
from simstudy.scenarios.units import DependentUnits, Roster, Units
from simstudy.support.errors import InputError

_POINTS = 20_000
_TYPICAL_LEVELS = 32


@dataclass(frozen=True)
class BorrowedRows(Background):
    """`lenders` holds the row of the pilot from which each row has its Z."""

    lenders: Integers = field(kw_only=True)


@dataclass(frozen=True)
class BorrowedConfounders:
    """The pilot's own Z, drawn again within each group. `levels` are the outcome's, by row.

    Dependent rows each take the Z of their model. The conditions at the positions `growing` then
    have new levels in each copy of the pilot. Other rows, if they have a `design_order`, take the
    pilot's at even steps along it, so that each group stays balanced.
    """

    fit: Fit
    levels: Floats
    growing: tuple[int, ...] = ()
    design_order: Integers | None = None

    @property
    def min_rows(self) -> int:
        data = self.fit.data
        found = sum(column.classes for column in data.layout.conditions if column.found)
        groups = len(self.fit.group_sizes) - 1 + found
        return (10 if self.growing else groups) + len(data.continuous) + 5

    def draw(self, units: Units, rng: Rng) -> Background:
        fit, data = self.fit, self.fit.data
        rows = self._lenders(units, rng) if units.models is None else units.models[None]
        z, layout = np.ascontiguousarray(data.z[:, rows].swapaxes(0, 1)), None
        if isinstance(units, DependentUnits) and units.roster.stretched:
            for i in self._clocks:
                z[0, i] = _ticking_on(z[0, i], units.roster)
        if self.growing:
            assert isinstance(units, DependentUnits) and units.roster.copies is not None
            conditions, copies = list(data.layout.conditions), units.roster.copies
            for i in self.growing:
                conditions[i], z[0, i] = _with_new_levels(conditions[i], z[0, i], copies)
            layout = replace(data.layout, conditions=tuple(conditions))
        signal_means = fit.trend[1:].take(rows, axis=1).swapaxes(0, 1)
        pool = fit.pools.of_row[rows]
        return BorrowedRows(
            units, z, pool, signal_means, self.levels[rows], layout=layout, lenders=rows
        )

    @cached_property
    def _clocks(self) -> list[int]:
        """The numbers in Z that have a value for each time. One that rises in steps keeps them."""
        data = self.fit.data
        assert data.time is not None
        times = len(np.unique(data.time))
        return [i for i in data.layout.continuous_z if len(np.unique(data.z[i])) == times]

    def _lenders(self, units: Units, rng: Rng) -> Integers:
        data, sizes = self.fit.data, self.fit.group_sizes
        bounds = np.append(0, sizes.cumsum())
        wanted = sizes_by_share(sizes / data.n, units.n)
        groups = np.arange(len(sizes)).repeat(wanted)[None]
        if self.design_order is not None:
            places = np.arange(units.n) - (wanted.cumsum() - wanted)[groups]
            starts = rng.integers(sizes, size=(units.sets, len(sizes)))[:, groups[0]]
            steps = (places * sizes[groups] + starts) // wanted[groups]
            return self.design_order[bounds[groups] + steps]
        varied = len(data.continuous) or len(sizes) <= data.groups.max()
        return pick_between(bounds, groups, units.sets, rng) if varied else bounds[groups]

    def strata(self, law: Law, pooled: bool) -> Strata:
        """The pools. Opposite slopes go to the two largest groups, unless they share a pool."""
        pools, groups = self.fit.pools, self.fit.groups
        sizes, sides = self.fit.group_sizes, np.zeros(len(pools.sizes))
        for group, side in zip(np.argsort(-sizes, kind="stable"), (1, -1), strict=False):
            sides[pools.of_row[groups == group]] = side * (sizes[group] >= FEWEST_ROWS)
        if isinstance(law, RowLaw):
            levels = self.levels[None, None, law.rows]
        else:
            levels = law.at_points(typical(self.levels, self.fit))
        return Strata(pools.shares, levels, sides, pooled)


def _ticking_on(clock: Floats, roster: Roster) -> Floats:
    """With a value of its own at each time, as a longer series has. Tests fit it by their count."""
    assert roster.time is not None
    moving = []
    for values, times in zip(
        *(np.split(v, roster.bounds[1:-1]) for v in (clock, roster.time)), strict=True
    ):
        starts = np.flatnonzero(np.diff(values, prepend=np.nan))
        moving.append(np.interp(times, times[starts], values[starts]))
    return np.concatenate(moving)


def _with_new_levels(column: Column, codes: Floats, copies: Integers) -> tuple[Column, Integers]:
    present, new = np.unique(copies * column.classes + codes.astype(np.int64), return_inverse=True)
    old = column.levels or ()
    pairs = zip(*np.divmod(present, column.classes), strict=True)
    levels = (f"{old[code]} ({copy + 1})" if copy else str(old[code]) for copy, code in pairs)
    return replace(column, levels=tuple(levels), quantity=False), new


def typical(by_row: Floats, fit: Fit) -> Floats:
    """Evenly likely values in each pool, as (values, pools)."""
    of_row = fit.pools.of_row
    sizes, ordered = np.bincount(of_row), by_row[np.lexsort((by_row, of_row))]
    steps = (np.arange(_TYPICAL_LEVELS)[:, None] + 0.5) / _TYPICAL_LEVELS
    values = ordered[(steps * sizes + sizes.cumsum() - sizes).astype(np.int64)]
    return values if np.ptp(values, axis=0).any() else values[:1]


@dataclass(frozen=True)
class BorrowedSignals:
    """The pilot's residuals. The driver is the linked one, less `centres` by row, over `scale`.

    The signals at the positions `assigned` take one of the pilot's values for each whole cluster
    or moment. `mixing` ties the normal values by which dependent rows choose their donors.
    """

    fit: Fit
    linked: int
    centres: Floats
    scale: float
    mixing: Floats | None = None
    assigned: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, fit: Fit, linked: int, straight: bool, mixing: Floats | None, levels: Floats
    ) -> tuple["BorrowedSignals", Cast]:
        """Signals that are tied to the linked one are linked through it."""
        pools, blocks, roles = fit.pools, fit.block[1:], {}
        law, beside, sds = _linked_block(fit, linked, levels)
        _refuse_as_linked(fit, linked, sds[linked])
        units, scales = _units_and_scales(fit, sds)
        two_valued = bool(_two_valued(fit)[linked])
        law = replace(law, points=law.points / units[linked], two_valued=two_valued)
        for j in np.flatnonzero(np.bincount(blocks)[blocks] > 1).tolist():
            roles[j] = Role(tied=True)
            if j in beside:
                roles[j] = Role(law, beside[j] / units[j], {"median": None}, None, True, scales[j])
        if mixing is not None:
            for j in np.flatnonzero(np.count_nonzero(mixing @ mixing.T, axis=1) > 1).tolist():
                roles[j] = Role(tied=True)
                if correlation := mixing[j, linked]:
                    points = pools.centred(mean_beside(fit, j, linked, correlation)) / units[j]
                    roles[j] = Role(law, points[None], {"median": None}, None, True, scales[j])
        # Given the signals that it is tied to, a curve's covariance is no longer the same.
        tied = linked in roles
        unsure = ("covariance", "average_covariance") if tied and not straight else ()
        own = law.centred(law.points) if isinstance(law, RowLaw) else law.points
        roles[linked] = Role(law, own, {}, dict.fromkeys(unsure), tied, scales[linked])
        by_row, per = (
            fit.placed[linked] or fit.chances[linked],
            np.where(_two_valued(fit), 1, units),
        )
        centres = by_row.trend if by_row else fit.centres[linked + 1][pools.of_row]
        return cls(fit, linked, centres, units[linked], mixing), Cast([law], roles, units=per)

    @property
    def _placed(self) -> list[int]:
        """The signals that keep the pilot's layout; the linked one comes first if it does."""
        placed = [j for j, own in enumerate(self.fit.placed) if own]
        return sorted(placed, key=lambda j: j != self.linked)

    @property
    def design_order(self) -> Integers | None:
        """The pilot's rows by group, and then by the first balanced signal if there is one."""
        data, placed = self.fit.data, self._placed
        return np.lexsort((data.x[placed[0]], self.fit.groups)) if placed else None

    def draw(self, rows: Background, rng: Rng) -> tuple[Floats, Floats]:
        assert isinstance(rows, BorrowedRows)
        fit, pool, stock = self.fit, rows.stratum, self.fit.stock[1:]
        own = rows.units.signal_normals(len(stock), rng)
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
        own = fit.lent(own, donors, rows.lenders)
        self._place(own, rows, rng)
        for j in self.assigned:
            ranks = (to_uniform(normal[:, j]) * fit.data.n).astype(np.int64)
            own[:, j] = np.sort(fit.data.x[j]).take(ranks, mode="clip")
        return own, ((own[:, self.linked] - self.centres[rows.lenders]) / self.scale)[:, None]

    def _place(self, own: Floats, rows: BorrowedRows, rng: Rng) -> None:
        """One block stays as it is in the pilot, and any other is shuffled within its units.

        If two stayed, their chance correlation would be a real one at every n.
        """
        fit, units = self.fit, rows.units
        schedule = units.roster.schedule if isinstance(units, DependentUnits) else None
        kept = rows.lenders if schedule is None else schedule[None]
        lenders: dict[int, Integers] = {}
        for j in self._placed:
            block, placed = fit.block[j + 1], fit.placed[j]
            if not lenders:
                lenders[block] = kept
            elif placed and block not in lenders:
                copies = np.arange(units.n) // fit.data.n * units.dependent
                lenders[block] = placed.shuffled(kept, copies, units.sets, rng)
            own[:, j] = fit.data.x[j][lenders[block]]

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


def _units_and_scales(fit: Fit, sds: Floats) -> tuple[Floats, Floats]:
    """What each signal is measured in, and its `Role.scale` in that unit.

    The unit is its SD given Z, or the gap between its values if it has two.
    """
    units = np.where(_two_valued(fit), np.ptp(fit.data.x, axis=1), sds)
    units[(sds == 0) | (units == 0)] = 1
    return units, np.where(sds > 0, sds / units, 1) ** 2


def _refuse_as_linked(fit: Fit, signal: int, sd: float) -> None:
    column = fit.data.layout.signals[signal]
    if column.classes > 2 or not sd > 1e-12 * np.abs(fit.data.x[signal]).max():
        fault = "has categories" if column.classes > 2 else "does not vary once Z is known"
        raise InputError(f"{column.name!r} {fault}, so it cannot carry the link. Set `signal`.")


def _linked_block(fit: Fit, linked: int, levels: Floats) -> tuple[Law, dict[int, Floats], Floats]:
    """The linked signal's law, the signals of its block at its points, and all SDs given Z."""
    members, sds = np.flatnonzero(fit.block[1:] == fit.block[linked + 1]).tolist(), fit.sds[1:]
    if not any(fit.placed[j] or fit.chances[j] for j in members):
        beside = {j: fit.pools.centred(fit.stock[j + 1])[None] for j in members}
        return _donors_law(fit, linked), beside, sds
    block, place = fit.with_signals(members), members.index(linked)
    law = placed_law(block) if fit.placed[linked] else drawn_law(block, place, levels)
    beside = {
        j: law.centred(points[None])[0] for j, points in zip(members, law.points, strict=True)
    }
    sds[members] = [np.sqrt(fit.pools.shares @ law.means(beside[j] ** 2)) for j in members]
    points, chances = beside[linked], fit.chances[linked]
    if chances and isinstance(law, RowLaw):
        points = law.points[place] - chances.trend[law.rows]
    return replace(law, points=points), beside, sds


def _donors_law(fit: Fit, signal: int) -> Law:
    """A column for each donor, with its value at evenly likely values of the blur."""
    pools, stock = fit.pools, fit.stock[signal + 1]
    count = max(2, _POINTS // len(stock))
    nodes = ndtri((np.arange(count) + 0.5) / count)
    blur = np.outer(nodes / nodes.std(), fit.blur[signal + 1, pools.of_donor])
    weights = 1 / (count * pools.sizes[None, pools.of_donor])
    return Law(pools.centred(stock) + blur, weights, pools.bounds)
