"""Decide what a column holds: numbers, moments or labels."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from simstudy.tables.dates import look_like_dates, read_dates
from simstudy.tables.numbers import read_numbers, without_missing
from simstudy.tables.text import label_key, named_rows, quoted, tidy

_NOT_PLAIN_TEXT = r"[^ -~]|  "


def read_column(cells: pd.Series, decimal: str, notes: list[str]) -> pd.Series:
    """The column as floats, as datetimes or timedeltas, or as a categorical."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp()
    if cells.dtype.kind in "fiu":
        return cells.astype(float)
    if cells.dtype.kind in "mM":
        return cells
    if cells.dtype.kind == "b" or isinstance(cells.dtype, pd.CategoricalDtype):
        return read_labels(cells, notes)
    if cells.dtype == object and cells.infer_objects().dtype.kind in "bfiumM":
        return read_column(cells.infer_objects(), decimal, notes)
    if cells.dtype == object:
        cells = cells.map(lambda cell: _written(cell, decimal), na_action="ignore")
    text = without_missing(_filled(cells))
    if text.empty:
        return read_labels(cells, notes)
    if look_like_dates(text.head(1000)):
        return _at_rows_of(cells, read_dates(text))
    numbers = _numbers(text, decimal, notes)
    return read_labels(cells, notes) if numbers is None else _at_rows_of(cells, numbers)


def _written(cell: object, decimal: str) -> str:
    """A cell of a column that mixes numbers and text, as the table would write it."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0").replace(".", decimal)
    return str(cell)


def holds_dates(cells: pd.Series) -> bool:
    if cells.dtype.kind in "fiubm":
        return False
    return cells.dtype.kind == "M" or look_like_dates(without_missing(_filled(cells.head(1000))))


def _numbers(text: pd.Series, decimal: str, notes: list[str]) -> pd.Series | None:
    if decimal == ".":
        with suppress(pa.ArrowInvalid):  # plain numbers need none of the slower patterns
            return text.astype("float64[pyarrow]").astype(float)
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
    """Numbers stay numbers where the file has no types, so that "1" and "1.0" are one code."""
    if not typed and cells.dtype.kind == "O":
        numbers = pd.to_numeric(cells, errors="coerce")
        if numbers.count() == (cells.dropna().astype("str").str.strip() != "").sum():
            cells = numbers
    return read_labels(cells, notes)


def read_labels(cells: pd.Series, notes: list[str]) -> pd.Series:
    """The column as a categorical, with spellings of one label merged. Only empty is missing."""
    if cells.dtype == object:
        cells = cells.infer_objects()
    if isinstance(cells.dtype, pd.CategoricalDtype):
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
    labels = _merged(list(spellings), codes, cells, notes)
    order = map(tidy, cells.cat.categories) if cells.dtype == "category" else sorted(labels)
    used = set(labels) - {""}
    levels = pd.Index([label for label in dict.fromkeys(order) if label in used], dtype="str")
    recoded = np.append(levels.get_indexer(labels), -1)[codes]
    if nameless := [label for label in ("NA", "N/A", "None", "NaN", "null") if label in used]:
        notes.append(
            f"In column {cells.name!r}, {quoted(nameless)} is a category like any other. Empty "
            "those cells if they are missing."
        )
    return pd.Series(pd.Categorical.from_codes(recoded, levels), cells.index, name=cells.name)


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
