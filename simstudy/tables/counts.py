"""Tables with one row for each cell, and a column that counts its rows."""

import re
from math import prod

import numpy as np
import pandas as pd

from simstudy.core.formula import Formula, as_term
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_COUNTED_ROWS, refuse_above
from simstudy.tables.columns import column_if_readable, read_column
from simstudy.tables.numbers import refuse_cells
from simstudy.tables.sheet import Sheet
from simstudy.tables.text import named_rows

_COUNT_NAME = re.compile(
    r"(.*[ _.])?(freq|frequency|counts?|n|num|number|weight|wt|total|size|anzahl)([ _.].*)?", re.I
)
_MARGIN = r"(?i)\s*\(?(sum|(grand )?total|all)\)?\s*"
_MOST_CELLS, _MOST_COLUMNS = 100_000, 30  # that are searched for an undeclared count


def read_counts(sheet: Sheet, name: str, notes: list[str]) -> pd.Series:
    """The counts above 0. A row without one is refused, since it may stand for any number."""
    counts = read_column(sheet.cells[name], sheet.decimal, notes)
    counts = counts if counts.dtype.kind == "f" else pd.Series(np.nan, counts.index)
    refuse_cells(
        sheet.cells[name].astype("str").fillna("")[(counts % 1 != 0) | (counts < 0)],
        f"is not a count of rows, which {as_term('count', name)} needs. Write a whole number from "
        "0 up; sampling weights and shares are not counts",
    )
    for _, cells in sheet.cells.items():
        margin = cells.astype("str").str.fullmatch(_MARGIN).loc[counts.index]
        if margin.any() and counts[margin].sum() == counts[~margin].sum():
            notes.append(f"Left out {named_rows(counts.index[margin])}: totals of other cells.")
            counts = counts[~margin]
    refuse_above(MAX_COUNTED_ROWS, int(counts.sum()), f"The sum of {name!r}", "Check the column.")
    return counts[counts > 0]


def refuse_undeclared_counts(sheet: Sheet, formula: Formula) -> None:
    """Raise `InputError` if the rows look like cells, counted by a column outside `formula`."""
    cells = sheet.cells.loc[:, ~sheet.cells.columns.duplicated()]
    if len(cells) > _MOST_CELLS or cells.shape[1] > _MOST_COLUMNS:
        return
    levels = cells.nunique()
    repeating = [name for name in cells if levels[name] < 0.7 * len(cells)]
    if formula.outcome not in repeating:
        return
    spare = [name for name in cells if name and name not in formula.names]
    for name in sorted(spare, key=lambda name: not _COUNT_NAME.fullmatch(name)):
        factors = [other for other in repeating if other != name and levels[other] > 1]
        crossed, rows = prod(int(levels[other]) for other in factors), len(cells)
        # Among many more combinations than rows, none would repeat by chance either.
        most = max(2 * rows, rows**2 / 10) if _COUNT_NAME.fullmatch(name) else rows
        if (
            rows <= crossed <= most
            and not cells.duplicated(factors).any()
            and _may_count(cells[name], sheet.decimal)
        ):
            raise InputError(
                f"The table has one row for each combination of its categories, so {name!r} may "
                f"count them. If it does, add {as_term('count', name)} after the formula's bar; "
                "if each row is one observation, add count(1)."
            )


def _may_count(cells: pd.Series, decimal: str) -> bool:
    """Under a telling name, an empty cell may stand for a count of 0."""
    if (numbers := column_if_readable(cells, decimal)) is None:
        return False
    if _COUNT_NAME.fullmatch(str(cells.name)):
        numbers = numbers.dropna()
    whole = numbers.dtype.kind == "f" and ((numbers % 1 == 0) & (numbers >= 0)).all()
    return bool(whole and numbers.max() > 1)
