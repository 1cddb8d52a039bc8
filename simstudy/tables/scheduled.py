"""A table in which a schedule sets a signal, such as a law that states pass in different years.

The rows of one state and year say nothing of how states differ from year to year, so the states are
the units, whether or not the outcome shows it.
"""

from collections.abc import Container, Iterable
from dataclasses import replace

import pandas as pd

from simstudy.core.formula import as_term
from simstudy.core.signals import with_only_conditions
from simstudy.learners.dependence.schedules import schedules
from simstudy.tables.calendars import enough_of
from simstudy.tables.found_notes import OVERRULE
from simstudy.tables.table import Table

_FEWEST_UNITS = 6
_MOST_SIGNALS, _MOST_CONDITIONS = 20, 10


def with_scheduled_units(
    table: Table, times: Container[str | None], clusters: Iterable[pd.Series]
) -> Table:
    """With the units for clusters. Where those are few, as arms are, these `clusters` may serve."""
    if table.cluster is not None or not (found := _schedule(enough_of(table), times)):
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
    note = (
        f"{setting}, so their effects are added and each {units.name} is a cluster, as in a "
        f"difference in differences; add {as_term('cluster', units.name)} to the formula to "
        f"declare that, or overrule it with {OVERRULE}."
    )
    cluster = units.loc[table.frame.index]
    return replace(table, cluster=cluster, notes=(note, *table.notes), finding=note)


def _schedule(table: Table, times: Container[str | None]) -> tuple[str, str, str] | None:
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
