"""Read and check the times and clusters that a formula declares."""

import numpy as np
import pandas as pd

from simstudy.core.data import FEWEST_CLUSTERS
from simstudy.core.formula import as_term
from simstudy.core.frames import as_days
from simstudy.core.wording import counted
from simstudy.support.errors import InputError
from simstudy.tables.columns import read_column
from simstudy.tables.numbers import refuse_infinite
from simstudy.tables.sheet import Sheet
from simstudy.tables.text import named_rows

_NUMBERED = r"^(\D*)(\d+)(?:(\D+)(\d+))?$"


def read_time(sheet: Sheet, name: str, notes: list[str]) -> pd.Series:
    """Numbers as they are, dates in days, and ordered or numbered labels by their places."""
    cells = sheet.cells[name]
    if cells.dtype == "category" and cells.cat.ordered:
        return cells.cat.codes.astype(float).where(cells.notna()).rename(name)
    if cells.dtype == "category":
        cells = cells.astype(object)
    column = read_column(cells, sheet.decimal, notes)
    if column.dtype.kind in "mM":
        return as_days(column)
    if column.dtype != "category":
        refuse_infinite(column)
        return column
    if not column.count():
        return pd.Series(np.nan, column.index, name=name)
    if (places := _numbered_places(column.cat.categories)) is not None:
        return pd.Series(places[column.cat.codes], column.index, name=name).where(column.notna())
    raise InputError(
        f"{as_term('time', name)} needs dates or numbers, but {name!r} holds labels such as "
        f"{column.dropna().iloc[0]!r}. Write them as dates such as 2024-01-31, or number them."
    )


def _numbered_places(labels: pd.Index) -> np.ndarray | None:
    """Of labels that differ in one number, as "week 3" does, or in a year too, as "2019Q3" does."""
    parts = labels.astype("str").str.extract(_NUMBERED)
    if parts[1].hasnans or (parts[[0, 2]].nunique(dropna=False) > 1).any():
        return None
    first, second = parts[1].astype(float), parts[3].astype(float)
    if second.hasnans:
        return first.to_numpy()
    for year, within in ((first, second), (second, first)):
        if year.between(1000, 2999).all():
            return (year * within.max() + within).to_numpy()
    return None


def refuse_unfit_structure(cluster: pd.Series | None, time: pd.Series | None) -> None:
    """Both hold only the rows that will be used."""
    if time is not None and time.min() == time.max():
        raise InputError(
            f"Column {time.name!r} is the same in every row, so it gives the rows no order. Name "
            f"another column, or remove {as_term('time', time.name)}."
        )
    if cluster is None:
        return
    if len(gaps := cluster.index[cluster.isna()]):
        raise InputError(
            f"Column {cluster.name!r} is empty in {named_rows(gaps)}, but every row needs its "
            "cluster. Fill those in, with a code of its own for a row that stands alone."
        )
    if (count := cluster.nunique()) < FEWEST_CLUSTERS and time is None:
        raise InputError(
            f"Column {cluster.name!r} has {counted(count, 'cluster')}, but a test needs at least "
            f"{FEWEST_CLUSTERS}. To ask about these alone, condition on {cluster.name!r} in place "
            f"of {as_term('cluster', cluster.name)}."
        )
