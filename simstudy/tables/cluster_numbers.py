"""Numbers that describe whole clusters, such as a clinic's beds.

A group for each of their values, or a curve through them all, would leave no clusters to compare.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import pandas as pd

from simstudy.core.formula import as_term
from simstudy.tables.found_notes import with_advice
from simstudy.tables.roles import grouped_note
from simstudy.tables.table import Table

_CLUSTERS_PER_GROUP, _FEWEST_CLUSTERS = 3, 6
_HEAD = 200  # rows, in which most columns are seen to vary within clusters


def with_numbers_of_clusters(table: Table, clusters: Iterable[pd.Series]) -> Table:
    """With such conditions as numbers again, for any of these clusters."""
    columns = [table.frame[name] for name in table.formula.conditions]
    grouped = [c for c in columns if c.dtype == "category" and c.cat.ordered and c.nunique() > 2]
    numbers = {
        str(column.name): column
        for cluster in clusters
        for column in grouped
        if _describes(column, cluster.loc[column.index])
    }
    if not numbers:
        return table
    said = {grouped_note(name, column.nunique()) for name, column in numbers.items()}
    frame = table.frame.astype(dict.fromkeys(numbers, float))
    return replace(table, frame=frame, notes=tuple(n for n in table.notes if n not in said))


def assigned_whole(table: Table, clusters: Collection[pd.Series]) -> tuple[pd.Series, str] | None:
    """The widest of these that has one value of a signal and of a number in Z, and a note of that.

    Rows that were taken for independent would let that number set the signal.
    """
    numbers = [table.formula.conditions[i] for i in table.layout.continuous_z]
    labels = {cluster.name for cluster in clusters}
    signals = [name for name in table.formula.signals if name not in labels]
    for cluster in sorted(clusters if numbers else (), key=pd.Series.nunique):
        own = cluster.loc[table.frame.index]
        if not _FEWEST_CLUSTERS <= own.nunique() <= own.count() / 2:
            continue
        number = first_fixed(table, numbers, own)
        if number and (signal := first_fixed(table, signals, own)):
            fixed = f"Each {own.name} has one value of {signal} and of {number}"
            term = as_term("cluster", own.name)
            return own, with_advice(f"{fixed}, so they are taken for clusters", term)
    return None


def first_fixed(table: Table, names: list[str], cluster: pd.Series) -> str | None:
    return next(fixed_within(table, names, cluster), None)


def fixed_within(table: Table, names: list[str], cluster: pd.Series) -> Iterator[str]:
    """Those of these columns that differ between the clusters, and never within one."""
    early = table.frame[:_HEAD][names].groupby(cluster[:_HEAD]).nunique().max()
    columns = (table.frame[name] for name in early.index[early <= 1])
    fixed = (c for c in columns if c.groupby(cluster).nunique().max() == 1 < c.nunique())
    return (str(column.name) for column in fixed)


def _describes(column: pd.Series, cluster: pd.Series) -> bool:
    """Values that count up may be the clusters' own numbers."""
    values = pd.Series(column.cat.categories)
    if values.dtype.kind not in "iuf" or cluster.nunique() >= _CLUSTERS_PER_GROUP * len(values):
        return False
    own = cluster.nunique() == len(values) and (values.diff().dropna() == 1).all()
    named = column.name == cluster.name
    return not (own or named) and bool(column.groupby(cluster, observed=True).nunique().max() == 1)
