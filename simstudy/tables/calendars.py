"""Look for days or periods that move outcome and signal alike, which no filter can take out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.data import Integers, Mask
from simstudy.core.frames import as_numbers
from simstudy.learners.dependence import (
    FEWEST_EXAMINED,
    ROW_ORDER,
    Calendar,
    Course,
    SharedLevels,
    Wave,
    find_dependence,
)
from simstudy.learners.dependence.waves import Turn
from simstudy.tables.calendar_parts import (
    as_dates,
    at_one_offset,
    calendar_of_dates,
    calendar_of_places,
    place_in_year,
    plain_parts,
    turns_of,
    whole_parts,
)
from simstudy.tables.clocks import Clock, on_placed_rows
from simstudy.tables.courses import MOST_SIGNALS, course_of, enough_of
from simstudy.tables.coverage import Share, on_known_rows
from simstudy.tables.number_codes import FEWEST_JUDGED
from simstudy.tables.numbers import FEW_VALUES
from simstudy.tables.panels import is_tied, panels_in
from simstudy.tables.patterns import SharedPattern, with_pattern
from simstudy.tables.sheet import Sheet
from simstudy.tables.table import Table
from simstudy.tables.unit_signals import plainly_names_units
from simstudy.tables.weekly import with_weekly_signals

_MOST_PATTERNS = 5
_FEWEST_ROWS = 3  # at each level, on average


class _Source(NamedTuple):
    """What patterns are read from: a `column` of times, or else the places of the rows.

    Its `parts` may join Z whole, and its `calendar` is searched. A smooth wave may follow its
    `turns`. The rows of one of its `units` may be alike with no pattern. Where some rows' places
    are in doubt, the others are `sure`. Its `season` is a usual factor, such as the weekday.
    """

    column: str | None
    parts: Sequence[tuple[str, pd.Series]] = ()
    calendar: Calendar | None = None
    signals_set: Callable[[], set[str]] = set
    sure: Mask | None = None
    units: pd.Series | None = None
    turns: Sequence[Turn] = ()
    season: tuple[str, Integers] | None = None


_Parts = dict[str, tuple[Integers, _Source]]


def with_calendar(
    table: Table, sheet: Sheet, times: list[pd.Series], groupings: list[pd.Series]
) -> Table:
    """With each part of these times, wave, cycle or run of lots that both follow in Z.

    Sorting within one of the `groupings` makes a cycle too, which does not count.
    """
    if len(table.frame) < FEWEST_EXAMINED:
        return table
    clocks = [Clock.of(time, sheet) for time in times]

    def with_factors(share: Share, known: Table) -> Table:
        add = partial(_with_factors, clocks, groupings, share)
        part = enough_of(known)
        if part is not known and on_placed_rows(add, clocks, part) is part:
            return known
        return on_placed_rows(add, clocks, known)

    return with_weekly_signals(on_known_rows(with_factors, table), clocks)


def _with_factors(
    clocks: list[Clock], groupings: list[pd.Series], share: Share, table: Table
) -> Table:
    clocks = [clock.at(table.frame.index) for clock in clocks]
    sources = [
        *_periods(table, clocks, share.whole or table),
        *(_read(table, clock) for clock in clocks),
        *_few_units(table, groupings),
    ]
    parts = _usable(sources, table)
    for _ in range(_MOST_PATTERNS):
        course = course_of(table, groupings, share)
        patterns = _patterns(
            course, parts, sources, _shocks(table, clocks, groupings, share), table
        )
        if (new := next((one for one in patterns if not one[0].is_in(table)), None)) is None:
            break
        found, source = new
        parts.pop(found.name, None)
        if (source.calendar or source.turns) and not any(source is known for known in sources):
            sources.append(source)  # a wave that was sought brings a calendar, and a peak a wave
        joined = with_pattern(table, found, source.column, source.signals_set())
        if joined is None:
            break
        table = _without_needless_time(joined) if found.lots and not joined.spared else joined
        if found.name == source.column and len(clocks) == 1 and table.cluster is not None:
            break  # a mean for each time holds every pattern in time
    return table


def _shocks(
    table: Table, clocks: list[Clock], groupings: list[pd.Series], share: Share
) -> Iterator[SharedLevels]:
    """A panel's series are judged one by one, since a filter along their time would hide those."""
    times = [clock.time for clock in clocks if clock.name not in table.frame]
    panels = [*panels_in(table, times, groupings)]
    for units, time in panels:
        course = course_of(replace(table, cluster=units, time=time), groupings, share)
        if found := course.shared_shocks(str(time.name), pd.factorize(time, sort=True)[0]):
            yield found
    if table.cluster is not None:  # which may be the days themselves
        times = [time for time in times if time.name == table.cluster.name]
    for time in filter(is_tied, () if panels else times):
        codes = pd.factorize(time, sort=True)[0]
        along = table if table.cluster is None else replace(table, cluster=None, time=time)
        if found := course_of(along, groupings, share).shared_moments(str(time.name), codes):
            yield found


def _without_needless_time(table: Table) -> Table:
    """Lots may be all that made neighbours alike, and a filter would then only cost power."""
    if table.time is None or table.formula.time or len(table.formula.signals) > MOST_SIGNALS:
        return table
    plain = replace(table, time=None)
    data = plain.data_with_gaps(table.formula.signals)
    time = table.time.loc[table.frame.index].to_numpy(float)
    times = {} if table.time.name == ROW_ORDER else {str(table.time.name): time}
    return table if find_dependence(data, times) else plain


def _patterns(
    course: Course,
    parts: _Parts,
    sources: list[_Source],
    shocks: Iterator[SharedLevels],
    table: Table,
) -> Iterator[tuple[SharedPattern, _Source]]:
    """What the dates name is preferred to what must be sought, and a smooth wave to steps."""
    examined, along = course.data.layout.signal_names, _Source(course.data.layout.time)

    def factor(found: SharedLevels, source: _Source) -> tuple[SharedPattern, _Source]:
        taken = _signals_set_by(found.codes, table, source.sure)
        return SharedPattern.of_levels(found, examined, taken), source

    def smooth(name: str, wave: Wave, source: _Source) -> tuple[SharedPattern, _Source]:
        if wave.places is None:
            return SharedPattern.of_wave(name, wave, examined), source
        return factor(SharedLevels(name, wave.places, wave.signals, wave.spared), source)

    for source in sources:
        for name, days, period in source.turns:
            if wave := course.shared_wave(days, period):
                yield smooth(name, wave, source)
    if named := _named_factor(course, parts, sources):
        yield factor(*named)
    for source in sources if table.cluster is None else ():
        units = source.column is None
        if source.season and (season := course.shared_season(*source.season, units)):
            yield factor(season, source)
    yield from (factor(found, _Source(found.name)) for found in shocks)
    if sought := course.sought_wave():
        wave, places = sought
        yield smooth(f"the place in {places.name}", wave, along._replace(calendar=places))
    found = course.shared_cycle() or course.shared_lots()
    if not any(source.calendar for source in sources) and (usual := course.shared_places(found)):
        yield factor(usual[0], along._replace(turns=[usual[1]]))
    if found:
        yield factor(found, along)


def _named_factor(
    course: Course, parts: _Parts, sources: list[_Source]
) -> tuple[SharedLevels, _Source] | None:
    whole = course.shared_factor(
        {name: (codes, pd.factorize(source.units)[0]) for name, (codes, source) in parts.items()}
    )
    for source in sources:
        if source.calendar and (some := course.shared_dates(source.calendar)):
            if whole is None or course.better(whole, some) is some:
                return some, source
            break
    return (whole, parts[whole.name][1]) if whole else None


def _periods(table: Table, clocks: list[Clock], whole: Table) -> Iterator[_Source]:
    """A shock may reach all clusters at once. With no time, it is at the same place in each."""
    if whole.cluster is None:
        return
    units = whole.cluster.loc[table.frame.index]
    yield from (_Source(clock.name, [(clock.name, clock.time)], units=units) for clock in clocks)
    if not clocks:
        cluster = whole.cluster.loc[whole.frame.index]
        rows = cluster.index.isin(table.frame.index)
        places = cluster.groupby(cluster, observed=True).cumcount()[rows]
        name = f"the place within {cluster.name}"
        yield _Source(None, [(name, places)], sure=_in_usual_clusters(cluster)[rows], units=units)


def _few_units(table: Table, groupings: list[pd.Series]) -> Iterator[_Source]:
    """Too few to be clusters, they may each have a mean of their own. A "class" may be any kind."""
    rows = table.frame.index
    for units in groupings if table.cluster is None else ():
        if units.nunique() < FEWEST_JUDGED and (name := str(units.name)).casefold() != "class":
            own = units.loc[rows]
            season = (
                None
                if own.hasnans or not plainly_names_units(name)
                else (name, pd.factorize(own)[0])
            )
            yield _Source(None, [(name, own)], units=rows.to_series(), season=season)


def _read(table: Table, clock: Clock) -> _Source:
    """Nothing, unless the time places every row."""
    if clock.written is None or clock.where_known().hasnans:
        return _Source(clock.name)
    column = clock.written.ffill()
    if (dates := as_dates(column)) is not None:
        days = dates.dt.tz_localize(None).dt.normalize()
        parts = [*whole_parts(dates), *at_one_offset(dates, clock.time)]
        calendar, (weekday, weekdays) = calendar_of_dates(dates), parts[0]
        times = clock.time.nunique()  # a part with as many levels is the time itself
        return _Source(
            clock.name,
            [(clock.name if part.nunique() == times else name, part) for name, part in parts],
            calendar,
            lambda: _signals_set_by_any(plain_parts(dates), days, table),
            units=days,
            turns=[*turns_of(dates)],
            season=_season(calendar) or (weekday, weekdays.to_numpy()),
        )
    # Each cluster may count its weeks from a start of its own.
    places = None if table.cluster is not None else place_in_year(clock.time, column)
    if places is None or places.nunique() == 1:
        return _Source(clock.name)
    calendar = calendar_of_places(clock.time, places)
    moments = pd.Series(calendar.moments, column.index)
    signals_set = partial(_signals_set_by_any, [places], moments, table)
    return _Source(clock.name, (), calendar, signals_set, season=_season(calendar))


def _season(calendar: Calendar) -> tuple[str, Integers] | None:
    if calendar.seasons is None:
        return None
    return f"the season in {calendar.name}", calendar.seasons.levels[calendar.moments]


def _signals_set_by_any(parts: Iterable[pd.Series], moments: pd.Series, table: Table) -> set[str]:
    """A part whose levels hold one moment each would set even the weather, so it does not count.

    Only the moments that have the signal are counted.
    """

    def recurs(part: pd.Series, rows: Mask) -> bool:
        return bool(moments[rows].groupby(part[rows]).nunique().median() > 1)

    return {
        name
        for part in parts
        if recurs(part, table.complete([]))
        for name in _signals_set_by(pd.factorize(part)[0], table)
        if (rows := table.complete([name])).all() or recurs(part, rows)
    }


def _usable(sources: list[_Source], table: Table) -> _Parts:
    """Codes for the parts that have no gaps, and enough rows at each level."""
    coded = {
        name: (pd.factorize(values, sort=True)[0], source)
        for source in sources
        for name, values in source.parts
    }
    return {
        name: (codes, source)
        for name, (codes, source) in coded.items()
        if name not in table.formula.conditions + table.formula.signals
        and codes.min() == 0 < codes.max() < len(codes) / _FEWEST_ROWS
        and len(_signals_set_by(codes, table, source.sure)) < len(table.formula.signals)
    }


def _signals_set_by(codes: Integers, table: Table, sure: Mask | None = None) -> set[str]:
    """Those that vary, but never within a level. One of few values is judged by the `sure` rows."""
    found = set()
    for name in table.formula.signals:
        values, some = as_numbers(table.frame[name]), np.empty(codes.max() + 1)
        known = ~np.isnan(values)
        if sure is not None and table.frame[name].nunique() <= FEW_VALUES:
            known &= sure
        some[codes[known]] = values[known]
        if known.any() and (values == some[codes])[known].all() and np.ptp(values[known]):
            found.add(name)
    return found


def _in_usual_clusters(cluster: pd.Series) -> Mask:
    """The rows of those whose size most rows have, since a lost row shifts the places after it."""
    codes = pd.factorize(cluster)[0]
    sizes = np.bincount(codes)[codes]
    return sizes == np.bincount(sizes).argmax()
