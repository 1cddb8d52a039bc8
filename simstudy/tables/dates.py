"""Dates and times written as text."""

import pandas as pd

from simstudy.tables.numbers import refuse_cells

_DAY = (
    r"\d{4}-\d\d(-\d\d?)?|\d{4}[/.]\d\d?[/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -](\d{4}|\d\d)|[A-Za-z]{3,9} (\d\d?,? )?(19|20)\d\d"
    r"|\d\d?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(19|20)\d\d"
    r"|\d\d?(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)(\d\d){1,2}(:\d\d){0,3}"  # Stata, SAS
)
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"
_WEEKDAY = r"(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? "
_OFFSET = r"[-+]\d\d(:?\d\d)?"
_MOMENT = rf"({_WEEKDAY})?({_DAY})([ T]{_CLOCK}( ?(Z|UTC|{_OFFSET}))?)?|{_CLOCK}"
_DURATION = r"\d+:[0-5]\d(:[0-5]\d)?([.,]\d+)?"


def look_like_durations(cells: pd.Series) -> bool:
    """Such as "42:37", of which some could not be a time of day."""
    fitting = cells[cells.str.fullmatch(_DURATION)]
    on_a_clock = fitting.str.fullmatch(r"([01]?\d|2[0-3]):\d\d(:.*)?")
    return len(fitting) > len(cells) / 2 and not on_a_clock.all()


def read_durations(cells: pd.Series, notes: list[str]) -> pd.Series:
    fits = cells.str.fullmatch(_DURATION)
    refuse_cells(cells[~fits], "is not a duration like the others. Write it as 42:37")
    parts = cells.str.replace(",", ".").str.extract(r"(?:(\d+):)?(\d+):([\d.]+)$").astype(float)
    seconds = parts.fillna(0) @ [3600, 60, 1]
    notes.append(
        f"Column {cells.name!r} holds durations, counted in their last unit: "
        f"{cells.iloc[0]!r} is {seconds.iloc[0]:g}."
    )
    return seconds


def look_like_dates(cells: pd.Series) -> bool:
    return bool(cells.str.fullmatch(_MOMENT).mean() > 0.5)


def read_dates(cells: pd.Series) -> pd.Series:
    """Non-empty text cells as moments. Day and month are never swapped from row to row."""
    cells = cells.str.replace(f"^{_WEEKDAY}", "", regex=True)
    if cells.str.match(r"\d\d?[-/.]\d\d?[-/.]").mean() <= 0.5:
        readings = [_parsed(cells, "ISO8601" if cells.str.match(r"\d{4}").all() else "mixed")]
    else:
        readings = _day_or_month_first(cells)
    best = max(readings, key=pd.Series.count)
    refuse_cells(
        cells[best.isna()],
        "is not a date like the others. Write it as 2024-01-31, or name it with --missing",
    )
    for other in readings:
        if other.count() == len(cells):
            refuse_cells(
                cells[other != best],
                "could have the day or the month first. Write the dates as 2024-01-31",
            )
    return best


def on_local_clocks(cells: pd.Series) -> pd.Series:
    """Without any offsets from UTC, so that each cell is read as its own day and hour."""
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.PeriodDtype):
        return cells
    text = cells.astype("str")
    offset = text.str.contains(r":\d\d[^-+]*[-+]\d")
    if not offset.any():
        return cells
    return text.str.replace(rf" ?{_OFFSET}\s*$", "", regex=True).where(offset, text)


def _day_or_month_first(cells: pd.Series) -> list[pd.Series]:
    parts = cells.str.extract(r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)(.*)$")
    century = parts[3].gt("68").map({True: "19", False: "20"})
    year = parts[3].mask(parts[3].str.len() == 2, century + parts[3])
    orders = [(2, 0)] if (parts[1] == ".").all() else [(2, 0), (0, 2)]  # 31.01. is never US style
    return [
        _parsed(year + "-" + parts[month] + "-" + parts[day] + parts[4], "mixed").mask(
            parts[month].astype(float) > 12
        )
        for month, day in orders
    ]


def _parsed(cells: pd.Series, layout: str) -> pd.Series:
    plain = cells.str.replace(r"([A-Za-z]{3}\d+):| ?UTC$", r"\1 ", regex=True).str.strip()
    plain = plain.mask(plain.str.fullmatch(r"-\d+|9+"))  # or -99 would be the year 1999
    return pd.to_datetime(plain, format=layout, errors="coerce", utc=True)
