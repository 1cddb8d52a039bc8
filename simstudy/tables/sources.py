"""Open a file or take a DataFrame."""

import csv
from collections.abc import Collection
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from simstudy.support.errors import InputError
from simstudy.tables.delimited import read_delimited
from simstudy.tables.numbers import decimal_mark
from simstudy.tables.sheet import HEAD_ROWS, Sheet, framed, header_position, names_found
from simstudy.tables.text import tidy

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_FORMATS = "Save the table as CSV (UTF-8), Excel or Parquet, with a row of column names."


def open_sheet(source: Any, wanted: Collection[str]) -> Sheet:
    """`wanted` holds the column names that the user asked for, which mark the header."""
    if isinstance(source, str | PathLike):
        return _open_file(Path(source).expanduser(), wanted)
    if hasattr(source, "to_pandas"):
        source = source.to_pandas()
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"The table must be a path or a DataFrame, not {type(source).__name__}.")
    return _from_frame(source, wanted)


def _open_file(path: Path, wanted: Collection[str]) -> Sheet:
    try:
        if path.suffix.lower() in _WORKBOOKS:
            return _read_workbook(path, wanted)
        if path.suffix.lower() in _PARQUET:
            frame = pd.read_parquet(path)
            return _from_frame(frame, wanted, first_row=1)
        return read_delimited(path.read_bytes(), wanted)
    except FileNotFoundError:
        raise InputError(f"There is no file {str(path)!r}. Check the path.") from None
    except (OSError, UnicodeError, csv.Error, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {str(path)!r}: {reason}. {_FORMATS}") from None


def _read_workbook(path: Path, wanted: Collection[str]) -> Sheet:
    from python_calamine import CalamineError, load_workbook

    merges = path.suffix.lower() != ".ods"  # calamine cannot list them in this format
    try:
        with path.open("rb") as file, load_workbook(file) as book:
            grids = {
                name: _grid(book.get_sheet_by_name(name, load_merged_cells=merges))
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise OSError(str(error)) from None
    headers = {
        name: header_position(grid[:HEAD_ROWS], wanted) for name, grid in grids.items() if grid
    }
    if not headers:
        raise InputError("The workbook is empty. Export the table again.")
    name = max(headers, key=lambda name: names_found(grids[name][headers[name]], wanted))
    notes = [f"The table is taken from the sheet {name!r}."] if len(headers) > 1 else []
    header, *rows = grids[name][headers[name] :]
    body = pd.DataFrame(rows, columns=range(len(header)), dtype=object)
    decimal = decimal_mark(chain(*rows[:HEAD_ROWS]))
    names = [f"{cell:.15g}" if isinstance(cell, float) else cell for cell in header]
    return framed(body.mask(body == ""), names, headers[name], decimal, notes)


def _grid(sheet: Any) -> list[list[Any]]:
    """The cells from A1 on. A cell that is merged downwards holds for each of its rows."""
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


def _from_frame(
    frame: pd.DataFrame, wanted: Collection[str], first_row: int | None = None
) -> Sheet:
    """Rows keep their labels where those are unique, and are otherwise counted from 0."""
    levels = [name for name in frame.index.names if name in wanted and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    if first_row or not frame.index.is_unique or frame.index.nlevels > 1:
        frame = frame.set_axis(pd.RangeIndex(len(frame)) + (first_row or 0))
    frame = frame.set_axis([tidy(name) for name in frame.columns], axis=1)
    text = frame.head(HEAD_ROWS).select_dtypes(["object", "str"])
    return Sheet(frame, decimal_mark(text.to_numpy().ravel()), typed=True)
