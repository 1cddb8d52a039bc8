"""Look for dependence between rows that the formula does not declare, and allow for it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from simstudy.learners.dependence import FEWEST_EXAMINED, ROW_ORDER, Found, find_dependence
from simstudy.learners.dependence.designs import is_held
from simstudy.learners.dependence.grids import joined_codes
from simstudy.learners.dependence.restarts import Labels
from simstudy.tables.batches import with_batches
from simstudy.tables.calendars import with_calendar
from simstudy.tables.candidates import (
    column_sorted_by,
    names_a_sample,
    names_a_step,
    possible_clusters,
    possible_labels,
    possible_times,
    sorted_down_to,
)
from simstudy.tables.cluster_numbers import assigned_whole, with_numbers_of_clusters
from simstudy.tables.columns import holds_dates
from simstudy.tables.common_signals import with_common_signals
from simstudy.tables.coverage import by_coverage
from simstudy.tables.crossovers import Crossover
from simstudy.tables.derived_times import JoinedTime, days_of, with_days_explained, with_periods
from simstudy.tables.found_notes import found_note
from simstudy.tables.lookalikes import restates_a_signal
from simstudy.tables.panels import by_days, own_memory, panels_in
from simstudy.tables.patterns import as_written
from simstudy.tables.roles import is_whole
from simstudy.tables.scheduled import with_scheduled_units
from simstudy.tables.sheet import Sheet
from simstudy.tables.sorted_classes import with_sorted_classes
from simstudy.tables.stacked import with_runs_side_by_side
from simstudy.tables.table import Table
from simstudy.tables.uneven_shocks import with_uneven_shocks
from simstudy.tables.unit_designs import UnitDesign
from simstudy.tables.unit_signals import plainly_names_units, with_signals_of_units

_VALUES_AT_ONCE = 2**20
_ROWS_SEARCHED = 100_000
_MOST_BESIDE = 20
_QUICKLY_READ = 5000  # rows


def with_found_dependence(table: Table, sheet: Sheet) -> Table:
    """The table with its clusters and time, and with any shared calendar or cycle in Z."""
    if not sheet.row_labels.empty:
        cells = pd.concat([sheet.cells, sheet.row_labels.loc[sheet.cells.index]], axis=1)
        sheet = replace(sheet, cells=cells)
    if joined := JoinedTime.of(table, sheet):
        sheet = joined.in_place_of_its_columns(table, sheet)
        fewer = joined.without_its_signals(table)
        found = _searched(fewer, sheet, joined.years)
        if not joined.is_used_in(found) and fewer.formula != table.formula:
            found = _searched(table, sheet, joined.years)
        return joined.explained_in(found)
    return _searched(table, sheet, [])


def _searched(table: Table, sheet: Sheet, years: list[pd.Series]) -> Table:
    times, clusters = _candidates(table, sheet)
    table, times = with_periods(table, sheet, times, [*clusters.values()])
    table = with_numbers_of_clusters(table, clusters.values())
    if assigned := assigned_whole(table, clusters.values()):
        table = _allowing_for(table, assigned[0], None, (), assigned[1])
    labels = _labels(table, sheet, times, clusters)
    plain, crossover = table, Crossover.of(table, times, clusters, labels)
    table = _with_structure(table, sheet, dict(times), clusters, labels)
    table = with_scheduled_units(table, times, clusters.values())
    if crossover and not crossover.is_served_by(table):
        table = _allowing_for(plain, crossover.unit, None, (), crossover.note)
    elif (design := UnitDesign.of(plain, labels, sheet)) and design.goes_before(table, labels):
        table = replace(_allowing_for(plain, design.unit, None, (), design.note), doubtful=True)
    if crossover:
        table = crossover.with_periods(table, sheet)
    undated = is_undated(table) and not crossover
    stacked = undated and with_runs_side_by_side(table, _groupings(table, sheet))
    units = {name: labels[name] for name in labels if plainly_names_units(name)} | clusters
    clocks = _clocks(table, sheet, times)
    clocks += [own for own in years if all(own.nunique() != clock.nunique() for clock in clocks)]
    table = stacked or _with_patterns(table, sheet, times, clocks, units)
    table = with_signals_of_units(_with_labels_of(units, table, sheet), labels)
    table = with_uneven_shocks(table, clocks, [*units.values()], labels.values())
    return with_days_explained(table, [str(clock.name) for clock in clocks])


def _with_labels_of(units: dict[str, pd.Series], table: Table, sheet: Sheet) -> Table:
    """Units that joined Z did so as codes, and a report must show the table's own names."""
    for name in units.keys() & table.factors.keys():
        frame = table.frame.copy(deep=False)
        frame[name] = as_written(frame[name].cat.codes.rename(name), sheet)
        table = replace(table, frame=frame)
    return table


def is_undated(table: Table) -> bool:
    """Whether its time is only the order of its rows."""
    return table.time is not None and table.time.name == ROW_ORDER


def _clocks(table: Table, sheet: Sheet, times: dict[str, pd.Series]) -> list[pd.Series]:
    """The times along which patterns are sought, and the days of any timestamps."""
    clocks = [*times.values()] if table.time is None or is_undated(table) else [table.time]
    declared = table.formula.cluster
    if not clocks and declared and holds_dates(sheet.cells[declared]):
        return possible_times(sheet, [declared], table.frame[table.formula.outcome])
    return [*clocks, *(days for clock in clocks for days in days_of(clock, sheet))]


def _with_patterns(
    table: Table,
    sheet: Sheet,
    times: dict[str, pd.Series],
    clocks: list[pd.Series],
    clusters: dict[str, pd.Series],
) -> Table:
    joined = with_calendar(table, sheet, clocks, [*clusters.values()])
    if dates := [c for c in clocks if c.name in joined.factors and joined.cluster is None]:
        joined = _with_own_series(joined, dates, [*clusters.values()])
    joined = with_common_signals(joined, sheet, clocks)
    if joined.spared and table.finding and joined.cluster is None:
        # Another signal's peaks may be all that looked like time, whose filter would hide the
        # effect of a spared signal.
        notes = tuple(note for note in joined.notes if note != table.finding)
        joined = replace(joined, time=None, notes=notes, finding="", doubtful=False)
    elif joined is table or (joined if dates else table).dependent:
        return joined
    # Peaks may have hidden a drift, and shocks a panel's units, which show once they are in Z.
    times = {name: time.loc[joined.frame.index] for name, time in times.items()}
    if not times and joined.factors.keys() - clusters:
        # A pattern along the rows shows that their order is as good as dates.
        times[ROW_ORDER] = _row_order(joined)
    return _with_structure(joined, sheet, times, clusters if dates else {}, {})


def _with_own_series(table: Table, dates: list[pd.Series], groupings: list[pd.Series]) -> Table:
    """Once the dates of a panel are in Z, what is left of time is each series' own."""
    panels = [*panels_in(table, dates, groupings)]
    bare = replace(table, notes=tuple(n for n in table.notes if n != table.finding), finding="")
    for units, time in panels:
        if found := own_memory(table, units, time):
            found = replace(found, time=None) if table.formula.time else found
            note = found_note(found, {}, table.formula.outcome, [*table.formula.signals])
            return _allowing_for(bare, units, time, (), note)
    if table.spared:
        return table
    if not panels:
        return by_days(table, dates[0].loc[table.frame.index])
    return table if table.formula.time else replace(bare, time=None, doubtful=False)


def _row_order(table: Table) -> pd.Series:
    return pd.Series(np.arange(1.0, len(table.frame) + 1), table.frame.index, name=ROW_ORDER)


def _groupings(table: Table, sheet: Sheet) -> list[pd.Series]:
    """The columns of labels by which the table may have been sorted."""
    if table.formula.cluster:
        return []
    unused = _other_columns(sheet, {*table.formula.names})
    columns = [table.frame[name] for name in table.formula.conditions]
    columns.append(column_sorted_by(sheet, unused, table.frame.index))
    labels = [column for column in columns if column is not None and column.dtype == "category"]
    if table.cluster is None:
        return labels
    # In clusters of one size a row's place is as good as its time.
    return [table.cluster, *labels] if table.cluster.value_counts().nunique() > 1 else []


def _with_structure(
    table: Table,
    sheet: Sheet,
    times: dict[str, pd.Series],
    clusters: dict[str, pd.Series],
    labels: dict[str, pd.Series],
) -> Table:
    """A column that "." swept up, and by which rows turn out to depend, is no longer a signal."""
    signals = [name for name in table.formula.signals if name not in times | clusters]
    signals = signals or list(table.formula.signals)
    for part, portion, beside in _portions(table, signals):
        look = partial(_look, times, clusters, labels, beside)
        found = look(part, portion)
        if found.time == ROW_ORDER and _sorted_by_outcome(part, portion[found.signals[0]], sheet):
            found = (
                replace(found, time=None) if found.nest or found.cluster in clusters else Found()
            )
        if found.time == ROW_ORDER:
            taken = [*times, *(clusters if found.cluster else ()), *(found.nest or ())]
            if given := _given_its_order(part, sheet, taken, portion[found.signals[0]]):
                found = _beyond_sorting(found, look(given, portion))
        alone = found.time == ROW_ORDER and not found.cluster
        sharing = [portion[j] for j in found.signals]
        if alone and (batched := with_batches(table) or with_sorted_classes(table, sharing)):
            return replace(batched, doubtful=not found.certain)
        if found:
            times[ROW_ORDER] = _row_order(table)
            # The levels of a condition may be clusters too, or each a series of their own.
            columns = {name: table.frame[name] for name in table.formula.conditions}
            columns |= labels | clusters
            cluster = _cluster_column(found, columns)
            time = times[found.time] if found.time else None
            finding = found_note(found, columns, table.formula.outcome, portion)
            nest = [columns[name] for name in found.nest or ()]
            table = _allowing_for(table, cluster, time, nest, finding)
            return replace(table, doubtful=not found.certain)
    return table


def _cluster_column(found: Found, columns: dict[str, pd.Series]) -> pd.Series | None:
    if not found.nest:
        return columns[found.cluster] if found.cluster else None
    outer, inner = (columns[name] for name in found.nest)
    codes = joined_codes(pd.factorize(outer, sort=True)[0], pd.factorize(inner, sort=True)[0])
    return pd.Series(codes, inner.index, name=found.cluster).where(codes >= 0)


def _portions(table: Table, signals: list[str]) -> Iterator[tuple[Table, list[str], list[str]]]:
    """The rows that have some signals with the same Z, those signals, and others beside them.

    The others may have sorted the table or set its design, and they add to the price of the search.
    """
    for without in dict.fromkeys(map(table.spared.get, signals)):
        alike = [name for name in signals if table.spared.get(name) == without]
        for names, rows in by_coverage(table, alike):
            part = table.in_only(rows)
            step = max(1, _VALUES_AT_ONCE // min(len(part.frame), _ROWS_SEARCHED))
            own = set(names)
            others = (name for name in alike if name not in own)
            seen = (name for name in others if part.frame[name].count() >= FEWEST_EXAMINED)
            beside = list(islice(seen, _MOST_BESIDE))
            for i in range(0, len(names), step):
                portion = names[i : i + step]
                yield part, portion, beside[: step - len(portion)]


def _sorted_by_outcome(table: Table, signal: str, sheet: Sheet) -> bool:
    """In the rows that have the signal, which may be one of the keys."""
    return sorted_down_to(table.frame[table.formula.outcome][table.complete([signal])], sheet)


def _look(
    times: dict[str, pd.Series],
    clusters: dict[str, pd.Series],
    labels: dict[str, pd.Series],
    beside: list[str],
    table: Table,
    signals: list[str],
) -> Found:
    """What only the signals `beside` these show is left to the search of their own rows."""

    def own(column: pd.Series) -> pd.Series:
        return column if len(column) == len(table.frame) else column.loc[table.frame.index]

    def codes(columns: dict[str, pd.Series]) -> dict[str, np.ndarray]:
        return {name: own(c).fillna(-1).to_numpy(np.int64) for name, c in columns.items()}

    units = set(filter(names_a_sample, [*labels, *table.formula.conditions]))
    found = find_dependence(
        table.data_with_gaps([*signals, *beside]),
        times={name: own(time).to_numpy(float) for name, time in times.items()},
        clusters=codes(clusters),
        labels=Labels(codes(labels), units),
    )
    sharing = tuple(j for j in found.signals if j < len(signals))
    return replace(found, signals=sharing) if sharing else Found()


def _given_its_order(table: Table, sheet: Sheet, taken: list[str], signal: str) -> Table | None:
    """With one more condition: an unused column by which it is sorted, perhaps after `signal`."""
    unused = _other_columns(sheet, {*table.formula.names, *taken})
    after = _column_if_held(table.frame[signal])
    if (key := column_sorted_by(sheet, unused, table.frame.index, after)) is None:
        return None
    return table.with_condition(str(key.name), key)


def _beyond_sorting(found: Found, beyond: Found) -> Found:
    """Sorting makes neighbours alike in all that goes with the column that was sorted by.

    It may have gone on by further columns, so a time that is found `beyond` it must be certain.
    """
    if not beyond.time:
        return beyond
    return found if beyond.certain else Found()


def _column_if_held(column: pd.Series) -> pd.Series | None:
    """Among the few rows that tie by chance, any column may seem to be in order."""
    return column if is_held(pd.factorize(column.dropna())[0].astype(float)) else None


def _other_columns(sheet: Sheet, taken: set[str]) -> list[str]:
    columns = sheet.cells.columns
    return [name for name in columns[~columns.duplicated(keep=False)] if name and name not in taken]


def _candidates(table: Table, sheet: Sheet) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """By name. One signal at least must be left, so a lone one is never a candidate."""
    formula = table.formula
    tested = set(formula.signals) - (table.swept if len(formula.signals) > 1 else set())
    free = _other_columns(sheet, {formula.outcome, *tested, *formula.structure})
    outcome = table.frame[formula.outcome]
    times = [] if formula.time else possible_times(sheet, free, outcome)
    signals = table.frame[list(formula.signals[:_MOST_BESIDE])]
    times = [time for time in times if not restates_a_signal(time, signals)]
    numeric = (column for _, column in table.frame.items() if column.dtype.kind == "f")
    measured = {column.name for column in numeric if not is_whole(column)}
    free = [name for name in free if name not in formula.conditions and name not in measured]
    clocks = times if table.time is None else [table.time]
    variables = table.frame[[formula.outcome, *signals, *formula.conditions[:_MOST_BESIDE]]]
    clusters = [] if formula.cluster else possible_clusters(sheet, free, variables, clocks)
    by_time = {str(time.name): time for time in times}
    return by_time, {str(c.name): c for c in clusters if c.name not in by_time}


def _labels(
    table: Table, sheet: Sheet, times: dict[str, pd.Series], clusters: dict[str, pd.Series]
) -> dict[str, pd.Series]:
    """The possible `clusters` and other unused labels, from left to right."""
    unused = _other_columns(sheet, {*table.formula.names, *times, *clusters})
    named = any(names_a_sample(name) or names_a_step(name) for name in [*unused, *times])
    short = len(table.frame) < _QUICKLY_READ
    if not (named or short or clusters or table.layout.categorical_z or table.formula.cluster):
        return {}
    labels = clusters | possible_labels(sheet, unused, table.frame.index)
    return {name: labels[name] for name in sheet.cells.columns if name in labels}


def _allowing_for(
    table: Table,
    cluster: pd.Series | None,
    time: pd.Series | None,
    nest: Sequence[pd.Series],
    finding: str,
) -> Table:
    used = [column for column in (*nest, cluster, time) if column is not None]
    # A row that cannot be placed still depends on others, in a way that nothing can allow for.
    for column in used:
        table = table.without_gaps(column)
    names = [column.name for column in used]
    signals = tuple(name for name in table.formula.signals if name not in names)
    left_out = tuple(f"Left out column {name!r}:" for name in names)
    return replace(
        table,
        formula=replace(table.formula, signals=signals or table.formula.signals),
        cluster=table.cluster if cluster is None else cluster.loc[table.frame.index],
        time=table.time if time is None else time.loc[table.frame.index],
        notes=(finding, *(note for note in table.notes if not note.startswith(left_out))),
        finding=finding,
    )
