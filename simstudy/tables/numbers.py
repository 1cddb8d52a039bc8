"""Numbers written as text: decimal commas, thousands marks, percent and currency signs."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.core.formula import as_categories
from simstudy.support.errors import InputError

# These stand for a missing number or date. Among labels, `missing.py` decides.
_MISSING = (
    r"(?i)|n[./]?a\.?|<na>|nan|nat|null|none|missing|[-–—.?]+|\*|#(n/a|nv|[a-z/0]+[!?])"
    r"|\.[a-z_]|\\n"  # Stata's and SAS's further missing values, and a database's
)
_USUAL_MISSING = ("", "NA", ".")
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF"
_SIGN = rf"%|{_CURRENCY}"
_WITH_UNIT = (
    r"^(?P<number>[-+.,]*\d(?:[\d.,'’ ]*\d)?(?:[eE][-+]?\d+)?)(?P<unit> ?[^-+ \d.,:_].{0,14})?$"
)
_CALENDAR = r"[qw]\d+|m\d\d|m[14-9]|nd|rd|th|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec"
_TICKS = r"[1-9]\d?(,[1-9]\d?)*"
FEW_VALUES = 12


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    return rf"[-+]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {mark: _pattern(mark, other) for mark, other in _OTHER_MARK.items()}


def _marks_that_fit(cell: object) -> list[str]:
    bare = re.sub(_SIGN, "", str(cell)).strip()
    return [mark for mark, pattern in _NUMBER.items() if re.fullmatch(pattern, bare)]


def is_number(cell: object) -> bool:
    return bool(_marks_that_fit(cell))


def is_missing(cell: object) -> bool:
    return bool(re.fullmatch(_MISSING, str(cell).strip()))


def decimal_mark(cells: Iterable[object], usual: str = ".") -> str:
    """The mark that most cells can only be read with; `usual` where none tells."""
    text = [cell for cell in cells if isinstance(cell, str) and not _lists_options(cell)]
    fits = [_marks_that_fit(re.sub(_WITH_UNIT, r"\g<number>", cell)) for cell in text]
    return max((usual, _OTHER_MARK[usual]), key=lambda mark: fits.count([mark]))


def _lists_options(cell: str) -> bool:
    """As "1,3" does where a survey says to tick all that apply."""
    ticks = [int(tick) for tick in cell.split(",")] if re.fullmatch(_TICKS, cell) else [0, 0]
    return len({*ticks}) == len(ticks) and (ticks == sorted(ticks) or max(ticks) < 10)


def _are_codes(cells: pd.Series, decimal: str) -> bool:
    """Lists of options or hexadecimal codes. Halves such as "1,5" and "2,5" are not lists."""
    if not cells.str.fullmatch(_TICKS).all():
        return bool(cells.str.fullmatch(r"0[xX][0-9a-fA-F]+").any())
    lists = [cell.split(",") for cell in cells.unique() if "," in cell]
    varied = decimal == "." and {ticks[-1] for ticks in lists} - {"5"}
    long = any(len(ticks) > 2 for ticks in lists)
    return long or bool(varied and all(_lists_options(",".join(ticks)) for ticks in lists))


def without_missing(cells: pd.Series) -> pd.Series:
    return cells[~cells.str.fullmatch(_MISSING)]


def plain_numbers(cells: pd.Series, decimal: str) -> pd.Series | None:
    """Text cells as numbers, if they need none of the slower patterns."""
    text = pc.ascii_trim_whitespace(pa.array(cells))
    text = pc.if_else(pc.is_in(text, pa.array(_USUAL_MISSING)), None, text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    try:
        values = np.asarray(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return None if np.isnan(values).all() else pd.Series(values, cells.index, name=cells.name)


def read_numbers(cells: pd.Series, decimal: str, notes: list[str]) -> pd.Series | None:
    """Non-empty text cells as numbers, or None if they are labels.

    `decimal` is the table's mark, which decides where the column could be read with either.
    """
    if _are_codes(cells, decimal):
        return None
    bare = cells.str.replace(_SIGN, "", regex=True).str.replace("−", "-").str.strip()
    bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # as accountants write a loss
    bare = bare.str.replace(r"^(.*\d[.,]\d+)-$", r"-\1", regex=True)
    unit_notes: list[str] = []
    bare = _without_unit(bare, cells, unit_notes)
    fits = {mark: bare.str.fullmatch(_NUMBER[mark]) for mark in (decimal, _OTHER_MARK[decimal])}
    numeric = fits["."] | fits[","] | bare.str.fullmatch(r"(?i)[-+]?inf(inity)?")
    if numeric.mean() < 0.5 and bare[numeric].nunique() <= max(10, bare.nunique() / 2):
        return None
    notes += unit_notes
    mark = max(fits, key=lambda mark: fits[mark].sum())
    refuse_cells(
        cells[~numeric],
        "is not a number, unlike the rest of the column. Correct the cell, name it with "
        f"--missing, or write {as_categories(cells.name)} if the column holds categories",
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
    _refuse_odd_units(cells, cells.str.extract(f"({_CURRENCY})", expand=False).dropna())
    return values


def _without_unit(bare: pd.Series, cells: pd.Series, notes: list[str]) -> pd.Series:
    """A few values such as "1st", "2A" or "10 mg" beside "placebo" are labels, and stay whole."""
    if bare.head(1000).str.fullmatch(_WITH_UNIT.removesuffix("?$")).mean() < 0.3:
        return bare
    parts = bare.str.extract(_WITH_UNIT)
    written = parts.unit.dropna()
    # Letter case tells milli from mega, and nothing else.
    units = written.str.replace(r"^ ?M([A-Z])", r"mega\1", regex=True).str.strip().str.lower()
    units = units.str.replace(r"(...)s$|\.$", r"\1", regex=True)
    worded = written.str.len().max() > 1 or parts.number.str.contains("[.,]").any()
    if parts.number.nunique() > FEW_VALUES:
        measured = units.nunique() <= (4 if worded else 1)
    else:
        measured = worded and len(units) == len(bare) and units.nunique() == 1 < bare.nunique() - 1
    if not measured or units.str.fullmatch(_CALENDAR).any():
        return bare
    counted = parts.number.str.contains("[1-9]").to_numpy(bool)  # 0 is the same in any unit
    _refuse_odd_units(cells, units.reindex(cells.index).fillna("")[counted])
    notes.append(f"Column {cells.name!r} is read as numbers, in {written.iloc[0].strip()}.")
    return parts.number.fillna(bare)


def _refuse_odd_units(cells: pd.Series, units: pd.Series) -> None:
    if units.nunique() > 1:
        refuse_cells(
            cells.loc[units.index[units != units.mode()[0]]],
            "is not in the unit of the other cells. Write them all alike, name it with --missing, "
            f"or write {as_categories(cells.name)} if the column holds categories",
        )


def _note_percent(cells: pd.Series, notes: list[str]) -> None:
    percent = cells.str.contains("%", regex=False)
    if percent.all() and len(cells):
        notes.append(f"Column {cells.name!r} is read in percentage points: 5% is 5.")
    elif percent.any():
        odd, has = (~percent, "has no") if percent.mean() >= 0.5 else (percent, "has a")
        refuse_cells(cells[odd], f"{has} percent sign, unlike other cells. Write them all alike")


def refuse_infinite(values: pd.Series) -> None:
    if (infinite := np.isinf(values.to_numpy())).any():
        refuse_cells(values[infinite], "is not finite. Correct or empty the cell")


def refuse_cells(cells: pd.Series, fault: str) -> None:
    """Raise `InputError` for the first of these cells, if there is one."""
    if len(cells):
        more = f" The same goes for {len(cells) - 1:,} more." if len(cells) > 1 else ""
        place, cell = f"Row {cells.index[0]}, column {cells.name!r}", str(cells.iloc[0])[:60]
        raise InputError(f"{place}: {cell!r} {fault}.{more}")
