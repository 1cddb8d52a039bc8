"""A user's table, cut down to the columns of a formula."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.data import Column, Data, Layout
from simstudy.core.formula import Formula, parse_formula
from simstudy.core.frames import data_from_frame
from simstudy.core.wording import counted
from simstudy.support.errors import InputError
from simstudy.tables.columns import holds_dates, read_column, read_labels
from simstudy.tables.contrasts import two_values, with_contrasts
from simstudy.tables.dates import as_days
from simstudy.tables.numbers import refuse_infinite
from simstudy.tables.roles import as_conditions, why_not_a_signal
from simstudy.tables.sheet import Sheet
from simstudy.tables.sources import open_sheet
from simstudy.tables.text import name_key, named_rows

Mask = NDArray[np.bool_]
_FEWEST_ROWS = 3


@dataclass(frozen=True)
class Table:
    """Float and categorical columns, indexed by the row numbers that the user sees.

    Every row has its outcome and conditions; signals may be missing. `swept` holds the signals
    that "." stood for, and `notes` says how anything doubtful was read.
    """

    frame: pd.DataFrame
    formula: Formula
    swept: frozenset[str]
    file: Path | None
    notes: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.file.name if self.file else "DataFrame"

    @cached_property
    def layout(self) -> Layout:
        def described(name: str) -> Column:
            levels = getattr(self.frame[name].dtype, "categories", None)
            return Column(name, None if levels is None else tuple(levels.tolist()))

        roles = (self.formula.signals, self.formula.conditions)
        return Layout(described(self.formula.outcome), *(tuple(map(described, r)) for r in roles))

    @cached_property
    def signal_values(self) -> dict[str, tuple[Any, ...]]:
        """Those of each signal that has two, the reference first."""
        return {s.name: s.levels for s in self.layout.signals if s.levels and s.classes == 2}

    @cached_property
    def outcome_values(self) -> tuple[Any, ...]:
        """Those of an outcome that has two, the second being its event; otherwise empty."""
        return two_values(self.frame[self.formula.outcome])

    def contrast(self, signal: str, less: str = "-") -> str | None:
        """Such as "drug - placebo" for a signal with two values; otherwise None."""
        values = self.signal_values.get(signal)
        return f"{values[1]} {less} {values[0]}" if values else None

    def missing_notes(self) -> list[str]:
        """A line for each signal that has missing values."""
        gaps = {name: self.frame.index[~self.complete([name])] for name in self.formula.signals}
        return [
            f"{name!r} is missing in {counted(len(rows), 'row')} ({named_rows(rows)}), left out "
            "for that signal only."
            for name, rows in gaps.items()
            if len(rows)
        ]

    def complete(self, signals: Sequence[str]) -> Mask:
        """Which rows have all of these signals."""
        rows = np.ones(len(self.frame), bool)
        for name in signals:
            rows &= self.frame[name].notna().to_numpy()
        return rows

    def data(self, signals: Sequence[str], rows: Mask | None = None) -> Data:
        """These signals as arrays, in the given rows or else in all that have them."""
        formula = replace(self.formula, signals=tuple(signals))
        frame = self.frame[list(formula.columns)]
        rows = self.complete(signals) if rows is None else rows
        return data_from_frame(frame if rows.all() else frame[rows], formula)


def read_table(source: Any, formula: str) -> Table:
    """Read a CSV, TSV, Excel or Parquet file, or a DataFrame, for the given formula."""
    if not isinstance(formula, str):
        raise InputError("The formula must be text, such as 'Y ~ X | Z1 + Z2'.")
    written = parse_formula(formula)
    sheet = open_sheet(source, written.columns)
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
    frame = with_contrasts(_usable_rows(frame, resolved, notes), resolved)
    return Table(frame, resolved, swept, file, tuple(notes))


def _in_table_spelling(formula: Formula, columns: list[str]) -> Formula:
    def spelt(name: str) -> str:
        alike = {column for column in columns if name_key(column) == name_key(name)}
        return alike.pop() if len(alike) == 1 else name

    return formula.respelt({name: spelt(name) for name in formula.columns})


def _refuse_repeats(formula: Formula, sheet: Sheet) -> None:
    counts = Counter(sheet.cells.columns)
    for name in formula.columns:
        if counts[name] > 1:
            raise InputError(f"{counts[name]} columns are named {name!r}. Rename all but one.")
    if len(sheet.cells) < _FEWEST_ROWS:
        rows = counted(len(sheet.cells), "row")
        raise InputError(f"The table has {rows} below its column names, too few to test. Add more.")


def _read(sheet: Sheet, name: str, formula: Formula, notes: list[str]) -> pd.Series:
    cells = sheet.cells[name]
    if name in formula.categorical:
        return _marked_labels(cells, sheet, notes)
    if sheet.typed and name in formula.conditions and _holds_codes(cells):
        return read_labels(cells, notes)
    column = read_column(cells, sheet.decimal, notes)
    if column.dtype.kind in "mM":
        notes.append(f"Column {name!r} is read as time, in days.")
        return as_days(column)
    if column.dtype.kind == "f":
        refuse_infinite(column)
    return column


def _marked_labels(cells: pd.Series, sheet: Sheet, notes: list[str]) -> pd.Series:
    """Numbers stay numbers where the file has no types, so that "1" and "1.0" are one code."""
    if not sheet.typed and cells.dtype.kind == "O":
        numbers = pd.to_numeric(cells, errors="coerce")
        if numbers.count() == (cells.dropna().astype("str").str.strip() != "").sum():
            cells = numbers
    return read_labels(cells, notes)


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


def _usable_rows(frame: pd.DataFrame, formula: Formula, notes: list[str]) -> pd.DataFrame:
    for name in (formula.outcome, *formula.conditions):
        missing = frame[name].isna().to_numpy()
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
