"""Shocks that move some series of a panel more than others, as a holiday does large shops."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from simstudy.core.data import Integers
from simstudy.core.frames import as_numbers
from simstudy.core.groups import constant_within
from simstudy.core.wording import listed
from simstudy.learners.dependence.grids import joined_codes, renumbered
from simstudy.learners.dependence.loadings import UnevenShocks
from simstudy.tables.courses import course_of
from simstudy.tables.found_notes import OVERRULE
from simstudy.tables.panels import factors_of, is_tied, panels_in
from simstudy.tables.table import Table

# No shock comes at a time that each unit counts for itself, and their curves of growth differ.
_OWN_CLOCK = re.compile(r"(?<![a-z])(age|visit|session|trial|occasion)(?![a-z]|.*date)", re.I)
_MOST_REGIONS = 100
_ROWS_FOR_A_CURVE = 200


def with_uneven_shocks(
    table: Table,
    times: Sequence[pd.Series],
    groupings: Sequence[pd.Series],
    labels: Iterable[pd.Series],
) -> Table:
    """With a term for each signal that has such a part."""
    if not (panel := _panel(table, times, groupings)):
        return table
    units, time = panel
    if _OWN_CLOCK.search(str(time.name)):
        return table
    found = _uneven_parts(table, units, time, _regions(table, units, labels))
    parts = {str(part.name): part for part in chain(found, _cell_parts(table, units, time))}
    if not parts:
        return table
    note = (
        f"Shocks along {time.name!r} move {listed([*parts], 4)} more for some values of "
        f"{units.name!r} than for others, so that part joins Z; overrule that with {OVERRULE}."
    )
    terms = {name: _terms(part) for name, part in parts.items()}
    return replace(table, own_terms=terms, notes=(*table.notes, note))


def _terms(part: pd.Series) -> pd.DataFrame:
    """With a curve in it where the rows allow, since shocks to counts multiply and do not add."""
    name, scores = f"the shocks' part of {part.name}", (part - part.mean()) / part.std()
    curve = {f"the square of {name}": scores**2, f"the cube of {name}": scores**3}
    return pd.DataFrame({name: part} | (curve if len(part) >= _ROWS_FOR_A_CURVE else {}))


def _panel(
    table: Table, times: Sequence[pd.Series], groupings: Sequence[pd.Series]
) -> tuple[pd.Series, pd.Series] | None:
    """A cluster may have several rows at a time. With no dates, Z may have a row's place in it."""
    rows = table.frame.index
    clocks = [time for time in (time.loc[rows] for time in times) if is_tied(time, 1)]
    clocks = [time for time in clocks if _is_in_z(time, table)] or clocks
    if table.cluster is not None and table.cluster.name in {time.name for time in clocks}:
        table = replace(table, cluster=None)
    if clocks and table.cluster is not None:
        whole = table.cluster.loc[rows], clocks[0]
        narrower = panels_in(replace(table, cluster=None), clocks, groupings)
        within = (pair for pair in narrower if _sorts(whole[0], pair[0]))
        return next(chain(panels_in(table, clocks, ()), within), whole)
    found = (table.frame[name] for name in table.factors if table.cluster is not None)
    places = [
        column.cat.codes.rename(column.name) for column in found if column.dtype == "category"
    ]
    panel = next(panels_in(table, clocks or places, groupings), None)
    if panel or not clocks:
        return panel
    given = factors_of(table)
    kinds = (column for column in given if column.name not in {*table.factors, clocks[0].name})
    units = max(kinds, key=pd.Series.nunique, default=None)
    return None if units is None else (units, clocks[0])


def _is_in_z(time: pd.Series, table: Table) -> bool:
    """Itself, or some pattern along it."""
    return time.name in {*table.formula.conditions, *table.factors.values()}


def _regions(table: Table, units: pd.Series, labels: Iterable[pd.Series]) -> list[Integers]:
    """Codes for each of Z's factors and of the `labels` that sorts the units into fewer kinds."""
    given = factors_of(table)
    clusters = () if table.cluster is None else (table.cluster,)
    columns = {column.name: column.loc[units.index] for column in (*given, *labels, *clusters)}
    fewer = (one for one in columns.values() if 1 < one.nunique() <= _MOST_REGIONS)
    return [pd.factorize(column)[0] for column in fewer if _sorts(column, units)]


def _sorts(kinds: pd.Series, units: pd.Series) -> bool:
    """Whether each unit is of one kind, and there are fewer kinds than units."""
    outer, inner = (pd.factorize(column)[0] for column in (kinds, units))
    fewer = outer.min() == 0 and outer.max() < inner.max()
    return bool(fewer and constant_within(outer[None].astype(float), inner)[0])


def _uneven_parts(
    table: Table, units: pd.Series, time: pd.Series, regions: list[Integers]
) -> Iterator[pd.Series]:
    """Each under its signal's name."""
    data, even = table.data_with_gaps([]), _is_in_z(time, table)
    series, times = (pd.factorize(column, sort=True)[0] for column in (units, time))
    whole = UnevenShocks.of(data, series, times)
    for signal in table.layout.signals if whole else ():
        name, rows = signal.name, table.complete([signal.name])
        if (
            signal.classes > 2
            or not rows.any()
            or _is_tested_otherwise(table, name, str(time.name))
        ):
            continue
        grid = whole if rows.all() else UnevenShocks.of(data.rows(rows), series[rows], times[rows])
        firsts = np.unique(series[rows], return_index=True)[1]
        own = [renumbered(codes[rows][firsts]) for codes in regions]
        seen = as_numbers(table.frame[name])[rows]
        if grid and (part := grid.uneven_part(seen, own, even)) is not None:
            values = np.zeros(len(rows))
            values[rows] = part
            yield pd.Series(values, table.frame.index, name=name)


def _cell_parts(table: Table, units: pd.Series, time: pd.Series) -> Iterator[pd.Series]:
    """Where a unit has several rows at a time, a shock may reach just those."""
    series, times = (pd.factorize(column, sort=True)[0] for column in (units, time))
    cells = pd.Series(pd.factorize(joined_codes(series, times), sort=True)[0], units.index)
    if not is_tied(cells):
        return
    names = [table.formula.outcome, *(s.name for s in table.layout.signals if s.classes <= 2)]
    values = pd.DataFrame({name: as_numbers(table.frame[name]) for name in names}, units.index)
    # With both the units and the times in Z, each cell would have a mean and none could differ.
    frame = table.frame.copy(deep=False)
    frame[names] = values - values.groupby(series).transform("mean")
    course = course_of(replace(table, frame=frame, cluster=units, time=time))
    found = course.shared_moments("", cells.to_numpy())
    for name in (course.data.layout.signal_names[j] for j in (found.signals if found else ())):
        if name in names and not _is_tested_otherwise(table, name, str(time.name)):
            yield values[name].groupby(cells).transform("mean").fillna(0)


def _is_tested_otherwise(table: Table, signal: str, time: str) -> bool:
    return bool(table.recast_for([signal])) or time in table.spared.get(signal, ())
