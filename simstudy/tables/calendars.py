"""Look for days or periods that move outcome and signal alike, which no filter can take out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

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


def with_calendar(
    table: Table, sheet: Sheet, times: list[pd.Series], groupings: list[pd.Series], overrule: str
) -> Table:
    """With each part of these times, cycle or run of lots that both follow as a factor of Z.

    Sorting within one of the `groupings` makes a cycle too, which does not count.
    """
    if len(table.frame) < FEWEST_EXAMINED:
        return table
    part = enough_of(table)
    if part is not table and _with_factors(part, sheet, times, groupings, overrule) is part:
        return table
    return _with_factors(table, sheet, times, groupings, overrule)


def _with_factors(
    table: Table, sheet: Sheet, times: list[pd.Series], groupings: list[pd.Series], overrule: str
) -> Table:
    read = [_read(table, sheet, time) for time in times]
    parts = _usable([*_periods(table, times), *(part for own, _ in read for part in own)], table)
    calendars = [calendar for _, calendar in read if calendar and calendar.parts]
    for _ in range(_MOST_FACTORS):
        course = course_of(table, groupings)
        found = _next_factor(course, parts, calendars)
        if found is None or found.name in table.frame:
            break
        parts.pop(found.name, None)
        joined = _joined(table, found, course.data.layout.signal_names, overrule)
        if joined is None:
            break
        table = _without_needless_time(joined) if found.lots and not joined.spared else joined
    return table


def _joined(
    table: Table, found: SharedLevels, examined: tuple[str, ...], overrule: str
) -> Table | None:
    """A signal that the factor would take out, as weekdays would a flag for weekends, is spared."""
    spared = [
        *{*(examined[j] for j in found.spared), *_signals_set_by(found.name, found.codes, table)}
    ]
    if len(spared) == len(table.formula.signals):
        return None
    outcome, sharing = table.formula.outcome, [examined[j] for j in found.signals]
    sharing = [name for name in sharing if name not in spared]
    subject = f"Both {outcome} and {listed(sharing, 4)} differ" if sharing else f"{outcome} differs"
    but = f", but not for {listed(sorted(spared), 4)}, which it sets" if spared else ""
    note = f"{subject} by {found.name}, so it joins Z{but}; overrule that with {overrule}."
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


def _read(
    table: Table, sheet: Sheet, time: pd.Series
) -> tuple[list[tuple[str, pd.Series]], Calendar | None]:
    """The parts of a time that may join Z whole, and its calendar."""
    time = time.loc[table.frame.index]
    if time.name not in sheet.cells:
        return [], None
    cells = sheet.cells[time.name]
    cells = cells.astype(object) if cells.dtype == "category" else cells
    if (column := column_if_readable(cells, sheet.decimal)) is None:
        return [], None
    column = column.loc[time.index].rename(time.name)
    if (dates := as_dates(column)) is not None:
        # Where the time has no gaps, each took the one above it.
        dates = dates if time.hasnans else dates.ffill().bfill()
        return [*whole_parts(dates)], calendar_of_dates(dates)
    # Each cluster may count its weeks from a start of its own.
    places = None if table.cluster is not None or time.hasnans else place_in_year(time, column)
    if places is None or places.nunique() == 1:
        return [], None
    return [], calendar_of_places(time, places)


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
