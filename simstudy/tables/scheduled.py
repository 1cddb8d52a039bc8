"""A table in which a schedule sets a signal, such as a law that states pass in different years.

The rows of one state and year say nothing of how states differ from year to year, so the states are
the units, whether or not the outcome shows it.
"""

from collections.abc import Container, Iterable
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from simstudy.core.formula import as_term
from simstudy.core.signals import with_only_conditions
from simstudy.learners.dependence.schedules import schedules
from simstudy.tables.courses import enough_of
from simstudy.tables.found_notes import with_advice
from simstudy.tables.table import Table

_FEWEST_UNITS, _FEWEST_PERIODS, _FEWEST_CHANGING = 6, 4, 4
_MOST_TURNING = 0.1
_MOST_SIGNALS, _MOST_CONDITIONS = 20, 10


def with_scheduled_units(
    table: Table, times: Container[str], clusters: Iterable[pd.Series]
) -> Table:
    """With the units for clusters. Where those are few, as arms are, these `clusters` may serve."""
    if table.cluster is not None:
        return table
    if table.formula.time:
        times = {table.formula.time}
    part = enough_of(table)
    if not (found := _schedule(part, times) or _steady_course(part, times)):
        return table
    signal, unit, period = found
    setting, units = f"Together {unit} and {period} set {signal}", table.frame[unit]
    if units.nunique() < _FEWEST_UNITS or unit in times:
        followed = (one for one in clusters if _is_followed(one, units, table.frame[period]))
        units = next(followed, units)
    if units.nunique() < _FEWEST_UNITS:
        note = (
            f"{setting}, so its effect cannot be told from their joint one. If their effects only "
            'add up, as a difference in differences assumes, use the method "regression", or add '
            "cluster() of the subjects that were followed."
        )
        return replace(table, notes=(*table.notes, note))
    note = with_advice(
        f"{setting}, so their effects are added and each {units.name} is a cluster, as in a "
        "difference in differences",
        as_term("cluster", units.name),
    )
    cluster = units.loc[table.frame.index]
    return replace(table, cluster=cluster, notes=(note, *table.notes), finding=note)


def _schedule(table: Table, times: Container[str]) -> tuple[str, str, str] | None:
    """A signal, and the unit and period that set it. Any of the `times` is rather the period."""
    formula = table.formula
    if not table.layout.categorical_z or len(formula.conditions) < 2:
        return None
    counts = table.frame[[*formula.conditions, *formula.signals[:_MOST_SIGNALS]]].nunique()
    few = counts[2 * counts <= len(table.frame)]

    def merit(pair: tuple[str, str]) -> tuple[bool, bool, int]:
        return counts[pair[0]] >= _FEWEST_UNITS, pair[0] not in times, counts[pair[0]]

    places = [i for i, name in enumerate(formula.conditions) if name in few]
    for signal in (name for name in formula.signals if name in few and len(places) > 1):
        if pairs := _units_and_periods(table, signal, places[:_MOST_CONDITIONS]):
            return signal, *max(pairs, key=merit)
    return None


def _steady_course(table: Table, times: Container[str]) -> tuple[str, str, str] | None:
    """The same for one row to a unit and period, from a signal that never turns back in a unit."""
    frame, formula = table.frame, table.formula
    factors = [formula.conditions[i] for i in table.layout.categorical_z]
    units = [
        name for name in factors if name not in times and frame[name].nunique() >= _FEWEST_UNITS
    ]
    periods = [name for name in formula.conditions if name in times]
    for unit, period in product(units, periods):
        if frame[period].nunique() < _FEWEST_PERIODS or frame.duplicated([unit, period]).any():
            continue
        ordered = frame.sort_values(period)
        for signal in formula.signals[:_MOST_SIGNALS]:
            if _never_turns(ordered[[signal, unit]].dropna()):
                return signal, unit, period
    return None


def _never_turns(rows: pd.DataFrame) -> bool:
    """For a signal in order of time, and then its unit. A few of the units may."""
    signal, unit = (column for _, column in rows.items())
    values = signal.cat.codes if signal.dtype == "category" else signal
    steps = values.astype(float).groupby(unit, observed=True).diff()
    ways = sum((way > 0).groupby(unit, observed=True).any().astype(int) for way in (steps, -steps))
    changing = np.count_nonzero(ways)
    return bool(changing >= _FEWEST_CHANGING and np.sum(ways == 2) <= _MOST_TURNING * changing)


def _units_and_periods(table: Table, signal: str, places: list[int]) -> list[tuple[str, str]]:
    data = with_only_conditions(table.data([signal]), places)
    columns = data.layout.conditions
    found = schedules(data, data.x[0]) if data.n else []
    return [(columns[i].name, columns[j].name) for i, j in found if columns[i].categorical]


def _is_followed(cluster: pd.Series, first: pd.Series, second: pd.Series) -> bool:
    """Whether each cluster keeps its value of just one of the two."""
    own = cluster.loc[first.index]
    fixed = [column.groupby(own).nunique().max() == 1 for column in (first, second)]
    return not own.hasnans and sum(fixed) == 1
