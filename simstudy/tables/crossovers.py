"""A signal that is set for each cluster in each period, as in a crossover or a stepped wedge.

The rows of one cluster and period were assigned together, and the periods differ in who was
treated. So the design calls for clusters and a mean for each period, whatever the outcome shows.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import pandas as pd

from simstudy.core.formula import as_term
from simstudy.tables.cluster_numbers import first_fixed
from simstudy.tables.found_notes import OVERRULE, with_advice
from simstudy.tables.patterns import SharedPattern, with_pattern
from simstudy.tables.table import Table

_FEWEST_UNITS, _MOST_PERIODS, _ROWS_PER_CELL, _MOST_SIGNALS = 6, 24, 2, 20


class Crossover(NamedTuple):
    """A `signal` that the `unit` and the `period` set, as neither does alone."""

    signal: str
    unit: pd.Series
    period: pd.Series

    @classmethod
    def of(
        cls, table: Table, times: Iterable[pd.Series], clusters: Iterable[pd.Series]
    ) -> "Crossover | None":
        """With the widest units, among the factors of Z and these `clusters`, or those declared."""
        frame, formula = table.frame, table.formula
        times = [*times] if table.time is None else [table.time]
        if not (periods := [time for time in times if time.nunique() <= _MOST_PERIODS]):
            return None
        factors = (formula.conditions[i] for i in table.layout.categorical_z)
        units = [*(frame[name].cat.codes.rename(name) for name in factors), *clusters]
        taken = {column.name for column in (*times, *units)}
        signals = [name for name in formula.signals if name not in taken][:_MOST_SIGNALS]
        units = units if table.cluster is None else [table.cluster]
        units = [unit for unit in units if unit.nunique() >= _FEWEST_UNITS]
        for unit, period in product(sorted(units, key=pd.Series.nunique), periods):
            own = (column.loc[frame.index] for column in (unit, period))
            if signal := _set_by(table, signals, *own):
                return cls(signal, unit, period)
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

    def with_periods(self, table: Table) -> Table:
        """As a factor of Z, unless the formula has them there already."""
        if (column := str(self.period.name)) in table.formula.conditions:
            return table
        placed = table.without_gaps(self.period)
        period, signals = self.period.loc[placed.frame.index], list(table.formula.signals)
        counts = placed.frame[signals].groupby(period).nunique().max()
        name = f"each {column}" if column in table.frame else column
        codes = pd.Categorical(pd.factorize(period, sort=True)[0])
        pattern = SharedPattern(name, "this factor", {name: codes}, [], {*counts.index[counts < 2]})
        if (joined := with_pattern(placed, pattern, column, set())) is None:
            return table
        note = f"{self._setting}, so {name} joins Z as a factor; overrule that with {OVERRULE}."
        return replace(joined, notes=(*placed.notes, note))

    @property
    def _setting(self) -> str:
        return f"Together {self.unit.name} and {self.period.name} set {self.signal}"


def _set_by(table: Table, signals: list[str], unit: pd.Series, period: pd.Series) -> str | None:
    cells = unit.groupby([unit, period]).ngroup()
    if _ROWS_PER_CELL * cells.nunique() > cells.count():
        return None
    enough = table.frame[signals].count() >= _ROWS_PER_CELL * cells.nunique()
    left = list(enough.index[enough])
    while left and (signal := first_fixed(table, left, cells)):
        if not any(first_fixed(table, [signal], alone) for alone in (unit, period)):
            return signal
        left = left[left.index(signal) + 1 :]
    return None
