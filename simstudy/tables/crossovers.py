"""A signal that is set for each cluster in each period, as in a crossover or a stepped wedge.

The rows of one cluster and period were assigned together, and the periods differ in who was
treated. So the design calls for clusters and a mean for each period, whatever the outcome shows.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.data import FEWEST_CLUSTERS
from simstudy.core.formula import as_term
from simstudy.core.frames import as_numbers
from simstudy.learners.dependence.staggering import periods_between_switches
from simstudy.tables.candidates import names_a_sample, names_a_step
from simstudy.tables.cluster_numbers import first_fixed
from simstudy.tables.found_notes import OVERRULE, with_advice
from simstudy.tables.patterns import SharedPattern, as_written, with_pattern
from simstudy.tables.sheet import Sheet
from simstudy.tables.table import Table

_FEWEST_UNNAMED, _MOST_PERIODS, _ROWS_PER_CELL, _MOST_SIGNALS, _MOST_PAIRS = 6, 24, 2, 20, 24
_MOST_IN_A_SEQUENCE, _CHANGING, _BEYOND_CHANCE = 8, 0.9, 1.4

Columns = Mapping[str, pd.Series]


class Crossover(NamedTuple):
    """A `signal` that the `unit` and the `period` set, as neither does alone.

    The period is the `column` of that name, or is cut from it.
    """

    signal: str
    unit: pd.Series
    period: pd.Series
    column: str

    @classmethod
    def of(
        cls, table: Table, times: Columns, clusters: Columns, labels: Columns
    ) -> "Crossover | None":
        """Among what is declared, Z's factors and these unused columns, with the widest units."""
        if table.time is not None:
            times = {str(table.time.name): table.time}
        signals = [name for name in table.formula.signals if name not in {*times, *clusters}]
        pairs = [*_pairs(table, times, clusters, labels)][:_MOST_PAIRS]
        for unit, period in pairs:
            if signal := _set_by(table, signals[:_MOST_SIGNALS], unit, period):
                return cls(signal, unit, period, str(period.name))
        for unit, time in pairs:
            if time.name in times and (found := _staggered(table, signals, unit, time)):
                return cls(found[0], unit, found[1], str(time.name))
        for unit, period in pairs:
            timed = period.name in times or names_a_step(str(period.name))
            if timed and (signal := _in_sequences(table, signals[:_MOST_SIGNALS], unit, period)):
                return cls(signal, unit, period, str(period.name))
        return None

    @property
    def note(self) -> str:
        finding = f"{self._setting}, so each {self.unit.name} is a cluster"
        return with_advice(finding, as_term("cluster", self.unit.name))

    def is_served_by(self, table: Table) -> bool:
        """Whether the table's clusters keep each unit whole."""
        if table.cluster is None:
            return False
        return bool(table.cluster.groupby(self.unit).nunique().max() == 1)

    def with_periods(self, table: Table, sheet: Sheet) -> Table:
        """As a factor of Z, unless the formula has them there. They are then no signal of "."."""
        if self.column in table.formula.conditions:
            return table
        signals = [name for name in table.formula.signals if name != self.column]
        placed = replace(table, formula=replace(table.formula, signals=tuple(signals)))
        placed = placed.without_gaps(self.period)
        name, period = str(self.period.name), self.period.loc[placed.frame.index]
        counts = placed.frame[signals].groupby(period).nunique().max()
        codes = as_written(period, sheet)
        pattern = SharedPattern(name, "this factor", {name: codes}, [], {*counts.index[counts < 2]})
        if (joined := with_pattern(placed, pattern, self.column, set())) is None:
            return table
        note = f"{self._setting}, so {name} joins Z as a factor; overrule that with {OVERRULE}."
        return replace(joined, notes=(*placed.notes, note))

    @property
    def _setting(self) -> str:
        return f"Together {self.unit.name} and {self.column} set {self.signal}"


def _pairs(
    table: Table, times: Columns, clusters: Columns, labels: Columns
) -> Iterator[tuple[pd.Series, pd.Series]]:
    """Each unit and period that may be, of which one at least is named so.

    Any two factors may set a signal, as a width and a height set an area.
    """
    factors = (table.formula.conditions[i] for i in table.layout.categorical_z)
    others = {name: table.frame[name].cat.codes.rename(name) for name in factors}
    others = {n: c for n, c in {**others, **labels, **clusters}.items() if n not in times}
    units = others if table.cluster is None else {str(table.cluster.name): table.cluster}
    counts = {name: column.nunique() for name, column in {**others, **units}.items()}
    named = {name for name in units if names_a_sample(name) or table.cluster is not None}
    enough = (n for n in units if counts[n] >= (FEWEST_CLUSTERS if n in named else _FEWEST_UNNAMED))
    widest_first = sorted(enough, key=counts.__getitem__)
    for time, unit in product(times.values(), widest_first):
        yield units[unit], time
    periods = (n for n in others if counts[n] <= _MOST_PERIODS and not names_a_sample(n))
    for period, unit in product(sorted(periods, key=counts.__getitem__), widest_first):
        if unit != period and (unit in named or names_a_step(period)):
            yield units[unit], others[period]


def _set_by(table: Table, signals: list[str], unit: pd.Series, period: pd.Series) -> str | None:
    if period.nunique() > _MOST_PERIODS:
        return None
    unit, period = (column.loc[table.frame.index] for column in (unit, period))
    cells = unit.groupby([unit, period]).ngroup()
    enough = table.frame[signals].count() >= _ROWS_PER_CELL * cells.nunique()
    left = list(enough.index[enough])
    while left and (signal := first_fixed(table, left, cells)):
        if not any(first_fixed(table, [signal], alone) for alone in (unit, period)):
            return signal
        left = left[left.index(signal) + 1 :]
    return None


def _in_sequences(
    table: Table, signals: list[str], unit: pd.Series, period: pd.Series
) -> str | None:
    """With one row to a unit and period: a signal that runs through a few orders, as ABA and BAB.

    Each unit has each value once. Or nearly all change it, and far more of them agree throughout
    than its shares explain.
    """
    if unit.name in table.formula.conditions:  # which gives each its own mean already
        return None
    if not names_a_sample(str(unit.name)) or not 1 < period.nunique() <= _MOST_IN_A_SEQUENCE:
        return None
    keys = pd.MultiIndex.from_arrays([column.loc[table.frame.index] for column in (unit, period)])
    for signal in signals if keys.is_unique else ():
        codes, values = pd.factorize(table.frame[signal])
        if len(values) > period.nunique():
            continue
        orders = pd.Series(codes, keys)[codes >= 0].unstack().dropna()
        if len(orders) >= FEWEST_CLUSTERS and _are_designed(orders):
            return signal
    return None


def _are_designed(orders: pd.DataFrame) -> bool:
    def agreeing(values: pd.DataFrame | pd.Series) -> float:
        return float((values.value_counts(normalize=True) ** 2).sum())

    if orders.shape[1] > 2 and (np.diff(np.sort(orders), axis=1) > 0).all():
        return bool(orders.nunique().min() > 1)  # as in a Latin square
    changing = (orders.min(axis=1) < orders.max(axis=1)).mean() >= _CHANGING
    by_chance = prod(agreeing(orders[period]) for period in orders) + 1 / len(orders)
    return bool(changing and agreeing(orders) > _BEYOND_CHANCE * by_chance)


def _staggered(
    table: Table, signals: list[str], unit: pd.Series, time: pd.Series
) -> tuple[str, pd.Series] | None:
    """A yes/no signal that the units switch at different times, and the periods between those.

    A few times that the units share are the periods themselves.
    """
    rows = table.frame.index
    codes, times = pd.factorize(unit.loc[rows])[0], time.loc[rows].to_numpy(float)
    units = np.where(codes < 0, np.nan, codes)
    for signal in [name for name in signals if name in table.signal_values][:_MOST_SIGNALS]:
        values = as_numbers(table.frame[signal])
        if (periods := periods_between_switches(values, units, times)) is not None:
            shared = time.nunique() <= min(_MOST_PERIODS, len(rows) / FEWEST_CLUSTERS)
            cut = pd.Series(periods, rows, name=f"period of {time.name}")
            return signal, time.loc[rows] if shared else cut
    return None
