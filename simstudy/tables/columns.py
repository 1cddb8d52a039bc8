"""Decide what a column holds: numbers, moments or labels."""

import re
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from simstudy.support.errors import InputError
from simstudy.tables.dates import look_like_dates, look_like_durations, read_dates, read_durations
from simstudy.tables.missing import certainly_missing
from simstudy.tables.numbers import (
    is_missing,
    is_number,
    plain_numbers,
    read_numbers,
    without_missing,
)
from simstudy.tables.text import label_key, named_rows, quoted, tidy

# Such a code is written again as it was typed, so it can be held as a number.
_PLAINEST_NUMBER = r"(-?(0|[1-9]\d{0,14})(\.0+|\.\d*[1-9])?)?"
_NOT_PLAIN_TEXT = r"[^ -~]|  "


def read_column(cells: pd.Series, decimal: str, notes: list[str]) -> pd.Series:
    """The column as floats, as datetimes or timedeltas, or as a categorical."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp()
    if cells.dtype.kind in "fiu":
        return cells.astype(float)
    if cells.dtype.kind in "mM":
        return _without_arrow(cells)
    if cells.dtype.kind == "b" or isinstance(cells.dtype, pd.CategoricalDtype):
        return read_labels(cells, notes)
    if cells.dtype == object and cells.infer_objects().dtype.kind in "bfiumM":
        return read_column(cells.infer_objects(), decimal, notes)
    if cells.dtype == object:
        cells = cells.map(lambda cell: _written(cell, decimal), na_action="ignore")
    if not _has_digits(cells):
        return read_labels(cells, notes)
    if (numbers := plain_numbers(cells.astype("str"), decimal)) is not None:
        return numbers
    text = without_missing(_filled(cells))
    if text.empty:
        return read_labels(cells, notes)
    if look_like_durations(text):
        return _at_rows_of(cells, read_durations(text, notes))
    if look_like_dates(text.head(1000)):
        return _at_rows_of(cells, read_dates(text))
    numbers = _numbers(text, decimal, notes)
    return read_labels(cells, notes) if numbers is None else _at_rows_of(cells, numbers)


def _without_arrow(cells: pd.Series) -> pd.Series:
    """Arrow's dates and durations lack much of the arithmetic that pandas has for its own."""
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return cells
    return pa.array(cells).to_pandas(date_as_object=False).set_axis(cells.index).rename(cells.name)


def column_if_readable(cells: pd.Series, decimal: str) -> pd.Series | None:
    """For a column that nobody asked for, which may hold anything."""
    try:
        return read_column(cells, decimal, [])
    except InputError:
        return None


def _written(cell: object, decimal: str) -> str:
    """A cell of a column that mixes numbers and text, as the table would write it."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0").replace(".", decimal)
    return str(cell)


def holds_dates(cells: pd.Series) -> bool:
    if cells.dtype.kind in "fiubm":
        return False
    if cells.dtype.kind == "M" or not _has_digits(cells) or any(map(is_number, cells.array[:5])):
        return cells.dtype.kind == "M"
    text = without_missing(_filled(cells.head(1000)))
    return look_like_dates(text) and not look_like_durations(text)


def _has_digits(cells: pd.Series) -> bool:
    if len(cells) and re.search(r"\d", str(cells.array[0])):
        return True
    return any(re.search(r"\d", str(cell)) for cell in cells.unique().tolist())


def _numbers(text: pd.Series, decimal: str, notes: list[str]) -> pd.Series | None:
    if (numbers := plain_numbers(text, decimal)) is not None:
        return numbers
    return read_numbers(
        text.str.normalize("NFKC") if _unusual(text).any() else text, decimal, notes
    )


def _filled(cells: pd.Series) -> pd.Series:
    """The cells that hold something, as tidy text."""
    text = cells.dropna().astype("str").str.strip()
    unusual = _unusual(text)
    if unusual.any():
        text = text.mask(unusual, text[unusual].map(tidy))
    return text[text != ""]


def _unusual(text: pd.Series) -> pd.Series:
    return text.str.contains(_NOT_PLAIN_TEXT)


def _at_rows_of(cells: pd.Series, values: pd.Series) -> pd.Series:
    return values.reindex(cells.index).rename(cells.name)


def read_marked_labels(cells: pd.Series, typed: bool, notes: list[str]) -> pd.Series:
    """Where the file has no types, codes become numbers if that changes none of them."""
    if not typed and cells.dtype.kind == "O":
        text = cells.astype("str").str.strip().fillna("")
        if text.str.fullmatch(_PLAINEST_NUMBER).all():
            cells = pd.to_numeric(text)
    return read_labels(cells, notes)


def blurred_codes(cells: pd.Series, numbers: pd.Series, most: float, decimal: str) -> list[str]:
    """Of at most `most` repeating codes, two that would be one number, such as 1.1 and 1.10."""
    if cells.dtype.kind == "f" or len(set(numbers.to_numpy()[:200].tolist())) > most + 1:
        return []
    if cells[numbers.notna().to_numpy()].nunique() == numbers.nunique():
        return []
    typed = pd.DataFrame({"text": cells.astype("str").str.strip(), "number": numbers}).dropna()
    typed = typed.drop_duplicates("text")
    typed["text"] = typed.text.str.replace(rf"[{decimal}]0*$", "", regex=True)
    codes = typed[typed.text.str.fullmatch(rf"\d+([{decimal}]\d+)?([eE]\d+)?")].drop_duplicates()
    alike = codes[codes.duplicated("number", keep=False)].sort_values("number").text.tolist()
    return alike[:2] if len(codes) <= most else []


def read_labels(cells: pd.Series, notes: list[str]) -> pd.Series:
    """The column as a categorical, with spellings of one label merged."""
    if cells.dtype == object:
        cells = cells.infer_objects()
    if cells.dtype == object:
        cells = cells.map(lambda cell: _written(cell, "."), na_action="ignore")
    if has_order := isinstance(cells.dtype, pd.CategoricalDtype):
        if not pd.api.types.is_string_dtype(cells.cat.categories):
            return cells.cat.remove_unused_categories()
    elif cells.dtype.kind in "biuf":
        whole = (
            cells.dtype.kind == "f"
            and (cells.dropna() % 1 == 0).all()
            and cells.abs().max() < 2**53
        )
        return (cells.astype("Int64") if whole else cells).astype("category")
    codes, spellings = pd.factorize(cells.astype("str"))
    labels = _merged(spellings.tolist(), codes, cells, notes)
    order = map(tidy, cells.cat.categories) if has_order else _sorted(labels)
    gone = certainly_missing({*labels} - {""})
    used = {*labels} - {"", *gone}
    levels = [label for label in dict.fromkeys(order) if label in used]
    places = {label: i for i, label in enumerate(levels)}
    recoded = np.array([*(places.get(label, -1) for label in labels), -1])[codes]
    if gone:
        notes.append(f"In column {cells.name!r}, {quoted(sorted(gone))} is read as missing.")
    if nameless := [label for label in levels if label.isalpha() and is_missing(label)]:
        notes.append(
            f"In column {cells.name!r}, {quoted(nameless)} is a category like any other. Name it "
            "with --missing if it is not."
        )
    values = pd.Categorical.from_codes(recoded, dtype=_dtype_of(tuple(levels)), validate=False)
    return pd.Series(values, cells.index, name=cells.name, copy=False)


@lru_cache(maxsize=4)
def _dtype_of(levels: tuple[str, ...]) -> pd.CategoricalDtype:
    """Slow to make, and the same for the many columns of a questionnaire."""
    return pd.CategoricalDtype(pd.Index(levels, dtype="str"))


def with_value_labels(
    column: pd.Series, labels: Mapping[float, str] | None, notes: list[str]
) -> pd.Series:
    """As categories in the order of their codes, if every value has a label of its own."""
    codes = sorted(column.dropna().unique()) if labels else []
    names = [tidy(labels.get(code, "")) for code in codes] if labels else []
    if not names or len({*names} - {""}) < len(codes):
        return column
    notes.append(f"Column {column.name!r} is read as categories, by its value labels.")
    return column.astype(pd.CategoricalDtype(codes)).cat.rename_categories(names)


def _sorted(labels: list[str]) -> list[str]:
    """Those that are numbers come first, by size."""
    sizes = np.nan_to_num(pd.to_numeric(np.array(labels, object), errors="coerce"), nan=np.inf)
    return [label for _, label in sorted(zip(sizes.tolist(), labels, strict=True))]


def _merged(
    spellings: list[str], codes: np.ndarray, cells: pd.Series, notes: list[str]
) -> list[str]:
    """For each spelling, the commonest spelling of the same label."""
    counts = np.bincount(codes[codes >= 0], minlength=len(spellings))
    tidied = [tidy(spelling) for spelling in spellings]
    commonest: dict[str, int] = {}
    for i in sorted(range(len(tidied)), key=lambda i: (-counts[i], spellings[i])):
        commonest.setdefault(label_key(tidied[i]), i)
    leaders = [commonest[label_key(label)] for label in tidied]
    if merged := [i for i, leader in enumerate(leaders) if leader != i and tidied[i]]:
        targets = dict.fromkeys(tidied[leaders[i]] for i in merged)
        notes.append(
            f"In column {cells.name!r}, {quoted(spellings[i] for i in merged)} is read as "
            f"{quoted(targets)} ({named_rows(cells.index[np.isin(codes, merged)])})."
        )
    return [tidied[leader] for leader in leaders]
