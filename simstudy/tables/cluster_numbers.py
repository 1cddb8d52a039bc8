"""Numbers that describe whole clusters, such as a clinic's beds, where the clusters are few.

They have few values, but a group for each value would leave no clusters to compare.
"""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from simstudy.tables.roles import grouped_note
from simstudy.tables.table import Table

_CLUSTERS_PER_GROUP = 3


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


def _describes(column: pd.Series, cluster: pd.Series) -> bool:
    """Values that count up may be the clusters' own numbers."""
    values = pd.Series(column.cat.categories)
    if values.dtype.kind not in "iuf" or cluster.nunique() >= _CLUSTERS_PER_GROUP * len(values):
        return False
    own = cluster.nunique() == len(values) and (values.diff().dropna() == 1).all()
    named = column.name == cluster.name
    return not (own or named) and bool(column.groupby(cluster, observed=True).nunique().max() == 1)
