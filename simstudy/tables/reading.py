"""Read the columns of a formula from a user's table, each as its role asks."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.core.formula import DependenceSearch, Formula, as_categories, parse_formula
from simstudy.core.frames import as_days
from simstudy.core.gaps import FEWEST_ROWS
from simstudy.core.wording import counted
from simstudy.support.errors import InputError
from simstudy.tables.cluster_numbers import with_numbers_of_clusters
from simstudy.tables.columns import (
    blurred_codes,
    holds_dates,
    read_column,
    read_labels,
    read_marked_labels,
    with_value_labels,
)
from simstudy.tables.contrasts import with_contrasts
from simstudy.tables.counted_cells import with_dependence_of_cells
from simstudy.tables.counts import read_counts, refuse_undeclared_counts
from simstudy.tables.missing import Declared
from simstudy.tables.numbers import FEW_VALUES, refuse_infinite
from simstudy.tables.roles import (
    ROWS_PER_GROUP,
    as_conditions,
    refuse_unread_numbers,
    why_not_a_signal,
)
from simstudy.tables.sheet import Sheet
from simstudy.tables.sources import STANDARD_INPUT, open_sheet
from simstudy.tables.structure import read_time, refuse_unfit_structure
from simstudy.tables.table import Table, without_unused_levels
from simstudy.tables.text import left_out_note, name_key
from simstudy.tables.undeclared import with_found_dependence


def read_table(
    source: Any,
    formula: str,
    dependence: DependenceSearch = "declared",
    missing: Sequence[float | str] | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a file or a DataFrame for the given formula; docs/tables.md has the rules.

    With "auto", rows are also searched for dependence that the formula does not declare, and
    days or periods that move both variables join Z.
    """
    if not isinstance(formula, str):
        raise InputError("The formula must be text, such as 'Y ~ X | Z1 + Z2'.")
    written = parse_formula(formula)
    sheet = open_sheet(source, written, encoding)
    named = _in_table_spelling(written, list(sheet.cells.columns))
    resolved = named.against(name for name in dict.fromkeys(sheet.cells.columns) if name)
    _refuse_repeats(resolved, sheet)
    reader = _Reader.of(sheet, resolved, Declared.of(missing, sheet.cells.columns))
    table = reader.table(swept=frozenset(resolved.columns) - {*named.columns})
    if table.cluster is not None:
        table = with_numbers_of_clusters(table, [table.cluster])
    if isinstance(source, str | PathLike):
        file = None if str(source) == STANDARD_INPUT else Path(source).absolute()
        table = replace(table, file=file, name=file.name if file else "standard input")
    if resolved.count:
        table = table.in_rows() if table.fits_in_rows else table
        searched = dependence == "auto" and table.counts is None
        return with_dependence_of_cells(table, reader.sheet) if searched else table
    if not resolved.single:
        refuse_undeclared_counts(reader.sheet, named)
    return with_found_dependence(table, reader.sheet) if dependence == "auto" else table


@dataclass(frozen=True)
class _Reader:
    """`counts` says how many rows each row of the sheet stands for, if the formula has count()."""

    sheet: Sheet
    formula: Formula
    declared: Declared
    counts: pd.Series | None
    notes: list[str]

    @classmethod
    def of(cls, sheet: Sheet, formula: Formula, declared: Declared) -> "_Reader":
        notes, counts = list(sheet.notes), None
        if formula.count:
            counts = read_counts(sheet, formula.count, notes)
            sheet = replace(sheet, cells=sheet.cells.loc[counts.index])
        if declared.codes:
            blanked = [declared.blanked(cells, sheet.decimal) for _, cells in sheet.cells.items()]
            sheet = replace(sheet, cells=pd.concat(blanked, axis=1))
        return cls(sheet, formula, declared, counts, notes)

    def table(self, swept: frozenset[str]) -> Table:
        if (rows := self._rows()) < FEWEST_ROWS:
            raise InputError(
                f"The table has {counted(rows, 'row')} below its column names, too few to test. "
                "Add more."
            )
        formula, notes = self.formula, self.notes
        outcome, *conditions = self._columns((formula.outcome, *formula.conditions), swept)
        if (
            swept
            and "" in self.sheet.cells
            and self.sheet.cells[[""]].replace("", None).count().any()
        ):
            notes.append("Left out a column that has no name.")
        if not (signals := self._columns(formula.signals, swept)):
            raise InputError(f"No column is left to be a signal. {' '.join(notes)}")
        columns = [outcome, *signals, *as_conditions(conditions, rows, notes)]
        frame = pd.DataFrame({column.name: column for column in columns}, copy=False)
        tested, given = (tuple(str(c.name) for c in role) for role in (signals, conditions))
        formula = replace(formula, signals=tested, conditions=given)
        frame, cluster, time = replace(self, formula=formula)._with_structure(frame)
        counts = None if self.counts is None else self.counts.loc[frame.index]
        frame, said = with_contrasts(frame, formula), tuple(dict.fromkeys(notes))
        return Table(frame, formula, swept - {*given}, None, said, cluster, time, counts=counts)

    def _rows(self, chosen: pd.Index | None = None) -> int:
        chosen = self.sheet.cells.index if chosen is None else chosen
        return len(chosen) if self.counts is None else int(self.counts.loc[chosen].sum())

    def _twice(self, column: pd.Series) -> pd.Series:
        """With a counted row repeated, which is enough to tell which values repeat."""
        if self.counts is None:
            return column
        return column.repeat(self.counts.loc[column.index].clip(upper=2))

    def _read(self, name: str, notes: list[str]) -> pd.Series:
        sheet, cells, in_z = self.sheet, self.sheet.cells[name], name in self.formula.conditions
        if name in self.formula.categorical:
            return read_marked_labels(cells, sheet.typed, notes)
        if sheet.typed and in_z and _holds_codes(self._twice(cells)):
            return read_labels(cells, notes)
        column = read_column(cells, sheet.decimal, notes)
        if column.dtype.kind in "mM":
            notes.append(f"Column {name!r} is read as time, in days.")
            return as_days(column)
        if column.dtype.kind != "f":
            return column
        # Groups serve as Z whatever the column means, as long as they keep enough rows.
        most = max(FEW_VALUES, self._rows() / ROWS_PER_GROUP * in_z)
        if codes := blurred_codes(cells, column, min(most, self._rows() / 2), sheet.decimal):
            alike = f"Column {name!r} has {codes[0]!r} and {codes[1]!r}, which are one number"
            if not in_z:
                raise InputError(f"{alike}. Write them alike, or {as_categories(name)} for codes.")
            notes.append(f"{alike}, so it is read as codes, and each is a group.")
            return read_labels(cells, notes)
        refuse_infinite(column)
        return self.declared.blanked(column, sheet.decimal)  # as in "-99 kg"

    def _refuse_doubts(self, column: pd.Series) -> None:
        cells = self.sheet.cells[column.name]
        dated = column.dtype.kind == "f" and holds_dates(cells)
        self.declared.refuse_doubts(self._twice(column), cells if dated else None)

    def _settled(self, column: pd.Series) -> pd.Series:
        """With no doubt left about missing values, and with the file's own names for its codes."""
        self._refuse_doubts(column)
        if column.name not in self.formula.categorical:
            refuse_unread_numbers(self._twice(column), column.name in self.formula.conditions)
        return with_value_labels(column, self.sheet.value_labels.get(str(column.name)), self.notes)

    def _columns(self, names: tuple[str, ...], swept: frozenset[str]) -> list[pd.Series]:
        """Less those that "." swept up and that are no variables."""
        columns, cells, notes = [], self.sheet.cells, self.notes
        for name in names:
            own_notes: list[str] = []
            reason = _why_unread(cells[name]) if name in swept else None
            if reason is None:
                column = self._read(name, own_notes)
                reason = why_not_a_signal(self._twice(column)) if name in swept else None
            if reason is None:
                notes += own_notes
                columns.append(self._settled(column))
            else:
                use = "test it" if name in self.formula.signals else "condition on it"
                notes.append(
                    f"Left out column {name!r}: {reason}. Name it in the formula to {use}."
                )
        return columns

    def _with_structure(
        self, frame: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.Series | None, pd.Series | None]:
        """The rows that can be used, with any clusters and times that the formula declares."""
        formula = self.formula
        needed = [frame[name] for name in (formula.outcome, *formula.conditions)]
        times = [read_time(self.sheet, formula.time, self.notes)] if formula.time else []
        for column in times:
            self._refuse_doubts(column)
        frame = self._usable_rows(frame, [*needed, *times])
        cluster, time = None, times[0].loc[frame.index] if times else None
        if formula.cluster:
            cluster = self._read(formula.cluster, self.notes).loc[frame.index]
            self._refuse_doubts(cluster)
        refuse_unfit_structure(cluster, time)
        return frame, cluster, time

    def _usable_rows(self, frame: pd.DataFrame, needed: list[pd.Series]) -> pd.DataFrame:
        for column in needed:
            name, missing = column.name, column.reindex(frame.index).isna().to_numpy()
            rows = self._rows(frame.index[~missing])
            # Merged cells, saved as text, name each group in its first row only.
            headed = column.dtype == "category" and rows == column.nunique() < missing.sum()
            if headed or rows < FEWEST_ROWS:
                raise InputError(
                    f"Column {name!r} is empty in nearly every row. Fill it, or use another."
                )
            if len(gaps := frame.index[missing]):
                self.notes.append(left_out_note(self._rows(gaps), name, gaps))
                frame = frame[~missing]
        return without_unused_levels(frame)


def _in_table_spelling(formula: Formula, columns: list[str]) -> Formula:
    by_key: dict[str, set[str]] = {}
    for column in columns:
        by_key.setdefault(name_key(column), set()).add(column)

    def spelt(name: str) -> str:
        alike = by_key.get(name_key(name), set())
        return min(alike) if len(alike) == 1 else name

    return formula.respelt({name: spelt(name) for name in formula.names})


def _refuse_repeats(formula: Formula, sheet: Sheet) -> None:
    counts = Counter(sheet.cells.columns)
    for name in formula.names:
        if counts[name] > 1:
            raise InputError(f"{counts[name]} columns are named {name!r}. Rename all but one.")


def _holds_codes(cells: pd.Series) -> bool:
    """Digits that were stored as text, and that repeat."""
    text = cells.dropna()
    if not pd.api.types.is_string_dtype(text):
        return False
    return bool(text.str.fullmatch(r"-?\d+").all()) and text.nunique() <= len(text) / 2


def _why_unread(cells: pd.Series) -> str | None:
    if re.fullmatch(r"Unnamed: \d+", str(cells.name)):
        return "it is a saved row index"
    return "it holds dates" if holds_dates(cells) else None
