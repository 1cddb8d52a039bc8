"""The search for dependence in a table of counts, whose other columns may hold clinics or dates."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from simstudy.tables.sheet import Sheet
from simstudy.tables.table import Recast, Table
from simstudy.tables.text import named_rows
from simstudy.tables.undeclared import is_undated, with_found_dependence
from simstudy.tables.unit_signals import plainly_names_units

_SHARE_NAME = re.compile(r"%|pct|percent|proportion|share|total", re.I)
_NAMED_ROWS = re.compile(r"\(rows? [^()]*\)\.$")


def with_dependence_of_cells(table: Table, sheet: Sheet) -> Table:
    """For counted rows that were written out, each under its cell's number.

    The search needs a number for each row. The cells' order means nothing, so it gets a random one.
    """
    sheet = _with_only_classes(sheet, table)
    if sheet.cells.columns.difference(table.formula.names).empty:
        return table
    order = np.random.default_rng(0).permutation(len(table.frame))
    cells = table.frame.index[order]
    own = replace(
        sheet,
        cells=sheet.cells.loc[cells].reset_index(drop=True),
        row_labels=sheet.row_labels.reindex(cells).reset_index(drop=True),
    )
    found = with_found_dependence(_renumbered(table, order, pd.RangeIndex(len(order))), own)
    if is_undated(found) or (found.notes == table.notes and not found.recasts):
        return table
    kept = found.frame.index.to_numpy()
    back = np.argsort(order[kept])
    lost = named_rows(cells.delete(kept).unique().sort_values())
    notes = (n if n in table.notes else _NAMED_ROWS.sub(f"({lost}).", n) for n in found.notes)
    return _renumbered(replace(found, notes=tuple(notes)), back, cells[kept[back]])


def _with_only_classes(sheet: Sheet, table: Table) -> Sheet:
    """Less the columns that only describe a cell, such as its number or its percentage.

    Any other has several cells to a value, and names units or tells apart cells that agree in the
    formula's columns.
    """
    cells = table.frame[~table.frame.index.duplicated()]
    repeated = cells.drop(columns=table.formula.count, errors="ignore").duplicated().any()

    def is_kept(name: str, column: pd.Series) -> bool:
        apart = repeated or plainly_names_units(name)
        classing = apart and _has_several_to_a_value(column.reindex(cells.index))
        return name in table.formula.names or bool(classing and not _SHARE_NAME.search(name))

    def kept(columns: pd.DataFrame) -> pd.DataFrame:
        return columns.loc[:, [is_kept(str(name), column) for name, column in columns.items()]]

    return replace(sheet, cells=kept(sheet.cells), row_labels=kept(sheet.row_labels))


def _has_several_to_a_value(column: pd.Series) -> bool:
    sizes = column.value_counts()
    return bool(2 * (sizes > 1).sum() >= (sizes > 0).sum() > 0)


def _renumbered(table: Table, places: np.ndarray, numbers: pd.Index) -> Table:
    """With the rows at these `places`, under new `numbers`."""

    def moved(column: pd.Series) -> pd.Series:
        own = column if len(column) == len(table.frame) else column.loc[table.frame.index]
        return own.iloc[places].set_axis(numbers)

    def if_any(column: pd.Series | None) -> pd.Series | None:
        return None if column is None else moved(column)

    recasts = {way: Recast(*map(if_any, one)) for way, one in table.recasts.items()}
    frame = table.frame.iloc[places].set_axis(numbers)
    cluster, time = if_any(table.cluster), if_any(table.time)
    terms = {name: own.apply(moved) for name, own in table.own_terms.items()}
    return replace(table, frame=frame, cluster=cluster, time=time, recasts=recasts, own_terms=terms)
