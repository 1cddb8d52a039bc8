"""A table in which a schedule sets a signal, such as a law that states pass in different years.

The rows of one state and year say nothing of how states differ from year to year, so the states are
the units, whether or not the outcome shows it.
"""

from collections.abc import Container
from dataclasses import replace

from simstudy.core.formula import as_term
from simstudy.core.signals import with_only_conditions
from simstudy.learners.dependence.schedules import schedules
from simstudy.tables.calendars import enough_of
from simstudy.tables.table import Table

_FEWEST_UNITS = 6
_MOST_SIGNALS, _MOST_CONDITIONS = 20, 10


def with_scheduled_units(table: Table, times: Container[str | None], overrule: str) -> Table:
    """With the units for clusters. A condition among the `times` is rather the period."""
    if (
        table.cluster is not None
        or not table.layout.categorical_z
        or len(table.layout.conditions) < 2
    ):
        return table
    part = enough_of(table)
    counts = part.frame[
        [*table.formula.conditions, *table.formula.signals[:_MOST_SIGNALS]]
    ].nunique()
    few = counts[2 * counts <= len(part.frame)]

    def merit(pair: tuple[str, str]) -> tuple[bool, bool, int]:
        return counts[pair[0]] >= _FEWEST_UNITS, pair[0] not in times, counts[pair[0]]

    places = [i for i, name in enumerate(table.formula.conditions) if name in few]
    for signal in (name for name in table.formula.signals if name in few and len(places) > 1):
        if pairs := _units_and_periods(part, signal, places[:_MOST_CONDITIONS]):
            return _with_units(table, signal, *max(pairs, key=merit), overrule)
    return table


def _units_and_periods(table: Table, signal: str, places: list[int]) -> list[tuple[str, str]]:
    data = with_only_conditions(table.data([signal]), places)
    columns = data.layout.conditions
    found = schedules(data, data.x[0]) if data.n else []
    return [(columns[i].name, columns[j].name) for i, j in found if columns[i].categorical]


def _with_units(table: Table, signal: str, unit: str, period: str, overrule: str) -> Table:
    """If the units are too few, a note says how to test the signal."""
    setting = f"Together {unit} and {period} set {signal}"
    if table.frame[unit].nunique() < _FEWEST_UNITS:
        note = (
            f"{setting}, so its effect cannot be told from their joint one. If their effects only "
            'add up, as a difference in differences assumes, use the method "regression", or add '
            "cluster() of the subjects that were followed."
        )
        return replace(table, notes=(*table.notes, note))
    note = (
        f"{setting}, so their effects are added and each {unit} is a cluster, as in a difference "
        f"in differences; add {as_term('cluster', unit)} to the formula to declare that, or "
        f"overrule it with {overrule}."
    )
    return replace(table, cluster=table.frame[unit], notes=(note, *table.notes), finding=note)
