"""Look for days or periods that move outcome and signal alike, which no filter can take out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.wording import listed
from simstudy.learners.dependence import (
    FEWEST_EXAMINED,
    ROW_ORDER,
    Calendar,
    Course,
    SharedLevels,
    find_dependence,
)
from simstudy.tables.calendar_parts import (
    as_dates,
    calendar_of_dates,
    calendar_of_places,
    place_in_year,
    plain_parts,
    whole_parts,
)
from simstudy.tables.columns import column_if_readable
from simstudy.tables.numbers import FEW_VALUES
from simstudy.tables.sheet import Sheet
from simstudy.tables.table import Table

_MOST_SIGNALS, _MOST_VALUES = 50, 2**17
_ENOUGH_ROWS, _ENOUGH_UNITS = 100_000, 5000
_MOST_FACTORS = 4
_FEWEST_ROWS = 3  # at each level, on average
_PLACE = "the place within"
_SKIPPING = 1.5  # times the usual step: halfway to that of a table which skips one time


class _Reading(NamedTuple):
    """The parts of a time that may join Z whole, its calendar, and the signals which that sets."""

    parts: Sequence[tuple[str, pd.Series]] = ()
    calendar: Calendar | None = None
    signals_set: Callable[[], set[str]] = set


def with_calendar(
    table: Table, sheet: Sheet, times: list[pd.Series], groupings: list[pd.Series], overrule: str
) -> Table:
    """With each part of these times, cycle or run of lots that both follow as a factor of Z.

    Sorting within one of the `groupings` makes a cycle too, which does not count.
    """
    if len(table.frame) < FEWEST_EXAMINED:
        return table
    search = partial(_on_placed_rows, sheet, times, groupings, overrule)
    part = enough_of(table)
    return table if part is not table and search(part) is part else search(table)


def _on_placed_rows(
    sheet: Sheet, times: list[pd.Series], groupings: list[pd.Series], overrule: str, table: Table
) -> Table:
    """Rows with no time would keep their peaks, so they go if a pattern in that time joins Z."""
    result = table
    for time in times:
        own = time.loc[result.frame.index]
        placed = result.without_gaps(_where_known(own, _as_written(own, sheet)))
        if FEWEST_EXAMINED <= len(placed.frame) < len(result.frame):
            joined = _with_factors(placed, sheet, times, groupings, overrule)
            added = joined.formula.conditions[len(placed.formula.conditions) :]
            if any(f" {name}".endswith(f" {time.name}") for name in added):
                result = joined
    return _with_factors(table, sheet, times, groupings, overrule) if result is table else result


def _where_known(time: pd.Series, column: pd.Series | None) -> pd.Series:
    """With a gap again wherever an empty cell took the time above, and may have had another."""
    if time.hasnans or column is None or not column.hasnans:
        return time
    written = time.where(column.notna())
    above = written.ffill()
    return above if _heads_runs(written) else above.where(above == written.bfill())


def _heads_runs(written: pd.Series) -> bool:
    """Whether each time is written once for a run of rows, so that empty cells skip no time."""
    rows = np.flatnonzero(written.notna())
    steps, across = np.abs(np.diff(written.iloc[rows])), np.diff(rows) > 1
    if not (steps.all() and across.any()):
        return False
    return bool(across.all() or np.median(steps[across]) < _SKIPPING * np.median(steps[~across]))


def _with_factors(
    table: Table, sheet: Sheet, times: list[pd.Series], groupings: list[pd.Series], overrule: str
) -> Table:
    read = {time.name: _read(table, sheet, time) for time in times}
    whole = [part for one in read.values() for part in one.parts]
    parts = _usable([*_periods(table, times), *whole], table)
    calendars = [one.calendar for one in read.values() if one.calendar and one.calendar.parts]
    for _ in range(_MOST_FACTORS):
        course = course_of(table, groupings)
        found = _next_factor(course, parts, calendars)
        if found is None or found.name in table.frame:
            break
        parts.pop(found.name, None)
        sources = (one for name, one in read.items() if found.name.endswith(f" in {name}"))
        fixed = next(sources, _Reading()).signals_set()
        joined = _joined(table, found, course.data.layout.signal_names, fixed, overrule)
        if joined is None:
            break
        table = _without_needless_time(joined) if found.lots and not joined.spared else joined
    return table


def _joined(
    table: Table, found: SharedLevels, examined: tuple[str, ...], fixed: set[str], overrule: str
) -> Table | None:
    """A signal that the factor would take out, as weekdays would a flag for weekends, is spared.

    So is one that is `fixed` by the factor's calendar, since the peaks may be its very effect.
    """
    taken = {*(examined[j] for j in found.spared), *_signals_set_by(found.name, found.codes, table)}
    spared = sorted(taken | fixed)
    if len(spared) == len(table.formula.signals):
        return None
    sharing = [examined[j] for j in found.signals if examined[j] not in spared]
    names = listed([table.formula.outcome, *sharing], 5)
    subject = (f"{names} differs", f"Both {names} differ", f"{names} all differ")
    setter = "the calendar" if fixed - taken else "it"
    but = f", but not for {listed(spared, 4)}, which {setter} sets" if spared else ""
    note = (
        f"{subject[min(len(sharing), 2)]} by {found.name}, so this factor joins Z{but}; "
        f"overrule that with {overrule}."
    )
    without = {name: (*table.spared.get(name, ()), found.name) for name in spared}
    table = table.with_condition(found.name, pd.Categorical(found.codes))
    return replace(table, notes=(*table.notes, note), spared={**table.spared, **without})


def _without_needless_time(table: Table) -> Table:
    """Lots may be all that made neighbours alike, and a filter would then only cost power."""
    if table.time is None or table.formula.time or len(table.formula.signals) > _MOST_SIGNALS:
        return table
    plain = replace(table, time=None)
    data = plain.data_with_gaps(table.formula.signals)
    time = table.time.loc[table.frame.index].to_numpy(float)
    times = {} if table.time.name == ROW_ORDER else {str(table.time.name): time}
    return table if find_dependence(data, times) else plain


def enough_of(table: Table) -> Table:
    """Of a very long table, the first whole clusters, the earliest times, or the first rows."""
    if len(table.frame) <= _ENOUGH_ROWS:
        return table
    key = table.time if table.cluster is None else table.cluster
    if key is None:
        return replace(table, frame=table.frame[:_ENOUGH_ROWS])
    codes, units = pd.factorize(key, sort=True)
    kept = max(_ENOUGH_UNITS, len(units) * _ENOUGH_ROWS // len(codes))
    return table if kept >= len(units) else replace(table, frame=table.frame[codes < kept])


def course_of(table: Table, groupings: Sequence[pd.Series] = ()) -> Course:
    """Of many signals, those that are nearest to being called linked."""
    signals = list(table.formula.signals)
    most = max(min(_MOST_SIGNALS, _MOST_VALUES // len(table.frame)), 1)
    if len(signals) > most:
        outcome = _numbers(table.frame[table.formula.outcome])
        signals.sort(key=lambda name: -_closeness(outcome, _numbers(table.frame[name])))
    codes = [one.loc[table.frame.index].fillna(-1).to_numpy(np.int64) for one in groupings]
    return Course(table.data_with_gaps(signals[:most]), codes)


def _numbers(column: pd.Series) -> Floats:
    if column.dtype == "category":
        column = column.cat.codes.where(column.notna())
    return column.to_numpy(float)


def _closeness(outcome: Floats, signal: Floats) -> float:
    known = ~np.isnan(signal)
    if not known.any():
        return 0.0
    centred = signal[known] - signal[known].mean()
    return float(abs(centred @ outcome[known]) / (np.linalg.norm(centred) or 1))


def _next_factor(
    course: Course, parts: dict[str, np.ndarray], calendars: list[Calendar]
) -> SharedLevels | None:
    """What the dates name is preferred to what must be sought."""
    whole = course.shared_factor(parts)
    some = next(filter(None, map(course.shared_dates, calendars)), None)
    if whole and some:
        return course.better(whole, some)
    return whole or some or course.shared_cycle() or course.shared_lots()


def _periods(table: Table, times: list[pd.Series]) -> Iterator[tuple[str, pd.Series]]:
    """A shock may reach all clusters at once. With no time, it is at the same place in each."""
    if table.cluster is None:
        return
    yield from ((str(time.name), time.loc[table.frame.index]) for time in times)
    if not times:
        cluster = table.cluster.loc[table.frame.index]
        yield f"{_PLACE} {cluster.name}", cluster.groupby(cluster, observed=True).cumcount()


def _read(table: Table, sheet: Sheet, time: pd.Series) -> _Reading:
    """Nothing, unless the time places every row."""
    time = time.loc[table.frame.index]
    if (column := _as_written(time, sheet)) is None or _where_known(time, column).hasnans:
        return _Reading()
    column = column.ffill()
    if (dates := as_dates(column)) is not None:
        days = dates.dt.tz_localize(None).dt.normalize()
        return _Reading(
            [*whole_parts(dates)],
            calendar_of_dates(dates),
            lambda: _signals_set_by_any(plain_parts(dates), days, table),
        )
    # Each cluster may count its weeks from a start of its own.
    places = None if table.cluster is not None else place_in_year(time, column)
    if places is None or places.nunique() == 1:
        return _Reading()
    calendar = calendar_of_places(time, places)
    moments = pd.Series(calendar.moments, time.index)
    return _Reading((), calendar, partial(_signals_set_by_any, [places], moments, table))


def _as_written(time: pd.Series, sheet: Sheet) -> pd.Series | None:
    """The column that a time was read from, with its empty cells."""
    if time.name not in sheet.cells:
        return None
    cells = sheet.cells[time.name]
    cells = cells.astype(object) if cells.dtype == "category" else cells
    column = column_if_readable(cells, sheet.decimal)
    return None if column is None else column.loc[time.index].rename(time.name)


def _signals_set_by_any(parts: Iterable[pd.Series], moments: pd.Series, table: Table) -> set[str]:
    """A part whose levels hold one moment each would set even the weather, so it does not count."""
    recurring = (part for part in parts if moments.groupby(part).nunique().median() > 1)
    codes = (pd.factorize(part)[0] for part in recurring)
    return {name for own in codes for name in _signals_set_by("", own, table)}


def _usable(parts: list[tuple[str, pd.Series]], table: Table) -> dict[str, np.ndarray]:
    """Codes for those that have no gaps, and enough rows at each level."""
    coded = {name: pd.factorize(values, sort=True)[0] for name, values in parts}
    return {
        name: codes
        for name, codes in coded.items()
        if name not in table.formula.conditions + table.formula.signals
        and codes.min() == 0 < codes.max() < len(codes) / _FEWEST_ROWS
        and len([*_signals_set_by(name, codes, table)]) < len(table.formula.signals)
    }


def _signals_set_by(factor: str, codes: np.ndarray, table: Table) -> Iterator[str]:
    """Those that vary, but never within a level.

    A lost row shifts the places after it, so a signal of few values is judged by whole clusters.
    """
    whole = _in_usual_clusters(table) if factor.startswith(_PLACE) else None
    for name in table.formula.signals:
        values, some = _numbers(table.frame[name]), np.empty(codes.max() + 1)
        known = ~np.isnan(values)
        if whole is not None and table.frame[name].nunique() <= FEW_VALUES:
            known &= whole
        some[codes[known]] = values[known]
        if known.any() and (values == some[codes])[known].all() and np.ptp(values[known]):
            yield name


def _in_usual_clusters(table: Table) -> np.ndarray:
    """The rows of the clusters whose size most rows have."""
    assert table.cluster is not None
    codes = pd.factorize(table.cluster.loc[table.frame.index])[0]
    sizes = np.bincount(codes)[codes]
    return sizes == np.bincount(sizes).argmax()
