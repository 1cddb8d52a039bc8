"""Open a file or take a DataFrame."""

import bz2
import csv
import gzip
import io
import lzma
import sys
import zlib
from dataclasses import replace
from datetime import time
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from simstudy.core.formula import Formula
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_TEXT_BYTES
from simstudy.tables.asides import without_asides
from simstudy.tables.delimited import read_delimited
from simstudy.tables.numbers import decimal_mark
from simstudy.tables.sheet import (
    HEAD_ROWS,
    Sheet,
    framed,
    header_position,
    names_found,
    refuse_large_table,
)
from simstudy.tables.text import tidy

STANDARD_INPUT = "-"
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COLUMNAR = {".parquet": "parquet", ".pq": "parquet", ".feather": "feather", ".arrow": "feather"}
_STATISTICAL = {
    ".sav": "sav",
    ".zsav": "sav",
    ".dta": "dta",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNREADABLE = (OSError, EOFError, csv.Error, pa.ArrowException, zlib.error, lzma.LZMAError)
_CONTAINERS = frozenset({list, tuple, set, dict, np.ndarray})
_TIME_INDEXES = (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex)
_FORMATS = "Save the table as CSV (UTF-8), Excel or Parquet, with a row of column names."


def open_sheet(source: Any, formula: Formula, encoding: str | None) -> Sheet:
    """The formula's names mark the header."""
    if isinstance(source, str | PathLike):
        return _open_file(Path(source).expanduser(), formula, encoding)
    if hasattr(source, "to_pandas"):
        source = source.to_pandas()
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"The table must be a path or a DataFrame, not {type(source).__name__}.")
    return _from_frame(source, formula)


def _open_file(path: Path, formula: Formula, encoding: str | None) -> Sheet:
    suffix = path.suffix.lower()
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        mend = "Use a name such as utf-8, cp1251 or shift_jis."
        raise InputError(f"Unknown encoding {encoding!r}. {mend}") from None
    try:
        if suffix in _WORKBOOKS:
            return _read_workbook(path, formula)
        if suffix in _COLUMNAR:
            return _from_frame(getattr(pd, f"read_{_COLUMNAR[suffix]}")(path), formula, first_row=1)
        if suffix in _STATISTICAL:
            return _read_statistical(path, formula, encoding)
        return read_delimited(_bytes_of(path), formula, encoding)
    except FileNotFoundError:
        raise InputError(f"There is no file {str(path)!r}. Check the path.") from None
    except UnicodeError as error:
        mend = "If it is text, name its code page with --encoding."
        raise InputError(f"Cannot read {str(path)!r}: {error}. {mend} {_FORMATS}") from None
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {str(path)!r}: {reason}. {_FORMATS}") from None


def _bytes_of(path: Path) -> bytes:
    if str(path) == STANDARD_INPUT:
        return _up_to_the_limit(sys.stdin.buffer)
    _refuse_long_text(path.stat().st_size)
    with _COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
        return _up_to_the_limit(file)


def _up_to_the_limit(stream: BinaryIO) -> bytes:
    content = io.BytesIO()
    while content.write(stream.read(2**24)):
        _refuse_long_text(content.tell())
    return content.getvalue()


def _refuse_long_text(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(f"The table is above the limit of {MAX_TEXT_BYTES:,} bytes. Export less.")


def _read_statistical(path: Path, formula: Formula, encoding: str | None) -> Sheet:
    """The file's own missing values come as NaN. The numbers of a scale stay numbers."""
    import pyreadstat

    reader = getattr(pyreadstat, f"read_{_STATISTICAL[path.suffix.lower()]}")
    read = partial(reader, encoding=encoding)
    try:
        with path.open("rb") as file:
            frame, about = read(file, dates_as_pandas_datetime=True)
            # The library turns a duration into a time of day, and so 25 hours into one. It cannot
            # be told to convert dates alone, so those columns are read again as plain numbers.
            if durations := _times_of_day(frame):
                file.seek(0)
                numbers, _ = read(file, usecols=durations, disable_datetime_conversion=True)
                frame[durations] = numbers[durations]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise OSError(str(error)) from None
    labels = {
        tidy(name): named
        for name, named in about.variable_value_labels.items()
        if about.variable_measure.get(name) not in ("scale", "ordinal") or frame[name].nunique() < 3
    }
    return replace(_from_frame(frame, formula, first_row=1), value_labels=labels)


def _times_of_day(frame: pd.DataFrame) -> list[str]:
    """The names of the columns that hold them."""
    firsts = (cells.dropna().head(1) for _, cells in frame.select_dtypes("object", "str").items())
    return [str(first.name) for first in firsts if any(isinstance(cell, time) for cell in first)]


def _read_workbook(path: Path, formula: Formula) -> Sheet:
    from python_calamine import CalamineError, load_workbook

    wanted = formula.names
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
    refuse_large_table(formula, len(rows), len(header))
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


def _from_frame(frame: pd.DataFrame, formula: Formula, first_row: int | None = None) -> Sheet:
    """Rows keep their labels where those are unique, and are otherwise counted from 0."""
    refuse_large_table(formula, *frame.shape)
    if frame.index.name is None and isinstance(frame.index, _TIME_INDEXES):
        frame = frame.rename_axis("index")
    spare = [name for name in frame.index.names if isinstance(name, str) and name not in frame]
    labels = {tidy(n): frame.index.get_level_values(n) for n in spare if n not in formula.names}
    levels = [name for name in spare if name in formula.names]
    if levels:
        frame = frame.reset_index(levels)
    if first_row or not frame.index.is_unique or frame.index.nlevels > 1:
        frame = frame.set_axis(pd.RangeIndex(len(frame)) + (first_row or 0))
    frame = frame.set_axis([tidy(name) for name in frame.columns], axis=1)
    for i, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O" and _holds_lists(cells := frame.iloc[:, i]):
            frame.isetitem(i, cells.astype(object).map(str, na_action="ignore"))
    text = frame.head(HEAD_ROWS).select_dtypes(["object", "str"])
    decimal, notes = decimal_mark(text.to_numpy().ravel()[:5000]), list[str]()
    body = without_asides(frame, decimal, notes, typed=True)
    # Headings among the rows made text of every column, so its type tells nothing.
    typed = body.index[:1].equals(frame.index[:1])
    return Sheet(body, decimal, typed, notes, row_labels=pd.DataFrame(labels, frame.index))


def _holds_lists(cells: pd.Series) -> bool:
    """Or other containers, which can be neither counted nor compared until they are text."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        return bool(pa.types.is_nested(cells.dtype.pyarrow_dtype))
    return cells.dtype == object and bool(_CONTAINERS & {*map(type, cells.to_numpy())})
