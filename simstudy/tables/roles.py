"""What suits a column to its role: which ones "." leaves out, and which conditions are groups."""

import re

import numpy as np
import pandas as pd

from simstudy.core.formula import as_categories
from simstudy.core.wording import counted
from simstudy.support.errors import InputError
from simstudy.tables.columns import read_labels
from simstudy.tables.numbers import FEW_VALUES

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|key|nr\.?|no\.|#)|id[ _].*|index|row|serial.*"
    r"|(order|row|batch|lot|case|part|sample)[ _]?(no|num|number))|.*[a-z]I[dD]"
)
_UNIT_NAME = re.compile(
    r"(cluster|subject|subj|patient|participant|person|respondent|household|family|clinic|hospital"
    r"|ward|practice|cent(er|re)|site|school|class(room)?|village|farm|herd|litter|animal|firm"
    r"|store|lot|batch|pid|hh|user|customer|student|pupil|teacher|cage|zip|postcode"
    r"|individual|volunteer|donor|mouse|rat|shop|outlet|restaurant)"
    r"([ _.-]?(no|nr|num|number|code|name|id))?",
    re.I,
)
DATE_NAME = re.compile(r"(.*[ _.-])?(date|datum|timestamp)([ _.-].*)?", re.I)
_SERIAL_DAYS = (25_000, 75_000)  # a spreadsheet's numbers for the years 1968 to 2105
_TWO_UNITS = r"(?i)\d+ ?(['’]|ft|st|lbs?|days?|h|hrs?|hours?|m|mins?|y|yrs?|years?),? ?\d.*"
ROWS_PER_GROUP = 5


def names_units(name: str) -> bool:
    """Whether a column of this name is likely to say which subject, clinic or lot a row is of."""
    return bool(_ID_NAME.fullmatch(name) or _UNIT_NAME.fullmatch(name))


def why_not_a_signal(column: pd.Series) -> str | None:
    """Why a column that "." swept up is left out, or None if it stays."""
    name, filled = str(column.name), column.count()
    if not filled:
        return "it is empty"
    if column.dtype == "category":
        distinct = len(column.cat.categories)
        if distinct == 1:
            return "it holds a single label"
        identifies = distinct > max(10, filled / 2) or (distinct > 2 and _ID_NAME.fullmatch(name))
        return "it looks like an identifier or free text" if identifies else None
    if column.dtype.kind != "f":
        return None
    dated = name.casefold() in ("day", "time") and column.dropna().between(*_SERIAL_DAYS).all()
    if dated or (DATE_NAME.fullmatch(name) and column.min() > _SERIAL_DAYS[0]):
        return "it holds dates"
    if is_whole(column) and (_ID_NAME.fullmatch(name) or counts_rows(column.dropna())):
        return "it looks like an identifier"
    return None


def refuse_unread_numbers(column: pd.Series, in_z: bool) -> None:
    """Raise `InputError` for measurements or dates in a form that would make each a category."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return
    labels = column.dtype.categories
    if len(labels) <= FEW_VALUES or labels.dtype.kind not in "OU":
        return
    labels = labels.astype("str")
    single = len(labels) > column.count() * (0.9 if in_z else 0.5)  # pairs make a good Z
    if labels.str.fullmatch(r".*\d\D+\d.*" if single else _TWO_UNITS).mean() > 0.8:
        raise InputError(
            f"Column {column.name!r} has {len(labels):,} different values such as {labels[-1]!r}, "
            "which cannot be read as numbers or dates. Write them as 52.3 or 2024-01-31, or write "
            f"{as_categories(column.name)} if they are categories."
        )


def is_whole(column: pd.Series) -> bool:
    values = column.to_numpy(float, na_value=np.nan)
    return not any((part % 1 > 0).any() for part in (values[:100], values))


def counts_rows(column: pd.Series) -> bool:
    """All different, and too close together for measurements."""
    return len(column) >= 10 and np.ptp(column) < 1.5 * len(column) and column.is_unique


def as_conditions(columns: list[pd.Series], rows: int, notes: list[str]) -> list[pd.Series]:
    """Numeric conditions with few values become groups, while the groups keep enough rows.

    Unless they are codes they come back ordered, which marks them as quantities all the same.
    """
    grouping = [column for column in columns if column.dtype == "category"]
    counts = {column.name: column.nunique() for column in columns if column.dtype != "category"}
    chosen = {column.name: column for column in columns}
    chosen |= {column.name: column.cat.as_unordered() for column in grouping}
    for name in sorted(counts, key=lambda name: (counts[name], str(name))):
        column, count = chosen[name], counts[name]
        named = names_units(str(name)) if count > FEW_VALUES else _ID_NAME.fullmatch(str(name))
        codes = named and is_whole(column) and count <= rows / 2
        alone = len(columns) == 1 and count <= rows / 2
        if codes or (count <= FEW_VALUES and (alone or _has_room([*grouping, column], rows))):
            labels = read_labels(column, notes)
            chosen[name] = labels if codes else labels.cat.as_ordered()
            grouping.append(chosen[name])
            notes.append(grouped_note(name, count))
        elif is_whole(column) and count <= rows / 3:
            notes.append(
                f"Column {name!r} is taken as a quantity. Write {as_categories(name)} if its "
                f"{count:,} whole numbers are codes for groups."
            )
    return list(chosen.values())


def grouped_note(name: object, count: int) -> str:
    return f"Column {name!r} has {counted(count, 'value')}, so each is a group."


def _has_room(columns: list[pd.Series], rows: int) -> bool:
    groups = len(pd.concat(columns, axis=1).drop_duplicates())
    return groups * ROWS_PER_GROUP <= rows
