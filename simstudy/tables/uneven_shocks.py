"""Shocks that move some series of a panel more than others, as a holiday does large shops."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from simstudy.core.frames import as_numbers
from simstudy.core.wording import listed
from simstudy.learners.dependence.loadings import PanelGrid
from simstudy.tables.found_notes import OVERRULE
from simstudy.tables.panels import panels_in
from simstudy.tables.table import Table


def with_uneven_shocks(
    table: Table, times: Sequence[pd.Series], groupings: Sequence[pd.Series]
) -> Table:
    """With a term for each signal that has such a part, where Z already has a pattern in time."""
    if not (panel := _panel(table, times, groupings)):
        return table
    units, time = panel
    parts = {str(part.name): part for part in _uneven_parts(table, units, time)}
    if not parts:
        return table
    note = (
        f"Shocks along {time.name!r} move {listed([*parts], 4)} more for some values of "
        f"{units.name!r} than for others, so that part joins Z; overrule that with {OVERRULE}."
    )
    terms = {name: part.rename(f"the shocks' part of {name}") for name, part in parts.items()}
    return replace(table, own_terms=terms, notes=(*table.notes, note))


def _panel(
    table: Table, times: Sequence[pd.Series], groupings: Sequence[pd.Series]
) -> tuple[pd.Series, pd.Series] | None:
    """A cluster may have several rows at a time. With no dates, Z may have a row's place in it."""
    rows, in_z = table.frame.index, {*table.formula.conditions, *table.factors.values()}
    clocks = [time.loc[rows] for time in times if time.name in in_z]
    clocks = [time for time in clocks if not time.hasnans]
    if table.cluster is not None and table.cluster.name in {time.name for time in clocks}:
        table = replace(table, cluster=None)
    if clocks and table.cluster is not None:
        return table.cluster.loc[rows], clocks[0]
    found = (table.frame[name] for name in table.factors if table.cluster is not None)
    places = [
        column.cat.codes.rename(column.name) for column in found if column.dtype == "category"
    ]
    panel = next(panels_in(table, clocks or places, groupings), None)
    if panel or not clocks:
        return panel
    given = (table.frame[table.formula.conditions[i]] for i in table.layout.categorical_z)
    kinds = (column for column in given if column.name not in {*table.factors, clocks[0].name})
    units = max(kinds, key=pd.Series.nunique, default=None)
    return None if units is None else (units, clocks[0])


def _uneven_parts(table: Table, units: pd.Series, time: pd.Series) -> Iterator[pd.Series]:
    """Each under its signal's name."""
    data = table.data_with_gaps([])
    series, times = (pd.factorize(column, sort=True)[0] for column in (units, time))
    whole = PanelGrid.of(data, series, times)
    for signal in table.layout.signals if whole else ():
        name, rows = signal.name, table.complete([signal.name])
        if (
            signal.classes > 2
            or not rows.any()
            or _is_tested_otherwise(table, name, str(time.name))
        ):
            continue
        grid = whole if rows.all() else PanelGrid.of(data.rows(rows), series[rows], times[rows])
        if grid and (part := grid.uneven_part(as_numbers(table.frame[name])[rows])) is not None:
            values = np.zeros(len(rows))
            values[rows] = part
            yield pd.Series(values, table.frame.index, name=name)


def _is_tested_otherwise(table: Table, signal: str, time: str) -> bool:
    return bool(table.recast_for([signal])) or time in table.spared.get(signal, ())
