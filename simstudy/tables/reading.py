"""Read the columns of a formula from a user's table, each as its role asks."""

import re
from collections import Counter
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.core.formula import DependenceSearch, Formula, parse_formula
from simstudy.core.frames import as_days
from simstudy.core.wording import counted
from simstudy.support.errors import InputError
from simstudy.tables.columns import holds_dates, read_column, read_labels, read_marked_labels
from simstudy.tables.contrasts import with_contrasts
from simstudy.tables.numbers import refuse_infinite
from simstudy.tables.roles import as_conditions, why_not_a_signal
from simstudy.tables.sheet import Sheet
from simstudy.tables.sources import open_sheet
from simstudy.tables.structure import read_time, refuse_unfit_structure
from simstudy.tables.table import Table
from simstudy.tables.text import name_key, named_rows
from simstudy.tables.undeclared import with_found_dependence

_FEWEST_ROWS = 3


def read_table(source: Any, formula: str, dependence: DependenceSearch = "declared") -> Table:
    """Read a CSV, TSV, Excel or Parquet file, or a DataFrame, for the given formula.

    With "auto", rows are also searched for dependence that the formula does not declare.
    """
    if not isinstance(formula, str):
        raise InputError("The formula must be text, such as 'Y ~ X | Z1 + Z2'.")
    written = parse_formula(formula)
    sheet = open_sheet(source, written.names)
    notes = list(sheet.notes)
    named = _in_table_spelling(written, list(sheet.cells.columns))
    resolved = named.against(name for name in dict.fromkeys(sheet.cells.columns) if name)
    _refuse_repeats(resolved, sheet)
    swept = frozenset(resolved.signals) - {*named.signals}
    outcome = _read(sheet, resolved.outcome, resolved, notes)
    conditions = [_read(sheet, name, resolved, notes) for name in resolved.conditions]
    signals = _read_signals(sheet, resolved, swept, notes)
    columns = [outcome, *signals, *as_conditions(conditions, notes)]
    frame = pd.DataFrame({column.name: column for column in columns}, copy=False)
    resolved = replace(resolved, signals=tuple(str(column.name) for column in signals))
    file = Path(source).absolute() if isinstance(source, str | PathLike) else None
    frame, cluster, time = _with_structure(sheet, frame, resolved, notes)
    frame, said = with_contrasts(frame, resolved), tuple(dict.fromkeys(notes))
    table = Table(frame, resolved, swept, file, said, cluster, time)
    return with_found_dependence(table, sheet) if dependence == "auto" else table


def _with_structure(
    sheet: Sheet, frame: pd.DataFrame, formula: Formula, notes: list[str]
) -> tuple[pd.DataFrame, pd.Series | None, pd.Series | None]:
    """The rows that can be used, with their clusters and times where the formula declares them."""
    needed = [frame[name] for name in (formula.outcome, *formula.conditions)]
    times = [read_time(sheet, formula.time, notes)] if formula.time else []
    frame = _usable_rows(frame, [*needed, *times], notes)
    cluster, time = None, times[0].loc[frame.index] if times else None
    if formula.cluster:
        cluster = _read(sheet, formula.cluster, formula, notes).loc[frame.index]
    refuse_unfit_structure(cluster, time)
    return frame, cluster, time


def _in_table_spelling(formula: Formula, columns: list[str]) -> Formula:
    def spelt(name: str) -> str:
        alike = {column for column in columns if name_key(column) == name_key(name)}
        return alike.pop() if len(alike) == 1 else name

    return formula.respelt({name: spelt(name) for name in formula.names})


def _refuse_repeats(formula: Formula, sheet: Sheet) -> None:
    counts = Counter(sheet.cells.columns)
    for name in formula.names:
        if counts[name] > 1:
            raise InputError(f"{counts[name]} columns are named {name!r}. Rename all but one.")
    if len(sheet.cells) < _FEWEST_ROWS:
        rows = counted(len(sheet.cells), "row")
        raise InputError(f"The table has {rows} below its column names, too few to test. Add more.")


def _read(sheet: Sheet, name: str, formula: Formula, notes: list[str]) -> pd.Series:
    cells = sheet.cells[name]
    if name in formula.categorical:
        return read_marked_labels(cells, sheet.typed, notes)
    if sheet.typed and name in formula.conditions and _holds_codes(cells):
        return read_labels(cells, notes)
    column = read_column(cells, sheet.decimal, notes)
    if column.dtype.kind in "mM":
        notes.append(f"Column {name!r} is read as time, in days.")
        return as_days(column)
    if column.dtype.kind == "f":
        refuse_infinite(column)
    return column


def _holds_codes(cells: pd.Series) -> bool:
    """Digits that were stored as text, and that repeat."""
    text = cells.dropna()
    if not pd.api.types.is_string_dtype(text):
        return False
    return bool(text.str.fullmatch(r"-?\d+").all()) and text.nunique() <= len(text) / 2


def _read_signals(
    sheet: Sheet, formula: Formula, swept: frozenset[str], notes: list[str]
) -> list[pd.Series]:
    signals = []
    if swept and "" in sheet.cells.columns and sheet.cells[[""]].replace("", None).count().any():
        notes.append("Left out a column that has no name.")
    for name in formula.signals:
        own_notes: list[str] = []
        reason = _why_unread(sheet.cells[name]) if name in swept else None
        if reason is None:
            column = _read(sheet, name, formula, own_notes)
            reason = why_not_a_signal(column) if name in swept else None
        if reason is None:
            signals.append(column)
            notes += own_notes
        else:
            notes.append(f"Left out column {name!r}: {reason}. Name it in the formula to test it.")
    if not signals:
        raise InputError(f"No column is left to be a signal. {' '.join(notes)}")
    return signals


def _why_unread(cells: pd.Series) -> str | None:
    if re.fullmatch(r"Unnamed: \d+", str(cells.name)):
        return "it is a saved row index"
    return "it holds dates" if holds_dates(cells) else None


def _usable_rows(frame: pd.DataFrame, needed: list[pd.Series], notes: list[str]) -> pd.DataFrame:
    for column in needed:
        name, missing = column.name, column.reindex(frame.index).isna().to_numpy()
        if len(frame) - missing.sum() < _FEWEST_ROWS:
            raise InputError(
                f"Column {name!r} is empty in nearly every row. Fill it, or use another."
            )
        if missing.any():
            notes.append(
                f"Left out {counted(missing.sum(), 'row')} with no {name!r} "
                f"({named_rows(frame.index[missing])})."
            )
            frame = frame[~missing]
    levelled = frame.select_dtypes("category")
    return frame.assign(
        **{name: levelled[name].cat.remove_unused_categories() for name in levelled}
    )
