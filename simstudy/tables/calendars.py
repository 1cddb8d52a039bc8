"""Look for days or periods that move outcome and signal alike, which no filter can take out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from simstudy.core.wording import listed
from simstudy.learners.dependence import find_shared_levels
from simstudy.tables.columns import read_column
from simstudy.tables.sheet import Sheet
from simstudy.tables.table import Table

_MOST_SIGNALS = 50
_FEWEST_ROWS = 3  # at each level, on average
_MID_MONTH = 15
_TURN = 3  # days at either end of a month


def with_calendar(table: Table, sheet: Sheet, times: list[pd.Series], overrule: str) -> Table:
    """With each part of these times that both variables follow as one more factor of Z."""
    signals = list(table.formula.signals[:_MOST_SIGNALS])
    parts = {
        name: codes
        for time in times
        for name, values in _parts(table, sheet, time.loc[table.frame.index])
        if name not in table.formula.conditions + table.formula.signals
        and (codes := _levels(values, table, signals)) is not None
    }
    while parts:
        data = table.data(signals, np.ones(len(table.frame), bool))
        name, sharing = find_shared_levels(data, parts)
        if name is None:
            break
        variables = f"{table.formula.outcome} and {listed([signals[j] for j in sharing], 4)}"
        note = f"Both {variables} differ by {name}, so it joins Z; overrule that with {overrule}."
        table = replace(
            table,
            frame=table.frame.assign(**{name: pd.Categorical(parts.pop(name))}),
            formula=replace(table.formula, conditions=(*table.formula.conditions, name)),
            notes=(*table.notes, note),
        )
    return table


def _parts(table: Table, sheet: Sheet, time: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    if table.cluster is not None:  # a shock may reach all clusters at once
        yield str(time.name), time
    if time.name not in sheet.cells or sheet.cells[time.name].dtype == "category":
        return
    dates = read_column(sheet.cells[time.name], sheet.decimal, []).loc[time.index]
    if dates.dtype.kind == "M":
        day, left = dates.dt.day, dates.dt.days_in_month - dates.dt.day
        yield f"the day of the week in {time.name}", dates.dt.day_of_week
        yield f"the day of the month in {time.name}", day.where(day <= _MID_MONTH, -left)
        yield f"the turn of the month in {time.name}", (day <= _TURN) + 2 * (left < _TURN)
        yield f"the hour in {time.name}", dates.dt.hour


def _levels(values: pd.Series, table: Table, signals: list[str]) -> np.ndarray | None:
    """None if they would take out a signal whole, as weekdays would a flag for weekends."""
    codes, levels = pd.factorize(values, sort=True)
    if codes.min() < 0 or not 1 < len(levels) <= len(codes) / _FEWEST_ROWS:
        return None
    return codes if (table.frame[signals].groupby(codes).nunique() > 1).any().all() else None
