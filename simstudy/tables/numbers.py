"""Numbers written as text: decimal commas, thousands marks, percent and currency signs."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from simstudy.core.formula import as_categories
from simstudy.support.errors import InputError

# These stand for a missing number or date. Among labels they are labels.
_MISSING = r"(?i)|n[./]?a\.?|<na>|nan|nat|null|none|missing|[-–—.?]+|#(n/a|nv|[a-z/0]+[!?])"
_UNIT = r"[%$€£¥]"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    return rf"[-+]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {mark: _pattern(mark, other) for mark, other in _OTHER_MARK.items()}


def _marks_that_fit(cell: object) -> list[str]:
    bare = re.sub(_UNIT, "", str(cell)).strip()
    return [mark for mark, pattern in _NUMBER.items() if re.fullmatch(pattern, bare)]


def is_number(cell: object) -> bool:
    return bool(_marks_that_fit(cell))


def decimal_mark(cells: Iterable[object], usual: str = ".") -> str:
    """The mark that most cells can only be read with; `usual` where none tells."""
    fits = [_marks_that_fit(cell) for cell in cells if isinstance(cell, str)]
    return max((usual, _OTHER_MARK[usual]), key=lambda mark: fits.count([mark]))


def without_missing(cells: pd.Series) -> pd.Series:
    return cells[~cells.str.fullmatch(_MISSING)]


def read_numbers(cells: pd.Series, decimal: str, notes: list[str]) -> pd.Series | None:
    """Non-empty text cells as numbers, or None if they are labels.

    `decimal` is the table's mark, which decides where the column could be read with either.
    """
    bare = cells.str.replace(_UNIT, "", regex=True).str.replace("−", "-").str.strip()
    bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # as accountants write a loss
    fits = {mark: bare.str.fullmatch(_NUMBER[mark]) for mark in (decimal, _OTHER_MARK[decimal])}
    numeric = fits["."] | fits[","] | bare.str.fullmatch(r"(?i)[-+]?inf(inity)?")
    if numeric.mean() < 0.5 and bare[numeric].nunique() <= max(10, bare.nunique() / 2):
        return None
    mark = max(fits, key=lambda mark: fits[mark].sum())
    refuse_cells(
        cells[~numeric],
        "is not a number, unlike the rest of the column. Correct or empty the cell, or write "
        f"{as_categories(cells.name)} if the column holds categories",
    )
    other_style = fits[_OTHER_MARK[mark]] & ~fits[mark]
    refuse_cells(cells[other_style], f"does not use the column's decimal mark {mark!r}. Correct it")
    digits = bare.str.replace(rf"[{_OTHER_MARK[mark]} '’]", "", regex=True).str.replace(",", ".")
    values = digits.astype("float64[pyarrow]").astype(float)
    marked = bare.str.contains("[.,]")
    if marked.any() and fits[_OTHER_MARK[mark]].all():
        notes.append(
            f"In column {cells.name!r}, {cells[marked].iloc[0]!r} could be read in two ways. It is "
            f"read as {values[marked].iloc[0]:.12g}, taking {mark!r} as the table's decimal mark."
        )
    _note_percent(cells[values != 0], notes)
    return values


def _note_percent(cells: pd.Series, notes: list[str]) -> None:
    percent = cells.str.contains("%", regex=False)
    if percent.all() and len(cells):
        notes.append(f"Column {cells.name!r} is read in percentage points: 5% is 5.")
    elif percent.any():
        odd, has = (~percent, "has no") if percent.mean() >= 0.5 else (percent, "has a")
        refuse_cells(cells[odd], f"{has} percent sign, unlike other cells. Write them all alike")


def refuse_infinite(values: pd.Series) -> None:
    refuse_cells(values[np.isinf(values)], "is not finite. Correct or empty the cell")


def refuse_cells(cells: pd.Series, fault: str) -> None:
    """Raise `InputError` for the first of these cells, if there is one."""
    if len(cells):
        more = f" The same goes for {len(cells) - 1:,} more." if len(cells) > 1 else ""
        place, cell = f"Row {cells.index[0]}, column {cells.name!r}", str(cells.iloc[0])[:60]
        raise InputError(f"{place}: {cell!r} {fault}.{more}")
