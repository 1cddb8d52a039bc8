"""Find the table among a file's rows: below titles, above totals and footnotes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from simstudy.core.formula import Formula
from simstudy.support import limits
from simstudy.tables.asides import without_asides
from simstudy.tables.text import name_key, tidy

HEAD_ROWS = 100


@dataclass(frozen=True)
class Sheet:
    """Cells as their source gave them, indexed by the row numbers that the user sees.

    `typed` marks a source that tells text from numbers, so that the text "7" is a label.
    `value_labels` names the codes of the columns that a statistics program holds as categories.
    `row_labels` has the levels of a DataFrame's index, which may give the rows' times or clusters.
    """

    cells: pd.DataFrame
    decimal: str = "."
    typed: bool = False
    notes: list[str] = field(default_factory=list)
    value_labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    row_labels: pd.DataFrame = field(default_factory=pd.DataFrame)


def refuse_large_table(formula: Formula, rows: int, columns: int) -> None:
    if formula.sweeps_up:
        signals = columns - len(formula.names) + len(formula.signals)
        limits.refuse_above(limits.MAX_SIGNALS, signals, "The number of signals", "Name fewer.")
    limits.refuse_above(limits.MAX_COLUMNS, columns, "The number of columns", "Export fewer.")
    limits.refuse_above(limits.MAX_ROWS, rows, "The number of rows", "Export fewer.")
    limits.refuse_above(limits.MAX_VALUES, rows * columns, "Rows times columns", "Export fewer.")


def names_found(row: Sequence[Any], wanted: Collection[str]) -> int:
    return len({name_key(cell) for cell in row} & {name_key(name) for name in wanted})


def header_position(rows: Sequence[Sequence[Any]], wanted: Collection[str]) -> int:
    """The first row with the most of the wanted names or, failing that, the first full one."""
    if names_found(rows[0], wanted) == len(wanted) and all(map(tidy, rows[0])):
        return 0
    filled = [sum(bool(tidy(cell)) for cell in row) for row in rows]
    full = max(2, max(filled) - 1)
    return max(range(len(rows)), key=lambda i: (names_found(rows[i], wanted), filled[i] >= full))


def framed(
    body: pd.DataFrame, header: Sequence[Any], position: int, decimal: str, notes: list[str]
) -> Sheet:
    """The rows below the header at `position`, without those that hold no observation."""
    body.columns = [tidy(name) for name in header]
    body.index = pd.RangeIndex(position + 2, position + 2 + len(body))
    if position:
        notes.append(f"The column names are taken from row {position + 1}.")
    return Sheet(without_asides(body, decimal, notes), decimal, notes=notes)
