"""A time beside the column that it was read from, and the rows that it cannot place."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from simstudy.learners.dependence import FEWEST_EXAMINED
from simstudy.tables.columns import column_if_readable
from simstudy.tables.dates import on_local_clocks
from simstudy.tables.sheet import Sheet
from simstudy.tables.table import Table

_SKIPPING = 1.5  # times the usual step: halfway to that of a table which skips one time


class Clock(NamedTuple):
    """The `time` orders the rows. The column as `written` has their dates, and its gaps."""

    time: pd.Series
    written: pd.Series | None

    @classmethod
    def of(cls, time: pd.Series, sheet: Sheet) -> "Clock":
        if time.name not in sheet.cells:
            return cls(time, None)
        cells = sheet.cells[time.name]
        cells = cells.astype(object) if cells.dtype == "category" else cells
        column = column_if_readable(on_local_clocks(cells), sheet.decimal)
        return cls(time, None if column is None else column.rename(time.name))

    @property
    def name(self) -> str:
        return str(self.time.name)

    def at(self, rows: pd.Index) -> "Clock":
        return Clock(self.time.loc[rows], None if self.written is None else self.written.loc[rows])

    def where_known(self) -> pd.Series:
        """With a gap again wherever an empty cell took the time above, and may have had another."""
        if self.time.hasnans or self.written is None or not self.written.hasnans:
            return self.time
        given = self.time.where(self.written.notna())
        above = given.ffill()
        return above if _heads_runs(given) else above.where(above == given.bfill())


def on_placed_rows(search: Callable[[Table], Table], clocks: list[Clock], table: Table) -> Table:
    """Rows with no time would keep their peaks, so they go if a pattern in that time joins Z."""
    result = table
    for clock in clocks:
        placed = result.without_gaps(clock.at(result.frame.index).where_known())
        if FEWEST_EXAMINED <= len(placed.frame) < len(result.frame):
            joined = search(placed)
            if clock.name in [*joined.factors.values()][len(placed.factors) :]:
                result = joined
    return search(table) if result is table else result


def _heads_runs(given: pd.Series) -> bool:
    """Whether each time is written once for a run of rows, so that empty cells skip no time."""
    rows = np.flatnonzero(given.notna())
    steps, across = np.abs(np.diff(given.iloc[rows])), np.diff(rows) > 1
    if not (steps.all() and across.any()):
        return False
    return bool(across.all() or np.median(steps[across]) < _SKIPPING * np.median(steps[~across]))
