"""Find the table among a file's rows: below titles, above totals and footnotes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from simstudy.tables.numbers import is_number
from simstudy.tables.text import name_key, named_rows, tidy

HEAD_ROWS = 100
_SUMMARY = re.compile(
    r"(grand |sub-?)?totals?|sum|summe|gesamt\w*|somme|totaal|totale|mean|average|mittelwert", re.I
)


@dataclass(frozen=True)
class Sheet:
    """Cells as their source gave them, indexed by the row numbers that the user sees.

    `typed` marks a source that tells text from numbers, so that the text "7" is a label.
    """

    cells: pd.DataFrame
    decimal: str = "."
    typed: bool = False
    notes: list[str] = field(default_factory=list)


def names_found(row: Sequence[Any], wanted: Collection[str]) -> int:
    return len({name_key(cell) for cell in row} & {name_key(name) for name in wanted})


def header_position(rows: Sequence[Sequence[Any]], wanted: Collection[str]) -> int:
    """The first row with the most of the wanted names or, failing that, the first full one."""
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
    body = _without(body, _rows_where_all(body, _is_empty))
    for find, what in (
        (_repeated_headers, "the column names again"),
        (_units_row, "units, not values"),
        (_closing_rows, "a total or a footnote"),
    ):
        if len(body) > 2 and len(rows := find(body)):
            notes.append(f"Left out {named_rows(rows)}: {what}.")
            body = _without(body, rows)
    return Sheet(body, decimal, notes=notes)


def _without(body: pd.DataFrame, rows: Any) -> pd.DataFrame:
    return body.drop(index=rows) if len(rows) else body


def _is_empty(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind != "O":
        return cells.isna()
    return cells.isna() | (cells.astype("str").str.strip() == "")


def _rows_where_all(body: pd.DataFrame, test: Any) -> pd.Index:
    """Narrowed column by column, so that a clean table costs one pass over one column."""
    for position in range(body.shape[1]):
        body = body[test(body.iloc[:, position]).to_numpy(bool)]
    return body.index


def _repeated_headers(body: pd.DataFrame) -> Any:
    named = body.loc[:, body.columns != ""] if "" in body.columns else body
    if any(dtype.kind != "O" for dtype in named.dtypes):
        return []
    return _rows_where_all(named, lambda cells: cells.astype("str").str.strip() == cells.name)


def _units_row(body: pd.DataFrame) -> Any:
    """The first row, if it has no number where the next rows have several."""
    numeric = body.head(4).map(is_number).to_numpy()
    worded = ~_is_empty(body.iloc[0].astype(object)).to_numpy() & numeric[1:].all(axis=0)
    return body.index[:1] if not numeric[0].any() and worded.sum() > 1 else []


def _closing_rows(body: pd.DataFrame) -> list[int]:
    rows = []
    for last in range(len(body) - 1, max(1, len(body) - 20), -1):
        cells = body.iloc[last].astype(object)
        filled = cells[~_is_empty(cells).to_numpy()].tolist()
        footnote = len(filled) == 1 and not is_number(filled[0])
        if not (footnote or _is_summary(body, last) or _is_sum_of_rest(body, last)):
            break
        rows.append(body.index[last])
    return sorted(rows)


def _is_summary(body: pd.DataFrame, row: int) -> bool:
    """Labelled "Total" or the like, where that is not one of the column's categories."""
    return any(
        _SUMMARY.fullmatch(tidy(cell).removesuffix(":")) and (body.iloc[:, i] == cell).sum() == 1
        for i, cell in enumerate(body.iloc[row])
        if isinstance(cell, str)
    )


def _is_sum_of_rest(body: pd.DataFrame, row: int) -> bool:
    """Totals with no label, or with one in another language."""
    matches = 0
    for i, cell in enumerate(body.iloc[row]):
        if isinstance(cell, int | float | np.number) and abs(float(cell)) > 0:
            above = pd.to_numeric(body.iloc[:row, i], errors="coerce")
            if np.count_nonzero(above) < 4 or not np.isclose(cell, above.sum(), rtol=1e-4):
                return False
            matches += 1
    return matches > 1
