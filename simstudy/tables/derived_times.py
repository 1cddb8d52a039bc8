"""Times that no column holds as such: a year with its month, or the days of some timestamps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.formula import as_term
from simstudy.core.frames import as_days
from simstudy.core.time_names import name_of_days, name_of_joined
from simstudy.learners.dependence.grids import is_panel
from simstudy.tables.clocks import Clock
from simstudy.tables.columns import column_if_readable, holds_dates
from simstudy.tables.lookalikes import describes_its_row
from simstudy.tables.panels import factors_of, is_tied
from simstudy.tables.sheet import Sheet
from simstudy.tables.table import Table

_PART_NAME = re.compile(
    r"(?:.*[ _.-])?(year|yr|quarter|qtr|month|week|day|hour)(?:[ _.-]?(?:no|nr|num|number|name))?",
    re.I,
)
_SHORT = {"yr": "year", "qtr": "quarter"}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_RANGES = {
    "year": (1700, 2200),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (0, 53),
    "day": (1, 31),
    "hour": (0, 24),
}
_WAYS = (
    ("year", "month", "day", "hour"),
    ("year", "month", "day"),
    ("month", "day", "hour"),
    ("year", "week"),
    ("year", "month"),
    ("year", "quarter"),
    ("month", "day"),
)
_LEAP_YEAR, _WEEK = 2000, 7
_MOSTLY = 0.95  # of the cells; the others may be codes such as 99 for an unknown month
_MOMENTS_A_DAY = 1.4
_PERIODS, _MOST_CELLS = ("h", "D", "W", "M", "Q", "Y"), 2  # the latter for each row


class JoinedTime(NamedTuple):
    """The `dates` that several `columns` give between them.

    Where those are finer than months, the `years` may still have shocks of their own.
    """

    dates: pd.Series
    columns: list[str]
    years: list[pd.Series]

    @classmethod
    def of(cls, table: Table, sheet: Sheet) -> "JoinedTime | None":
        """None if the formula has its time, or the table has dates."""
        taken = {table.formula.outcome, *table.formula.structure}
        parts = {} if table.formula.time else dict(_parts(sheet, taken))
        ways = (way for way in _WAYS if parts.keys() >= {*way})
        for way in ways if len(parts) > 1 and not _has_dates(table, sheet) else ():
            numbers = pd.DataFrame({unit: parts[unit] for unit in way})
            dates, names = _dates(numbers), [str(parts[unit].name) for unit in way]
            if dates.count() == len(numbers.dropna()) and dates.nunique() > 1:
                years = [parts["year"]] if "year" in way and {"week", "day"} & {*way} else []
                years = [own.loc[table.frame.index] for own in years]
                columns = [str(part.name) for part in parts.values()]
                return cls(dates.rename(name_of_joined(names)), columns, [*filter(is_tied, years)])
        return None

    def in_place_of_its_columns(self, table: Table, sheet: Sheet) -> Sheet:
        """Those in Z stay, since a design may be set by the year alone."""
        unused = [name for name in self.columns if name not in table.formula.conditions]
        cells = pd.concat([sheet.cells.drop(columns=unused), self.dates], axis=1)
        return replace(sheet, cells=cells)

    def without_its_signals(self, table: Table) -> Table:
        """Those that "." swept up, unless none would be left."""
        gone = table.swept.intersection(self.columns)
        signals = tuple(name for name in table.formula.signals if name not in gone)
        formula = replace(table.formula, signals=signals or table.formula.signals)
        return replace(table, formula=formula)

    def is_used_in(self, table: Table) -> bool:
        names = {self.dates.name, *(years.name for years in self.years)}
        return bool(names & {*table.factors.values(), table.layout.time})

    def explained_in(self, table: Table) -> Table:
        """A user needs a column to declare."""
        return _advising(table, str(self.dates.name), "time() of a column of those dates")


def _parts(sheet: Sheet, taken: set[str]) -> Iterator[tuple[str, pd.Series]]:
    """By unit, as numbers. Where a unit has several columns, the first comes last."""
    columns = sheet.cells.columns
    for name in columns[~columns.duplicated(keep=False)][::-1]:
        if name not in taken and (match := _PART_NAME.fullmatch(name)):
            unit = _SHORT.get(match[1].lower(), match[1].lower())
            numbers = _numbers(sheet.cells[name], sheet.decimal).rename(name)
            fits = numbers.between(*_RANGES[unit]) & (numbers % 1 == 0)
            weekdays = unit == "day" and numbers.max() <= _WEEK
            if fits.sum() > _MOSTLY * numbers.count() and not weekdays:
                yield unit, numbers.where(fits)


def _numbers(cells: pd.Series, decimal: str) -> pd.Series:
    """Also of labels such as "Q3" or "March". All are NaN unless each can be read."""
    column = column_if_readable(cells, decimal)
    if column is not None and column.dtype.kind == "f":
        return column
    if column is not None and column.dtype == "category":
        labels = column.cat.categories.astype("str").str.lower()
        months = labels.str[:3].map({name: i for i, name in enumerate(_MONTHS, 1)})
        numbered = labels.str.extract(r"^\D*(\d+)$")[0].to_numpy(float)
        for numbers in (months.to_numpy(float), numbered):
            if len(numbers) and not np.isnan(numbers).any():
                return pd.Series(numbers[column.cat.codes], cells.index).where(column.notna())
    return pd.Series(np.nan, cells.index)


def _has_dates(table: Table, sheet: Sheet) -> bool:
    outcome = table.frame[table.formula.outcome]
    columns = (cells for _, cells in sheet.cells.items() if holds_dates(cells))
    ranked = (pd.Series(pd.factorize(c.astype("str"), sort=True)[0], name=c.name) for c in columns)
    return any(not describes_its_row(order, outcome) for order in ranked)


def _dates(parts: pd.DataFrame) -> pd.Series:
    """A day that its month does not have gives NaT."""
    month = 3 * parts["quarter"] - 2 if "quarter" in parts else parts.get("month", 1)
    known = parts.dropna()
    whole = parts.assign(year=parts.get("year", _LEAP_YEAR), month=month, day=parts.get("day", 1))
    dates = pd.to_datetime(whole.loc[known.index, ["year", "month", "day"]], errors="coerce")
    if "week" in parts:  # the first week holds 4 January
        fourth = dates + pd.Timedelta(days=3)
        dates = fourth + pd.to_timedelta(_WEEK * (known["week"] - 1) - fourth.dt.day_of_week, "D")
    return (dates + pd.to_timedelta(known.get("hour", 0), "h")).reindex(parts.index)


def with_periods(
    table: Table, sheet: Sheet, times: dict[str, pd.Series], groupings: list[pd.Series]
) -> tuple[Table, dict[str, pd.Series]]:
    """The table and its possible `times`, with a panel's periods in place of its timestamps."""
    units = [*factors_of(table), *groupings] if table.cluster is None else [table.cluster]
    if table.time is not None:
        table = replace(table, time=_in_periods(table.time, sheet, units))
    return table, {name: _in_periods(time, sheet, units) for name, time in times.items()}


def _in_periods(time: pd.Series, sheet: Sheet, units: Sequence[pd.Series]) -> pd.Series:
    """By the hour, day or a longer period, if the `units` each come once in most of those.

    They are then a panel, whose rows were only stamped at slightly different moments.
    """
    codes = [pd.factorize(one.loc[time.index])[0] for one in units]
    if not codes or any(_fills_a_panel(one, time) for one in codes):
        return time
    if (stamps := _stamps(time, sheet)) is None:
        return time
    for period in _PERIODS:
        starts = as_days(stamps.dt.to_period(period).dt.start_time)
        if any(_fills_a_panel(one, starts) for one in codes):
            return starts
    return time


def _fills_a_panel(codes: np.ndarray, time: pd.Series) -> bool:
    full = (codes.max() + 1) * time.nunique() <= _MOST_CELLS * len(time)
    return bool(full and is_panel(codes, time.to_numpy()))


def days_of(time: pd.Series, sheet: Sheet) -> list[pd.Series]:
    """Its days as one more time, if those each have several of its moments."""
    if (stamps := _stamps(time, sheet)) is None:
        return []
    days = as_days(stamps.dt.normalize()).rename(name_of_days(str(time.name)))
    return [days] if is_tied(days) and time.nunique() >= _MOMENTS_A_DAY * days.nunique() else []


def with_days_explained(table: Table, times: Sequence[str]) -> Table:
    """A user can declare only the column that the days were read from."""
    for name in times:
        table = _advising(table, name_of_days(name), as_term("time", name))
    return table


def _stamps(time: pd.Series, sheet: Sheet) -> pd.Series | None:
    """As written, unless the time holds no dates or has gaps."""
    written = Clock.of(time, sheet).at(time.index).written
    if written is None or written.dtype.kind != "M" or time.hasnans:
        return None
    return written.dt.tz_localize(None).ffill().bfill()


def _advising(table: Table, time: str, term: str) -> Table:
    old = as_term("time", time)
    finding, *notes = (note.replace(old, term) for note in (table.finding, *table.notes))
    return replace(table, finding=finding, notes=tuple(notes))
